"""Merges the summaries of many ranks or runs."""

from collections.abc import Iterator, Mapping, Sequence

from tracekit.compare.fleet.members import sources_in, stragglers
from tracekit.compare.fleet.waiting import summarize_collectives
from tracekit.compare.likeness import method_notices
from tracekit.compare.trust import has_warning
from tracekit.core.units import counted
from tracekit.core.version import VERSION
from tracekit.schema.collectives import Analysed
from tracekit.schema.fleet import Failure, FleetSummary
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import Summary

_NAMED_FILES = 3
_WARNINGS_OF_MEMBERS = {
    "damaged_records": "Records are missing or impossible, so some units of work are left out",
    "clock_offset": "The GPU's timestamps are offset from the CPU's",
    "low_ownership": "The units of work own under half of the GPU's busy time",
}


def merge_fleet(analysed: Mapping[str, Analysed], failures: Mapping[str, str], command: str) -> FleetSummary:
    """Both mappings go by the file's name. `failures` holds what went wrong."""
    usable = {name: file for name, file in analysed.items() if file.summary.verdict.latency}
    unusable = {name: _why_unusable(file.summary) for name, file in analysed.items() if name not in usable}
    left_out = [Failure(name, message) for name, message in sorted({**failures, **unusable}.items())]
    sources = [source for name, file in usable.items() for source in sources_in(name, file)]
    members = [source.member for source in sources]
    own = [member.own_ns for member in members]
    return FleetSummary(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=command,
        simulated=any(file.summary.capture.simulated for file in analysed.values()),
        skew_ns=max(own) - min(own) if len(own) > 1 else None,
        stragglers=sorted(stragglers(members), key=lambda straggler: -straggler.excess_ns),
        members=members,
        failures=left_out,
        warnings=[
            *_missing(list(usable.values()), left_out),
            *_warnings({name: file.summary for name, file in usable.items()}),
        ],
        collectives=summarize_collectives(sources),
    )


def _why_unusable(summary: Summary) -> str:
    diagnosis = summary.capture.diagnosis
    return f"{diagnosis.found} {diagnosis.cause}" if diagnosis else "It has no whole unit of work that uses a GPU."


def _some(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_NAMED_FILES])
    return f"{listed} and {len(names) - _NAMED_FILES:,} more" if len(names) > _NAMED_FILES else listed


def _missing(usable: Sequence[Analysed], failures: Sequence[Failure]) -> Iterator[Notice]:
    sentences = []
    if failures:
        files = counted(len(usable) + len(failures), "file")
        names = _some([failure.file for failure in failures])
        sentences.append(f"{len(failures):,} of {files} could not be used: {names}.")
    world_size = max((file.world_size or 0 for file in usable), default=0)
    present = len({file.rank for file in usable} - {None})
    if 0 < present < world_size:
        sentences.append(f"Only {present:,} of the job's {world_size:,} ranks {'is' if present == 1 else 'are'} here.")
    if sentences:
        yield Notice(
            "missing_ranks", f"Ranks are missing. {' '.join(sentences)} The slowest rank may be one of those missing."
        )


def _warnings(summaries: Mapping[str, Summary]) -> Iterator[Notice]:
    runs = list(summaries.values())
    if len({(run.requests.source, run.requests.unit, run.requests.pattern) for run in runs}) > 1:
        yield Notice(
            "units_differ",
            "The captures use different units of work, so their times may not compare. Name one with --request.",
        )
    if len({device.name for run in runs for device in run.devices} - {None}) > 1:
        yield Notice("gpus_differ", "The captures are of different GPU models.")
    yield from method_notices(runs)
    for code, problem in _WARNINGS_OF_MEMBERS.items():
        if names := [name for name, run in summaries.items() if has_warning(run, code)]:
            yield Notice(code, f"{problem}, in {_some(names)}.")
