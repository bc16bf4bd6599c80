"""Loads a summary that was saved as JSON, by this version or any other."""

from collections.abc import Callable, Iterator, Sized
from typing import Any

import msgspec

from tracekit.core.errors import InputError
from tracekit.schema.energy import PowerSummary
from tracekit.schema.records import METHOD, SCHEMA
from tracekit.schema.summary import AnyRun, Summary

MOST_SUMMARY_BYTES = 100_000_000
# No real figure comes near this, and arithmetic on larger ones could overflow.
_LARGEST_FIGURE = 1e30
# From the least value, p0, to the greatest, p100.
_PERCENTILES = 101
_SAVE_AGAIN = "Save one with: tracekit report CAPTURE --json FILE"
_TYPE_OF_KIND: dict[str, type[AnyRun]] = {"report": Summary, "power": PowerSummary}

Saved = dict[str, Any]


def _from_method_1(saved: Saved) -> None:
    """The first release stated no kind, so its command line has to tell."""
    words = str(saved.get("command")).split()
    saved.setdefault("kind", words[1] if len(words) > 1 else None)


# Each brings a file of that method to the next one's form. It leaves `method` alone, since the figures are not worked
# out again. A new field with a default, a new term and a new cause need no upgrader.
_UPGRADERS: dict[int, Callable[[Saved], None]] = {1: _from_method_1}


def decode_summary(name: str, text: bytes) -> AnyRun:
    try:
        summary = _convert(name, msgspec.json.Decoder(float_hook=_bounded_float).decode(text))
        # MessagePack has no integer beyond 64 bits, so this finds one far faster than a walk in Python would.
        msgspec.msgpack.encode(summary)
        agrees = isinstance(summary, PowerSummary) or all(_agreements(summary))
    except OverflowError:
        agrees = False
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{name}: this summary is cut short or damaged ({error}). {_SAVE_AGAIN}") from None
    if not agrees:
        raise InputError(f"{name}: the parts of this summary do not agree, so it was edited. {_SAVE_AGAIN}")
    return summary


def _bounded_float(text: str) -> float:
    if abs(value := float(text)) >= _LARGEST_FIGURE:
        raise OverflowError
    return value


class _Versions(msgspec.Struct):
    schema: int | None = None
    method: int = 1


def _convert(name: str, saved: Any) -> AnyRun:
    versions = msgspec.convert(saved, _Versions) if isinstance(saved, dict) else _Versions()
    if versions.schema is None:
        raise InputError(f"{name}: this JSON is not a run's summary. {_SAVE_AGAIN}")
    if versions.schema > SCHEMA:
        raise InputError(f"{name}: a newer tracekit saved this summary, in schema {versions.schema}. Upgrade.")
    for method, upgrade in _UPGRADERS.items():
        if versions.method <= method < METHOD:
            upgrade(saved)
    kind = str(saved.get("kind"))
    if kind not in _TYPE_OF_KIND:
        raise InputError(f"{name}: this JSON is not a run's summary. {_SAVE_AGAIN}")
    return msgspec.convert(saved, _TYPE_OF_KIND[kind])


def _same_length(*columns: Sized | None) -> bool:
    return len({len(column) for column in columns if column is not None}) == 1


def _agreements(summary: Summary) -> Iterator[bool]:
    """Whether the summary agrees with itself. It is never held to today's terms or causes, which may have grown."""
    series, requests = summary.series, summary.requests
    groups = requests.groups.all, requests.groups.median, requests.groups.tail
    yield bool(requests.terms_ns)
    yield all(part.terms_ns.keys() == requests.terms_ns.keys() for part in (series, *groups))

    yield series.block_size > 0 and series.cycles.block_size > 0
    yield len(series.latency_ns) == -(-requests.count // series.block_size)
    yield _same_length(series.latency_ns, series.latency_sample_ns, *series.terms_ns.values())
    yield _same_length(series.cycles.cycle_ns, *series.cycles.parts_ns.values())

    yield all(count > 0 for count in series.work.requests)
    for operation in series.work.operations:
        yield _same_length(series.work.requests, operation.calls, operation.time_ns, operation.bytes)
        yield sum(operation.calls) > 0

    if requests.count:
        percentiles = series.latency_percentiles_ns
        yield len(percentiles) == _PERCENTILES
        yield (requests.latency_ns.p50, requests.latency_ns.p95) == (percentiles[50], percentiles[95])
        yield all(group.count > 0 for group in groups)
