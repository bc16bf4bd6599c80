"""Splits, shortens and matches kernels' names, which are mostly C++ signatures."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import Mask

# ncu drops the first bracket where it shortens a namespace, and Numba tags a name with its ABI.
_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<?unnamed>)::|\[(?:abi:)?v\d[\w,:]*\]|\[abi:\w+\]")
# Its condition may hold a < or > that is no bracket.
_CONDITIONAL_RETURN = re.compile(r"^[\w:]*enable_if<.*?>::type ")
_SIGNATURE = re.compile(r"(?:[\w:]*enable_if<.*>::type )?[\w:]+(<.*>)?(::\w+)?\(.*\)(?: \[clone .*\])?$")
# PyTorch and CUTLASS launch everything through a few generic kernels, and name the real work in a template argument.
_GENERIC = re.compile(
    r"\w*elementwise_kernel\w*|reduce_kernel|multi_tensor_apply_kernel|[Kk]ernel\d?|device_kernel|kentry|_kernel_agent"
)
# How that work may be named, best first.
_WORK = (
    re.compile(r"\b(?:cutlass\w*_\d\w+|cutlass_(?:tensorop|simt)\w+|\w*(?:fprop|dgrad|wgrad)\w*)\b"),
    re.compile(r"\b(?:\w+Functor\w*|\w+_(?:kernel|cuda|impl|functor)\w*|\w+Ops|\w+Agent)\b"),
    re.compile(r"\b\w*(?:Fwd|Bwd|Gemm|Convolution|Reduce)\w*\b|\b\w+Op\b"),
    # The function that holds a lambda.
    re.compile(r"\b(\w+)\([^()]*\)::[\[{]lambda"),
)
_PLUMBING = re.compile(r"gpu_kernel\w*|\w*naryFunctor|cutlass_cudnn\w*|gpu_index_kernel|operator")
# In a mangled name a word follows its length. Literals and back-references hold digits too, and are stepped over.
_MANGLED_WORD = re.compile(r"L[a-z]n?\d+E|[ST][0-9A-Z]*_|(?<=[E_])\dE(?![a-z])|(?P<type>DF16[b_])|(?P<length>\d{1,4})")
_MANGLED_TYPES = {"DF16b": "bfloat16", "DF16_": "half"}
# The long names of libraries' generated kernels, and the words in them that seldom tell two apart.
_GENERATED = re.compile(r"sm\d+_xmma_|cutlass|Cijk_")
_BOILERPLATE = re.compile(
    r"_xmma|_implicit_gemm|_indexed|_(?:[a-z]+\d+){2}_f\d\d(?=_[nt])|_nhwckrsc|tilesize|_stage\d+"
    r"|_warp(?:group)?size\w+?(?=_)"
    r"|_g1|_align\w+?(?![^_])|_execute|_kernel\w*$|_optimized|_tensorop|_Bias\w*?_UserArgs"
)
_TOKEN = re.compile(r"[A-Za-z0-9]+")
# nsys writes each number among template arguments with its type, as in (int)4.
_CAST = re.compile(r"\([\w ]+\)(?=-?\d)")
_TOKENS_IN_A_MARK = 3
_LONGEST_MARK = 20
# Generated names run to hundreds of letters, and tell their work well before this.
_LONGEST_PATTERN = 100
_REMEMBERED_NAMES = 1 << 14


class NameParts(NamedTuple):
    """A kernel's name in three pieces. The last two keep their brackets, and are empty where the name has none."""

    function: str
    arguments: str
    parameters: str


def _unmangled(name: str) -> str:
    """A rough reading of a name that the profiler left mangled: its function, and the words among its arguments."""
    words: list[str] = []
    has_namespaces = name.startswith("_ZN")
    place = len("_ZN" if has_namespaces else "_Z")
    # The function's own words come first, with nothing between them.
    function_words = 0
    while found := _MANGLED_WORD.search(name, place):
        length = int(found["length"] or 0)
        if length and found.start() == place and function_words == len(words) and (has_namespaces or not words):
            function_words += 1
        if length or found["type"]:
            words.append(name[found.end() : found.end() + length] if length else _MANGLED_TYPES[found["type"]])
        place = found.end() + length
    function = "::".join(word for word in words[:function_words] if not word.startswith("_GLOBAL__N"))
    if not function:
        return name
    return f"void {function}<{', '.join(words[function_words:])}>()"


@lru_cache(_REMEMBERED_NAMES)
def parts_of(name: str) -> NameParts:
    """Splits a C++ signature, and drops its return type. Any other text is all function."""
    text = _ANONYMOUS.sub("", _unmangled(name) if name.startswith("_Z") else name)
    text = _CONDITIONAL_RETURN.sub("void ", text)
    # The profiler cuts very long names short, so brackets may never close.
    depth = 0
    function = arguments = ""
    tokens = re.split(r"([<>(])", text)
    for place, token in enumerate(tokens):
        if depth or token == "<":
            arguments += token
            depth += (token == "<") - (token == ">")
        elif token == "(" and function and not function.endswith(" "):
            return NameParts(function.rpartition(" ")[2], arguments, "".join(tokens[place:]))
        else:
            function += token
    return NameParts(function.removeprefix("void ").strip() or name, arguments, "")


def qualified_name(name: str) -> str:
    """The function with its namespaces, but with no return type, template arguments or parameters."""
    return parts_of(name).function


def identity(name: str) -> str:
    """What stays of a name when only its signature changes: the function, and the work that a generic one launches."""
    if not _is_signature(name):
        return name
    function, arguments, _ = parts_of(name)
    last = function.rpartition("::")[2] or name
    if not _GENERIC.fullmatch(last):
        return last
    work = next(filter(None, (_work_in(arguments, pattern) for pattern in _WORK)), None)
    launcher = function if last == "kernel" or (last == "Kernel" and not work) else last
    return f"{launcher}<{work}>" if work else launcher


def _is_signature(name: str) -> bool:
    return name.startswith(("void ", "_Z")) or bool(_SIGNATURE.match(_ANONYMOUS.sub("", name)))


def _work_in(arguments: str, pattern: re.Pattern[str]) -> str | None:
    return next((word for word in pattern.findall(arguments) if not _PLUMBING.fullmatch(word)), None)


def short_name(name: str, limit: int = 70) -> str:
    """A name that fits a table cell. Text that is not a C++ signature is only cut to length."""
    short = identity(name)
    launcher, bracket, work = short.partition("<")
    if len(short) > limit and bracket and _is_signature(name):
        # The work tells two kernels apart, and their launcher does not.
        short = f"elementwise<{work}" if "elementwise" in launcher else work.removesuffix(">")
    if len(short) > limit and _GENERATED.match(short):
        short = _BOILERPLATE.sub("", short)
    return short if len(short) <= limit else short[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"


def short_names(names: Sequence[str], limit: int = 70) -> list[str]:
    """Short names for one list. Where two would read the same, each gains a mark that sets it apart."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(short_name(name, limit), []).append(name)
    shorts = {}
    for short, group in alike.items():
        for name, mark in zip(group, _marks(group), strict=True):
            shorts[name] = f"{short_name(name, limit - len(f' [{mark}]'))} [{mark}]" if len(group) > 1 else short
    return [shorts[name] for name in names]


def _marks(names: list[str]) -> list[str]:
    """For each name a word that the others lack, or else its tokens from where the names first differ."""
    tokens = [_TOKEN.findall(_CAST.sub("", name)) for name in names]
    holders = Counter(token for own in tokens for token in set(own))
    shared = sum(1 for _ in itertools.takewhile(lambda column: len(set(column)) == 1, zip(*tokens, strict=False)))
    marks = []
    for own in tokens:
        word = next((token for token in own if holders[token] == 1 and not token.isdigit()), None)
        marks.append((word or ",".join(own[shared : shared + _TOKENS_IN_A_MARK]))[:_LONGEST_MARK])
    return [mark if mark and marks.count(mark) == 1 else f"#{place}" for place, mark in enumerate(marks, 1)]


def short_range_name(name: str, limit: int = 70) -> str:
    """A range's name that fits. It is cut in the middle, since layers' names differ at either end."""
    tail = limit // 2
    return name if len(name) <= limit else f"{name[: limit - tail - 1]}\N{HORIZONTAL ELLIPSIS}{name[-tail:]}"


def search_pattern(name: str) -> str:
    """A regular expression that finds a kernel in its whole name: by its function, or the work that this launches."""
    function, bracket, launched = identity(name).partition("<")
    word = launched.removesuffix(">") if bracket and _is_signature(name) else function
    # The profiler ends a name that it cut short with dots.
    return re.escape(word.rstrip(".")[:_LONGEST_PATTERN] or name).replace("\\ ", " ")


def signature(name: str) -> tuple[str, str]:
    """The function, and its template arguments without what nsys and ncu spell differently."""
    plain = re.sub(r"\w+::", "", _ANONYMOUS.sub("", name))
    function = qualified_name(plain)
    rest = plain.partition(function)[2]
    depths = itertools.accumulate((letter == "<") - (letter == ">") for letter in rest)
    end = next((place for place, depth in enumerate(depths) if not depth), len(rest))
    arguments = re.sub(r"(?<=\d)[uUlL]+\b|\s", "", _CAST.sub("", rest[: end + 1])) if end else ""
    return function, re.sub(r"\bfalse\b", "0", re.sub(r"\btrue\b", "1", arguments))


def matching(names: Iterable[str], globs: Sequence[str]) -> Mask:
    """Which names match a glob, at the function or at any of its namespaces."""

    def matches(name: str) -> bool:
        parts = qualified_name(name).split("::")
        return any(fnmatchcase("::".join(parts[depth:]), glob) for depth in range(len(parts)) for glob in globs)

    return np.array([matches(name) for name in names], bool)
