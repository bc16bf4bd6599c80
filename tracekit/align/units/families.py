"""Groups the names of ranges into families: names that differ only in their numbers."""

import re

import numpy as np
import polars as pl
import pyarrow as pa

from tracekit.align.events.activity import HostEvents
from tracekit.core.arrays import Ints, Mask, gather
from tracekit.core.blocks import block_slices
from tracekit.core.columns import numbers
from tracekit.trace.roles import Category

_UUID_OR_HEX = r"0x[0-9a-fA-F]+|[0-9a-fA-F]{8}(?:(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]*)"
# A minus is a sign only where it does not follow a word, so `loss=-0.5` has one and `layer-3` has none.
_DECIMAL = r"(?:\B-)?[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?|\b(?:nan|inf)\b"
_VALUE = f"(?:{_UUID_OR_HEX}|{_DECIMAL})"
# What varies within a family: a value, or a list of them.
_VARIABLE = f"{_VALUE}(?:, ?{_VALUE})*"
# The patterns that are offered for a variable, narrowest first.
_SLOT_PATTERNS = (r"\d+", r"\d+(?:, ?\d+)*", r"[0-9a-f-]+", r"[-+.\de]+", r"[0-9a-fA-Fx, -]+")
_ANY_SLOT = r"[-+.\w, ]+"
_SLOT = "\0"
# A family's label and pattern come from at most this many of its names.
_SAMPLE = 500


class Families:
    """A *name* is a row of the ranges' dictionary. `names`, `stems` and `of_name` have a row for each."""

    def __init__(self, ranges: HostEvents) -> None:
        self.names = pl.Series(ranges.dictionary).cast(pl.String).str.strip_chars()
        example = np.full(len(self.names), -1)
        for block in block_slices(len(ranges)):
            example[ranges.name[block].astype(np.intp)] = np.arange(block.start, block.stop)
        used = example >= 0
        example[~used] = 0
        examples = ranges.table.select(["category", "operator"]).take(example if len(ranges) else example[:0])
        # A name without the ids and sizes that PyTorch appends to it.
        self.stems = self.names
        if len(examples) and examples["operator"].null_count < len(examples):
            operators = pl.Series(examples["operator"].cast(pa.string()))
            self.stems = operators.zip_with(pl.Series(used) & operators.is_not_null(), self.names)
        folded = self.stems.str.replace_all(_VARIABLE, _SLOT).to_arrow().dictionary_encode()
        self._count = len(folded.dictionary)
        # The family of each name, and of each range.
        self.of_name: Ints = folded.indices.to_numpy()
        self.of_range: Ints = gather(self.of_name, ranges.name)
        # For each family: whether a framework made it, as an operator or a module, and not the program itself.
        self.is_operator: Mask = np.zeros(len(self), bool)
        if len(examples):
            self.is_operator[self.of_name[used & (numbers(examples, "category") != Category.ANNOTATION)]] = True
        self._labels: dict[int, str] = {}

    def __len__(self) -> int:
        return self._count

    def example(self, family: int) -> str:
        """The first of the family's names."""
        return self.stems[int(np.argmax(self.of_name == family))]

    def label(self, family: int) -> str:
        """The name, with # for the numbers that vary."""
        if family not in self._labels:
            literals, slots = self._parts(family)
            filled = [next(iter(values)) if len(values) == 1 else "#" for values in slots]
            # `ProfilerStep#7` has its own # before the number.
            self._labels[family] = _interleave(literals, filled).replace("##", "#") or "(unnamed)"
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
        """The text that the family's names share, and the values that they have between those pieces."""
        members = np.flatnonzero(self.of_name == family)
        stride = -(-len(members) // _SAMPLE)
        stems = self.stems.gather(members[::stride]).to_list()
        values = zip(*(re.findall(_VARIABLE, stem) for stem in set(stems)), strict=False)
        return re.split(_VARIABLE, stems[0]), [set(slot) for slot in values]


def _interleave(literals: list[str], slots: list[str]) -> str:
    return "".join(literal + slot for literal, slot in zip(literals, [*slots, ""], strict=False))


def _escape(text: str) -> str:
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def _slot_pattern(values: set[str], sampled: bool) -> str:
    if len(values) == 1 and not sampled:
        return _escape(next(iter(values)))
    fitting = (pattern for pattern in _SLOT_PATTERNS if all(re.fullmatch(pattern, value) for value in values))
    return next(fitting, _ANY_SLOT)
