"""The request exports of Triton's perf_analyzer, AIPerf and vLLM's benchmark."""

from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.errors import InputError
from tracekit.read.requests.replies import find_tokens
from tracekit.trace.logs import Clock

Row = dict[str, Any]
_TYPES: dict[str, Any] = {
    "id": pl.String,
    "completed": pl.Boolean,
    "inter_token_ns": pl.List(pl.Int64),
    "class": pl.String,
}
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "sec": 10**9}


def benchmark_requests(path: Path, records: list[Row]) -> tuple[str, Clock, pl.DataFrame] | None:
    """The tool's name, its clock and its requests; None for any other JSON. Numbers arrive as text."""
    first = records[0]
    try:
        if "experiments" in first:
            name, clock, rows = "perf_analyzer", Clock.UTC, _perf_analyzer(first)
        elif isinstance(first.get("metadata"), dict) and "request_start_ns" in first["metadata"]:
            name, clock, rows = "AIPerf", Clock.UTC, _aiperf(records)
        elif "itls" in first or "total_output_tokens" in first:
            name, clock, rows = "vLLM bench", Clock.ARBITRARY, _vllm(first)
        else:
            return None
        keys = {key: None for row in rows for key in row}
        frame = pl.DataFrame(rows, schema={key: _TYPES.get(key, pl.Int64) for key in keys})
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{path}: this benchmark export lacks per-request times ({error!r}). For vLLM, run with --save-detailed."
        ) from None
    if not rows:
        raise InputError(f"{path}: this {name} export holds no requests. Check that the benchmark ran.")
    return name, clock, frame


def _scaled(text: Any, scale: int = 1) -> int:
    if not abs(number := Decimal(text) * scale) < 2**62:
        raise ValueError(f"{text:.30} is too large")
    return round(number)


def _token_gaps(chunk_gaps: list[int], tokens: int | None) -> list[int]:
    """Where a chunk carries several tokens, only their mean gap is known."""
    if not tokens or tokens < 2 or tokens - 1 == len(chunk_gaps) or not chunk_gaps:
        return chunk_gaps
    return [sum(chunk_gaps) // (tokens - 1)] * len(chunk_gaps)


def _perf_analyzer(document: Row) -> list[Row]:
    rows = []
    for experiment in document["experiments"]:
        setting = experiment.get("experiment", {})
        for request in experiment["requests"]:
            start, responses = (
                _scaled(request["timestamp"]),
                [_scaled(time) for time in request.get("response_timestamps", [])],
            )
            outputs = request.get("response_outputs") or []
            arrivals, tokens = find_tokens(responses, outputs)
            # Its own latency stops before the marker that closes a stream.
            closed = len(outputs) > 1 and outputs[-1].get("response", "").strip() == "data: [DONE]"
            end = max(responses[:-1] if closed else responses, default=None)
            row: Row = {"start_ns": start, "end_ns": end, "completed": bool(responses), "tokens": tokens}
            if len(responses) > 1 and arrivals:
                row |= {"tokens": tokens or len(arrivals), "time_to_first_token_ns": arrivals[0] - start}
                row["inter_token_ns"] = _token_gaps([later - earlier for earlier, later in pairwise(arrivals)], tokens)
            if len(document["experiments"]) > 1 and setting:
                row["class"] = f"{setting.get('mode')} {setting.get('value')}"
            rows.append(row)
    return rows


def _aiperf(records: list[Row]) -> list[Row]:
    rows = []
    for number, record in enumerate(records):
        facts, metrics = record["metadata"], record.get("metrics") or {}
        if facts.get("benchmark_phase") == "warmup":
            continue
        row: Row = {
            "id": facts.get("x_request_id") or str(number),
            "start_ns": _scaled(facts["request_start_ns"]),
            "end_ns": facts.get("request_end_ns") and _scaled(facts["request_end_ns"]),
            "completed": not (record.get("error") or facts.get("was_cancelled")),
        }
        if first := metrics.get("time_to_first_token"):
            row["time_to_first_token_ns"] = _scaled(first["value"], _NANOSECONDS[first["unit"]])
        if tokens := metrics.get("output_token_count") or metrics.get("output_sequence_length"):
            row["tokens"] = _scaled(tokens["value"])
        if chunks := metrics.get("inter_chunk_latency"):
            gaps = [_scaled(gap, _NANOSECONDS[chunks["unit"]]) for gap in chunks["value"]]
            row["inter_token_ns"] = _token_gaps(gaps, row.get("tokens"))
        rows.append(row)
    return rows


def _vllm(document: Row) -> list[Row]:
    rows = []
    columns = [document[key] for key in ("start_times", "ttfts", "itls", "output_lens", "errors")]
    # Older versions give no latency, and their requests end at the last token.
    latencies = document.get("latencies") or [None] * len(columns[0])
    for start, first, gaps, tokens, error, latency in zip(*columns, latencies, strict=True):
        start_ns, first_ns = _scaled(start, 10**9), _scaled(first, 10**9)
        gaps_ns = [_scaled(gap, 10**9) for gap in gaps]
        rows.append(
            {
                "start_ns": start_ns,
                "end_ns": start_ns + (first_ns + sum(gaps_ns) if latency is None else _scaled(latency, 10**9)),
                "completed": not error,
                "tokens": _scaled(tokens),
                "time_to_first_token_ns": first_ns or None,
                "inter_token_ns": gaps_ns,
            }
        )
    return rows
