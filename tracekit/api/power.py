"""`power`: energy and outcomes from logs alone."""

from functools import cached_property
from typing import Any

import polars as pl

from tracekit.align.logs.logs import in_window
from tracekit.analysis.energy.account import open_account
from tracekit.analysis.latency.request_table import outcome_table
from tracekit.analysis.serving.outcomes import Population, Traffic
from tracekit.api.logs import RunOutputs, read_logs
from tracekit.api.outputs import PathLike, Report
from tracekit.api.settings import options_of
from tracekit.core.errors import UsageError
from tracekit.options.options import Options, input_paths
from tracekit.render.power import power_document
from tracekit.schema.energy import PowerSummary
from tracekit.summary.build import summarize_power


class PowerResult(RunOutputs, Report[PowerSummary]):
    """What `analyze_power` found."""

    def __init__(self, options: Options) -> None:
        self._logs = read_logs(options, None)
        log = self._logs.requests
        self._population = Population.from_log(in_window(log.frame, options.window), options) if log else None
        spans = self._population.spans if self._population else None
        self._account = open_account(self._logs, spans, None, options) if self._logs.tracks else None
        traffic = Traffic.within(self._population, options.window) if self._population else None
        summary = summarize_power(self._account, self._logs, traffic, options)
        super().__init__(summary, lambda found: power_document(found, self._account), input_paths(options))

    @cached_property
    def requests(self) -> pl.DataFrame:
        """One row per logged request, with its outcome and its share of the energy."""
        if self._population is None:
            raise UsageError("there is no request table without a request log. Give one with --request-log.")
        return outcome_table(self._population, self._account)


def analyze_power(*logs: PathLike, config: PathLike | None = None, **options: Any) -> PowerResult:
    """Gives energy from power logs alone, as `tracekit power` does."""
    parsed = options_of(config, {"power": logs, **options})
    if not parsed.power:
        raise UsageError("analyze_power needs a power log. Pass its path.")
    return PowerResult(parsed)
