"""What every result can write."""

import html
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TextIO, TypeVar

from tracekit.core.text import utf8
from tracekit.read.listing import is_capture
from tracekit.render.document import Document
from tracekit.render.formats.markdown import document_markdown
from tracekit.render.formats.terminal import print_document
from tracekit.render.html.page import document_html
from tracekit.write.files import check_destinations, json_bytes, table_bytes, table_format, write_files

PathLike = str | os.PathLike[str]
Found = TypeVar("Found")


class Outputs(ABC):
    summary: Any
    _inputs: Sequence[Path]

    @abstractmethod
    def show(self, stream: TextIO | None = None) -> None:
        """Prints what the command would."""

    @abstractmethod
    def to_html(self) -> str: ...

    @abstractmethod
    def to_markdown(self) -> str: ...

    def to_json(self) -> str:
        return json_bytes(self.summary).decode()

    def write_html(self, path: PathLike) -> None:
        self._write(path, utf8(self.to_html()))

    def write_json(self, path: PathLike) -> None:
        self._write(path, self.to_json().encode())

    def write_markdown(self, path: PathLike) -> None:
        self._write(path, self.to_markdown().encode())

    def _write(self, path: PathLike, content: bytes) -> None:
        _check_paths([Path(path)], self._inputs)
        write_files({Path(path): content})

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and content policy away from the notebook's.
        style = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'


class Report(Outputs, Generic[Found]):
    """A command's result. `summary` holds its figures, with the same names as the JSON."""

    summary: Found

    def __init__(self, summary: Found, describe: Callable[[Found], Document], inputs: Sequence[Path] = ()) -> None:
        self.summary = summary
        self._describe = describe
        self._inputs = inputs

    @cached_property
    def _document(self) -> Document:
        return self._describe(self.summary)

    def show(self, stream: TextIO | None = None) -> None:
        print_document(self._document, stream or sys.stdout)

    def to_html(self) -> str:
        return document_html(self._document)

    def to_markdown(self) -> str:
        return document_markdown(self._document)

    def __repr__(self) -> str:
        return f"<Report {self._document.heading}: {self._document.statements[0].headline}>"


def _check_paths(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """A capture is never overwritten, even where it is no input of this command."""
    captures = [path for path in outputs if is_capture(path)]
    check_destinations(outputs, [*inputs, *captures])


def check_outputs(destinations: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """Refuses, before the work starts, paths by format that could not be written or would overwrite an input."""
    _check_paths(list(destinations.values()), inputs)
    if "table" in destinations:
        table_format(destinations["table"])


def write_outputs(result: Any, destinations: Mapping[str, Path]) -> None:
    """Writes a result to paths by format: all of them, or none."""

    def content(form: str, path: Path) -> bytes:
        return table_bytes(result.requests, path) if form == "table" else utf8(getattr(result, f"to_{form}")())

    write_files({path: content(form, path) for form, path in destinations.items()})
