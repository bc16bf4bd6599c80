"""Gathers the analyses of one capture into a summary."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import polars as pl

from tracekit.align.logs.logs import Logs
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.capture import summarize_capture
from tracekit.analysis.device.pipeline import summarize_pipeline
from tracekit.analysis.device.report import summarize_device
from tracekit.analysis.energy.account import Account
from tracekit.analysis.energy.report import summarize_energy
from tracekit.analysis.figures import shares
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.loader_limit import summarize_loader_limit
from tracekit.analysis.headline import summarize_headline
from tracekit.analysis.health import capture_notices, request_notices
from tracekit.analysis.host.offload import offload_candidates
from tracekit.analysis.host.sites import summarize_site
from tracekit.analysis.kernels.gpu_activity import summarize_gpu_activity
from tracekit.analysis.kernels.report import summarize_kernels, summarize_ranges
from tracekit.analysis.latency.report import summarize_requests
from tracekit.analysis.latency.series import summarize_series
from tracekit.analysis.phases import summarize_coverage, summarize_phases
from tracekit.analysis.roofline.report import report_roofline
from tracekit.analysis.serving.outcomes import Traffic
from tracekit.analysis.serving.report import summarize_outcomes
from tracekit.core.blocks import together
from tracekit.core.text import shareable
from tracekit.core.version import VERSION
from tracekit.options.options import Options
from tracekit.replay.quick import QuickReplays
from tracekit.schema.capture import Capture, Coverage, RunPhase
from tracekit.schema.energy import PowerSummary
from tracekit.schema.kernels import CopyTiming, Kernels, Timing
from tracekit.schema.notices import Notice
from tracekit.schema.records import LONGEST_NAME, METHOD, SCHEMA
from tracekit.schema.series import Series
from tracekit.schema.summary import Summary, Verdict
from tracekit.summary.findings import summarize_findings
from tracekit.trace.counters import Counted

_MOST_CALLS = 100
_MOST_BACKGROUND = 10


def summarize(analysis: Analysis, account: Account | None, profiled: Sequence[Counted] = ()) -> Summary:
    options = analysis.alignment.options
    # Stages that share no analysis run side by side, and each pair frees what the next does not need.
    side_by_side = partial(together, rows=len(analysis.activity.ops))
    requests, _ = side_by_side(lambda: summarize_requests(analysis), lambda: (analysis.kernels, analysis.calls))
    outcomes = (
        summarize_outcomes(analysis.traffic, options, account)
        if analysis.logs.requests or options.hourly_cost
        else None
    )
    gpu_activity, offload = summarize_gpu_activity(analysis), offload_candidates(analysis)
    analysis.forget("segments")
    side_by_side(lambda: analysis.loads, lambda: (analysis.classes, analysis.counted_operations))
    range_tree, (capture, series, kernels, run_phases, coverage) = side_by_side(
        lambda: summarize_ranges(analysis), lambda: _totals(analysis, account)
    )
    analysis.forget("range_times")

    notices = [*request_notices(analysis), *capture_notices(analysis.activity, analysis.chosen_operations)]
    traffic = analysis.traffic.since(analysis.turn_begins)
    energy, energy_notices = (
        summarize_energy(account, analysis.logs, traffic, analysis.offered) if account else (None, [])
    )
    notices += [*analysis.logs.notices, *energy_notices]
    if capture.diagnosis:
        notices.insert(0, Notice("no_device_work", f"{capture.diagnosis.found} {capture.diagnosis.cause}"))
    # Without the device's side, the host's terms would bind by default.
    decidable = requests.groups.all.latency_ns > 0 and np.any(
        analysis.alignment.owners.has_work & analysis.alignment.counted_owners
    )
    load = analysis.busiest
    replays = QuickReplays(analysis)
    evidence = Evidence(analysis, load) if load else None
    (findings, minor_findings), (pipeline, *_) = side_by_side(
        lambda: summarize_findings(evidence, replays) if evidence else ([], []),
        lambda: (summarize_pipeline(analysis), analysis.copies, analysis.background),
    )
    background = sorted(analysis.background.items(), key=lambda item: (-item[1], item[0]))[:_MOST_BACKGROUND]
    headline = summarize_headline(analysis)
    if headline and evidence and headline.kind == "step":
        headline.loader_limit = summarize_loader_limit(evidence, headline.count)
    roofline, roofline_warnings = report_roofline(analysis, profiled)
    return Summary(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=report_command(analysis, options),
        method=METHOD,
        headline=headline,
        run_phases=run_phases,
        coverage=coverage,
        critical_path=replays.critical_path(),
        labels=dict(options.label),
        ttft_deadline_ns=options.ttft_deadline,
        tpot_deadline_ns=options.tpot_deadline,
        selection=options.selection().flags(),
        deadline_ns=options.deadline,
        capture=capture,
        verdict=Verdict(
            latency=max(requests.terms_ns, key=requests.terms_ns.__getitem__) if decidable else None,
            throughput=load.verdict if load else None,
            device=load.timeline.device if load else None,
        ),
        requests=requests,
        devices=[summarize_device(load) for load in analysis.loads],
        kernels=kernels,
        range_tree=range_tree,
        copies=msgspec.convert(analysis.copies.to_dicts(), list[CopyTiming]),
        calls=msgspec.convert(_rows(analysis.calls, _MOST_CALLS), list[Timing]),
        background=shares((("range", name, time) for name, time in background), sum(analysis.background.values())),
        pipeline=pipeline,
        host_sites=[summarize_site(site) for site in evidence.sites] if evidence else [],
        findings=findings,
        minor_findings=minor_findings,
        outcomes=outcomes,
        energy=energy,
        warnings=notices + roofline_warnings,
        series=series,
        roofline=roofline,
        gpu_activity=gpu_activity,
        offload_candidates=offload,
    )


def _totals(analysis: Analysis, account: Account | None) -> tuple[Capture, Series, Kernels, list[RunPhase], Coverage]:
    return (
        summarize_capture(analysis),
        summarize_series(analysis, account),
        summarize_kernels(analysis),
        summarize_phases(analysis),
        summarize_coverage(analysis),
    )


def report_command(analysis: Analysis, options: Options) -> str:
    return f"tracekit report {shlex.quote(shareable(analysis.activity.trace.info.path))} {options.flags()}".strip()


def _rows(frame: pl.DataFrame, limit: int) -> list[dict[str, object]]:
    return frame.head(limit).with_columns(pl.col("name").str.head(LONGEST_NAME)).to_dicts()


def summarize_power(account: Account | None, logs: Logs, traffic: Traffic | None, options: Options) -> PowerSummary:
    energy, notices = summarize_energy(account, logs, traffic, slice(None)) if account else (None, [])
    logs_given = shlex.join(map(shareable, options.power))
    return PowerSummary(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=f"tracekit power {logs_given} {replace(options, power=()).flags()}".strip(),
        method=METHOD,
        ttft_deadline_ns=options.ttft_deadline,
        tpot_deadline_ns=options.tpot_deadline,
        start_epoch_ns=logs.epoch_ns,
        deadline_ns=options.deadline,
        outcomes=summarize_outcomes(traffic, options, account) if traffic else None,
        energy=energy,
        warnings=[*logs.notices, *notices],
    )
