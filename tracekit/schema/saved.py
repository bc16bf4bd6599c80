"""Loads a summary that was saved as JSON, by this version or an earlier one."""

from collections.abc import Iterator, Sized

import msgspec

from tracekit.core.errors import InputError
from tracekit.schema.energy import PowerSummary
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import Term

MOST_SUMMARY_BYTES = 100_000_000
_SAVE_AGAIN = "Save one with: tracekit report CAPTURE --json FILE"


class _Outline(msgspec.Struct):
    schema: int | None = None
    command: str = ""


def decode_summary(name: str, text: bytes) -> Summary | PowerSummary:
    try:
        outline = msgspec.json.decode(text, type=_Outline)
        if outline.schema is None or not outline.command.startswith(("tracekit report", "tracekit power")):
            raise InputError(f"{name}: this JSON is not a run's summary. {_SAVE_AGAIN}")
        if outline.schema > SCHEMA:
            raise InputError(f"{name}: a newer tracekit saved this summary, in schema {outline.schema}. Upgrade.")
        if outline.command.startswith("tracekit power"):
            summary: Summary | PowerSummary = msgspec.json.decode(text, type=PowerSummary)
        else:
            summary = msgspec.json.decode(text, type=Summary)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{name}: this summary is cut short or damaged ({error}). {_SAVE_AGAIN}") from None
    if not _in_range(msgspec.to_builtins(summary)) or (isinstance(summary, Summary) and not all(_checks(summary))):
        raise InputError(f"{name}: the parts of this summary do not agree, so it was edited. {_SAVE_AGAIN}")
    return summary


def _in_range(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_in_range, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int | float) or abs(value) < 1e30


def _checks(summary: Summary) -> Iterator[bool]:
    def alike(*columns: Sized | None) -> bool:
        return len({len(column) for column in columns if column is not None}) == 1

    series, requests = summary.series, summary.requests
    groups = requests.groups.all, requests.groups.median, requests.groups.tail
    yield all(set(part.terms_ns) == set(Term.labels()) for part in (series, requests, *groups))
    yield series.block_size > 0 and series.cycles.block_size > 0
    yield len(series.latency_ns) == -(-requests.count // series.block_size)
    yield alike(series.latency_ns, series.latency_sample_ns, *series.terms_ns.values())
    yield alike(series.cycles.cycle_ns, *series.cycles.parts_ns.values())
    yield all(alike(series.work.requests, one.calls, one.time_ns, one.bytes) for one in series.work.operations)
    yield all(count > 0 for count in series.work.requests) and all(sum(one.calls) > 0 for one in series.work.operations)
    if requests.count:
        latency, percentiles = requests.latency_ns, series.latency_percentiles_ns
        yield len(percentiles) == 101 and (latency.p50, latency.p95) == (percentiles[50], percentiles[95])
        yield all(group.count > 0 for group in groups)
