"""Simulated power and request logs, as nvidia-smi and a load generator would write them."""

import numpy as np
import polars as pl

from tracekit.core.arrays import Ints
from tracekit.schema.vocabulary import Kind
from tracekit.simulate.export import START_EPOCH_NS
from tracekit.simulate.machine import MS
from tracekit.simulate.recording import Recording

SECOND = 1000 * MS
IDLE_WATTS = 60
_EXTRA_WATTS = {Kind.KERNEL: 240, Kind.COMMUNICATION: 60}
_COPY_WATTS = 25


def true_joules(recording: Recording, times: Ints) -> Ints:
    """The board's energy from time zero. It draws a resting power, and more for each running operation."""
    joules = IDLE_WATTS * times / 1e9
    for op in recording.operations:
        joules = joules + _EXTRA_WATTS.get(op.kind, _COPY_WATTS) * (np.clip(times, op.start, op.end) - op.start) / 1e9
    return joules


def _stamps(times: Ints) -> pl.Series:
    return pl.Series(times + START_EPOCH_NS).cast(pl.Datetime("ns")).dt.strftime("%Y/%m/%d %H:%M:%S%.3f")


def _smi_csv(times: Ints, columns: dict[str, Ints]) -> bytes:
    return pl.DataFrame({"timestamp": _stamps(times), **columns}).write_csv(float_precision=2).encode()


def power_log(recording: Recording, window_ns: int = SECOND) -> bytes:
    """Readings every 100 ms from a sensor that lags: each is the mean of the window before it."""
    end = max(op.end for op in recording.operations)
    times = np.arange(-2 * SECOND, end + 2 * SECOND, 100 * MS)
    watts = (true_joules(recording, times) - true_joules(recording, times - window_ns)) * 1e9 / window_ns
    return _smi_csv(times, {"name": np.full(len(times), "Simulated GPU"), "power.draw.average [W]": watts})


def request_log(recording: Recording) -> bytes:
    """Every eighth request belongs to a second tenant."""
    units = recording.units
    columns = {
        "id": [unit.id for unit in units],
        "start_ns": [START_EPOCH_NS + unit.range.start for unit in units],
        "end_ns": [START_EPOCH_NS + (unit.range.end or 0) for unit in units],
        "status": ["ok"] * len(units),
        "tenant": ["search" if number % 8 else "indexer" for number in range(len(units))],
    }
    return pl.DataFrame(columns).write_csv().encode()


def long_run(
    minutes: float,
    rate: dict[float, float],
    watts: float,
    outage: tuple[int, int] | None = None,
    admitted_per_s: float = 100,
) -> tuple[bytes, bytes]:
    """A wall meter's log and a request log, without a capture. `rate` gives requests per second by minute.

    During an outage, given in seconds, a CPU fallback serves what it admits and the rest is rejected.
    """
    seconds = np.arange(0, minutes * 60 + 1)
    offered = np.interp(seconds / 60, list(rate), list(rate.values()))
    arrived = np.append(0, np.cumsum((offered[1:] + offered[:-1]) / 2))
    start = np.interp(np.arange(int(arrived[-1])), arrived, seconds)
    down = (start >= outage[0]) & (start < outage[1]) if outage else np.zeros(len(start), bool)
    admitted = down & (np.diff(np.floor(start * admitted_per_s), prepend=0) > 0)
    latency = np.select([admitted, down], [0.030, 0.001], np.random.default_rng(1).uniform(0.017, 0.024, len(start)))
    requests = {
        "start_ns": (start * 1e9).astype(np.int64) + START_EPOCH_NS,
        "latency_ms": latency * 1000,
        "status": np.where(down & ~admitted, "rejected", "ok"),
        "path": np.where(admitted, "cpu", "gpu"),
    }
    return meter_log(int(seconds[-1]), watts), pl.DataFrame(requests).write_csv(float_precision=3).encode()


def meter_log(seconds: int, watts: float) -> bytes:
    """A wall meter's reading of each second."""
    times = pl.Series(np.arange(seconds + 1) * SECOND + START_EPOCH_NS).cast(pl.Datetime("ns"))
    readings = zip(
        times.dt.strftime("%m-%d-%Y %H:%M:%S%.3f"), np.random.default_rng(2).normal(1, 0.003, len(times)), strict=True
    )
    return "".join(f"Time,{stamp},Watts,{watts * level:.2f},Mark,simulated\n" for stamp, level in readings).encode()
