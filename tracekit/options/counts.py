"""The operation counts and peaks that a user declares."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tracekit.core import units
from tracekit.core.errors import UsageError
from tracekit.options.fields import one_of, parse_pattern, parse_texts, unknown

PRECISIONS = (
    "fp64",
    "fp32",
    "fp16",
    *(f"tensor_{kind}" for kind in ("fp64", "tf32", "bf16", "fp16", "fp8", "fp4", "int8")),
)


class Declared(NamedTuple):
    """The work of each launch of the kernels whose name holds a match."""

    pattern: str
    operations: int | None = None
    bytes: int | None = None
    precision: str | None = None

    def __str__(self) -> str:
        amounts = (
            f"{amount / 1e9:.15g}G{unit}"
            for amount, unit in ((self.operations, "op"), (self.bytes, "B"))
            if amount is not None
        )
        return f"{self.pattern}={','.join(filter(None, [*amounts, self.precision]))}"


def parse_counts(value: object) -> tuple[Declared, ...]:
    """From texts such as `gemm=36Gop,3.6GB`, or from a table of patterns."""
    if isinstance(value, Mapping):
        return tuple(_declared(pattern, written) for pattern, written in value.items())
    return tuple(_declared(*text.rpartition("=")[::2]) for text in parse_texts(value))


def _key_of(word: str) -> str:
    """Whether a word such as `36Gop`, `3.6GB` or `fp32` gives operations, bytes or a precision."""
    if word.endswith("B"):
        return "bytes"
    return "operations" if re.match(r"[-+\d.]", word) else "precision"


def _declared(pattern: str, written: object) -> Declared:
    parsers = {"operations": units.parse_operations, "bytes": units.parse_size, "precision": one_of(PRECISIONS)}
    if isinstance(written, Mapping):
        parts = list(written.items())
    else:
        words = [word.strip() for text in parse_texts(written) for word in text.split(",")]
        parts = [(_key_of(word), word) for word in words]
    for key, _ in parts:
        if key not in parsers:
            raise unknown("key", key, parsers)
    keys = {key for key, _ in parts}
    has_a_count = "operations" in keys or "bytes" in keys
    if not pattern or not has_a_count or len(keys) < len(parts):
        raise UsageError(
            "write REGEX=OPERATIONS,BYTES for each launch, such as gemm=36Gop,3.6GB. A precision may follow."
        )
    parsed: dict[str, Any] = {key: parsers[key](str(text)) for key, text in parts}
    if any(parsed.get(key, 0) < 0 for key in ("operations", "bytes")):
        raise UsageError("a count cannot be negative.")
    return Declared(parse_pattern(pattern), **parsed)


def parse_peaks(value: object) -> tuple[tuple[str, int], ...]:
    """From texts such as `15Top/s`, for any precision, or `tensor_fp16=300Top/s`."""
    texts = [f"{key}={rate}" for key, rate in value.items()] if isinstance(value, Mapping) else parse_texts(value)
    pairs = [text.rpartition("=")[::2] for text in texts]
    return tuple(
        (key and one_of(PRECISIONS)(key), units.positive(units.parse_compute_rate)(rate)) for key, rate in pairs
    )
