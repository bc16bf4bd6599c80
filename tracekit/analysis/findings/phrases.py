"""Phrases that several rules use to say where the host was."""

from collections.abc import Iterator

import numpy as np

from tracekit.align.events.activity import HostEvents
from tracekit.analysis.findings.evidence import NAME_LENGTH, Evidence
from tracekit.analysis.host.sites import innermost_range, mpi_times
from tracekit.analysis.host.whereabouts import Times, Whereabouts
from tracekit.core.arrays import Ints, largest, sum_by
from tracekit.core.intervals import touches
from tracekit.core.units import duration, percent
from tracekit.trace.kernel_names import short_name

_MOST_CALLS = 3
_MOST_RANGES = 4
# A name with less of the time than this is left out of a list.
_LEAST_LISTED_SHARE = 0.04
# A second name joins the first in a title if it has this share of the first one's time.
_LEAST_TITLE_SHARE = 0.25
# Time with this share in one stretch is a single event, and no cost of every step.
_ONE_STALL_SHARE = 0.8


def calls_by_name(calls: HostEvents, rows: Ints) -> str:
    """Such as `cudaMalloc x 12 (3.1 ms)`, longest first."""
    counts = np.bincount(calls.name[rows], minlength=len(calls.names))
    times = sum_by(calls.name[rows], calls.spans[rows].lengths, len(calls.names))
    return ", ".join(
        f"{calls.names[name]} \N{MULTIPLICATION SIGN} {counts[name]:,} ({duration(times[name])})"
        for name in largest(times + counts, _MOST_CALLS)
    )


def listed(times: Times, whole_ns: int) -> str:
    """Such as `read (60%), poll (12%)`."""
    large = [(name, time) for name, time in times if time >= _LEAST_LISTED_SHARE * whole_ns]
    return ", ".join(f"{name} ({percent(time, whole_ns)})" for name, time in large)


def leading_names(times: Times) -> list[str]:
    """The one or two names that belong in a title."""
    return [name for name, time in times[:2] if time >= _LEAST_TITLE_SHARE * times[0][1]]


def mpi_lines(evidence: Evidence) -> Iterator[str]:
    """What every rank does in MPI, since one rank's wait is another's call."""
    calls = evidence.activity.mpi_calls
    rows = np.flatnonzero(touches(calls.spans, evidence.load.cover))
    ranks = len(np.unique(evidence.activity.threads.process[calls.thread[rows]]))
    if ranks > 1:
        yield f"Over the run, the {ranks} ranks together call {calls_by_name(calls, rows)}."


def location_lines(where: Whereabouts, said: str = "") -> Iterator[str]:
    """The place in the program: its MPI calls, Python function, ranges and operators, unless it is `said` already."""
    if not where.time_ns:
        return
    if mpi := listed(mpi_times(where), where.time_ns):
        yield f"MPI calls: {mpi}."
    if where.python_function and where.python_function not in said:
        yield f"Python function: {where.python_function}."
    if any(name not in said for name in where.ranges):
        yield f"Ranges: {' > '.join(where.ranges[-_MOST_RANGES:])}."
    if operators := listed(where.operators, where.time_ns):
        yield f"Operators: {operators}."


def function_lines(where: Whereabouts) -> Iterator[str]:
    """The functions that ran, by Python frames or else by CPU samples."""
    if not where.time_ns:
        return
    if [name for name, _ in where.python_functions] not in ([], [where.python_function]):
        if functions := listed(where.python_functions, where.time_ns):
            yield f"Innermost Python functions: {functions}."
    elif functions := listed(shortened(where.sampled_functions), where.time_ns):
        yield f"Hottest sampled functions: {functions}."


def shortened(functions: Times) -> Times:
    return [(short_name(name, NAME_LENGTH), time) for name, time in functions]


def place_of(where: Whereabouts, span_ns: int) -> str:
    """Such as `aten::item in train (main.py:40)`: the operator, and the function or range, that hold most time."""
    if not where.time_ns:
        return ""
    operators = [name for name, time in where.operators if where.is_most(time)]
    outer = where.python_function or innermost_range(where, span_ns)
    return " in ".join(filter(None, [*operators, outer]))


def is_one_stall(where: Whereabouts) -> bool:
    return where.time_ns > 0 and where.longest[1] - where.longest[0] > _ONE_STALL_SHARE * where.time_ns
