"""Puts logs on one clock: the capture's, or else the power log's."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tracekit.core.errors import InputError
from tracekit.core.units import DAY_NS, SECOND_NS, duration, exact_duration
from tracekit.schema.notices import Notice
from tracekit.trace.logs import Clock
from tracekit.trace.trace import CaptureInfo

# Every time zone is a whole number of quarter hours from UTC.
_ZONE_STEP = 900 * SECOND_NS

# The first and the last time of a log or a capture.
Span = tuple[int, int]


@dataclass(frozen=True)
class Reference:
    """The common clock, and the span on it that a log must meet. `epoch_ns` is the UTC time of its zero, if known."""

    name: str
    span: Span
    epoch_ns: int | None
    utc_offset_s: int | None = None
    # Where its zero lies on the clock that programs read as monotonic.
    arbitrary_ns: int | None = None

    @staticmethod
    def of_capture(info: CaptureInfo) -> "Reference":
        return Reference(
            "the capture", (info.start_ns, info.end_ns), info.start_epoch_ns, info.utc_offset_s, info.system_clock_ns
        )

    @staticmethod
    def of_log(name: str, clock: Clock, span: Span) -> "Reference":
        """Zero is the log's first stamp. Stamps with no zone are read as they stand, never in the local zone."""
        dated = clock in (Clock.UTC, Clock.LOCAL)
        return Reference(name, (0, span[1] - span[0]), span[0] if dated else None, None, None if dated else span[0])

    def meets(self, low: int, high: int) -> bool:
        return low <= self.span[1] and high >= self.span[0]


def place(
    path: str, clock: Clock, span: Span, reference: Reference, offset: int, flag: str
) -> tuple[int, Notice | None]:
    """What to add to a log's stamps, with a warning if that had to be assumed."""
    if clock == Clock.CAPTURE:
        return 0, None
    shift = _known_shift(clock, span, reference, offset)
    notice = None
    if shift is None:
        shift = -span[0]
        message = (
            f"{path} shares no clock with {reference.name}, so both are taken to start together. "
            f"Correct that with {flag}."
        )
        notice = None if offset else Notice("assumed_clock", message)
    low, high = span[0] + shift + offset, span[1] + shift + offset
    if not reference.meets(low, high):
        raise InputError(_apart(path, (low, high), reference, offset, flag))
    return shift + offset, notice


def _known_shift(clock: Clock, span: Span, reference: Reference, offset: int) -> int | None:
    if clock == Clock.ARBITRARY or reference.epoch_ns is None:
        if reference.arbitrary_ns is None or clock in (Clock.UTC, Clock.LOCAL):
            return None
        low, high = (edge - reference.arbitrary_ns + offset for edge in span)
        # A count that starts at zero is time since the logger began, and not the system's clock.
        is_system_clock = span[0] > SECOND_NS and reference.meets(low, high)
        return -reference.arbitrary_ns if is_system_clock else None
    shift = -reference.epoch_ns - (0 if clock == Clock.UTC else (reference.utc_offset_s or 0) * SECOND_NS)
    if clock == Clock.TIME_OF_DAY:
        shift += round((sum(reference.span) / 2 - sum(span) / 2 - shift) / DAY_NS) * DAY_NS
    return shift


def _apart(path: str, span: Span, reference: Reference, offset: int, flag: str) -> str:
    def shown(edges: Span) -> str:
        if reference.epoch_ns is None:
            return " to ".join(map(duration, edges))
        moments = (datetime.fromtimestamp((reference.epoch_ns + edge) // SECOND_NS, UTC) for edge in edges)
        return " to ".join(f"{moment:%Y-%m-%d %H:%M:%S}" for moment in moments) + " UTC"

    needed = (sum(reference.span) - sum(span)) // 2
    zones = round(needed / _ZONE_STEP) * _ZONE_STEP
    by_zone = 0 < abs(zones) <= DAY_NS and reference.meets(span[0] + zones, span[1] + zones)
    suggestion = f"{flag}={exact_duration(offset + (zones if by_zone else round(needed, -6)))}"
    remedy = (
        f"That looks like a time zone: give --timezone, or {suggestion}."
        if by_zone
        else f"If they are of the same run, try {suggestion}."
    )
    return (
        f"{path}: its times do not overlap {reference.name}. It covers {shown(span)}, and {reference.name} covers "
        f"{shown(reference.span)}. {remedy}"
    )
