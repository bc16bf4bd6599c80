"""The export of AIPerf: one record for each request, with its `metadata` and its `metrics`."""

from tracekit.core.units import TIME_UNITS, time_unit
from tracekit.read.requests.exports import Row, scaled, token_gaps
from tracekit.read.requests.rows import Requests, rows_of
from tracekit.read.tabular.records import Record
from tracekit.trace.logs import OWN, Clock


def is_aiperf(records: list[Record]) -> bool:
    facts = records[0].get("metadata")
    return isinstance(facts, dict) and "request_start_ns" in facts


def read_aiperf(records: list[Record]) -> Requests:
    rows = [
        _request(record, str(number))
        for number, record in enumerate(records)
        if record["metadata"].get("benchmark_phase") != "warmup"
    ]
    return Requests("AIPerf", Clock.UTC, rows_of(rows))


def _request(record: Record, spare_id: str) -> Row:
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
