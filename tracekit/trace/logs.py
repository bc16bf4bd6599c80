"""Power logs and request logs in memory, free of any file format."""

from dataclasses import dataclass, replace
from enum import Enum

import polars as pl
import pyarrow as pa

from tracekit.schema.notices import Notice

# NVML's clock event bits.
THROTTLE_REASONS = {
    0x1: "gpu_idle",
    0x2: "applications_clocks_setting",
    0x4: "sw_power_cap",
    0x8: "hw_slowdown",
    0x10: "sync_boost",
    0x20: "sw_thermal_slowdown",
    0x40: "hw_thermal_slowdown",
    0x80: "hw_power_brake_slowdown",
    0x100: "display_clock_setting",
    0x200: "board_limit",
    0x400: "reliability",
}
POWER_CAP = 0x4
THERMAL = 0x20
# No GPU board draws more. The highest rated, of 1,400 W, leave room for short peaks.
MOST_GPU_WATTS = 2500
# Marks the columns of a request log that the log itself named.
OWN = "own:"


class Clock(Enum):
    """What a log's nanoseconds count from."""

    UTC = "the Unix epoch"
    LOCAL = "the Unix epoch, in a zone that the log does not name"
    TIME_OF_DAY = "local midnight"
    ARBITRARY = "a moment that the log does not name"
    CAPTURE = "the capture's start"


@dataclass(frozen=True)
class Sensor:
    """`boundary` is gpu, host, module, rail (of a module), system or unknown.

    `reading` is instant, average, draw (which depends on the model), interval (the mean since the reading before) or
    plain. `is_sum` says that it may add up several devices, and so read more than one could draw.
    """

    id: str
    boundary: str = "gpu"
    reading: str = "plain"
    name: str | None = None
    uuid: str | None = None
    bus_id: str | None = None
    is_sum: bool = False


@dataclass(frozen=True)
class PowerLog:
    """`table` follows `schemas.POWER`, in the file's order."""

    path: str
    format: str
    clock: Clock
    table: pa.Table
    sensors: tuple[Sensor, ...]
    skipped: int = 0
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class RequestLog:
    """One row per request, with its attempts folded together, in order of start.

    Columns: id, start_ns, end_ns, completed, correct, retried, fallback, class, tokens, deadline_ns,
    time_to_first_token_ns and inter_token_ns (a list). The last five are null where the log does not say.
    The log's own columns follow, with OWN before their names.
    """

    path: str
    format: str
    clock: Clock
    frame: pl.DataFrame
    skipped: int = 0
    has_ids: bool = True
    notices: tuple[Notice, ...] = ()

    def shifted(self, nanoseconds: int) -> "RequestLog":
        return replace(self, frame=self.frame.with_columns(pl.col("start_ns", "end_ns") + nanoseconds))


def own_columns(requests: pl.DataFrame) -> pl.DataFrame:
    """A request log's further columns under their own titles: numbers as Float64, and short labels as String."""
    titles = {name: name.removeprefix(OWN) for name in requests.columns if name.startswith(OWN)}
    return requests.select(list(titles)).rename(titles)
