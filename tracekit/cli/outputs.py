"""Delivers a command's outputs, and shows progress while it works."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rich.console import Console

from tracekit.api.outputs import Outputs, check_outputs, write_outputs
from tracekit.core.text import printable

Made = TypeVar("Made", bound=Outputs)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that names the current stage, on standard error and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    with Console(stderr=True).status("Starting") as status:
        yield status.update


def deliver_result(
    make: Callable[[], Made], destinations: dict[str, Path], inputs: Sequence[Path] = (), **show: bool
) -> Made:
    """Standard output carries either one of the outputs or the summary, never both."""
    check_outputs(destinations, inputs)
    with progress() as stage:
        stage("Reading and analysing")
        result = make()
        stage("Writing the report")
        write_outputs(result, destinations)
    written = [str(path) for path in destinations.values()]
    if "-" not in written:
        result.show(sys.stdout, **show)
        if written:
            more = ". Open it to dig in, or add --full to print every table." if show.get("full") is False else ""
            print(f"\nWrote {printable(', '.join(written))}{more}")
    return result
