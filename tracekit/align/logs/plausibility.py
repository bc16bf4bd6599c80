"""The one check that every sensor's readings pass: could such a device have drawn this?"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.core.arrays import Floats, Mask
from tracekit.core.units import counted, significant
from tracekit.schema.notices import Notice
from tracekit.trace.logs import MOST_GPU_WATTS, Sensor

# A host has up to eight sockets of 500 W, and a module up to two GPUs and a CPU. Anything else may be a whole cluster.
_MOST_WATTS = {"gpu": MOST_GPU_WATTS, "host": 5000, "module": 5000, "rail": 5000}
_MOST_WATTS_OF_ANY = 1e9
# With more of its readings over the ceiling, the unit is wrong, and not a few readings.
_MOST_SHARE_OVER_CEILING = 0.5
_DEVICE_NOUNS = {"gpu": "GPU", "host": "CPU", "module": "module", "rail": "module"}
# A board overshoots its power cap for moments, and never by this factor.
_MOST_OVER_CAP = 3
# A few readings that lie this many times above all others are a sensor's error codes.
_SPIKE_FACTOR = 10
_MOST_SPIKES_SHARE = 0.1
# A device that draws this much before and after does not switch off for one reading.
_LEAST_RUNNING_WATTS = 10


class Checked(NamedTuple):
    """The rows to keep. Where no reading is `credible`, they are all kept for show, and give no energy."""

    rows: pl.DataFrame
    credible: bool
    notices: list[Notice]


def check_readings(sensor: Sensor, file: str, rows: pl.DataFrame) -> Checked:
    """`rows` are one sensor's, in order of time."""
    watts = rows["watts"].to_numpy()
    subject = f"Sensor {sensor.id} in {file}"
    ceiling = _MOST_WATTS_OF_ANY if sensor.is_sum else _MOST_WATTS.get(sensor.boundary, _MOST_WATTS_OF_ANY)
    if np.mean(watts > ceiling) > _MOST_SHARE_OVER_CEILING:
        return _disbelieved(
            rows,
            f"{subject} reads about {significant(float(np.median(watts)))} W, more than one "
            f"{_DEVICE_NOUNS.get(sensor.boundary, 'system')} can draw, so its energy is not known. If these are "
            "milliwatts, give --power-unit mW. If they are the watts of several devices, give --power-unit W.",
        )
    wrong = (watts < 0) | (watts > ceiling) | _spikes(watts) | _over_cap(watts, rows["limit_w"])
    wrong |= _dropouts(sensor, watts)
    if not watts[~wrong].any():
        # A module's rail may be switched off for a whole run.
        if sensor.boundary == "rail" and not wrong.any():
            return Checked(rows, False, [])
        return _disbelieved(
            rows, f"{subject} never reads above 0 W, so its energy is not known. Check that the sensor works."
        )
    if not wrong.any():
        return Checked(rows, True, [])
    worst = watts[wrong][np.argmax(np.abs(watts[wrong]))]
    which = "of" if np.all(watts[wrong] == worst) else "such as"
    message = (
        f"{subject}: skipped {counted(int(wrong.sum()), 'reading')} {which} {worst:,.0f} W, which it cannot have "
        f"drawn. The others lie between {significant(watts[~wrong].min())} and {significant(watts[~wrong].max())} W."
    )
    return Checked(rows.filter(~wrong), True, [Notice("implausible_power", message)])


def _disbelieved(rows: pl.DataFrame, message: str) -> Checked:
    return Checked(rows, False, [Notice("implausible_power", message)])


def _are_few(count: int, total: int) -> bool:
    return count <= max(1, _MOST_SPIKES_SHARE * total) < total - 1


def _spikes(watts: Floats) -> Mask:
    """The few readings above the first wide gap among the high ones."""
    if watts.max() <= MOST_GPU_WATTS:
        return np.zeros(len(watts), bool)
    levels = np.unique(watts[(watts >= np.median(watts)) & (watts > 0)])
    above_gaps = levels[1:][(levels[1:] > _SPIKE_FACTOR * levels[:-1]) & (levels[1:] > MOST_GPU_WATTS)]
    candidates = (watts >= level for level in above_gaps)
    return next((high for high in candidates if _are_few(int(high.sum()), len(watts))), np.zeros(len(watts), bool))


def _over_cap(watts: Floats, limits: pl.Series) -> Mask:
    """Where many readings exceed it, the cap is what is wrong."""
    caps = limits.to_numpy()
    over = (caps > 0) & (watts > _MOST_OVER_CAP * caps)
    return over if _are_few(int(over.sum()), len(watts)) else np.zeros(len(watts), bool)


def _dropouts(sensor: Sensor, watts: Floats) -> Mask:
    """Scripts and BMCs write 0 where a read failed."""
    lone_zero = np.zeros(len(watts), bool)
    if sensor.boundary in ("gpu", "host", "system"):
        lone_zero[1:-1] = (watts[1:-1] == 0) & (np.minimum(watts[:-2], watts[2:]) >= _LEAST_RUNNING_WATTS)
    return lone_zero
