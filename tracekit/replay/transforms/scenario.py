"""What a transform is given, and where it says what it assumed."""

from enum import Enum, auto
from typing import TypeVar

from tracekit.options.changes import Changes
from tracekit.replay.workload import Workload

Value = TypeVar("Value")


class Outlook(Enum):
    """How to settle what the trace does not show. The last two give the ends of a prediction's range."""

    LIKELY = auto()
    HOPEFUL = auto()
    CAUTIOUS = auto()


class Scenario:
    """`assumptions` and `unknowns` are sentences for the user. Each unknown widens the range."""

    def __init__(self, workload: Workload, changes: Changes, outlook: Outlook) -> None:
        self.workload = workload
        self.changes = changes
        self.outlook = outlook
        self.assumptions: list[str] = []
        self.unknowns: list[str] = []
        # Those of the assumptions that say that a change found nothing to act on.
        self.absences: set[str] = set()

    def assume(self, sentence: str) -> None:
        self.assumptions.append(sentence)

    def find_nothing(self, what_is_absent: str, change: str) -> None:
        sentence = f"{what_is_absent}, so {change} changes nothing."
        self.assume(sentence)
        self.absences.add(sentence)

    def settle(self, unknown: str, *, likely: Value, hopeful: Value, cautious: Value) -> Value:
        """The value for this outlook of something that the trace does not show."""
        self.unknowns.append(unknown)
        return {Outlook.LIKELY: likely, Outlook.HOPEFUL: hopeful, Outlook.CAUTIOUS: cautious}[self.outlook]
