"""Writes outputs so that either all of them appear whole, or none does."""

import io
import json
import os
import re
import sqlite3
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path

import msgspec
import polars as pl

from tracekit.core.errors import UsageError
from tracekit.core.text import utf8

STANDARD_OUTPUT = Path("-")
# In the header of our SQLite exports, so that they can be told from captures.
EXPORT_APPLICATION_ID = int.from_bytes(b"tkit", "big")
_APPLICATION_ID_BYTES = slice(68, 72)
_NUMBER_LIST = re.compile(rb"\[\n[-+\d.e,\s]+\]")
# The bytes of a file, or a function that writes them to the path that it is given.
Content = bytes | Callable[[Path], object]


def json_bytes(record: msgspec.Struct) -> bytes:
    """Indented JSON, with each list of numbers on one line. No text holds a raw line end, so none can match."""
    try:
        encoded = msgspec.json.encode(record)
    except UnicodeEncodeError:
        encoded = utf8(json.dumps(msgspec.to_builtins(record), ensure_ascii=False))
    indented = msgspec.json.format(encoded, indent=1)
    return _NUMBER_LIST.sub(lambda numbers: b"".join(numbers[0].split()), indented) + b"\n"


def table_format(path: Path) -> str:
    suffix = ".csv" if path == STANDARD_OUTPUT else path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"{path}: the name does not say which format to write. End it in .csv or .parquet.")
    return suffix


def for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet would run a name that starts like a formula."""
    cells = pl.col(pl.String)
    risky = cells.str.contains(r"^[=+\-@\t\r]") & ~cells.str.contains(r"^-\d+$")
    coded = [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.Categorical | pl.Enum)]
    plain = frame.with_columns(pl.col(coded).cast(pl.String))
    return plain.with_columns(pl.when(risky).then("'" + cells).otherwise(cells).name.keep())


def table_bytes(frame: pl.DataFrame, path: Path) -> bytes:
    buffer = io.BytesIO()
    if table_format(path) == ".parquet":
        frame.write_parquet(buffer)
    else:
        for_spreadsheets(frame).write_csv(buffer)
    return buffer.getvalue()


def check_destinations(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuses, before the work starts, what could not be written or would destroy something."""
    seen: set[Path] = set()
    protected = [path for path in inputs if path.exists()]
    for path in outputs:
        real = path if path == STANDARD_OUTPUT else path.resolve()
        if real in seen and real != Path(os.devnull):
            raise UsageError(
                f"two outputs both go to {'standard output' if path == STANDARD_OUTPUT else path}. Give each its own."
            )
        seen.add(real)
        if path == STANDARD_OUTPUT:
            continue
        if path.is_dir():
            raise UsageError(f"{path}: this is a folder. Name a file to write.")
        if not real.parent.is_dir():
            raise UsageError(f"{path}: the folder {path.parent} does not exist. Create it, or choose another path.")
        if path.is_file() and (any(path.samefile(other) for other in protected) or _is_capture(path)):
            raise UsageError(f"{path}: writing here would overwrite an input or a capture. Choose another name.")


def _is_capture(path: Path) -> bool:
    """Any SQLite file but our own export, and whatever is named like a capture."""
    with suppress(OSError), path.open("rb") as file:
        head = file.read(_APPLICATION_ID_BYTES.stop)
        if head.startswith(b"SQLite format 3\0"):
            return int.from_bytes(head[_APPLICATION_ID_BYTES], "big") != EXPORT_APPLICATION_ID
    return bool(re.search(r"\.(sqlite|nsys-rep|qdrep|ncu-rep)(\.gz|\.zst)?$", path.name)) and path.stat().st_size > 0


def write_files(contents: Mapping[Path, Content]) -> None:
    """Streams come last, since they cannot be taken back."""
    staged: dict[Path, Path] = {}
    streams = [path for path in contents if path == STANDARD_OUTPUT or (path.exists() and not path.is_file())]
    path = STANDARD_OUTPUT
    try:
        for path, content in contents.items():
            if path in streams and isinstance(content, bytes):
                continue
            folder = Path(tempfile.gettempdir()) if path in streams else path.resolve().parent
            staged[path] = folder / f".tracekit-{uuid.uuid4().hex}.part"
            staged[path].write_bytes(content if isinstance(content, bytes) else b"")
            if not isinstance(content, bytes):
                content(staged[path])
        for path in contents:
            if path not in streams:
                staged[path].replace(path.resolve())
        for path in streams:
            content = contents[path]
            _send(path, content if isinstance(content, bytes) else staged[path].read_bytes())
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError, pl.exceptions.ComputeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{path}: cannot write it: {reason}. Choose another path, or free some space.") from None
    finally:
        for temporary in staged.values():
            if temporary.exists():
                temporary.unlink()


def _send(stream: Path, content: bytes) -> None:
    with nullcontext(sys.stdout.buffer) if stream == STANDARD_OUTPUT else stream.open("wb") as file:
        file.write(content)
        file.flush()


def write_folder(folder: Path, contents: Mapping[Path, Content]) -> None:
    """As `write_files`, into a folder that is made if need be, and is gone again if the writing fails."""
    made = [path for path in dict.fromkeys([folder, *(path.parent for path in contents)]) if not path.exists()]
    try:
        for path in made:
            path.mkdir(parents=True, exist_ok=True)
        write_files(contents)
    except OSError as error:
        raise UsageError(f"{folder}: cannot create the folder: {error.strerror}. Choose another path.") from None
    finally:
        for path in reversed(made):
            with suppress(OSError):
                path.rmdir()
