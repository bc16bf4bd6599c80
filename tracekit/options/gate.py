"""The settings of `diff` and `check`."""

from dataclasses import dataclass

from tracekit.core.errors import UsageError
from tracekit.core.units import parse_share
from tracekit.options.choices import CYCLE_RULES
from tracekit.options.fields import Declarations, choice, option

USUAL_THRESHOLD = 0.05


def _threshold(value: object) -> float:
    share = parse_share(str(value))
    if share < 0:
        raise UsageError(f"{value!r} is negative. It applies in both directions, so leave out the sign.")
    return share


def _write_threshold(share: float) -> list[str]:
    return [f"{100 * share:g}%"]


@dataclass(frozen=True)
class Gate(Declarations):
    threshold: float | None = option(
        _threshold, "PERCENT", "The smallest change that counts. [default: 5%]", write=_write_threshold
    )
    cycle: str = choice(
        CYCLE_RULES, "Whether cycle time gates. [default: auto, which is unless arrivals set it]", default="auto"
    )
