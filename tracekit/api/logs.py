"""Reads the logs that options name, and gives what a run with logs can write."""

from pathlib import Path
from typing import Any

import polars as pl

from tracekit.align.logs.logs import Logs, place_logs
from tracekit.api.outputs import Outputs, PathLike
from tracekit.options.options import Options
from tracekit.read.ncu.export import read_ncu
from tracekit.read.power.log import read_power_logs
from tracekit.read.requests.log import read_request_log
from tracekit.trace.counters import Counted
from tracekit.trace.schemas import POWER
from tracekit.trace.trace import Trace
from tracekit.write.files import table_bytes


class RunOutputs(Outputs):
    """What a capture and a set of logs both give."""

    requests: Any
    _logs: Logs

    @property
    def power(self) -> pl.DataFrame:
        """Every power reading, by sensor and then time. Empty without power data."""
        frames = [track.frame.with_columns(sensor=pl.lit(track.sensor.id)) for track in self._logs.tracks]
        return pl.concat(frames) if frames else pl.DataFrame(POWER.empty_table())

    def write_requests(self, path: PathLike) -> None:
        """Writes the request table as `.csv` or `.parquet`."""
        self._write(path, table_bytes(self.requests, Path(path)))


def read_profiles(options: Options) -> list[Counted]:
    return [kernel for path in options.ncu for kernel in read_ncu(Path(path), options.decimal)]


def read_logs(options: Options, trace: Trace | None) -> Logs:
    power = read_power_logs(options)
    if trace and trace.power_log and not power:
        power = [trace.power_log]
    requests = read_request_log(Path(options.request_log), options) if options.request_log else None
    return place_logs(power, requests, trace.info if trace else None, options)
