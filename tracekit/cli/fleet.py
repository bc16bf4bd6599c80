"""`tracekit fleet`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("captures", metavar="CAPTURE...", nargs=-1, required=True)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Local processes. Each needs two to three times a capture's size in memory. [default: one a core]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, where the captures lie.")
@flags.page_outputs("fleet.report.html")
@flags.capture_options
def fleet(captures: tuple[str, ...], jobs: int | None, scheduler: str | None, **given: Any) -> None:
    """Compares many ranks or runs, and names the stragglers.

    Each CAPTURE is a capture, a summary saved with --json, a folder or a glob. A bad file is reported and does not stop
    the rest. Collectives are matched across captures, to name the rank that the others wait for.
    """
    from tracekit.api.fleet import fleet_files, run_fleet
    from tracekit.api.outputs import check_outputs
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.cli.outputs import deliver_result, progress

    destinations = flags.take_destinations(given, html=Path("fleet.report.html"))
    options = command_options(given)
    check_outputs(destinations, inputs_of(options, given["config"], *fleet_files(captures)))
    with progress() as stage:
        report = run_fleet(captures, options, jobs, scheduler, stage)
    deliver_result(lambda: report, destinations)
