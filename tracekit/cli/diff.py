"""`tracekit diff`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("sides", metavar="BASE NEW", nargs=-1)
@click.option("--base", multiple=True, metavar="RUN", help="One more repeat of the base. Repeatable.")
@click.option("--new", multiple=True, metavar="RUN", help="One more repeat of the new run. Repeatable.")
@flags.page_outputs("diff.report.html")
@flags.gate_options
def diff(sides: tuple[str, ...], base: tuple[str, ...], new: tuple[str, ...], **given: Any) -> None:
    """Says what changed between two runs, and whether it is real.

    Each side is a capture, a summary saved with --json, or a folder or a quoted glob of repeats. The exit status is 1
    for a regression, and 3 if there can be no verdict.
    """
    from tracekit.api.diff import run_diff
    from tracekit.api.gate import Settings
    from tracekit.api.settings import command_config
    from tracekit.api.sides import files_of
    from tracekit.cli.outputs import deliver_result

    if len(sides) not in (0, 2):
        raise click.UsageError("give BASE and NEW. For repeats, name a folder or put the glob in quotes.")
    base, new = sides[:1] + base, sides[1:] + new
    destinations = flags.take_destinations(given, html=Path("diff.report.html"))
    settings = Settings.parse(command_config(given.pop("config")), given)
    report = deliver_result(lambda: run_diff(base, new, settings), destinations, settings.inputs(*files_of(base + new)))
    raise SystemExit(report.exit_status)
