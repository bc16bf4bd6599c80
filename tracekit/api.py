"""The Python API: `load` a capture, `analyze` it, and use the `Result`."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from tracekit.align.alignment import align
from tracekit.align.logs import Logs, in_window, place_logs
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.account import open_account
from tracekit.analysis.outcomes import Population
from tracekit.analysis.request_table import outcome_table, request_table
from tracekit.analysis.timeline import request_views
from tracekit.core.changes import Changes
from tracekit.core.errors import UsageError
from tracekit.core.options import Keywords, Options, input_paths
from tracekit.core.trace import Trace
from tracekit.read.config import read_config
from tracekit.read.nsys.capture import read_capture
from tracekit.read.power.log import read_power_log
from tracekit.read.request_log import read_request_log
from tracekit.render.html.report import report_html
from tracekit.render.markdown import report_markdown
from tracekit.render.outputs import Outputs, PathLike
from tracekit.render.power import power_html, power_markdown
from tracekit.summary.build import summarize, summarize_power
from tracekit.summary.energy_model import PowerSummary
from tracekit.summary.model import Summary
from tracekit.summary.whatif import WhatIf, what_if

__all__ = ["PowerResult", "Result", "Summary", "Trace", "WhatIf", "analyze", "analyze_power", "load"]


class Result(Outputs):
    """What `analyze` found. In a notebook it shows itself as the report."""

    def __init__(self, trace: Trace, options: Options) -> None:
        self._inputs, self._logs = [Path(trace.info.path), *input_paths(options)], _read_logs(options, trace)
        self._analysis = analysis = Analysis(align(trace, options, self._logs.requests), self._logs)
        self._account = (
            open_account(self._logs, analysis.requests.spans, analysis, options) if self._logs.tracks else None
        )

    @cached_property
    def summary(self) -> Summary:
        """Every figure of the report, with the same names as the JSON."""
        return summarize(self._analysis, self._account)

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
        return report_html(self.summary, self.requests, request_views(self._analysis), self._account)

    def to_markdown(self) -> str:
        return report_markdown(self.summary)

    def __repr__(self) -> str:
        return f"<Result {self.summary.capture.file}: {self.summary.requests.count:,} requests, {self.summary.verdict}>"


class PowerResult(Outputs):
    """What `analyze_power` found."""

    def __init__(self, options: Options) -> None:
        self._inputs, self._options, self._logs = input_paths(options), options, _read_logs(options, None)
        log = self._logs.requests
        self._population = Population.of_log(in_window(log.frame, options.window), options.deadline) if log else None
        self._account = open_account(self._logs, self._population.spans if self._population else None, None, options)

    @cached_property
    def summary(self) -> PowerSummary:
        """Every figure of the report, with the same names as the JSON."""
        return summarize_power(self._account, self._logs, self._population, self._options)

    @cached_property
    def requests(self) -> pl.DataFrame:
        """One row per logged request, with its outcome and its share of the energy."""
        if self._population is None:
            raise UsageError("there is no request table without a request log. Give one with --request-log.")
        return outcome_table(self._population, self._account)

    def to_html(self) -> str:
        return power_html(self.summary, self._account)

    def to_markdown(self) -> str:
        return power_markdown(self.summary)


def _read_logs(options: Options, trace: Trace | None) -> Logs:
    power = [read_power_log(Path(path), options) for path in options.power]
    if trace and trace.power_log and not power:
        power = [trace.power_log]
    requests = read_request_log(Path(options.request_log), options) if options.request_log else None
    return place_logs(power, requests, trace.info if trace else None, options)


def _options(given: dict[str, Any]) -> Options:
    config = given.pop("config")
    return Options.parse(
        (read_config(Path(config)).options if config else {})
        | {name: value for name, value in given.items() if value is not None}
    )


def load(path: PathLike) -> Trace:
    """Reads a capture: `.sqlite`, plain or compressed, or an `.nsys-rep` or `.qdrep` if nsys is at hand."""
    return read_capture(Path(path))


def analyze_file(path: Path, options: Options) -> Result:
    return Result(read_capture(path, options.window), options)


def analyze(trace: Trace | PathLike, *, config: PathLike | None = None, **options: Unpack[Keywords]) -> Result:
    """Finds a capture's requests, and where their time and energy went. Each keyword is the flag of the same name.

    Unlike the command line, this reads a config file only when `config` names one.
    """
    parsed = _options({**options, "config": config})
    return Result(trace, parsed) if isinstance(trace, Trace) else analyze_file(Path(trace), parsed)


def analyze_power(*logs: PathLike, config: PathLike | None = None, **options: Unpack[Keywords]) -> PowerResult:
    """Gives energy from power logs alone, as `tracekit power` does."""
    parsed = _options({"power": logs or None, **options, "config": config})
    if not parsed.power:
        raise UsageError("analyze_power needs a power log. Pass its path.")
    return PowerResult(parsed)
