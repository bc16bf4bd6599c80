"""The rows of a JSON log: an array, JSON Lines, or several documents one after another."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError
from tracekit.core.ratios import MOST
from tracekit.read.tabular.text import SNIFF_BYTES

Record = dict[str, Any]
MOST_NESTING = 32
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def is_json(text: bytes) -> bool:
    return re.match(rb'(?:\s*+(?:#|//).*\n)*+\s*+(\{\s*"|\[\s*\{)', text[:SNIFF_BYTES]) is not None


def _decoded(text: bytes) -> Any:
    try:
        return _DECODER.decode(text.decode())
    except (ValueError, RecursionError):
        return None


def _documents(text: bytes) -> Iterator[Any]:
    """Each JSON document in the text, with None for a line that is not JSON."""
    if (whole := _decoded(text)) is not None:
        yield whole
        return
    for piece in re.split(rb"\n(?=[{\[])", text):
        if (document := _decoded(piece)) is not None:
            yield document
        else:
            yield from (_decoded(line) for line in piece.split(b"\n") if line.strip())


def json_records(path: Path, text: bytes) -> tuple[list[Record], int]:
    """The log's objects, and how many lines were not objects. Numbers stay text, so that no digit is lost."""
    found = [item for document in _documents(text) for item in (document if isinstance(document, list) else [document])]
    records = [record for record in found if isinstance(record, dict)]
    if len(records) < MOST * len(found) or not records:
        raise InputError(f"{path}: this is neither valid JSON nor JSON Lines. Check that the file is whole.")
    return records, len(found) - len(records)


def unwrapped(records: list[Record]) -> list[Record]:
    """The rows of a log like `{"samples": [...]}`, whose only object, or only key, holds one list of objects."""
    lists = [
        key
        for key, value in records[0].items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    ]
    if len(lists) != 1 or (len(records) > 1 and len(records[0]) > 1):
        return records
    held = (record.get(lists[0]) for record in records)
    return [row for rows in held if isinstance(rows, list) for row in rows if isinstance(row, dict)]


def flattened(path: Path, value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, str | None]]:
    """Each value as text, under its dotted path."""
    if depth > MOST_NESTING:
        raise InputError(f"{path}: its JSON is nested over {MOST_NESTING} deep. Write one flat object for each row.")
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flattened(path, inner, f"{name}.{key}" if name else str(key), depth + 1)
    else:
        yield name, None if value is None else str(value).encode(errors="replace").decode()
