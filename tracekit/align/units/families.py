"""Groups NVTX range names into families: names that differ only in their numbers."""

import re

import numpy as np
import polars as pl

from tracekit.align.events.activity import HostEvents
from tracekit.core.arrays import Ints, Mask

_OPERATOR_TAIL = r"(?s),\s*(?:stashed seq|seq|op_id|sizes)\s*=.*"
_NUMBER, _LIST = r"\d+", r"\d+(?:, ?\d+)*"
_ID = r"(?:0x[0-9a-fA-F]+|[0-9a-fA-F]{8}(?:(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]*)|[0-9]+)"
_VARIABLE = f"{_ID}(?:, ?{_ID})*"
_SLOT = "\0"
_SAMPLE = 500


class Families:
    def __init__(self, ranges: HostEvents) -> None:
        self.names = pl.Series(ranges.dictionary).cast(pl.String).str.strip_chars()
        self._stems = self.names.str.replace(_OPERATOR_TAIL, "")
        folded = self._stems.str.replace_all(_VARIABLE, _SLOT).to_arrow().dictionary_encode()
        self._templates = folded.dictionary
        self.of_name: Ints = folded.indices.to_numpy()
        self.of_range: Ints = self.of_name[ranges.name]
        is_operator = (self._stems != self.names) | self.names.str.starts_with("aten::")
        self.is_operator: Mask = np.zeros(len(self), bool)
        self.is_operator[self.of_name[is_operator.to_numpy()]] = True
        self._labels: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._templates)

    def label(self, family: int) -> str:
        """The name, with # for the numbers that vary."""
        if family not in self._labels:
            literals, slots = self._parts(family)
            filled = [next(iter(values)) if len(values) == 1 else "#" for values in slots]
            self._labels[family] = _interleave(literals, filled) or "(unnamed)"
        return self._labels[family]

    def pattern(self, family: int) -> str:
        """A regular expression for `--request` that matches the family."""
        literals, slots = self._parts(family)
        sampled = int(np.count_nonzero(self.of_name == family)) > _SAMPLE
        return _interleave([_escape(text) for text in literals], [_slot_pattern(values, sampled) for values in slots])

    def matching(self, pattern: str) -> Mask:
        """Which distinct names match a user's pattern in full."""
        match = re.compile(pattern).fullmatch
        return np.fromiter((match(name) is not None for name in self.names.to_list()), bool, len(self.names))

    def _parts(self, family: int) -> tuple[list[str], list[set[str]]]:
        members = np.flatnonzero(self.of_name == family)
        stems = self._stems.gather(members[:: -(-len(members) // _SAMPLE)]).to_list()
        values = zip(*(re.findall(_VARIABLE, stem) for stem in stems), strict=False)
        return re.split(_VARIABLE, stems[0]), [set(slot) for slot in values]


def _interleave(literals: list[str], slots: list[str]) -> str:
    return "".join(literal + slot for literal, slot in zip(literals, [*slots, ""], strict=False))


def _escape(text: str) -> str:
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def _slot_pattern(values: set[str], sampled: bool) -> str:
    if len(values) == 1 and not sampled:
        return next(iter(values))
    fitting = (
        pattern for pattern in (_NUMBER, _LIST, r"[0-9a-f-]+") if all(re.fullmatch(pattern, value) for value in values)
    )
    return next(fitting, r"[0-9a-fA-Fx, -]+")
