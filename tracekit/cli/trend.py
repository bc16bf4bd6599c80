"""`tracekit trend`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("summaries", metavar="SUMMARY...", nargs=-1, required=True)
@flags.page_outputs("trend.report.html")
def trend(summaries: tuple[str, ...], **given: Any) -> None:
    """Follows figures over many runs, and finds where they changed.

    Each SUMMARY is a file that report or power saved with --json, a folder of them, or a glob. A bad file is listed
    and skipped. The exit status is 0 whatever changed.
    """
    from tracekit.api import trend as api
    from tracekit.cli.outputs import deliver_result

    destinations = flags.take_destinations(given, html=Path("trend.report.html"))
    deliver_result(lambda: api.trend(*summaries), destinations, api.trend_files(summaries))
