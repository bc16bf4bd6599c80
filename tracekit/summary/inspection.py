"""What `tracekit inspect` says about a capture."""

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import factorize, largest, sum_by
from tracekit.schema.inspection import Inspection, Process, RangeFamily
from tracekit.schema.summary import Summary
from tracekit.trace.schemas import SCHEMAS

_MOST_FAMILIES = 15


def inspect_capture(analysis: Analysis, summary: Summary) -> Inspection:
    activity, families = analysis.activity, analysis.alignment.families
    shown = analysis.alignment.selection.touches(activity.ranges.spans)
    family = families.of_range[shown]
    counts = np.bincount(family, minlength=len(families))
    host = sum_by(family, (activity.ranges.spans.lengths * activity.range_closed)[shown], len(families))
    pids, process = factorize(np.concatenate([activity.threads.pid, activity.ops.pid[analysis.chosen_operations]]))
    threads, operations = (
        np.bincount(part, minlength=len(pids)) for part in np.split(process, [len(activity.threads)])
    )
    return Inspection(
        schema=summary.schema,
        capture=summary.capture,
        rows={table: activity.trace.row_count(table) for table in SCHEMAS},
        processes=[
            Process(pid=int(pid), threads=int(threads[row]), operations=int(operations[row]))
            for row, pid in enumerate(pids)
        ],
        devices=summary.devices,
        ranges=[
            RangeFamily(pattern=families.pattern(found), count=int(counts[found]), host_ns=int(host[found]))
            for found in largest((host + counts) * ~families.is_operator, _MOST_FAMILIES)
        ],
        requests=summary.requests,
        warnings=summary.warnings,
    )
