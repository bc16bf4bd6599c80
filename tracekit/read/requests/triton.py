"""The trace file of Triton Inference Server, which stamps each request's way through its queue and its model."""

from pathlib import Path

from tracekit.read.requests.exports import Row, scaled
from tracekit.read.requests.rows import Requests, rows_of
from tracekit.read.tabular.records import Record
from tracekit.schema.notices import Notice
from tracekit.trace.logs import OWN, Clock

# The first stamp that a request has of each list is its edge. A gRPC read includes the wait for a request to come.
_STARTS = ("HTTP_RECV_START", "GRPC_WAITREAD_END", "REQUEST_START", "REQUEST_HANDLER_START")
_ENDS = ("HTTP_SEND_END", "GRPC_SEND_END", "REQUEST_END", "REQUEST_HANDLER_END")
_STAGES = {
    "queue_ns": ("QUEUE_START", "COMPUTE_START"),
    "compute_input_ns": ("COMPUTE_START", "COMPUTE_INPUT_END"),
    "compute_infer_ns": ("COMPUTE_INPUT_END", "COMPUTE_OUTPUT_START"),
    "compute_output_ns": ("COMPUTE_OUTPUT_START", "COMPUTE_END"),
}
_SNIFFED_RECORDS = 20


def is_triton_trace(records: list[Record]) -> bool:
    return any("id" in record and isinstance(record.get("timestamps"), list) for record in records[:_SNIFFED_RECORDS])


def read_triton_trace(path: Path, records: list[Record]) -> Requests:
    """A request's facts and stamps are spread over several records of one id."""
    facts: dict[str, Record] = {}
    stamps: dict[str, dict[str, int]] = {}
    for record in records:
        facts.setdefault(record["id"], {}).update(record)
        for stamp in record.get("timestamps", ()):
            name = stamp["name"].upper().replace(" ", "_").replace("/", "")
            stamps.setdefault(record["id"], {})[name] = scaled(stamp["ns"])
    # A step of an ensemble is part of its parent's request.
    outer = [key for key in stamps if facts[key].get("parent_id", "0") == "0"]
    rows = [_request(stamps[key]) for key in outer]
    for column, fact in (("id", "request_id"), ("class", "model_name")):
        values = [facts[key].get(fact) for key in outer]
        if all(values) and len(set(values)) > 1:
            rows = [row | {column: value} for row, value in zip(rows, values, strict=True)]
    message = (
        f"{path.name}: Triton's trace tells no outcome, so each request counts as a success. It also holds only one "
        "request in 1,000 unless the server ran with --trace-config rate=1. Goodput and energy per success "
        "need them all."
    )
    return Requests("Triton trace", Clock.ARBITRARY, rows_of(rows), notices=[Notice("outcome_unread", message)])


def _request(stamps: dict[str, int]) -> Row:
    start, end = (next((stamps[name] for name in names if name in stamps), None) for names in (_STARTS, _ENDS))
    stages = {
        OWN + stage: float(stamps[last] - stamps[first])
        for stage, (first, last) in _STAGES.items()
        if first in stamps and last in stamps
    }
    # A trace that was cut short lacks the end of a request that may well have succeeded, so that one is left out.
    return {"start_ns": None if end is None else start, "end_ns": end, "completed": True, **stages}
