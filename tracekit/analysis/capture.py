"""What a summary says about the capture itself."""

from pathlib import Path

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.diagnosis import diagnose
from tracekit.schema.capture import Capture, Counts
from tracekit.schema.vocabulary import Record


def summarize_capture(analysis: Analysis) -> Capture:
    activity, selection = analysis.activity, analysis.alignment.selection
    info, range_starts = activity.trace.info, activity.ranges.spans.start
    records = np.bincount(activity.ops.record[analysis.chosen_operations], minlength=len(Record)).tolist()
    return Capture(
        file=Path(info.path).name,
        simulated=info.simulated,
        start_ns=max(info.start_ns, selection.host_low),
        end_ns=min(info.end_ns, selection.high),
        counts=Counts(
            kernels=records[Record.KERNEL],
            graphs=records[Record.GRAPH],
            copies=records[Record.COPY],
            memsets=records[Record.MEMSET],
            calls=int(np.count_nonzero(analysis.chosen_calls)),
            ranges=int(np.count_nonzero((range_starts >= selection.host_low) & (range_starts < selection.high))),
            memory_events=activity.trace.row_count("memory_events"),
        ),
        start_epoch_ns=info.start_epoch_ns,
        exporter_version=info.exporter_version,
        driver_version=info.driver_version,
        diagnosis=diagnose(activity),
        recorder=info.recorder.name,
        how_to_record={str(topic): advice for topic, advice in info.recorder.advice.items()},
    )
