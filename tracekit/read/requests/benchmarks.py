"""The JSON exports of benchmarks and servers. Triton's perf_analyzer and AIPerf are read here."""

from itertools import pairwise
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.units import TIME_UNITS, time_unit
from tracekit.read.requests.bench_serving import is_bench_serving, read_bench_serving
from tracekit.read.requests.exports import Row, scaled, token_gaps
from tracekit.read.requests.replies import find_tokens
from tracekit.read.requests.rows import Requests, rows_of
from tracekit.read.requests.triton import is_triton_trace, read_triton_trace
from tracekit.read.tabular.records import Record
from tracekit.trace.logs import OWN, Clock


def read_benchmark(path: Path, records: list[Record]) -> Requests | None:
    """None for any other JSON."""
    first = records[0]
    try:
        if "experiments" in first:
            return Requests("perf_analyzer", Clock.UTC, rows_of(_perf_analyzer(records)))
        if isinstance(first.get("metadata"), dict) and "request_start_ns" in first["metadata"]:
            return Requests("AIPerf", Clock.UTC, rows_of(_aiperf(records)))
        if is_bench_serving(records):
            return read_bench_serving(path, records)
        return read_triton_trace(path, records) if is_triton_trace(records) else None
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, pl.exceptions.PolarsError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else "has a value of the wrong kind or length"
        raise InputError(
            f"{path}: this looks like a benchmark's export, but it {problem}. Check that it is whole and unedited."
        ) from None


def _perf_analyzer(documents: list[Record]) -> list[Row]:
    experiments = [experiment for document in documents for experiment in document["experiments"]]
    rows = []
    for experiment in experiments:
        setting = experiment.get("experiment", {})
        label = {"class": f"{setting.get('mode')} {setting.get('value')}"} if len(experiments) > 1 and setting else {}
        rows += [_perf_analyzer_request(request) | label for request in experiment["requests"]]
    return rows


def _perf_analyzer_request(request: Record) -> Row:
    start = scaled(request["timestamp"])
    responses = [scaled(time) for time in request.get("response_timestamps", [])]
    outputs = request.get("response_outputs") or []
    arrivals, tokens = find_tokens(responses, outputs)
    # Its own latency stops before the marker that closes a stream.
    closed = len(outputs) > 1 and outputs[-1].get("response", "").strip() == "data: [DONE]"
    end = max(responses[:-1] if closed else responses, default=None)
    row: Row = {"start_ns": start, "end_ns": end, "completed": bool(responses), "tokens": tokens}
    if len(responses) > 1 and arrivals:
        row |= {"tokens": tokens or len(arrivals), "time_to_first_token_ns": arrivals[0] - start}
        row["inter_token_ns"] = token_gaps([later - earlier for earlier, later in pairwise(arrivals)], tokens)
    return row


def _aiperf(records: list[Record]) -> list[Row]:
    return [
        _aiperf_request(record, str(number))
        for number, record in enumerate(records)
        if record["metadata"].get("benchmark_phase") != "warmup"
    ]


def _aiperf_request(record: Record, spare_id: str) -> Row:
    facts = record["metadata"]
    metrics = record.get("metrics") or {}

    def count(name: str) -> int | None:
        return scaled(metrics[name]["value"]) if metrics.get(name) else None

    def scale(metric: Record) -> int:
        return TIME_UNITS[time_unit(metric["unit"]) or metric["unit"]]

    # A model's reasoning costs time and energy as its answer does, and `output_token_count` leaves it out.
    parts = [number for name in ("output_token_count", "reasoning_token_count") if (number := count(name)) is not None]
    row: Row = {
        "id": facts.get("x_request_id") or spare_id,
        "start_ns": scaled(facts["request_start_ns"]),
        "end_ns": scaled(facts["request_end_ns"]) if facts.get("request_end_ns") else None,
        "completed": not (record.get("error") or facts.get("was_cancelled")),
        "tokens": count("output_sequence_length") or (sum(parts) if parts else None),
    }
    if first := metrics.get("time_to_first_token"):
        row["time_to_first_token_ns"] = scaled(first["value"], scale(first))
    if chunks := metrics.get("inter_chunk_latency"):
        row["inter_token_ns"] = token_gaps([scaled(gap, scale(chunks)) for gap in chunks["value"]], row["tokens"])
    if prompt := count("input_sequence_length"):
        row[OWN + "input_tokens"] = float(prompt)
    return row
