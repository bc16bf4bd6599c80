"""Kernels under their roofs, in a summary and as the JSON of `tracekit roofline`."""

from typing import Literal

from tracekit.schema.notices import Notice
from tracekit.schema.records import Record

Bound = Literal["memory", "compute", "latency"]


class InCapture(Record):
    """`saving_ns` is the most that reaching the roof would take off the mean request."""

    calls: int
    mean_ns: int
    device_share: float
    request_share: float
    per_request_ns: int
    saving_ns: int | None


class KernelRoof(Record):
    """The mean launch of one kernel in one shape. What cannot be known is null, and `missing` says what would tell.

    `counts` is measured, declared or shapes. With shapes, the entry is the mean call of an `operator`, with all of
    its kernels, and `name` is the longest of them. A peak's `source` is measured, declared or data sheet.
    """

    name: str
    grid: list[int] | None
    block: list[int] | None
    launches: int
    counts: str
    precision: str | None
    duration_ns: float | None
    operations: float | None
    bytes: float | None
    operations_per_s: float | None
    bytes_per_s: float | None
    intensity: float | None
    intensity_l2: float | None
    intensity_l1: float | None
    peak_operations_per_s: float | None
    peak_operations_source: str | None
    peak_bytes_per_s: float | None
    peak_bytes_source: str | None
    occupancy: float | None
    missing: list[str]
    notes: list[str]
    ridge: float | None = None
    bound: Bound | None = None
    fraction_of_roof: float | None = None
    capture: InCapture | None = None
    operator: str | None = None


class Link(Record):
    """The host link as a roof. `intensity` is the joined kernels' operations for each byte that crosses it."""

    bytes_per_s: float
    source: str
    intensity: float | None


class FromShapes(Record):
    """Sums over every operator call whose shapes give its work, in the counted units.

    `kernel_share` is their part of all kernel time. `fraction_of_roof` is null unless each of them has a roof.
    """

    calls: int
    operations: float
    time_ns: int
    kernel_share: float
    fraction_of_roof: float | None


class Roofline(Record):
    kernels: list[KernelRoof]
    link: Link | None
    from_shapes: FromShapes | None = None


class RooflineSummary(Roofline, kw_only=True):
    """The JSON of `tracekit roofline`, with kernels in the file's order."""

    schema: int
    tracekit_version: str
    command: str
    file: str
    simulated: bool
    warnings: list[Notice]
