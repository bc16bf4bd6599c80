"""`tracekit check`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("run", metavar="INPUT")
@click.option("--budgets", type=flags.PATH, metavar="FILE", help="Budgets in TOML. [default: [budget] in the config]")
@click.option("--baseline", multiple=True, metavar="RUN", help="A capture or summary to compare with. Repeatable.")
@flags.page_outputs()
@flags.gate_options
def check(run: str, budgets: Path | None, baseline: tuple[str, ...], **given: Any) -> None:
    """Holds a run to budgets and to a baseline.

    INPUT is a capture, or a summary that report or power saved with --json. The exit status is 1 if a budget is
    broken, and 3 if one cannot be decided.
    """
    from tracekit.api.check import run_check
    from tracekit.api.gate import Settings
    from tracekit.api.settings import command_config
    from tracekit.api.sides import files_of
    from tracekit.cli.outputs import deliver_result

    destinations = flags.take_destinations(given)
    settings = Settings.parse(command_config(given.pop("config")), given)
    inputs = settings.inputs(budgets, *files_of([run, *baseline]))
    report = deliver_result(lambda: run_check(run, baseline, budgets, settings), destinations, inputs)
    raise SystemExit(report.exit_status)
