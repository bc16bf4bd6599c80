"""`tracekit fleet`."""

import shlex
from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.core.errors import InputError


@click.command()
@click.argument("captures", metavar="CAPTURE...", nargs=-1, required=True)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Local processes. Each needs about three times a capture's size in memory. [default: one a core]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, where the captures lie.")
@flags.page_outputs("fleet.report.html")
@flags.capture_options
def fleet(captures: tuple[str, ...], jobs: int | None, scheduler: str | None, **given: Any) -> None:
    """Compares many ranks or runs, and names the stragglers.

    Each CAPTURE is a file, a folder or a glob. A bad capture is reported and does not stop the rest.
    """
    from tracekit.api.outputs import Report
    from tracekit.api.workers import collect, on_cluster, on_this_machine
    from tracekit.cli.outputs import deliver_result, progress
    from tracekit.compare.fleet import merge_fleet
    from tracekit.read.listing import expand
    from tracekit.render.fleet import fleet_document
    from tracekit.write.files import check_destinations

    destinations = flags.take_destinations(given, html=Path("fleet.report.html"))
    options = flags.options_from(given)
    check_destinations(destinations.values(), flags.inputs_of(options, given["config"], *map(Path, expand(captures))))
    with progress() as stage:
        outcomes = on_cluster(captures, options, scheduler) if scheduler else on_this_machine(captures, options, jobs)
        result = merge_fleet(
            *collect(outcomes, stage), f"tracekit fleet {shlex.join(captures)} {options.flags()}".strip()
        )
    if not result.members:
        first = result.failures[0]
        raise InputError(f"none of the captures can be compared. {first.file}: {first.message}")
    deliver_result(lambda: Report(result, fleet_document), destinations)
