"""What a summary says about the capture itself."""

import msgspec

from tracekit.schema.records import Record


class Counts(Record):
    kernels: int
    graphs: int
    copies: int
    memsets: int
    calls: int
    ranges: int
    memory_events: int


class Diagnosis(Record):
    """For a capture with no device work: what is there, why that usually happens, and what to do."""

    code: str
    found: str
    cause: str
    remedy: str


class Capture(Record):
    """`start_ns` and `end_ns` bound the events that the summary covers."""

    file: str
    simulated: bool
    start_ns: int
    end_ns: int
    counts: Counts
    start_epoch_ns: int | None
    exporter_version: str | None
    driver_version: str | None
    diagnosis: Diagnosis | None
    # The profiler, and for each thing that a capture may lack, the sentence that says how it records that.
    recorder: str = "nsys"
    how_to_record: dict[str, str] = msgspec.field(default_factory=dict)


class RunPhase(Record):
    """A stretch of the run that repeats one pattern `repeats` times, or does not repeat and has 0.

    `name` is that of the ranges that mark the repeats, of a range around the phase, or else of its main kernel.
    """

    start_ns: int
    end_ns: int
    kernel_ns: int
    repeats: int
    chosen: bool
    name: str | None = None


class Coverage(Record):
    """What the statistics of the units of work leave out.

    `left_out` counts units by reason, as `truncated_by` names it. `outside_ns` and `outside_kernel_ns` are the
    elapsed time and the kernel time, between the first operation and the last, that no counted unit accounts for.
    `period_range` names the ranges with which an inferred period coincides, such as one transformer block.
    """

    left_out: dict[str, int]
    outside_ns: int
    outside_kernel_ns: int
    warm_up_ns: int
    period_range: str | None
