"""Builds a capture from a handful of integers, so that a test can state the exact answer."""

import itertools
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import tracekit
from tracekit.schema.vocabulary import Kind, Term
from tracekit.simulate.export import write_capture
from tracekit.simulate.recording import Call, EventRecord, Operation, Range, Recording, Wait

IN, OUT = Kind.TRANSFER_IN, Kind.TRANSFER_OUT
# Loaded traces read some tables later, so their files must outlive the call that made them.
_SCRATCH = tempfile.TemporaryDirectory(prefix="tracekit-tests-")
_NUMBERS = itertools.count()


def save(recording, *statements):
    """Writes a recording, then alters the file with SQL."""
    path = Path(_SCRATCH.name, f"{next(_NUMBERS)}.sqlite")
    write_capture(recording, path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(statements))
    return path


def analyze(recording, **options):
    return tracekit.analyze(save(recording), **options)


def terms(result):
    """Each request's terms that are not zero."""
    return [
        {term: row[f"{term}_ns"] for term in Term.labels() if row[f"{term}_ns"]}
        for row in result.requests.iter_rows(named=True)
    ]


def details(result, term, group="all"):
    return {share.name: share.time_ns for share in getattr(result.summary.requests.groups, group).details[term]}


def warnings(result):
    return {warning.code for warning in result.summary.warnings}


def assert_matches_truth(result, answers):
    found = {
        row["id"]: (row["start_ns"], row["latency_ns"], {term: row[f"{term}_ns"] for term in Term.labels()})
        for row in result.requests.iter_rows(named=True)
    }
    assert found == {answer.id: tuple(answer[1:]) for answer in answers}


class Sketch:
    def __init__(self):
        self.recording = Recording()
        self._correlations = defaultdict(lambda: itertools.count(1))

    def range(self, name, start, end, tid=1, pid=1, pushed=True, **extra):
        self.recording.ranges.append(made := Range(name, start, pid, tid, pushed, end=end, **extra))
        return made

    def call(self, name, start, end, tid=1, pid=1, result=0):
        self.recording.calls.append(made := Call(start, end, pid, tid, name, next(self._correlations[pid]), result))
        return made

    def kernel(self, submit, start, end, name="k", **where):
        kind = Kind.COMMUNICATION if name.startswith("nccl") else Kind.KERNEL
        return self.operation("kernel", kind, submit, start, end, name=name, **where)

    def copy(self, kind, submit, start, end, size=1000, **where):
        return self.operation("copy", kind, submit, start, end, size=size, **where)

    def operation(
        self, record, kind, submit, start, end, name="", tid=1, pid=1, device=0, stream=7, returns=None, **extra
    ):
        """A `submit` of None leaves out the launch call."""
        if submit is None:
            submit, returns, correlation = start, start, next(self._correlations[pid])
        else:
            returns = submit + 1 if returns is None else returns
            api = "cudaMemcpyAsync_v3020" if record == "copy" else "cudaLaunchKernel_v7000"
            correlation = self.call(api, submit, returns, tid, pid).correlation
        made = Operation(
            record, kind, name, pid, device, stream, correlation, None, submit, returns, start, end, **extra
        )
        self.recording.operations.append(made)
        if (pid, device, stream) not in [known[:3] for known in self.recording.streams]:
            self.recording.streams.append((pid, device, stream, 2))
        return made

    def stream(self, stream, flag, pid=1, device=0):
        """Declares a stream's type before it is used: 1 blocking, 3 the legacy default."""
        self.recording.streams.append((pid, device, stream, flag))

    def event_edge(self, time, recorded_on, waiting):
        event = len(self.recording.events) + 1
        self.recording.events.append(EventRecord(self.call("cudaEventRecord", time, time + 1), 0, recorded_on, event))
        self.recording.waits.append(Wait(self.call("cudaStreamWaitEvent", time + 1, time + 2), 2, 0, waiting, event))

    def save(self, *statements):
        return save(self.recording, *statements)

    def load(self, *statements):
        return tracekit.load(self.save(*statements))

    def analyze(self, **options):
        return analyze(self.recording, **options)


def steady_steps(count=5, name="step {}", pid=1, device=0, offset=0, cycle=100, kernel="k", sketch=None):
    """Steps of 60 ns: 10 of host_pre, 5 of launch, 40 of kernel and 5 of host_post."""
    sketch = sketch or Sketch()
    for step in range(count):
        at = offset + step * cycle
        sketch.range(name.format(step), at, at + 60, pid=pid)
        sketch.kernel(at + 10, at + 15, at + 55, kernel, pid=pid, device=device)
    return sketch
