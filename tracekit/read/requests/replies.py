"""Finds the tokens among the responses that perf_analyzer recorded for one request.

A stream also carries a role, a reason for finishing, a usage count and `[DONE]`, none of which is a token.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple


class Tokens(NamedTuple):
    """When each piece of text arrived, and the number of tokens if the server gave it."""

    arrivals: list[int]
    number: int | None


def find_tokens(times: list[int], outputs: list[dict[str, Any]]) -> Tokens:
    if len(outputs) != len(times):
        return Tokens(times, None)
    if not all("response" in output for output in outputs):
        return Tokens(
            [time for time, output in zip(times, outputs, strict=True) if output.get("text_output") != ""], None
        )
    arrivals = []
    count = None
    for time, event in _events(times, [output["response"] for output in outputs]):
        count = (event.get("usage") or {}).get("completion_tokens", count)
        if any(map(_has_text, event.get("choices") or [])):
            arrivals.append(time)
    return Tokens(arrivals, None if count is None else int(count))


def _events(times: list[int], chunks: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """A chunk may hold several events, or part of one."""
    unfinished = ""
    for time, chunk in zip(times, chunks, strict=True):
        joined = chunk if chunk.startswith("data:") else unfinished + chunk
        for text in joined.replace("\r\n", "\n").split("\n\n"):
            try:
                event, unfinished = json.loads(text.strip().removeprefix("data:")), ""
            except (ValueError, RecursionError):
                unfinished = text
                continue
            if isinstance(event, dict):
                yield time, event


def _has_text(choice: dict[str, Any]) -> bool:
    return bool(choice.get("text")) or any(value for key, value in (choice.get("delta") or {}).items() if key != "role")
