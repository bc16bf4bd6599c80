"""`fleet`: many captures or summaries, side by side."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from tracekit.api.cluster import on_cluster
from tracekit.api.names import natural_order, short_names
from tracekit.api.outputs import Report
from tracekit.api.workers import decode_member, on_this_machine
from tracekit.compare.fleet.fleet import merge_fleet
from tracekit.core.errors import InputError
from tracekit.core.text import shareable
from tracekit.options.options import Options
from tracekit.read.listing import expand
from tracekit.render.fleet import fleet_document
from tracekit.schema.fleet import FleetSummary


def fleet_files(patterns: Sequence[str]) -> list[Path]:
    return [Path(name) for name in expand(patterns, summaries=True)]


def run_fleet(
    patterns: Sequence[str], options: Options, jobs: int | None, scheduler: str | None, stage: Callable[[str], None]
) -> Report[FleetSummary]:
    outcomes = {}
    arriving = on_cluster(patterns, options, scheduler) if scheduler else on_this_machine(patterns, options, jobs)
    for path, outcome in arriving:
        outcomes[path] = outcome
        stage(f"Analysed {len(outcomes):,} captures")
    names = short_names(outcomes)
    ordered = {names[path]: outcomes[path] for path in sorted(outcomes, key=natural_order)}
    analysed = {name: decode_member(outcome) for name, outcome in ordered.items() if isinstance(outcome, bytes)}
    failures = {name: outcome for name, outcome in ordered.items() if isinstance(outcome, str)}
    command = f"tracekit fleet {shlex.join(map(shareable, patterns))} {options.flags()}".strip()
    result = merge_fleet(analysed, failures, command)
    if not result.members:
        first = result.failures[0]
        raise InputError(f"none of the captures can be compared. {first.file}: {first.message}")
    return Report(result, fleet_document)
