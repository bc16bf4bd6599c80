"""Delivers a command's outputs, and shows progress while it works."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from rich.console import Console

from tracekit.api.outputs import Outputs
from tracekit.core.text import printable, utf8
from tracekit.write.files import STANDARD_OUTPUT, check_destinations, table_bytes, table_format, write_files

Made = TypeVar("Made", bound=Outputs)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that names the current stage, on standard error and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    with Console(stderr=True).status("Starting") as status:
        yield status.update


def deliver_result(make: Callable[[], Made], destinations: dict[str, Path], inputs: Sequence[Path] = ()) -> Made:
    check_destinations(destinations.values(), inputs)
    if "table" in destinations:
        table_format(destinations["table"])
    with progress() as stage:
        stage("Reading and analysing")
        result = make()
        stage("Writing the report")
        contents = {path: _content(result, kind, path) for kind, path in destinations.items()}
    deliver(contents, result.show)
    return result


def _content(result: Any, kind: str, path: Path) -> bytes:
    return table_bytes(result.requests, path) if kind == "table" else utf8(getattr(result, f"to_{kind}")())


def deliver(contents: Mapping[Path, bytes], print_summary: Callable[[TextIO], None]) -> None:
    """Standard output carries either one of the outputs or the summary, never both."""
    write_files(contents)
    if STANDARD_OUTPUT not in contents:
        print_summary(sys.stdout)
        if contents:
            print(f"\nWrote {printable(', '.join(map(str, contents)))}")
