"""`trend`: figures over many saved runs, and where they changed."""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tracekit.api.names import natural_order, short_names
from tracekit.api.outputs import Report
from tracekit.api.report import load_summary
from tracekit.api.sides import Run
from tracekit.compare.trend.trend import find_trend
from tracekit.core.errors import InputError, UsageError
from tracekit.core.text import shareable
from tracekit.read.listing import is_summary_file
from tracekit.render.phrases import capitalized
from tracekit.render.trend import trend_document
from tracekit.schema.summary import AnyRun
from tracekit.schema.trend import Trend

_SUMMARY_ENDINGS = (".json", ".json.gz", ".json.zst")


def trend_files(patterns: Sequence[str]) -> list[Path]:
    """The files in the order given, and in natural order within a folder or a glob. A missing file is kept."""
    found: list[Path] = []
    for pattern in patterns:
        # Path.glob cannot take an absolute pattern.
        matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        for path in map(Path, sorted(matches, key=natural_order) or [pattern]):
            found += (_summaries_in(path) or [path]) if path.is_dir() else [path]
    return list({path.resolve(): path for path in found}.values())


def _summaries_in(folder: Path) -> list[Path]:
    """The JSON files at any depth, since CI servers unpack each run's files into a folder of its own."""
    inside = (path for path in folder.rglob("*.json*") if path.name.endswith(_SUMMARY_ENDINGS))
    return sorted(inside, key=lambda path: natural_order(str(path)))


def _read(path: Path) -> AnyRun | str:
    """The summary, or what is wrong with the file."""
    if not path.exists() or path.is_dir():
        return "There is no summary here. Check the path."
    try:
        return load_summary(path)
    except InputError as error:
        if not is_summary_file(path):
            return "This is not a summary. Save one from a capture with: tracekit report CAPTURE --json FILE"
        return capitalized(str(error).removeprefix(f"{path}: "))


def _runs(files: Sequence[Path], in_memory: Sequence[AnyRun]) -> Iterator[tuple[str, AnyRun | str]]:
    names = short_names(map(str, files))
    yield from ((names[str(path)], _read(path)) for path in files)
    yield from ((f"run {number}", run) for number, run in enumerate(in_memory, 1))


def trend(*runs: Run | Sequence[Run]) -> Report[Trend]:
    """Finds where figures changed over many runs: saved summaries, folders or globs of them, or results in order."""
    listed: list[Any] = [run for given in runs for run in (given if isinstance(given, list | tuple) else [given])]
    if not listed:
        raise UsageError("a trend needs runs. Give saved summaries, or a folder of them.")
    patterns = [os.fspath(run) for run in listed if isinstance(run, str | os.PathLike)]
    in_memory = [getattr(run, "summary", run) for run in listed if not isinstance(run, str | os.PathLike)]
    files = trend_files(patterns)
    found = find_trend(_runs(files, in_memory), shlex.join(["tracekit", "trend", *map(shareable, patterns)]))
    if not found.histories:
        first = found.skipped[0]
        raise InputError(f"none of the files is a usable summary. {first.file}: {first.message}")
    return Report(found, trend_document, files)
