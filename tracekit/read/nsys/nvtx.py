"""NVTX ranges and marks, with their domains, registered strings and payloads."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, factorize, find
from tracekit.core.columns import coded, is_null, null_of, pick
from tracekit.core.units import counted
from tracekit.read.nsys.session import Session
from tracekit.read.nsys.source import I32, I64, Source, by_thread, keep_rows, pid_of, text_column, tid_of
from tracekit.schema.notices import Notice
from tracekit.trace.build import build_table
from tracekit.trace.operators import operator_columns

_PUSH_POP, _START_END, _MARK, _DOMAIN = (59, 70), (60, 71), 34, 75
_INTEGER_PAYLOADS = ("uint64Value", "int64Value", "uint32Value", "int32Value")
_REAL_PAYLOADS = ("doubleValue", "floatValue")
_COLUMNS: dict[str, Any] = {"eventType": I32, "text": str, "jsonText": str}
_COLUMNS |= dict.fromkeys(("start", "end", "globalTid", "endGlobalTid", "textId", "domainId", "jsonTextId"), I64)
_COLUMNS |= dict.fromkeys(_INTEGER_PAYLOADS, I64) | dict.fromkeys(_REAL_PAYLOADS, float)
_CLOCK_SLACK_NS = 10 * 10**9


class Nvtx(NamedTuple):
    ranges: pa.Table
    marks: pa.Table
    notices: list[Notice]


def read_nvtx(source: Source, session: Session, last_event_ns: int) -> Nvtx:
    raw = source.events("NVTX_EVENTS", _COLUMNS, required=("start", "eventType"))
    texts = {}
    raw["name"], texts["name"] = _names(source, raw.pop("text"), raw.pop("textId"))
    raw["payload"], texts["payload"] = _payloads(source, raw)
    raw["domain"], texts["domain"] = _domains(raw, texts["name"])
    lost = _mend_times(raw, session, last_event_ns)
    kept = ~lost

    def finish(columns: dict[str, Any]) -> dict[str, Any]:
        return columns | {name: _text(columns[name], texts[name]) for name in texts}

    mark_rows = np.flatnonzero(kept & (raw["eventType"] == _MARK))
    marks = finish(by_thread({name: pick(values, mark_rows) for name, values in raw.items()}))
    is_range = np.isin(raw["eventType"], _PUSH_POP + _START_END)
    ranges = keep_rows(raw, np.flatnonzero(kept & is_range))
    outer_first = np.where(is_null(ranges["end"]), ranges["end"], -ranges["end"])
    ranges = finish(by_thread(ranges, outer_first, ranges["name"]))
    ranges |= {
        "start_ns": ranges["start"],
        "end_ns": ranges["end"],
        "end_tid": np.where(is_null(ranges["endGlobalTid"]), ranges["tid"], tid_of(ranges["endGlobalTid"])),
        "pushed": np.isin(ranges["eventType"], _PUSH_POP),
    }
    ranges |= operator_columns(ranges["name"])
    notices = []
    if dropped := int(np.count_nonzero(lost & is_range)):
        message = f"Left out {counted(dropped, 'NVTX range')} with time stamps far outside the capture."
        notices.append(Notice("ranges_off_clock", message))
    return Nvtx(build_table("ranges", ranges), build_table("marks", marks | {"time_ns": marks["start"]}), notices)


def _text(codes: Ints, texts: pa.Array) -> pa.DictionaryArray:
    return text_column(codes, texts) if len(texts) else coded(codes, texts)


def _names(source: Source, inline: pa.DictionaryArray, registered_id: Ints) -> tuple[Ints, pa.Array]:
    codes, registered = source.strings(registered_id)
    written = inline.indices.to_numpy()
    blank = pc.equal(inline.dictionary, "").to_numpy(zero_copy_only=False)[written]
    texts = pa.concat_arrays([inline.dictionary, pc.fill_null(registered, "")])
    return np.where(blank, codes + len(inline.dictionary), written), texts


def _payloads(source: Source, raw: dict[str, Any]) -> tuple[Ints, pa.Array]:
    """Every kind of payload as text, since one column must hold them all and ids are compared as text."""
    codes = np.full(len(raw["start"]), -1, I32)
    texts = [pa.array([], pa.string())]

    def add(rows: Ints, row_codes: Ints, labels: pa.Array) -> None:
        codes[rows] = row_codes + sum(map(len, texts))
        texts.append(labels.cast(pa.string()))

    inline = raw.pop("jsonText")
    written = inline.indices.to_numpy()
    rows = np.flatnonzero(pc.not_equal(inline.dictionary, "").to_numpy(zero_copy_only=False)[written])
    if len(rows):
        add(rows, written[rows], inline.dictionary)
    for name in ("jsonTextId", *_REAL_PAYLOADS, *_INTEGER_PAYLOADS):
        values = raw.pop(name)
        rows = np.flatnonzero(~(np.isnan(values) if name in _REAL_PAYLOADS else is_null(values)))
        if name == "jsonTextId":
            add(rows, *source.strings(values[rows]))
        else:
            # SQLite has no unsigned integers, so large ids arrive negative.
            given = values[rows].view(np.uint64) if name == "uint64Value" else values[rows]
            add(rows, np.arange(len(rows)), pa.array(given))
    return codes, pa.concat_arrays(texts)


def _domains(raw: dict[str, Any], names: pa.Array) -> tuple[Ints, pa.Array]:
    """Domain ids are per process, and a domain can be created many times."""
    key = pid_of(raw["globalTid"]).astype(I64) << 32 | (raw.pop("domainId") & 0xFFFFFFFF)
    created = np.flatnonzero(raw["eventType"] == _DOMAIN)
    created = created[np.lexsort((raw["start"][created], key[created]))]
    distinct, codes = factorize(key)
    return find(key[created], distinct).astype(I32)[codes], names.take(raw["name"][created])


def _mend_times(raw: dict[str, Any], session: Session, last_event_ns: int) -> Ints:
    """Gives every unclosed range a null end, and returns the rows whose start cannot be placed."""
    start, end = raw["start"], raw["end"]
    unclosed = end < start
    lost = np.zeros(len(start), bool)
    if session.duration_ns:
        limit = 2 * max(session.duration_ns, last_event_ns) + _CLOCK_SLACK_NS
        unclosed |= (end == session.duration_ns) | (end > limit)
        # nsys leaves some unclosed ranges on the system clock.
        astray = np.flatnonzero(np.abs(start) > limit)
        if len(astray):
            moved = start[astray] - (session.system_clock_ns or 0)
            start[astray] = moved
            unclosed[astray] = True
            lost[astray] = (moved < 0) | (moved > session.duration_ns)
    raw["end"] = np.where(unclosed, null_of(I64), end)
    return lost
