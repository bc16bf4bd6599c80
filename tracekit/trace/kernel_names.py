"""Makes sense of demangled C++ kernel names."""

import itertools
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from tracekit.core.arrays import Mask

COMMUNICATION_KERNELS = ("nccl*", "nvshmem*", "cross_device_reduce*", "deep_ep*")

# ncu drops the first bracket where it shortens a namespace, and Numba tags a name with its ABI.
_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<?unnamed>)::|\[(?:abi:)?v\d[\w,:]*\]|\[abi:\w+\]")
# PyTorch and CUTLASS launch everything through a few generic kernels, and name the real work in a template argument.
_GENERIC = re.compile(r"\w*elementwise_kernel\w*|reduce_kernel|multi_tensor_apply_kernel|[Kk]ernel\d?|device_kernel")
_WORK = re.compile(r"\b(?:cutlass_\w+|\w+Functor\w*|\w+_(?:kernel|cuda|impl|functor)\w*|\w+Ops?)\b")
_PLUMBING = re.compile(r"gpu_kernel\w*|\w*naryFunctor")


def qualified_name(name: str) -> str:
    """The function with its namespaces, but with no return type, template arguments or parameters."""
    # The profiler cuts very long names short, so brackets may never close.
    depth, outer = 0, []
    for token in re.split(r"([<>])", _ANONYMOUS.sub("", name)):
        if not depth and token != "<":
            outer.append(token)
        depth = max(depth + (token == "<") - (token == ">"), 0)
    text = "".join(outer)
    head, parenthesis, _ = text.partition("(")
    if parenthesis and head and not head.endswith(" "):
        return head.rpartition(" ")[2]
    return text.removeprefix("void ").strip() or name


def short_name(name: str, limit: int = 70) -> str:
    """A name that fits a table cell. Text that is not a C++ signature is only cut to length."""
    short = name
    if name.startswith("void ") or re.match(r"[\w:]+(<.*>)?(::\w+)?\(.*\)$", _ANONYMOUS.sub("", name)):
        short = qualified_name(name).rpartition("::")[2] or name
        if _GENERIC.fullmatch(short):
            arguments = _WORK.findall(name.partition(f"{short}<")[2])
            work = next((word for word in arguments if not _PLUMBING.fullmatch(word)), None)
            if work:
                short = f"{short}<{work}>"
            elif short.lower() == "kernel":
                short = qualified_name(name)
    return short if len(short) <= limit else short[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"


def signature(name: str) -> tuple[str, str]:
    """The function, and its template arguments without what nsys and ncu spell differently."""
    plain = re.sub(r"\w+::", "", _ANONYMOUS.sub("", name))
    function = qualified_name(plain)
    rest = plain.partition(function)[2]
    depths = itertools.accumulate((letter == "<") - (letter == ">") for letter in rest)
    end = next((place for place, depth in enumerate(depths) if not depth), len(rest))
    arguments = re.sub(r"\([\w ]+\)(?=-?\d)|(?<=\d)[uUlL]+\b|\s", "", rest[: end + 1]) if end else ""
    return function, re.sub(r"\bfalse\b", "0", re.sub(r"\btrue\b", "1", arguments))


def matching(names: Iterable[str], globs: Sequence[str]) -> Mask:
    """Which names match a glob, at the function or at any of its namespaces."""

    def matches(name: str) -> bool:
        parts = qualified_name(name).split("::")
        return any(fnmatchcase("::".join(parts[depth:]), glob) for depth in range(len(parts)) for glob in globs)

    return np.array([matches(name) for name in names], bool)
