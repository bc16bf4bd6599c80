"""The units of work of a capture, and where they came from."""

from dataclasses import dataclass
from typing import NamedTuple

from tracekit.align.units.choice import Choice
from tracekit.align.units.owners import Owners
from tracekit.trace.presets import Preset


@dataclass(frozen=True)
class Source:
    """Where the requests came from. `name` is log, nvtx, period or capture."""

    name: str
    unit: str
    choice: Choice | None = None
    widened: bool = False
    # How many ranges began while another was open on the same thread.
    overlapping: int = 0
    period_operations: int | None = None
    period_kernels: int | None = None
    membership: str | None = None
    # Whether the owners are batches. With a log they may instead be the server's side of each request.
    batched: bool = False
    preset: Preset | None = None

    @property
    def continuous(self) -> bool:
        """Whether the stack is a token server, whose requests each take many steps."""
        return self.preset is not None and self.preset.continuous


class Units(NamedTuple):
    source: Source
    owners: Owners
