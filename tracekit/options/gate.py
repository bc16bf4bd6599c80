"""The settings of `diff` and `check`."""

from collections.abc import Mapping
from dataclasses import dataclass

from tracekit.core.errors import UsageError
from tracekit.core.units import parse_share
from tracekit.options.choices import CYCLE_RULES
from tracekit.options.fields import one_of, parse_fields, write_flags

USUAL_THRESHOLD = 0.05


@dataclass(frozen=True)
class Gate:
    threshold: float | None = None
    cycle: str = "auto"

    @staticmethod
    def parse(values: Mapping[str, object]) -> "Gate":
        return Gate(**parse_fields(values, {"threshold": _threshold, "cycle": one_of(CYCLE_RULES)}))

    def flags(self) -> str:
        return write_flags(self, {"threshold": lambda share: [f"{100 * share:g}%"]})


def _threshold(value: object) -> float:
    share = parse_share(str(value))
    if share < 0:
        raise UsageError(f"{value!r} is negative. It applies in both directions, so leave out the sign.")
    return share
