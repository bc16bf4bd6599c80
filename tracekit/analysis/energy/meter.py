"""One sensor's readings as a curve of power, with what is known of how slow that sensor is."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.align.logs.logs import Track
from tracekit.core.arrays import Floats, Ints, median, run_heads
from tracekit.core.intervals import Intervals
from tracekit.core.units import SECOND_NS, TIME_UNITS, counted, duration, percent, significant
from tracekit.schema.notices import Notice

_MS = TIME_UNITS["ms"]
# Update period, then the averaging windows of power.draw and of power.draw.instant, in ms, for drivers after 530.
# From "Part-time Power Measurements" (arXiv 2312.02741). Later GPUs are taken to be like their predecessors.
_MODELS = (
    (r"\b(G?H[12]00|H800|H20|G?B[123]00)\b", 100, 1000, 25),
    (r"\bA[18]00\b", 100, 25, 25),
    (r"RTX ?(PRO|A\d|[345]0[5-9]0)|\bAda\b|\b(A(2|10G?|16|30|40)|L(4|20|40S?))\b", 100, 1000, 100),
    (r"RTX ?20|GTX ?16|Quadro RTX|TITAN RTX|\bT4\b", 100, 100, 100),
    (r"V100|TITAN (V|Xp)|\bP(100|40|4)\b|GTX ?10", 20, 10, 10),
)
_SLOWEST_WINDOW_NS = 1000 * _MS
_USUAL_UPDATE_NS = 100 * _MS
# A step is a gap if it is longer than a second, and than this many usual steps.
_GAP_STEPS = 4
# The sensor's own steady error is about this large.
_COUNTER_TOLERANCE = 0.05
# A sensor is stuck if it repeats one value this often and this long, while the GPU warms by this much.
_STUCK_SAMPLES = 30
_STUCK_NS = 10 * SECOND_NS
_STUCK_DEGREES = 5
# From this share of its cap on, a board may really hold one value.
_NEAR_CAP_SHARE = 0.9


class Meter:
    """`times` are moved back by half of the averaging window, to where the power was really drawn."""

    def __init__(self, track: Track, model: str | None = None) -> None:
        self.track = track
        self.sensor = track.sensor
        self.model = (track.sensor.name or model) if track.sensor.boundary in ("gpu", "unknown") else None
        update_ns, self.window_ns = self._lag()
        self.times: Ints = track.frame["time_ns"].to_numpy() - (self.window_ns or 0) // 2
        self.watts: Floats = track.frame["watts"].to_numpy()
        self._steps = np.diff(self.times)
        self.step_ns = median(self._steps[self._steps > 0]) if self._steps.any() else 0
        unknown = _SLOWEST_WINDOW_NS if self.window_ns is None and self.sensor.reading == "draw" else 0
        self.resolution_ns = max(self.step_ns, update_ns, self.window_ns or 0, unknown)
        # By step: the power at its start. A mean over the step holds all through it.
        self._first_watts = self.watts[1:] if self.sensor.reading == "interval" else self.watts[:-1]
        step_joules = self._steps * (self._first_watts + self.watts[1:]) / 2 / SECOND_NS
        self._joules = np.append(0.0, np.cumsum(step_joules))
        self.start = int(self.times[0])
        self.end = int(self.times[-1])
        self.total_j = float(self._joules[-1])

    def _lag(self) -> tuple[int, int | None]:
        """How often the sensor updates, and over how long it averages if that is known."""
        reading = self.sensor.reading
        if reading in ("plain", "interval"):
            return 0, None
        if reading == "average":
            return _USUAL_UPDATE_NS, _SLOWEST_WINDOW_NS
        for pattern, update_ms, draw_window_ms, instant_window_ms in _MODELS:
            if re.search(pattern, self.model or ""):
                return update_ms * _MS, (draw_window_ms if reading == "draw" else instant_window_ms) * _MS
        return _USUAL_UPDATE_NS, None

    def joules_until(self, times: Ints) -> Floats:
        """The trapezoid integral from the first reading, held level beyond the log's ends."""
        if len(self.times) < 2:
            return np.zeros(len(times))
        row = np.clip(np.searchsorted(self.times, times, "right") - 1, 0, len(self._steps) - 1)
        into = np.clip(times - self.times[row], 0, self._steps[row])
        slope = (self.watts[row + 1] - self._first_watts[row]) / np.maximum(self._steps[row], 1)
        return self._joules[row] + into * (self._first_watts[row] + slope * into / 2) / SECOND_NS

    def joules(self, spans: Intervals) -> Floats:
        return self.joules_until(spans.end) - self.joules_until(spans.start)

    def column(self, name: str) -> Floats | None:
        values = self.track.frame[name]
        return values.cast(float).to_numpy() if values.count() else None

    @property
    def counter_j(self) -> float | None:
        counter = self.track.frame["counter_j"].drop_nulls().to_numpy()
        # The counter restarts when the driver is reloaded.
        return float(np.maximum(np.diff(counter), 0).sum()) if len(counter) > 1 else None

    def notices(self) -> Iterator[Notice]:
        subject = f"Sensor {self.sensor.id} in {self.track.file}"
        if not self.track.credible:
            return
        if self.end == self.start:
            yield Notice(
                "single_reading",
                f"{subject} has readings of one moment only, so it gives no energy. Log in a loop, as with -lms 100.",
            )
            return
        gaps = self._steps[self._steps > max(_GAP_STEPS * self.step_ns, SECOND_NS)]
        # A mean over a long step loses nothing.
        if len(gaps) and self.sensor.reading != "interval":
            share = percent(gaps.sum(), self.end - self.start)
            yield Notice(
                "power_gaps",
                f"{subject} has {counted(len(gaps), 'gap')} of up to {duration(gaps.max())}, {share} of its "
                "log. Straight lines bridge them.",
            )
        if stuck := self._stuck():
            yield Notice(
                "stuck_sensor",
                f"{subject} looks stuck: {stuck}. Its energy is then not real. Check the sensor under load.",
            )
        counter = self.counter_j
        if counter is not None and abs(counter - self.total_j) > _COUNTER_TOLERANCE * max(counter, self.total_j):
            yield Notice(
                "counter_disagrees",
                f"{subject} integrates to {significant(self.total_j)} J, but its energy counter gives "
                f"{significant(counter)} J. Check --interval, or poll faster.",
            )

    def _stuck(self) -> str | None:
        heads = np.flatnonzero(run_heads(self.watts))
        lengths = np.diff(heads, append=len(self.watts))
        first = heads[lengths.argmax()]
        rows = slice(first, first + lengths.max())
        lasting = self.times[rows][-1] - self.times[first]
        heat = self.track.frame["temperature_c"][rows].drop_nulls().to_numpy()
        if lengths.max() < _STUCK_SAMPLES or lasting < _STUCK_NS:
            return None
        reading = f"it reads {self.watts[first]:g} W for {duration(lasting)}"
        # A board that has just gone idle also cools at a steady draw, so only warming counts.
        warms = len(heat) > 0 and np.max(heat - np.minimum.accumulate(heat)) >= _STUCK_DEGREES
        if warms and self.watts[first] < _NEAR_CAP_SHARE * self._cap():
            return f"{reading} while the temperature climbs from {heat.min():g} to {heat.max():g} C"
        return f"{reading}, the whole log" if len(heads) == 1 else None

    def _cap(self) -> float:
        limit = self.column("limit_w")
        return np.inf if limit is None else float(np.nanmax(limit))


def joules_of(meters: list[Meter], spans: Intervals) -> Floats:
    """The joules of all the meters together, in each span."""
    return np.sum([meter.joules(spans) for meter in meters], axis=0)
