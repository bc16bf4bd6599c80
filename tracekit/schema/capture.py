"""What a summary says about the capture itself."""

import msgspec

from tracekit.schema.records import Record, Share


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

    `kernel` has most time in it. `name` is that of its repeats' ranges, of a range around it, or else of `kernel`.
    """

    start_ns: int
    end_ns: int
    kernel_ns: int
    repeats: int
    chosen: bool
    name: str | None = None
    kernel: str | None = None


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
    # The time of the ranges that launched nothing.
    no_work_ns: int = 0
    # All recorded time that no counted unit accounts for, also before the first operation and after the last.
    unaccounted_ns: int = 0
    # The ranges or CUDA calls that hold most of it, largest first. They do not sum to it.
    unaccounted_in: list[Share] = msgspec.field(default_factory=list)
