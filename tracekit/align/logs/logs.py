"""Power and request logs, on one clock, with each sensor's readings in order of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tracekit.align.logs.clocks import Reference, place
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL
from tracekit.core.errors import InputError, UsageError
from tracekit.core.units import counted, duration
from tracekit.options.options import Options, Window
from tracekit.schema.notices import Notice
from tracekit.trace.logs import Clock, PowerLog, RequestLog, Sensor
from tracekit.trace.trace import CaptureInfo

_DAY_NS, _LONGEST_GAP_DAYS = 86_400 * 10**9, 30


@dataclass(frozen=True)
class Track:
    """One sensor's rows of the power table."""

    sensor: Sensor
    file: str
    format: str
    frame: pl.DataFrame

    @property
    def span(self) -> tuple[int, int]:
        return self.frame["time_ns"][0], self.frame["time_ns"][-1]


@dataclass(frozen=True)
class Logs:
    tracks: tuple[Track, ...] = ()
    requests: RequestLog | None = None
    skipped_rows: int = 0
    notices: tuple[Notice, ...] = ()
    epoch_ns: int | None = None


def _span(first: pl.Series, last: pl.Series) -> tuple[int, int]:
    return int(first.to_numpy().min()), int(last.to_numpy().max())


def place_logs(
    power: Sequence[PowerLog], requests: RequestLog | None, capture: CaptureInfo | None, options: Options
) -> Logs:
    frames = [pl.DataFrame(log.table) for log in power]
    spans = [_span(frame["time_ns"], frame["time_ns"]) for frame in frames]
    # Logs on one clock are placed as a whole, so that the files of a rotated log need not each meet the capture.
    hulls = {
        log.clock: (min(low for low, _ in same), max(high for _, high in same))
        for log in power
        if (same := [span for other, span in zip(power, spans, strict=True) if other.clock == log.clock])
    }
    if capture:
        reference = Reference.of_capture(capture)
    elif requests:
        reference = Reference.of_log(
            "the request log", requests.clock, _span(requests.frame["start_ns"], requests.frame["end_ns"])
        )
    else:
        reference = Reference.of_log("the first log", power[0].clock, hulls[power[0].clock])
    notices = [notice for log in power for notice in log.notices]

    def shift_of(path: str, clock: Clock, span: tuple[int, int], offset: int, flag: str, is_reference: bool) -> int:
        if is_reference:
            return -span[0]
        shift, notice = place(path, clock, span, reference, offset, flag)
        notices.extend(filter(None, [notice]))
        return shift

    tracks: list[Track] = []
    for log, frame in zip(power, frames, strict=True):
        leads = not capture and not requests and log.clock == power[0].clock
        shift = shift_of(
            log.path,
            log.clock,
            hulls[log.clock],
            options.power_offset - (0 if capture else options.request_offset),
            "--power-offset",
            leads,
        )
        sensors = {sensor.id: sensor for sensor in log.sensors}
        for rows in frame.with_columns(pl.col("time_ns") + shift).partition_by("sensor"):
            _add(
                tracks,
                Track(sensors[rows["sensor"][0]], Path(log.path).name, log.format, _in_order(rows, log, notices)),
                notices,
            )
    for track in tracks:
        _refuse_clock_jump(track)
    if requests:
        span = _span(requests.frame["start_ns"], requests.frame["end_ns"])
        requests = requests.shifted(
            shift_of(requests.path, requests.clock, span, options.request_offset, "--request-offset", not capture)
        )
        notices += requests.notices
        if requests.skipped:
            notices.append(
                Notice(
                    "skipped_rows",
                    f"{Path(requests.path).name}: skipped {counted(requests.skipped, 'row')} with no usable times.",
                )
            )
    return Logs(
        tuple(tracks), requests, sum(log.skipped for log in power), tuple(dict.fromkeys(notices)), reference.epoch_ns
    )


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


def _refuse_clock_jump(track: Track) -> None:
    """A board with no clock battery logs 1970 until it is set. Bridging that would swamp the real energy."""
    steps = np.diff(track.frame["time_ns"].to_numpy())
    if len(steps) and (days := int(steps.max()) // _DAY_NS) > _LONGEST_GAP_DAYS:
        raise InputError(
            f"{track.file}: the time of sensor {track.sensor.id} jumps by {days:,} days after its earliest "
            f"{counted(int(steps.argmax()) + 1, 'reading')}. Remove the rows with a wrong time, or give each run apart."
        )


def _add(tracks: list[Track], new: Track, notices: list[Notice]) -> None:
    """A sensor that goes on in another file is one sensor. One that two files cover at once is two."""
    for place_in_list, old in enumerate(tracks):
        if (old.sensor.id, old.sensor.boundary) != (new.sensor.id, new.sensor.boundary):
            continue
        if old.frame.equals(new.frame):
            raise InputError(f"{new.file}: these readings were already given in {old.file}. Give each log once.")
        same_board = old.sensor.uuid == new.sensor.uuid
        if same_board and (old.span[1] <= new.span[0] or new.span[1] <= old.span[0]):
            tracks[place_in_list] = replace(
                old, frame=pl.concat([old.frame, new.frame]).sort("time_ns", maintain_order=True)
            )
            return
        if same_board and old.sensor.uuid:
            raise InputError(f"{new.file}: {old.file} covers the same GPU at the same time. Give one of them.")
        if same_board:
            message = (
                f"{old.file} and {new.file} both have a sensor {new.sensor.id}, and are taken as different GPUs. If "
                "they are the same, give one."
            )
            notices.append(Notice("sensor_in_two_logs", message))
        new = replace(new, sensor=replace(new.sensor, id=f"{new.file}:{new.sensor.id}"))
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
