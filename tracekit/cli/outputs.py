"""Delivers a command's outputs, and shows progress while it works."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console

from tracekit.core.text import printable
from tracekit.render.files import STANDARD_OUTPUT, write_files


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that names the current stage, on standard error and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    with Console(stderr=True).status("Starting") as status:
        yield status.update


def deliver(contents: Mapping[Path, bytes], print_summary: Callable[[TextIO], None]) -> None:
    """Standard output carries either one of the outputs or the summary, never both."""
    write_files(contents)
    if STANDARD_OUTPUT not in contents:
        print_summary(sys.stdout)
        if contents:
            print(f"\nWrote {printable(', '.join(map(str, contents)))}")
