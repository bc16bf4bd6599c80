"""Tells which benchmark or server wrote a JSON export, and turns a damaged one into a message."""

from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.read.requests.aiperf import is_aiperf, read_aiperf
from tracekit.read.requests.bench_serving import is_bench_serving, read_bench_serving
from tracekit.read.requests.perf_analyzer import is_perf_analyzer, read_perf_analyzer
from tracekit.read.requests.rows import Requests
from tracekit.read.requests.triton import is_triton_trace, read_triton_trace
from tracekit.read.tabular.records import Record


def read_benchmark(path: Path, records: list[Record]) -> Requests | None:
    """The requests of a known tool's export, or None for any other JSON."""
    try:
        if is_perf_analyzer(records):
            return read_perf_analyzer(records)
        if is_aiperf(records):
            return read_aiperf(records)
        if is_bench_serving(records):
            return read_bench_serving(path, records)
        return read_triton_trace(path, records) if is_triton_trace(records) else None
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, pl.exceptions.PolarsError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else "has a value of the wrong kind or length"
        raise InputError(
            f"{path}: this looks like a benchmark's export, but it {problem}. Check that it is whole and unedited."
        ) from None
