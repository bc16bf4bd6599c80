"""What the parsers of benchmarks' JSON have in common. Its numbers arrive as text."""

from decimal import Decimal
from typing import Any

from tracekit.core.arrays import AFTER_ALL

# One request, by the columns of `Requests.rows`.
Row = dict[str, Any]


def scaled(text: Any, scale: int = 1) -> int:
    if not abs(number := Decimal(text) * scale) < AFTER_ALL:
        raise ValueError("a number is too large")
    return round(number)


def token_gaps(chunk_gaps: list[int], tokens: int | None) -> list[int]:
    """Where a chunk carries several tokens, only their mean gap is known."""
    if not tokens or tokens < 2 or tokens - 1 == len(chunk_gaps) or not chunk_gaps:
        return chunk_gaps
    return [sum(chunk_gaps) // (tokens - 1)] * len(chunk_gaps)
