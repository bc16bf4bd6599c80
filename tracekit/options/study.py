"""A study as its file describes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tracekit.options.options import Options

CHOICES = ("joules_per_success", "cost_per_million", "goodput", "latency_p95", "smallest")
# Further measurements of a run's configuration, for its adoption record.
TRIALS = ("soak", "device_loss", "fallback")
# The options that say what a success is. The objective sets them, for every run alike.
DEADLINES = ("deadline", "ttft_deadline", "tpot_deadline")
Parameter = int | float | str


@dataclass(frozen=True)
class Objective:
    """`headroom` is how far the goodput must exceed `goodput`. The deadlines, the energy and the cost are maxima."""

    deadline: int | None = None
    ttft_deadline: int | None = None
    tpot_deadline: int | None = None
    goodput: float | None = None
    headroom: float | None = None
    quality: float | None = None
    fallback_share: float | None = None
    joules_per_success: float | None = None
    cost_per_million: float | None = None


@dataclass(frozen=True)
class Measurement:
    """A capture or a summary, or else only the logs that its options name."""

    file: Path | None
    options: Options


@dataclass(frozen=True)
class PlannedRun:
    name: str
    measurement: Measurement
    trials: Mapping[str, Measurement]
    parameters: Mapping[str, Parameter]
    path: str
    quality: float | None


@dataclass(frozen=True)
class Plan:
    file: Path
    name: str
    objective: Objective
    runs: tuple[PlannedRun, ...]
    vary: str | None
    choose: str | None = None
    adopt: str | None = None
    compute: str | None = None
    simulated: bool = False
