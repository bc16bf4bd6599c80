"""`fleet`: many captures, side by side."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from tracekit.api.outputs import Report
from tracekit.api.workers import collect, on_cluster, on_this_machine
from tracekit.compare.fleet import merge_fleet
from tracekit.core.errors import InputError
from tracekit.core.text import shareable
from tracekit.options.options import Options
from tracekit.read.listing import expand
from tracekit.render.fleet import fleet_document
from tracekit.schema.fleet import FleetSummary


def fleet_files(patterns: Sequence[str]) -> list[Path]:
    return [Path(name) for name in expand(patterns)]


def run_fleet(
    patterns: Sequence[str], options: Options, jobs: int | None, scheduler: str | None, stage: Callable[[str], None]
) -> Report[FleetSummary]:
    outcomes = on_cluster(patterns, options, scheduler) if scheduler else on_this_machine(patterns, options, jobs)
    command = f"tracekit fleet {shlex.join(map(shareable, patterns))} {options.flags()}".strip()
    result = merge_fleet(*collect(outcomes, stage), command)
    if not result.members:
        first = result.failures[0]
        raise InputError(f"none of the captures can be compared. {first.file}: {first.message}")
    return Report(result, fleet_document)
