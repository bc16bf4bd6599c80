"""The words and colours of the timeline's bars."""

import re
from collections.abc import Mapping
from typing import Any

from tracekit.analysis.timeline.lanes import Look
from tracekit.analysis.timeline.timeline import Timeline
from tracekit.render import glossary
from tracekit.render.html.colours import is_hatched
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import CopyCause, IdleCause, KernelClass, Term, word
from tracekit.trace.kernel_names import short_name

_LONGEST_LABEL = 100
# These bound the page where names hold ids. New names first lose their digits, and at last share one name.
_MOST_EXACT_CHARACTERS = 1_500_000
_MOST_CHARACTERS = 2_000_000
# What a look takes in the page besides its name.
_OVERHEAD_CHARACTERS = 60

LEFT_OUT = {
    "unclosed": "its range never closed",
    "capture_edge": "cut off by the start or end of the recording",
    "window": "cut off by --window",
    "unserved": "never served",
    "damaged": "its records are missing or damaged",
    "no_work": "it launched nothing",
    "warm_up": "warm-up",
    "other_phase": "in another phase of the run",
}
_MEANINGS = {"idle": glossary.IDLE_MEANINGS, "exposed copy": glossary.COPY_MEANINGS}
_LEGEND = {"term": Term, "idle": IdleCause, "exposed copy": CopyCause}


class Looks:
    """Numbers the distinct looks. Those with a `listed` name, which a table links to, always stay exact."""

    def __init__(self, listed: set[str], words: Mapping[str, str]) -> None:
        self._listed = listed
        self._words = words
        self._numbers: dict[Look, int] = {}
        self._characters = 0

    def number_of(self, look: Look) -> int:
        if look not in self._numbers and look.name not in self._listed:
            if self._characters > _MOST_EXACT_CHARACTERS:
                look = look._replace(name=re.sub(r"\d+", "#", look.name))
            if self._characters > _MOST_CHARACTERS and look not in self._numbers:
                look = look._replace(name="(one of many names)")
        if look not in self._numbers:
            self._numbers[look] = len(self._numbers)
            self._characters += len(look.name) + _OVERHEAD_CHARACTERS
        return self._numbers[look]

    def columns(self) -> dict[str, list[Any]]:
        """A `label` that is the same as the name is left empty."""
        looks = list(self._numbers)
        keys = ["left_out" if look.category == "left out" else look.key for look in looks]
        return {
            "category": [look.category for look in looks],
            "key": keys,
            "hatched": [int(is_hatched(key)) for key in keys],
            "name": [look.name for look in looks],
            "label": ["" if (label := _label(look, self._words)) == look.name else label for look in looks],
            "meaning": [_MEANINGS.get(look.category, {}).get(look.key, "") for look in looks],
            "kernel_class": [look.kernel_class for look in looks],
        }

    def links(self) -> dict[str, str]:
        """For each event's name and each kernel class, the fragment that shows its events."""
        events = {look: number for look, number in self._numbers.items() if look.category in ("operation", "host")}
        by_class = {look.kernel_class: f"#class={look.kernel_class}" for look in events if look.kernel_class}
        by_name = {look.name: f"#name={number}" for look, number in events.items()}
        # A summary cuts very long names short.
        return {name[:LONGEST_NAME]: link for name, link in by_name.items()} | by_name | by_class


def _label(look: Look, words: Mapping[str, str]) -> str:
    if look.category == "term":
        term = words[look.key]
        return f"{term}: {short_name(look.name)}" if look.name else term
    if look.category == "path":
        return f"{word(look.key)} on {look.name}" if look.name else word(look.key)
    if look.category in _MEANINGS:
        return f"{look.category}: {word(look.key)}"
    if look.category == "left out":
        return f"left out: {LEFT_OUT[look.key]}"
    return short_name(look.name, _LONGEST_LABEL) if look.category == "operation" else look.name[:_LONGEST_LABEL]


def legend(timeline: Timeline, words: Mapping[str, str]) -> list[tuple[str, str]]:
    """The key and the label of each term and cause that appears."""
    shown = [look for lane in timeline.lanes for look in lane.looks]
    shown += [look for strip in timeline.strips for look, bins in strip.shares.items() if bins.any()]
    present = {("term" if look.category == "operation" else look.category, look.key) for look in shown}
    return [
        (key, _label(Look(category, key), words))
        for category, keys in _LEGEND.items()
        for key in keys.labels()
        if (category, key) in present
    ]


def class_legend(timeline: Timeline) -> list[tuple[str, str]]:
    present = {look.kernel_class for lane in timeline.lanes for look in lane.looks}
    return [(name, name) for name in KernelClass.labels() if name in present]
