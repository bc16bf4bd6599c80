"""The graph that is replayed: tasks, and typed edges that say what waits for what.

A task is a device operation or a step of a host thread. It first spends its `lead`, then its `duration`:

    source ends --lag + excess--> begin --lead--> start --duration--> end

The builder measures these on the capture, and a transform returns a graph with some of them changed.
"""

from dataclasses import dataclass, fields, replace
from enum import auto
from typing import Any, NamedTuple, Self

import numpy as np

from tracekit.core.arrays import Floats, Ints, Mask
from tracekit.core.intervals import Intervals
from tracekit.schema.vocabulary import Labelled


class Step(Labelled):
    """What a task is. A thread's steps at equal times come in this order."""

    # Where a wait ends: a blocking call returns, or a sleeping thread wakes.
    RETURN = 0
    JOB_END = auto()
    # The range of a unit of work closes, or opens.
    CLOSE = auto()
    OPEN = auto()
    # A job is an outermost range of a background thread, such as a loader's work on one batch.
    JOB_START = auto()
    CALL = auto()
    SLEEP = auto()
    OPERATION = auto()
    # One rank reaches a collective. The operation itself then waits for every rank's arrival.
    ARRIVAL = auto()


class Dependency(Labelled):
    """Why an edge's target waits for its source."""

    # Between operations.
    STREAM = 0
    DEFAULT_STREAM = auto()
    EVENT = auto()
    ENGINE = auto()
    # Nothing recorded explains it, but the target started just as the source ended.
    TIMING = auto()
    COLLECTIVE = auto()
    # From the host to the device, and back.
    LAUNCH = auto()
    SYNC = auto()
    OWN_COPY = auto()
    FULL_QUEUE = auto()
    # Between host steps.
    THREAD = auto()
    HANDOVER = auto()
    DRIVER_LOCK = auto()
    WAKE_UP = auto()
    # A background thread paused for no recorded reason while the GPU was busy, so it was probably waiting.
    PRESUMED_WAKE_UP = auto()
    # The target needs a job's result. Its lead does not, so only its start waits.
    INPUT = auto()
    BUFFER = auto()


BETWEEN_OPERATIONS = (
    Dependency.STREAM,
    Dependency.DEFAULT_STREAM,
    Dependency.EVENT,
    Dependency.ENGINE,
    Dependency.TIMING,
)


@dataclass(frozen=True)
class Tasks:
    """Columns by task. Task i is the workload's operation i, and the host's steps follow the operations."""

    step: Ints
    # When the task started and ended in the capture, and when its lead began there. No transform changes the first.
    observed: Intervals
    observed_begin: Ints
    # Nanoseconds of host work before a step, or of staging before a pageable copy.
    lead: Ints
    duration: Ints
    # How much of the lead goes to fetching or preparing input, from 0 to 1.
    input_share: Floats
    # The earliest start on the capture's clock, or BEFORE_ALL.
    release: Ints
    # An engine or a thread, which serves one task at a time in order of readiness; or -1.
    resource: Ints
    # Nanoseconds from when the resource frees to when this task can have it.
    turnaround: Ints
    # The owner on whose behalf the task runs, or -1.
    owner: Ints
    # For a host step, its thread and the task before it there. Else -1.
    thread: Ints
    previous: Ints
    # The row in `activity.calls` of a call, of its return, or of an operation's launch. Else -1.
    call: Ints
    # The workload's operation that the task runs, or arrives at. Else -1.
    operation: Ints

    def __len__(self) -> int:
        return len(self.step)

    def are(self, *steps: Step) -> Mask:
        return np.isin(self.step, steps)

    @property
    def on_host(self) -> Mask:
        return self.step < Step.OPERATION

    @property
    def in_foreground(self) -> Mask:
        """The steps of threads that work for the units. The others, such as a loader's, are in the background."""
        on_host = self.on_host
        return on_host & np.isin(self.thread, np.unique(self.thread[on_host & (self.owner >= 0)]))

    def in_thread_order(self, chosen: Mask) -> Ints:
        tasks = np.flatnonzero(chosen)
        return tasks[np.lexsort((self.step[tasks], self.observed.start[tasks], self.thread[tasks]))]


@dataclass(frozen=True)
class Edges:
    """Columns by edge. `source` and `target` are tasks."""

    source: Ints
    target: Ints
    dependency: Ints
    # The nanoseconds that such an edge usually takes. Negative where the target began inside the source.
    lag: Ints
    # How much longer than that it took, on the one edge of a task that bound in the capture. Nothing explains it.
    excess: Ints

    @staticmethod
    def of(source: Ints, target: Ints, dependency: Dependency, lag: Ints | int = 0) -> "Edges":
        """Edges of one type, less those that have -1 at either end."""
        count = len(source)
        lags = np.zeros(count, np.int64) + lag
        edges = Edges(source, target, np.full(count, dependency, np.int8), lags, np.zeros(count, np.int64))
        return edges[(source >= 0) & (target >= 0)]

    @staticmethod
    def join(*parts: "Edges") -> "Edges":
        nothing = np.zeros(0, np.int64)
        columns = ([nothing, *(getattr(part, column.name) for part in parts)] for column in fields(Edges))
        return Edges(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: Ints | Mask) -> "Edges":
        return Edges(*(getattr(self, column.name)[rows] for column in fields(self)))

    def are(self, *dependencies: Dependency) -> Mask:
        return np.isin(self.dependency, dependencies)


class Stalls(NamedTuple):
    """Long pauses for input, in which the host may be waiting for a loader that the trace does not hold."""

    # The tasks whose leads they are, by thread and then time, and the share of each lead that may be waiting.
    task: Ints
    waiting_share: Floats
    # How strongly the trace points to a loader that works ahead in the background.
    suggest_loader: bool
    prove_loader: bool


@dataclass(frozen=True)
class Graph:
    tasks: Tasks
    edges: Edges
    stalls: Stalls | None = None

    def with_tasks(self, **columns: Any) -> Self:
        return replace(self, tasks=replace(self.tasks, **columns))

    def with_edges(self, **columns: Ints) -> Self:
        return replace(self, edges=replace(self.edges, **columns))

    def without(self, dropped: Mask) -> Self:
        return replace(self, edges=self.edges[~dropped])

    def adding(self, edges: Edges) -> Self:
        return replace(self, edges=Edges.join(self.edges, edges))

    def with_durations(self, durations: Ints | Floats) -> Self:
        """Sets new durations, which may be fractional. What began inside a task keeps its relative place there."""
        durations = np.rint(durations).astype(np.int64)
        scale = np.where(self.tasks.duration > 0, durations / np.maximum(self.tasks.duration, 1), 1)
        lag = self.edges.lag
        scaled = np.where(lag < 0, np.rint(lag * scale[self.edges.source]).astype(np.int64), lag)
        return self.with_tasks(duration=durations).with_edges(lag=scaled)

    def with_durations_scaled(self, scale: Floats) -> Self:
        return self.with_durations(self.tasks.duration * scale)


def latest_edges(target: Ints, arrival: Ints, task_count: int) -> Ints:
    """For each task, the edge into it that arrives last, or -1. On a tie it is the later edge."""
    latest = np.full(task_count, -1)
    order = np.argsort(arrival, kind="stable")
    # Of several writes to one place, the last stands.
    latest[target[order]] = order
    return latest
