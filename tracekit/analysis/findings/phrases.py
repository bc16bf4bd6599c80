"""Phrases that several rules use to say where the host was."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.align.events.activity import HostEvents
from tracekit.analysis.findings.evidence import NAME_LENGTH, Evidence
from tracekit.analysis.host.sites import mpi_times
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


def location_lines(where: Whereabouts, said: str | None = None) -> Iterator[str]:
    """The place in the program: its MPI calls, Python function, ranges and operators, unless it is `said` already."""
    if not where.time_ns:
        return
    if mpi := listed(mpi_times(where), where.time_ns):
        yield f"MPI calls: {mpi}."
    if where.python_function:
        yield f"Python function: {where.python_function}."
    if where.ranges not in ([], [said]):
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


def pattern_of(label: str) -> str:
    """A regular expression for `whatif` that matches a name, or a family of ranges by its label."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", label).replace("#", ".*")
