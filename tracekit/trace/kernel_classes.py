"""What a kernel's name says about it: its class, precision and library. The rules are in kernel_classes.toml."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from tracekit.core.arrays import Mask
from tracekit.schema.vocabulary import KernelClass
from tracekit.trace.kernel_names import parts_of

# A user's additions to the table, as (class name, regular expression), which are tried before it.
UserRules = Sequence[tuple[str, str]]

# The classes whose work tensor cores can do.
MATRIX_CLASSES = (KernelClass.MATMUL, KernelClass.CONVOLUTION, KernelClass.ATTENTION)

# Behind a pointer to bytes there may be any type, so the other parameters prove nothing.
_UNTYPED_POINTER = re.compile(r"\b(?:void|char|u?int8_t|int4)(?: const)? ?\*")
# A hash in a generated name may happen to spell a type, such as f16.
_HASH = re.compile(r"0x[0-9a-f]+|[0-9a-f]{16,}")
_REMEMBERED_NAMES = 1 << 14


class KernelFacts(NamedTuple):
    """None is what the name does not say. A kernel of no known `library` is taken to be the user's own."""

    kernel_class: KernelClass
    precision: str | None
    tensor_cores: bool | None
    library: str | None


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("kernel_classes.toml").read_text("utf-8"))


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


@cache
def _rules(section: str, key: str) -> list[tuple[re.Pattern[str], Any]]:
    return [(_any_of(rule["patterns"]), rule[key]) for rule in _table()[section]]


def _first_match(section: str, key: str, text: str) -> Any:
    """The value under `key` of the section's first rule that matches, or None."""
    return next((value for pattern, value in _rules(section, key) if pattern.search(text)), None)


def _subject(name: str) -> str:
    """The part of a name that says what the kernel does."""
    function, arguments, _ = parts_of(name)
    return function + arguments if _any_of(_table()["launchers"]).search(function) else function


@lru_cache(_REMEMBERED_NAMES)
def _class_by_table(name: str) -> KernelClass:
    return KernelClass[(_first_match("by_name", "class", _subject(name)) or "other").upper()]


def user_class(name: str, user_rules: UserRules) -> KernelClass | None:
    """The class that a user gave this kernel, if any. Their patterns may match anywhere in the whole name."""
    return next((KernelClass[label.upper()] for label, pattern in user_rules if re.search(pattern, name)), None)


def class_of(name: str, user_rules: UserRules = ()) -> KernelClass:
    """A kernel's class by its name."""
    given = user_class(name, user_rules)
    return _class_by_table(name) if given is None else given


def is_gradient(name: str) -> bool:
    """Whether a kernel's name shows that it belongs to a backward pass."""
    function, arguments, _ = parts_of(name)
    return bool(_any_of(_table()["gradients"]).search(function + arguments))


@lru_cache(_REMEMBERED_NAMES)
def class_of_operator(operator: str) -> KernelClass:
    """The class of the work that a framework operator, such as `aten::addmm`, stands for."""
    return KernelClass[(_first_match("by_operator", "class", operator) or "other").upper()]


def communicates(names: Iterable[str], user_rules: UserRules = ()) -> Mask:
    """Which of these kernel names are collectives, or other traffic between GPUs."""
    return np.array([class_of(name, user_rules) == KernelClass.COMMUNICATION for name in names], bool)


def precision_of(text: str) -> str | None:
    """The narrowest type that a text names, such as `bf16` for `c10::BFloat16`."""
    return _first_match("precision", "name", text)


def facts_of(name: str, user_rules: UserRules = ()) -> KernelFacts:
    function, arguments, parameters = parts_of(name)
    kernel_class = class_of(name, user_rules)
    precision = precision_of(_HASH.sub("", function) + arguments)
    if precision is None and not _UNTYPED_POINTER.search(parameters):
        precision = precision_of(" ".join(re.findall(r"\b\w+(?=(?: const)? ?\*)", parameters)))
    return KernelFacts(
        kernel_class,
        precision,
        _first_match("tensor_cores", "used", function + arguments) if kernel_class in MATRIX_CLASSES else None,
        _first_match("library", "name", _subject(name)),
    )
