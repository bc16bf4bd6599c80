"""What every result can write."""

import html
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.align.logs import Logs
from tracekit.core.schemas import POWER
from tracekit.render.files import check_destinations, json_bytes, table_bytes, write_files

PathLike = str | os.PathLike[str]


class Outputs(ABC):
    summary: Any
    requests: Any
    _inputs: list[Path]
    _logs: Logs

    @abstractmethod
    def to_html(self) -> str: ...

    @abstractmethod
    def to_markdown(self) -> str: ...

    def to_json(self) -> str:
        return json_bytes(self.summary).decode()

    @property
    def power(self) -> pl.DataFrame:
        """Every power reading, by sensor and then time. Empty without power data."""
        frames = [track.frame.with_columns(sensor=pl.lit(track.sensor.id)) for track in self._logs.tracks]
        return pl.concat(frames) if frames else pl.DataFrame(POWER.empty_table())

    def write_html(self, path: PathLike) -> None:
        self._write(path, self.to_html().encode())

    def write_json(self, path: PathLike) -> None:
        self._write(path, self.to_json().encode())

    def write_markdown(self, path: PathLike) -> None:
        self._write(path, self.to_markdown().encode())

    def write_requests(self, path: PathLike) -> None:
        """Writes the request table as `.csv` or `.parquet`."""
        self._write(path, table_bytes(self.requests, Path(path)))

    def _write(self, path: PathLike, content: bytes) -> None:
        check_destinations([Path(path)], self._inputs)
        write_files({Path(path): content})

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and content policy away from the notebook's.
        style = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
