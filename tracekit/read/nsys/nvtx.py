"""NVTX ranges and marks, with their domains, registered strings and payloads."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import AFTER_ALL, Ints, Mask
from tracekit.core.columns import coded, is_blank, is_null, null_of, nulls, pick
from tracekit.core.lookup import PairLookup
from tracekit.core.units import counted
from tracekit.read.nsys.session import Session
from tracekit.read.nsys.source import I32, I64, Source, pid_of, tid_of
from tracekit.schema.notices import Notice
from tracekit.trace.tables import Columns

# NVTX's event types.
_PUSH_POP = (59, 70)
_START_END = (60, 71)
_MARK = 34
_DOMAIN = 75
_INTEGER_PAYLOADS = ("uint64Value", "int64Value", "uint32Value", "int32Value")
_REAL_PAYLOADS = ("doubleValue", "floatValue")
_COLUMNS: dict[str, Any] = {"text": str, "jsonText": str}
_COLUMNS |= dict.fromkeys(("eventType", "textId", "jsonTextId", "domainId"), I32)
_COLUMNS |= dict.fromkeys(("start", "end", "globalTid", "endGlobalTid", *_INTEGER_PAYLOADS), I64)
_COLUMNS |= dict.fromkeys(_REAL_PAYLOADS, float)
# A stamp is on another clock if it is beyond this many times the capture's length, and the slack.
_LENGTHS_ON_CLOCK = 2
_CLOCK_SLACK_NS = 10 * 10**9


class Nvtx(NamedTuple):
    ranges: Columns
    marks: Columns
    notices: list[Notice]


class _Text(NamedTuple):
    """Each event's position in `texts`, or a negative one for none."""

    codes: Ints
    texts: pa.Array


def read_nvtx(source: Source, session: Session, last_event_ns: int) -> Nvtx:
    raw = source.events("NVTX_EVENTS", _COLUMNS, required=("start", "eventType"))
    event_type, thread = raw.pop("eventType"), raw.pop("globalTid")
    raw["pid"], raw["tid"] = pid_of(thread), tid_of(thread)
    del thread
    name = _names(source, raw.pop("text"), raw.pop("textId"))
    texts = {"name": name, "payload": _payloads(source, raw), "domain": _domains(raw, event_type == _DOMAIN, name)}
    lost = _mend_times(raw, session, last_event_ns)

    def common(rows: Ints) -> Columns:
        ids = {column: pick(raw[column], rows) for column in ("pid", "tid")}
        return ids | {column: coded(pick(text.codes, rows), text.texts) for column, text in texts.items()}

    rows = np.flatnonzero((event_type == _MARK) & ~lost)
    marks = {"time_ns": raw["start"][rows]} | common(rows)

    pushed = _is_any(event_type, _PUSH_POP)
    is_range = pushed | _is_any(event_type, _START_END)
    rows = np.flatnonzero(is_range & ~lost)
    ranges = {"start_ns": raw.pop("start")[rows], "end_ns": raw.pop("end")[rows], "pushed": pushed[rows]} | common(rows)
    ended_on = pick(raw["endGlobalTid"], rows)
    ranges["end_tid"] = (
        ranges["tid"] if is_blank(ended_on) else np.where(is_null(ended_on), ranges["tid"], tid_of(ended_on))
    )

    notices = []
    if dropped := int(np.count_nonzero(lost & is_range)):
        message = f"Left out {counted(dropped, 'NVTX range')} with timestamps far outside the capture."
        notices.append(Notice("ranges_off_clock", message))
    return Nvtx(ranges, marks, notices)


def _is_any(event_type: Ints, wanted: tuple[int, int]) -> Mask:
    return (event_type == wanted[0]) | (event_type == wanted[1])


def _has_text(column: pa.DictionaryArray) -> Mask:
    return pc.not_equal(column.dictionary, "").to_numpy(zero_copy_only=False)[column.indices.to_numpy()]


def _names(source: Source, inline: pa.DictionaryArray, registered_id: Ints) -> _Text:
    codes, registered = source.strings(registered_id)
    codes += len(inline.dictionary)
    np.copyto(codes, inline.indices.to_numpy(), where=_has_text(inline))
    return _Text(codes, pa.concat_arrays([inline.dictionary, pc.fill_null(registered, "")]))


def _payloads(source: Source, raw: dict[str, Any]) -> _Text:
    """Every kind of payload as text, since one column must hold them all and ids are compared as text."""
    # For each kind: the events that have it, and their texts.
    found: list[tuple[Ints, _Text]] = []
    inline = raw.pop("jsonText")
    if pc.any(pc.not_equal(inline.dictionary, "")).as_py():
        rows = np.flatnonzero(_has_text(inline))
        found.append((rows, _Text(inline.indices.to_numpy()[rows], inline.dictionary)))
    for name in ("jsonTextId", *_REAL_PAYLOADS, *_INTEGER_PAYLOADS):
        values = raw.pop(name)
        if is_blank(values):
            continue
        rows = np.flatnonzero(~(np.isnan(values) if name in _REAL_PAYLOADS else is_null(values)))
        if name == "jsonTextId":
            found.append((rows, _Text(*source.strings(values[rows]))))
        else:
            # SQLite has no unsigned integers, so large ids arrive negative.
            given = values[rows].view(np.uint64) if name == "uint64Value" else values[rows]
            found.append((rows, _Text(np.arange(len(rows)), pa.array(given).cast(pa.string()))))
    if not found:
        return _Text(nulls(len(inline), I32), pa.array([], pa.string()))
    codes, earlier_texts = np.full(len(inline), -1, I32), 0
    for rows, text in found:
        codes[rows] = text.codes + earlier_texts
        earlier_texts += len(text.texts)
    return _Text(codes, pa.concat_arrays([text.texts for _, text in found]))


def _domains(raw: dict[str, Any], creates: Mask, name: _Text) -> _Text:
    """Domain ids are per process. A domain can be created many times, and its first name counts."""
    pid, domain = raw["pid"], raw.pop("domainId")
    created = np.flatnonzero(creates)
    created = created[np.argsort(raw["start"][created], kind="stable")]
    codes = PairLookup(pid[created], domain[created]).find(pid, domain) if len(created) else nulls(len(pid), I32)
    return _Text(codes, name.texts.take(name.codes[created]))


def _mend_times(raw: dict[str, Any], session: Session, last_event_ns: int) -> Mask:
    """Gives every unclosed range a null end, and returns the rows whose start cannot be placed."""
    lost = is_null(raw["start"])
    if not session.duration_ns:
        return lost
    start, end = raw["start"], raw["end"]
    limit = min(_LENGTHS_ON_CLOCK * max(session.duration_ns, last_event_ns) + _CLOCK_SLACK_NS, AFTER_ALL)
    unclosed = (end == session.duration_ns) | (end > limit)
    # nsys leaves some unclosed ranges on the system clock.
    astray = np.flatnonzero(((start > limit) | (start < -limit)) & ~lost)
    if len(astray):
        start = raw["start"] = start.copy()
        start[astray] -= session.system_clock_ns or 0
        unclosed[astray] = True
        lost[astray] = (start[astray] < 0) | (start[astray] > session.duration_ns)
    if unclosed.any():
        raw["end"] = np.where(unclosed, null_of(I64), end)
    return lost
