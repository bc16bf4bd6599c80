"""What a summary says about the capture itself."""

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
