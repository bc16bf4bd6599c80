"""Which requests, batches and operations belong together, for the panel that a click opens."""

import numpy as np
import polars as pl
import pyarrow as pa

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, Mask, take

_LONGEST_NAME = 60


def owner_of_operations(analysis: Analysis, rows: Ints, shown: Mask) -> Ints:
    """The shown owner of each operation, or -1. Ranks in lock-step all point to the one that stands for their step."""
    step = analysis.alignment.steps.step
    stand_in = np.full(len(step), -1)
    stand_in[step[shown]] = np.flatnonzero(shown)
    return take(stand_in, take(step, analysis.alignment.owners.of_op[rows], -1), -1)


def owner_table(analysis: Analysis, rows: Ints) -> pl.DataFrame:
    """The owners at these rows. A batch also has its name, its size, and its `link` in the membership's chain."""
    alignment = analysis.alignment
    owners, membership = alignment.owners, analysis.requests.membership
    table = pl.DataFrame(
        {"row": rows, "start": owners.spans.start[rows], "end": owners.spans.end[rows], "pid": owners.pid[rows]}
    )
    if not membership:
        return table
    link = np.full(len(owners), -1)
    link[membership.chain] = np.arange(len(membership.chain))
    name = pl.Series(take(alignment.activity.ranges.name, owners.range_row[rows], -1)).replace(-1, None)
    names = alignment.families.names.gather(name).str.head(_LONGEST_NAME)
    return table.with_columns(name=names, size=alignment.batch_sizes[rows], link=link[rows])


def service_table(analysis: Analysis, rows: Ints) -> pl.DataFrame:
    """What served the requests at these rising rows: their `owners`, and a run of links in the membership's chain."""
    requests = analysis.requests
    if not requests.membership:
        return pl.DataFrame({"row": rows, "owners": requests.owner[rows, None]})
    membership = requests.membership.select(rows)
    edges = np.searchsorted(membership.request, np.arange(len(rows) + 1))
    batches = pa.LargeListArray.from_arrays(edges, membership.batch)
    between = membership.between
    return pl.DataFrame({"row": rows, "owners": batches, "first_link": between.start, "stop_link": between.end})
