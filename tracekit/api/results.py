"""The result of `analyze`."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TextIO

import polars as pl

from tracekit.align.alignment import align
from tracekit.analysis.aligned_tables import aligned_tables
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.account import open_account
from tracekit.analysis.latency.request_table import request_table
from tracekit.analysis.ranges.report import range_tree_frame
from tracekit.analysis.timeline.timeline import timeline_of
from tracekit.api.logs import RunOutputs, read_logs, read_profiles
from tracekit.api.outputs import PathLike
from tracekit.api.whatif import WhatIf, predict
from tracekit.core.text import shareable
from tracekit.options.changes import Changes
from tracekit.options.choices import EXPORT_FORMATS
from tracekit.options.fields import blaming, one_of
from tracekit.options.options import Options, input_paths
from tracekit.render import power
from tracekit.render.document import Document
from tracekit.render.formats.markdown import document_markdown
from tracekit.render.formats.terminal import print_document
from tracekit.render.html.report import report_page
from tracekit.render.report.document import report_document
from tracekit.render.report.wording import energy_unit
from tracekit.schema.precedent import Precedent
from tracekit.schema.summary import Summary
from tracekit.summary.build import report_command, summarize
from tracekit.trace.trace import Trace
from tracekit.write.export import write_export


class Result(RunOutputs):
    """What `analyze` found. In a notebook it shows itself as the report."""

    def __init__(self, trace: Trace, options: Options, like: Precedent | None = None) -> None:
        self._inputs = [Path(trace.info.path), *input_paths(options)]
        self._logs = read_logs(options, trace)
        self._profiled = read_profiles(options)
        self._analysis = analysis = Analysis(align(trace, options, self._logs.requests, like), self._logs)
        self._account = (
            open_account(self._logs, analysis.requests.spans, analysis, options) if self._logs.tracks else None
        )

    @cached_property
    def summary(self) -> Summary:
        """Every figure of the report, with the same names as the JSON."""
        return summarize(self._analysis, self._account, self._profiled)

    @cached_property
    def requests(self) -> pl.DataFrame:
        """One row per request, with its latency and terms."""
        return request_table(self._analysis, self._account)

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Disjoint stretches of each owner's time: `owner`, `term`, `detail`, `start_ns` and `end_ns`."""
        return self._analysis.segments.frame()

    @property
    def kernels(self) -> pl.DataFrame:
        """Kernels and whole-graph launches by name, longest in total first."""
        return self._analysis.kernels

    @cached_property
    def range_tree(self) -> pl.DataFrame:
        """Kernel, host and GPU idle time by range, summed over the counted units. Children follow their parent."""
        return range_tree_frame(self._analysis.range_times)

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
        range_speedup: Mapping[str, float] | None = None,
        class_speedup: Mapping[str, float] | None = None,
        loader_speedup: float | None = None,
        pin_memory: bool = False,
        bandwidth_in: str | None = None,
        bandwidth_out: str | None = None,
        overlap: bool = False,
        graph: bool = False,
    ) -> WhatIf:
        """Replays the requests with changes. Each keyword is the flag of the same name."""
        given = {name: value for name, value in locals().items() if name != "self"}
        return predict(self._analysis, Changes.parse(given))

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The aligned tables that `export` writes."""
        return aligned_tables(self._analysis, self.requests, self.power)

    def export(self, path: PathLike, *, to: str) -> None:
        """Writes `tables` as parquet, arrow or csv files in a folder, or as one sqlite or perfetto file."""
        with blaming("to"):
            one_of(EXPORT_FORMATS)(to)
        write_export(self.tables, to, Path(path), self._inputs)

    @cached_property
    def _document(self) -> Document:
        return self._describe(shareable(self._analysis.activity.trace.info.path))

    def _describe(self, path: str) -> Document:
        """The report, whose suggested commands name the capture by this path."""
        summary, options = self.summary, self._analysis.alignment.options
        # Other commands take the flags that choose the units of work and class the kernels, but not those of logs.
        kept = {name: getattr(options, name) for name in ("request", "batch", "kernel_class")}
        capture = f"{shlex.quote(path)} {replace(options.selection(), **kept).flags()}".strip()
        energy = power.section(self._account, summary.energy, energy_unit(summary))
        return report_document(summary, capture, [energy])

    def show(self, stream: TextIO | None = None, *, full: bool = False) -> None:
        """Prints what the command would: the first screen or, with `full`, every table."""
        # Files are passed around and so hide the capture's folders. A command on the terminal has to run as printed.
        document = self._describe(str(self._analysis.activity.trace.info.path))
        print_document(document, stream or sys.stdout, full)

    def to_html(self) -> str:
        analysis, summary = self._analysis, self.summary
        command = report_command(analysis, replace(analysis.alignment.options, window=None, skip=0))
        timeline = timeline_of(analysis, summary)
        return report_page(self._document, summary, self.requests, timeline, self._account, command)

    def to_markdown(self) -> str:
        return document_markdown(self._document)

    def __repr__(self) -> str:
        return f"<Result {self.summary.capture.file}: {self.summary.requests.count:,} requests, {self.summary.verdict}>"
