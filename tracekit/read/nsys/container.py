"""Gets from any form of nsys capture to a plain SQLite file, without writing to the input or beside it."""

import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing
from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.core.units import size
from tracekit.read.sqlite import header
from tracekit.read.tools import run_tool, tool_failed
from tracekit.read.unpack import CHUNK_BYTES, first_chunk, is_compressed, unpacked_chunks

EXPORT_COMMAND = "nsys export --type sqlite REPORT.nsys-rep"
MOST_UNPACKED_BYTES = 256 * 10**9

_REPORT = b"NVIDIA Tegra Profiler Report"
_REPORT_SUFFIXES = (".nsys-rep", ".qdrep")


def is_nsys_capture(path: Path, head: bytes) -> bool:
    """Some reports begin with no mark of their own, so their name counts too."""
    return head.startswith((header.MAGIC, _REPORT)) or any(suffix in path.suffixes for suffix in _REPORT_SUFFIXES)


class PlainFile:
    """The SQLite file behind a capture. A temporary one lasts as long as this object."""

    def __init__(self, given: Path) -> None:
        self.given = given
        self._folder: Path | None = None
        try:
            head = first_chunk(given)
            path = self._unpack(head) if is_compressed(given) else given
            self.path = self._settle(path if head.startswith(header.MAGIC) else self._export(path))
            self._check_length()
        except OSError as error:
            raise self.error(f"{error.strerror or error}. Check its permissions, and the space in TMPDIR.") from None

    def error(self, message: str) -> InputError:
        return InputError(f"{self.given}: {message}")

    def damaged(self, problem: str) -> InputError:
        return self.error(f"{problem}. Export it again with: {EXPORT_COMMAND}")

    def _scratch(self, name: str) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="tracekit-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder / name

    def _unpack(self, head: bytes) -> Path:
        """The size that a database states is held against it, so that a small archive cannot fill the disk."""
        unpacked = self._scratch("unpacked")
        stated = header.stated_length(head) if head.startswith(header.MAGIC) else 0
        if stated > min(MOST_UNPACKED_BYTES, shutil.disk_usage(unpacked.parent).free):
            raise self.error(
                f"it unpacks to {size(stated)}, beyond the space in TMPDIR or the limit of "
                f"{size(MOST_UNPACKED_BYTES)}. Unpack it yourself, where there is room."
            )
        most = stated + CHUNK_BYTES if stated else MOST_UNPACKED_BYTES
        with unpacked.open("wb") as writer:
            for chunk in unpacked_chunks(self.given):
                if writer.tell() > most:
                    raise self.damaged(f"it unpacks to more than the {size(most)} that it can hold")
                writer.write(chunk)
        return unpacked

    def _export(self, report: Path) -> Path:
        # nsys upgrades old reports beside themselves, so it only ever sees a copy.
        copy = self._scratch("report.qdrep" if ".qdrep" in self.given.suffixes else "report.nsys-rep")
        exported = self._scratch("exported.sqlite")
        shutil.copyfile(report, copy)
        arguments = ["export", "--type", "sqlite", "--output", str(exported), str(copy)]
        try:
            output = run_tool("nsys", arguments, self.given, f"Or export it where you recorded: {EXPORT_COMMAND}")
            if not exported.exists():
                raise tool_failed("nsys", self.given, output)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), self.given.name)) from None
        copy.unlink()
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
        try:
            with closing(sqlite3.connect(copy)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.Error as error:
            raise self.damaged(f"the database is damaged ({error})") from None
        return copy

    def _check_length(self) -> None:
        length = self.path.stat().st_size
        expected = max(header.stated_length(header.read(self.path)), header.LEAST_PAGE_BYTES)
        if length < expected:
            raise self.error(f"the file is cut short: {size(length)} of {size(expected)}. Copy or export it again.")


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
