"""Power and request logs, on one clock, with each sensor's readings checked and in order of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tracekit.align.logs.clocks import Reference, Span, place
from tracekit.align.logs.plausibility import check_readings
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL
from tracekit.core.errors import InputError, UsageError
from tracekit.core.text import utf8
from tracekit.core.units import DAY_NS, counted, duration
from tracekit.options.options import Options
from tracekit.options.values import Window
from tracekit.schema.notices import Notice
from tracekit.trace.logs import Clock, PowerLog, RequestLog, Sensor
from tracekit.trace.trace import CaptureInfo

_LONGEST_GAP_DAYS = 30


@dataclass(frozen=True)
class Track:
    """One sensor's rows of the power table. One that is not `credible` is listed, and gives no energy."""

    sensor: Sensor
    file: str
    format: str
    frame: pl.DataFrame
    credible: bool = True

    @property
    def span(self) -> Span:
        return self.frame["time_ns"][0], self.frame["time_ns"][-1]


@dataclass(frozen=True)
class Logs:
    """`skipped_rows` counts the power logs' unusable rows. `epoch_ns` is the UTC time of the common clock's zero."""

    tracks: tuple[Track, ...] = ()
    requests: RequestLog | None = None
    skipped_rows: int = 0
    notices: tuple[Notice, ...] = ()
    epoch_ns: int | None = None


def place_logs(
    power: Sequence[PowerLog], requests: RequestLog | None, capture: CaptureInfo | None, options: Options
) -> Logs:
    """The common clock is the capture's, else the request log's, else the first power log's."""
    spans = _spans_by_clock(power)
    if capture:
        reference = Reference.of_capture(capture)
    elif requests:
        reference = Reference.of_log("the request log", requests.clock, _request_span(requests))
    else:
        reference = Reference.of_log("the first log", power[0].clock, spans[power[0].clock])
    notices = [notice for log in power for notice in log.notices]

    def shift_of(path: str, clock: Clock, span: Span, offset: int, flag: str, is_reference: bool) -> int:
        if is_reference:
            return -span[0]
        shift, notice = place(path, clock, span, reference, offset, flag)
        notices.extend(filter(None, [notice]))
        return shift

    tracks: list[Track] = []
    power_offset = options.power_offset - (0 if capture else options.request_offset)
    for log in power:
        leads = not capture and not requests and log.clock == power[0].clock
        shift = shift_of(log.path, log.clock, spans[log.clock], power_offset, "--power-offset", leads)
        for track in _tracks_of(log, shift, notices):
            _add(tracks, track, notices)
    checked = tuple(_checked(track, notices) for track in tracks)
    implausible = sum(len(track.frame) for track in tracks) - sum(len(track.frame) for track in checked)
    if requests:
        span = _request_span(requests)
        shift = shift_of(requests.path, requests.clock, span, options.request_offset, "--request-offset", not capture)
        requests = requests.shifted(shift)
        notices += requests.notices
    skipped = implausible + sum(log.skipped for log in power)
    return Logs(checked, requests, skipped, tuple(dict.fromkeys(notices)), reference.epoch_ns)


def _request_span(requests: RequestLog) -> Span:
    return int(requests.frame["start_ns"].to_numpy().min()), int(requests.frame["end_ns"].to_numpy().max())


def _spans_by_clock(power: Sequence[PowerLog]) -> dict[Clock, Span]:
    """Logs on one clock are placed as a whole, so that the files of a rotated log need not each meet the capture."""
    spans: dict[Clock, Span] = {}
    for log in power:
        times = log.table["time_ns"].to_numpy()
        low, high = spans.get(log.clock, (AFTER_ALL, BEFORE_ALL))
        spans[log.clock] = min(low, int(times.min())), max(high, int(times.max()))
    return spans


def _tracks_of(log: PowerLog, shift: int, notices: list[Notice]) -> Iterator[Track]:
    sensors = {sensor.id: sensor for sensor in log.sensors}
    for rows in pl.DataFrame(log.table).with_columns(pl.col("time_ns") + shift).partition_by("sensor"):
        yield Track(sensors[rows["sensor"][0]], Path(log.path).name, log.format, _in_order(rows, log, notices))


def _in_order(rows: pl.DataFrame, log: PowerLog, notices: list[Notice]) -> pl.DataFrame:
    steps = np.diff(rows["time_ns"].to_numpy())
    if np.all(steps >= 0):
        return rows
    if np.all(steps <= 0):
        return rows.reverse()
    message = (
        f"{Path(log.path).name}: time goes back by up to {duration(-steps.min())}, so the rows were sorted. If runs "
        "were joined or the clock changed, split the file or give --timezone."
    )
    notices.append(Notice("time_goes_back", message))
    return rows.sort("time_ns", maintain_order=True)


def _checked(track: Track, notices: list[Notice]) -> Track:
    _refuse_clock_jump(track)
    checked = check_readings(track.sensor, track.file, track.frame)
    notices += checked.notices
    return replace(track, frame=checked.rows, credible=checked.credible)


def _refuse_clock_jump(track: Track) -> None:
    """A board with no clock battery logs 1970 until it is set. Bridging that would swamp the real energy."""
    steps = np.diff(track.frame["time_ns"].to_numpy())
    if len(steps) and (days := int(steps.max()) // DAY_NS) > _LONGEST_GAP_DAYS:
        raise InputError(
            f"{track.file}: the time of sensor {track.sensor.id} jumps by {days:,} days after its earliest "
            f"{counted(int(steps.argmax()) + 1, 'reading')}. Remove the rows with a wrong time, or give each run apart."
        )


def _add(tracks: list[Track], new: Track, notices: list[Notice]) -> None:
    """A sensor that goes on in another file is one sensor. One that two files cover at once is two."""
    for position, old in enumerate(tracks):
        if old.sensor.id != new.sensor.id:
            continue
        if old.frame.equals(new.frame):
            raise InputError(f"{new.file}: these readings were already given in {old.file}. Give each log once.")
        same_device = (old.sensor.boundary, old.sensor.uuid) == (new.sensor.boundary, new.sensor.uuid)
        if same_device and (old.span[1] <= new.span[0] or new.span[1] <= old.span[0]):
            joined = pl.concat([old.frame, new.frame]).sort("time_ns", maintain_order=True)
            tracks[position] = replace(old, frame=joined)
            return
        if same_device and old.sensor.uuid:
            raise InputError(f"{new.file}: {old.file} covers the same GPU at the same time. Give one of them.")
        if same_device:
            message = (
                f"{old.file} and {new.file} both have a sensor {new.sensor.id}, and are added as two devices. If "
                "they are the same, give one. If one contains the other, say so with --boundary LOG=system."
            )
            notices.append(Notice("sensor_in_two_logs", message))
        new = replace(new, sensor=replace(new.sensor, id=f"{utf8(new.file).decode()}:{new.sensor.id}"))
    tracks.append(new)


def in_window(requests: pl.DataFrame, window: Window | None) -> pl.DataFrame:
    low, high = window or (None, None)
    kept = requests.filter(
        pl.col("end_ns") >= (BEFORE_ALL if low is None else low),
        pl.col("start_ns") < (AFTER_ALL if high is None else high),
    )
    if kept.is_empty():
        raise UsageError(
            f"--window holds no request. The log runs for {duration(requests['end_ns'].to_numpy().max())}; "
            "choose a window inside that."
        )
    return kept
