"""Gathers the analyses of one capture into a summary."""

import shlex
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.health import capture_notices, diagnose, request_notices
from tracekit.analysis.totals import chosen_calls
from tracekit.core.errors import Notice
from tracekit.core.version import VERSION
from tracekit.core.vocabulary import Record
from tracekit.summary import model
from tracekit.summary.figures import LONGEST_NAME, shares
from tracekit.summary.requests import summarize_requests

_MOST_KERNELS, _MOST_CALLS, _MOST_BACKGROUND = 200, 100, 10


def summarize(analysis: Analysis) -> model.Summary:
    info, kernels = analysis.activity.trace.info, analysis.kernels
    requests, capture = summarize_requests(analysis), _capture(analysis)
    notices = [*request_notices(analysis), *capture_notices(analysis.activity)]
    if capture.diagnosis:
        notices.insert(0, Notice("no_device_work", f"{capture.diagnosis.found} {capture.diagnosis.cause}"))
    background = sorted(analysis.background.items(), key=lambda item: (-item[1], item[0]))[:_MOST_BACKGROUND]
    # Without the device's side, the host's terms would bind by default.
    decidable = requests.groups.all.latency_ns > 0 and analysis.alignment.owners.has_work.any()
    return model.Summary(
        schema=model.SCHEMA,
        tracekit_version=VERSION,
        command=f"tracekit report {shlex.quote(info.path)} {analysis.alignment.options.flags()}".strip(),
        capture=capture,
        verdict=model.Verdict(
            latency=max(requests.terms_ns, key=requests.terms_ns.__getitem__) if decidable else None, throughput=None
        ),
        requests=requests,
        devices=_devices(analysis),
        kernels=model.Kernels(
            names=len(kernels),
            total_ns=int(kernels["total_ns"].sum()),
            top=msgspec.convert(_rows(kernels, _MOST_KERNELS), list[model.KernelTiming]),
        ),
        copies=msgspec.convert(analysis.copies.to_dicts(), list[model.CopyTiming]),
        calls=msgspec.convert(_rows(analysis.calls, _MOST_CALLS), list[model.Timing]),
        background=shares((("range", name, time) for name, time in background), sum(analysis.background.values())),
        findings=[],
        energy=None,
        warnings=[model.Notice(code=notice.code, message=notice.message) for notice in notices],
    )


def _rows(frame: pl.DataFrame, limit: int) -> list[dict[str, object]]:
    return frame.head(limit).with_columns(pl.col("name").str.head(LONGEST_NAME)).to_dicts()


def _capture(analysis: Analysis) -> model.Capture:
    activity, selection = analysis.activity, analysis.alignment.selection
    info, range_starts = activity.trace.info, activity.ranges.spans.start
    records = np.bincount(activity.ops.record[analysis.chosen_operations], minlength=len(Record)).tolist()
    diagnosis = diagnose(activity)
    return model.Capture(
        file=Path(info.path).name,
        simulated=info.simulated,
        start_ns=max(info.start_ns, selection.host_low),
        end_ns=min(info.end_ns, selection.high),
        counts=model.Counts(
            kernels=records[Record.KERNEL],
            graphs=records[Record.GRAPH],
            copies=records[Record.COPY],
            memsets=records[Record.MEMSET],
            calls=int(np.count_nonzero(chosen_calls(analysis.alignment))),
            ranges=int(np.count_nonzero((range_starts >= selection.host_low) & (range_starts < selection.high))),
        ),
        start_epoch_ns=info.start_epoch_ns,
        exporter_version=info.exporter_version,
        driver_version=info.driver_version,
        diagnosis=model.Diagnosis(**vars(diagnosis)) if diagnosis else None,
    )


def _devices(analysis: Analysis) -> list[model.Device]:
    facts = {row["device"]: row for row in analysis.activity.trace.devices.to_pylist()}
    return [
        model.Device(
            id=device,
            name=facts.get(device, {}).get("name"),
            copy_engines=facts.get(device, {}).get("copy_engines"),
            start_ns=timeline.start,
            end_ns=timeline.end,
            time_ns=timeline.time_ns(),
        )
        for device, timeline in analysis.devices.selected.items()
    ]
