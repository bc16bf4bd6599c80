"""The profile export of Triton's perf_analyzer: for each experiment, each request with its responses."""

from itertools import pairwise

from tracekit.read.requests.exports import Row, scaled, token_gaps
from tracekit.read.requests.replies import find_tokens
from tracekit.read.requests.rows import Requests, rows_of
from tracekit.read.tabular.records import Record
from tracekit.trace.logs import Clock


def is_perf_analyzer(records: list[Record]) -> bool:
    return "experiments" in records[0]


def read_perf_analyzer(documents: list[Record]) -> Requests:
    experiments = [experiment for document in documents for experiment in document["experiments"]]
    rows = []
    for experiment in experiments:
        setting = experiment.get("experiment", {})
        label = {"class": f"{setting.get('mode')} {setting.get('value')}"} if len(experiments) > 1 and setting else {}
        rows += [_request(request) | label for request in experiment["requests"]]
    return Requests("perf_analyzer", Clock.UTC, rows_of(rows))


def _request(request: Record) -> Row:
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
