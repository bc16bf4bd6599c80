"""Writes outputs so that either all of them appear whole, or none does."""

import io
import os
import sys
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
import polars as pl

from tracekit.core.errors import UsageError

STANDARD_OUTPUT = Path("-")


def json_bytes(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"


def table_format(path: Path) -> str:
    suffix = ".csv" if path == STANDARD_OUTPUT else path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"{path}: the name does not say which format to write. End it in .csv or .parquet.")
    return suffix


def table_bytes(frame: pl.DataFrame, path: Path) -> bytes:
    buffer = io.BytesIO()
    if table_format(path) == ".parquet":
        frame.write_parquet(buffer)
    else:
        # A spreadsheet would run a name that starts like a formula.
        cells = pl.col(pl.String)
        risky = cells.str.contains(r"^[=+\-@\t\r]") & ~cells.str.contains(r"^-\d+$")
        frame.with_columns(pl.when(risky).then("'" + cells).otherwise(cells).name.keep()).write_csv(buffer)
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
    return not {".sqlite", ".nsys-rep", ".qdrep"}.isdisjoint(path.suffixes[-2:]) and path.suffix not in (
        ".html",
        ".json",
        ".md",
        ".csv",
        ".parquet",
    )


def write_files(contents: Mapping[Path, bytes]) -> None:
    staged: dict[Path, Path] = {}
    streams = [path for path in contents if path == STANDARD_OUTPUT or (path.exists() and not path.is_file())]
    path = STANDARD_OUTPUT
    try:
        for path in contents:
            if path not in streams:
                staged[path] = path.resolve().with_name(f".tracekit-{uuid.uuid4().hex}.part")
                staged[path].write_bytes(contents[path])
        for path, temporary in staged.items():
            temporary.replace(path.resolve())
        for path in streams:
            if path == STANDARD_OUTPUT:
                sys.stdout.buffer.write(contents[path])
                sys.stdout.buffer.flush()
            else:
                path.write_bytes(contents[path])
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(
            f"{path}: cannot write it: {error.strerror}. Choose another path, or free some space."
        ) from None
    finally:
        for temporary in staged.values():
            if temporary.exists():
                temporary.unlink()
