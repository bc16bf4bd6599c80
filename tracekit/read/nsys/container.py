"""Gets from any form of capture to a plain SQLite file, without writing to the input or beside it."""

import gzip
import os
import shutil
import sqlite3
import subprocess
import tempfile
import weakref
import zlib
from pathlib import Path

import pyarrow as pa

from tracekit.core.errors import InputError
from tracekit.core.units import size

EXPORT_AGAIN = "Export it again with: nsys export --type sqlite REPORT.nsys-rep"

_SQLITE, _GZIP, _ZSTD = b"SQLite format 3\0", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_REPORT = b"NVIDIA Tegra Profiler Report"
_REPORT_SUFFIXES = (".nsys-rep", ".qdrep")
_HEADER_BYTES, _CHUNK_BYTES = 100, 1 << 20
MOST_UNPACKED_BYTES = 256 * 10**9


class PlainFile:
    """The SQLite file behind a capture. A temporary one lasts as long as this object."""

    def __init__(self, given: Path) -> None:
        self.given = given
        self._folder: Path | None = None
        try:
            self.path = self._settle(self._convert(self._unpack(given)))
            self._check_length()
        except FileNotFoundError:
            raise self.error("no such file. Check the path.") from None
        except IsADirectoryError:
            raise self.error("this is a folder. Name the capture inside it.") from None
        except OSError as error:
            raise self.error(f"{error.strerror or error}. Check its permissions, and the space in TMPDIR.") from None

    def error(self, message: str) -> InputError:
        return InputError(f"{self.given}: {message}")

    def _scratch(self, name: str) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="tracekit-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder / name

    def _unpack(self, path: Path) -> Path:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise self.error("this is a pipe or a device. Save the capture to a file first.")
        header = _header(path)
        if not header.startswith((_GZIP, _ZSTD)):
            return path
        unpacked = self._scratch("unpacked")
        try:
            with (
                gzip.open(path) if header.startswith(_GZIP) else pa.input_stream(path, compression="zstd") as reader,
                unpacked.open("wb") as writer,
            ):
                writer.write(head := reader.read(_CHUNK_BYTES))
                most = self._most_unpacked(head, shutil.disk_usage(unpacked).free)
                while most and (chunk := reader.read(_CHUNK_BYTES)):
                    if writer.tell() > most:
                        raise self.error(f"it unpacks to more than the {size(most)} that it can hold. {EXPORT_AGAIN}")
                    writer.write(chunk)
        except (EOFError, zlib.error, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise self.error("the compressed data is cut short or damaged. Copy or compress it again.") from None
        return unpacked

    def _most_unpacked(self, head: bytes, free: int) -> int:
        """So that a small archive cannot fill the disk. 0 for what is no capture, since its start shows that."""
        if not head.startswith(_SQLITE):
            return MOST_UNPACKED_BYTES * (head.startswith(_REPORT) or ".qdrep" in self.given.suffixes)
        stated = _stated_length(head)
        if stated > min(MOST_UNPACKED_BYTES, free):
            raise self.error(
                f"it unpacks to {size(stated)}, beyond the space in TMPDIR or the limit of "
                f"{size(MOST_UNPACKED_BYTES)}. "
                "Unpack it yourself, where there is room."
            )
        return stated + _CHUNK_BYTES if stated else MOST_UNPACKED_BYTES

    def _convert(self, path: Path) -> Path:
        header = _header(path)
        if header.startswith(_SQLITE):
            return path
        if not header:
            raise self.error(f"the file is empty. {EXPORT_AGAIN}")
        if header.startswith(b"version https://git-lfs"):
            raise self.error("this is a Git LFS pointer, not the capture. Fetch it with: git lfs pull")
        if header.lstrip().startswith((b"{", b"<!doctype html")):
            raise self.error(
                "this is JSON or a page, not a capture. Only diff, check and study take a summary, saved with --json."
            )
        suffix = next((suffix for suffix in _REPORT_SUFFIXES if suffix in self.given.suffixes), None)
        if suffix is None and not header.startswith(_REPORT):
            raise self.error(f"not an SQLite file or an Nsight Systems report. {EXPORT_AGAIN}")
        nsys = shutil.which(os.environ.get("TRACEKIT_NSYS") or "nsys")
        if nsys is None:
            raise self.error(
                "reading a report needs nsys, which was not found. Put it on PATH or name it in TRACEKIT_NSYS, "
                "or export where you recorded: nsys export --type sqlite REPORT.nsys-rep"
            )
        # nsys upgrades old reports beside themselves, so it only ever sees a copy.
        copy, exported = self._scratch(f"report{suffix or '.nsys-rep'}"), self._scratch("exported.sqlite")
        shutil.copyfile(path, copy)
        command = [nsys, "export", "--type", "sqlite", "--output", str(exported), str(copy)]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
        copy.unlink()
        if run.returncode or not exported.exists():
            said = " ".join((run.stderr or run.stdout).replace(str(copy), self.given.name).split())[-300:]
            raise self.error(
                f"nsys could not export it ({said}). Check that the file is whole, "
                "and that nsys is no older than the one that recorded it."
            )
        return exported

    def _settle(self, path: Path) -> Path:
        """Commits may wait in a log beside the file. SQLite writes as it replays them, so it gets a copy."""
        real = path.resolve()
        logs = [suffix for suffix in ("-wal", "-journal") if _has_content(Path(f"{real}{suffix}"))]
        if not logs:
            return path
        copy = self._scratch("settled.sqlite")
        for suffix in ("", *logs):
            shutil.copyfile(f"{real}{suffix}", f"{copy}{suffix}")
        connection = sqlite3.connect(copy)
        try:
            connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.Error as error:
            raise self.error(f"the database is damaged ({error}). {EXPORT_AGAIN}") from None
        finally:
            connection.close()
        return copy

    def _check_length(self) -> None:
        length, expected = self.path.stat().st_size, max(_stated_length(_header(self.path)), 512)
        if length < expected:
            raise self.error(f"the file is cut short: {size(length)} of {size(expected)}. Copy or export it again.")


def _stated_length(header: bytes) -> int:
    """The size that an SQLite header gives, or 0 where that is out of date."""
    page_size = int.from_bytes(header[16:18])
    return int.from_bytes(header[28:32]) * (65536 if page_size == 1 else page_size) * (header[24:28] == header[92:96])


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
