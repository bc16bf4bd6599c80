"""The Python API: `load` a capture, `analyze` it, and use the `Result`."""

import html
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from tracekit.align.alignment import align
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.request_table import request_table
from tracekit.analysis.timeline import request_views
from tracekit.core.changes import Changes
from tracekit.core.options import Options
from tracekit.core.trace import Trace
from tracekit.read.config import read_config
from tracekit.read.nsys.capture import read_capture
from tracekit.render.files import check_destinations, json_bytes, table_bytes, write_files
from tracekit.render.html.report import report_html
from tracekit.render.markdown import report_markdown
from tracekit.summary.build import summarize
from tracekit.summary.model import Summary
from tracekit.summary.whatif import WhatIf, what_if

__all__ = ["Result", "Summary", "Trace", "WhatIf", "analyze", "load"]

PathLike = str | os.PathLike[str]


class Result:
    """What `analyze` found. In a notebook it shows itself as the report."""

    def __init__(self, trace: Trace, options: Options) -> None:
        self._analysis = Analysis(align(trace, options))

    @cached_property
    def summary(self) -> Summary:
        """Every figure of the report, with the same names as the JSON."""
        return summarize(self._analysis)

    @cached_property
    def requests(self) -> pl.DataFrame:
        """One row per request, with its latency and terms."""
        return request_table(self._analysis)

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Disjoint stretches of each owner's time: `owner`, `term`, `detail`, `start_ns` and `end_ns`."""
        return self._analysis.segments.frame()

    @property
    def kernels(self) -> pl.DataFrame:
        """Kernels and whole-graph launches by name, longest in total first."""
        return self._analysis.kernels

    @property
    def copies(self) -> pl.DataFrame:
        """Copies by direction, and memsets."""
        return self._analysis.copies

    @property
    def calls(self) -> pl.DataFrame:
        """CUDA calls by name."""
        return self._analysis.calls

    def whatif(
        self,
        *,
        speedup: Mapping[str, float] | None = None,
        host_speedup: Mapping[str, float] | None = None,
        pin_memory: bool = False,
        bandwidth_in: str | None = None,
        bandwidth_out: str | None = None,
        overlap: bool = False,
        graph: bool = False,
    ) -> WhatIf:
        """Replays the requests with changes. Each keyword is the flag of the same name."""
        given = {name: value for name, value in locals().items() if name != "self"}
        return what_if(self._analysis, Changes.parse(given))

    def to_html(self) -> str:
        return report_html(self.summary, self.requests, request_views(self._analysis))

    def to_json(self) -> str:
        return json_bytes(self.summary).decode()

    def to_markdown(self) -> str:
        return report_markdown(self.summary)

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
        check_destinations([Path(path)], [Path(self._analysis.activity.trace.info.path)])
        write_files({Path(path): content})

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and content policy away from the notebook's.
        style = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"<Result {self.summary.capture.file}: {self.summary.requests.count:,} requests, {self.summary.verdict}>"


def load(path: PathLike) -> Trace:
    """Reads a capture: `.sqlite`, plain or compressed, or an `.nsys-rep` or `.qdrep` if nsys is at hand."""
    return read_capture(Path(path))


def analyze(
    trace: Trace | PathLike,
    *,
    request: str | re.Pattern[str] | None = None,
    batch: str | re.Pattern[str] | None = None,
    scope: str | None = None,
    attribution: str | None = None,
    membership: str | None = None,
    window: str | None = None,
    skip: int | None = None,
    device: int | None = None,
    deadline: str | None = None,
    communication: Sequence[str] | None = None,
    config: PathLike | None = None,
) -> Result:
    """Finds a capture's requests and where their time went. Each keyword is the flag of the same name.

    Unlike the command line, this reads a config file only when `config` names one.
    """
    given = {name: value for name, value in locals().items() if value is not None and name not in ("trace", "config")}
    options = Options.parse((read_config(Path(config)) if config else {}) | given)
    return Result(trace if isinstance(trace, Trace) else load(trace), options)
