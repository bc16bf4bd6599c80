"""The results of vLLM's and SGLang's serving benchmarks: one object for each run, with a list for each figure."""

import heapq
import math
from collections.abc import Iterator
from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.core.units import SECOND_NS, duration
from tracekit.read.requests.exports import Row, scaled, token_gaps
from tracekit.read.requests.rows import Requests, rows_of
from tracekit.read.tabular.records import Record
from tracekit.schema.notices import Notice
from tracekit.trace.logs import OWN, Clock

# Starts that were worked out must give the run's own duration to within this share.
_DURATION_TOLERANCE = 0.1


def is_bench_serving(records: list[Record]) -> bool:
    return "itls" in records[0] or "total_output_tokens" in records[0]


def read_bench_serving(path: Path, runs: list[Record]) -> Requests:
    is_sglang = "mean_e2e_latency_ms" in runs[0] or str(runs[0].get("backend")).startswith("sglang")
    if not all("ttfts" in run for run in runs):
        flag = "--output-details" if is_sglang else "--save-detailed"
        raise InputError(f"{path}: this benchmark's results have totals and no requests. Run it with {flag}.")
    by_run = [_requests(run) for run in runs]
    notices = [notice for pair in zip(runs, by_run, strict=True) for notice in _compare_totals(path, *pair)]
    several = f"holds {len(runs)} runs, of {_listed([len(rows) for rows in by_run])} requests"
    if not all(run.get("start_times") for run in runs):
        if len(runs) > 1:
            raise InputError(
                f"{path}: it {several}, and does not say when each began. Give a file with one run's line."
            )
        notices.append(_infer_starts(path, runs[0], by_run[0]))
    elif len(runs) > 1:
        by_run = [[row | {"class": f"run {number}"} for row in rows] for number, rows in enumerate(by_run, 1)]
        message = (
            f"{path.name} {several}. Each is a class, and the totals include the time between them. Choose one with "
            "--window."
        )
        notices.append(Notice("several_runs", message))
    rows = rows_of([row for rows in by_run for row in rows])
    return Requests("SGLang bench" if is_sglang else "vLLM bench", Clock.ARBITRARY, rows, notices=notices)


def _listed(counts: list[int]) -> str:
    *others, last = (f"{count:,}" for count in counts)
    return f"{', '.join(others)} and {last}"


def _requests(run: Record) -> list[Row]:
    """Where the run gives no starts, all are at zero."""
    count = len(run["ttfts"])
    starts = run.get("start_times") or ["0"] * count
    # Older versions give no latency, and their requests end at the last token.
    latencies, prompts = (run.get(key) or [None] * count for key in ("latencies", "input_lens"))
    columns = (starts, run["ttfts"], run["itls"], run["output_lens"], run["errors"], latencies, prompts)
    rows = []
    for start, first, gaps, tokens, error, latency, prompt in zip(*columns, strict=True):
        start_ns = scaled(start, SECOND_NS)
        first_ns = scaled(first, SECOND_NS)
        gaps_ns = [scaled(gap, SECOND_NS) for gap in gaps]
        token_count = scaled(tokens)
        rows.append(
            {
                "start_ns": start_ns,
                "end_ns": start_ns + (first_ns + sum(gaps_ns) if latency is None else scaled(latency, SECOND_NS)),
                # A failure may have no error text. It then has no first token either.
                "completed": not error and bool(first_ns or token_count),
                "tokens": token_count,
                "time_to_first_token_ns": first_ns or None,
                # With speculative decoding, a chunk holds several tokens.
                "inter_token_ns": token_gaps(gaps_ns, token_count) if token_count > len(gaps_ns) else gaps_ns,
                OWN + "input_tokens": None if prompt is None else float(prompt),
            }
        )
    return rows


def _compare_totals(path: Path, run: Record, rows: list[Row]) -> Iterator[Notice]:
    done = [row for row in rows if row["completed"]]
    counted = {
        "completed": ("completed requests", len(done)),
        "total_output_tokens": ("output tokens", sum(row["tokens"] for row in done)),
    }
    for key, (what, found) in counted.items():
        if run.get(key) is not None and scaled(run[key]) != found:
            yield Notice(
                "totals_disagree",
                f"{path.name} says that it has {scaled(run[key]):,} {what}, but its lists hold {found:,}. The lists "
                "are used; check that the file was not edited.",
            )


def _infer_starts(path: Path, run: Record, rows: list[Row]) -> Notice:
    """At an infinite rate, each request starts as soon as one of the `max_concurrency` places is free."""
    missing = InputError(
        f"{path}: the requests' start times are missing, and cannot be worked out for this run. Use a benchmark that "
        "saves start_times, as a recent vllm bench serve does, or run this one with --request-rate inf."
    )
    rate = run.get("request_rate")
    if rate in (None, "trace") or not math.isinf(float(rate)):
        raise missing
    places = min(scaled(run.get("max_concurrency") or len(rows)), len(rows))
    free_from = [0] * places
    for row in rows:
        row["start_ns"] = heapq.heappop(free_from)
        row["end_ns"] += row["start_ns"]
        heapq.heappush(free_from, row["end_ns"])
    length = max(free_from)
    stated = scaled(run["duration"], SECOND_NS) if run.get("duration") else length
    if abs(length - stated) > _DURATION_TOLERANCE * stated:
        raise missing
    how = "all start together" if places == len(rows) else f"start in turn, {places:,} at a time"
    return Notice(
        "assumed_clock",
        f"{path.name} has no start times. At its infinite rate the requests {how}, and take {duration(length)}.",
    )
