"""The run in order, in enough detail for a summary to stand in for its capture as a baseline."""

import zlib
from typing import Any

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.account import Account
from tracekit.analysis.latency.cadence import cycle_parts, cycles
from tracekit.core.arrays import Ints, factorize, largest, nearest_rank
from tracekit.core.blocks import block_slices
from tracekit.core.intervals import Intervals, union
from tracekit.schema.series import CycleSeries, OperationSeries, Series, WorkSeries
from tracekit.schema.vocabulary import Kind, Term

# These keep a summary under 1 MB.
_MOST_BLOCKS = 1000
_MOST_STRETCHES = 16
_MOST_OPERATIONS = 120
_LONGEST_NAME = 400


def _block_size(count: int) -> int:
    return max(-(-count // _MOST_BLOCKS), 1)


def _means(values: Ints, digits: int | None = None) -> list[Any]:
    heads = np.arange(0, len(values), _block_size(len(values)))
    means = np.add.reduceat(values, heads) / np.diff(heads, append=len(values))
    return [round(mean, digits) for mean in means.tolist()]


def summarize_series(analysis: Analysis, account: Account | None) -> Series:
    rows = np.flatnonzero(analysis.groups.everyone)
    size, latency, spans = _block_size(len(rows)), analysis.latency[rows], analysis.requests.spans[rows]
    heads = np.arange(0, len(rows), size)
    ranks = [nearest_rank(len(rows), percent) for percent in range(101)] if len(rows) else []
    # A fixed stride could lock onto one place in a batch or a pattern, so the pick within each block varies.
    picks = np.minimum(heads + np.random.default_rng(0).integers(size, size=len(heads)), len(rows) - 1)
    energy = None
    if account and len(rows):
        turns = Intervals(spans.start, np.append(spans.start[1:], spans.end.max()))
        energy = _means(account.joules(turns)[(turns.start >= account.start) & (turns.end <= account.end)], 6)
    return Series(
        block_size=size,
        latency_ns=_means(latency),
        terms_ns={term.label: _means(analysis.terms[rows, term]) for term in Term},
        latency_sample_ns=latency[picks].tolist(),
        latency_percentiles_ns=np.sort(latency)[ranks].tolist(),
        correct_share=_means(analysis.traffic.counted.correct.astype(np.int64), 4) if analysis.logs.requests else None,
        energy_j=energy,
        open_ns=union(spans).total,
        cycles=_cycles(analysis),
        work=_work(analysis, len(rows)),
    )


def _cycles(analysis: Analysis) -> CycleSeries:
    """Ends keep the device's pace even where the host launches far ahead, and starts do not."""
    requests = analysis.requests
    cycle = cycles(requests.lane, requests.spans.end, requests.counted)
    rows = np.lexsort((requests.spans.end, requests.lane))
    rows = rows[cycle[rows] >= 0]
    spans = Intervals(requests.spans.end[rows], requests.spans.end[rows] + cycle[rows])
    parts = cycle_parts(analysis.busiest, spans)
    return CycleSeries(
        block_size=_block_size(len(rows)),
        cycle_ns=_means(spans.lengths),
        parts_ns={name: _means(times) for name, times in parts.items() if times.any()},
    )


def _work(analysis: Analysis, request_count: int) -> WorkSeries:
    alignment, ops = analysis.alignment, analysis.activity.ops
    owners = np.flatnonzero(alignment.counted_owners)
    steps, step = factorize(alignment.steps.step[owners])
    count = min(len(steps), _MOST_STRETCHES)
    if not count or not len(ops):
        return WorkSeries(requests=[], operations=[], unlisted=0)
    # Operations outside the statistics fall into a spare last stretch.
    stretch = np.full(len(alignment.owners) + 1, count)
    stretch[owners] = step.astype(np.int64) * count // len(steps)
    first_cell, cells = stretch * len(ops.names), (count + 1) * len(ops.names)
    sums = np.zeros((3, cells), np.int64)
    for block in block_slices(len(ops)):
        cell = first_cell.take(alignment.owners.of_op[block]) + ops.name[block]
        copies = np.flatnonzero(~ops.computes[block])
        np.add.at(sums[0], cell, 1)
        np.add.at(sums[1], cell, ops.spans[block].lengths)
        np.add.at(sums[2], cell[copies], ops.sizes(copies + block.start))
    calls, times, sizes = sums.reshape(3, count + 1, -1)[:, :-1]
    kind = np.zeros(len(ops.names), np.int8)
    kind[ops.name] = ops.kind
    listed = dict.fromkeys(
        [*largest(times.sum(axis=0), _MOST_OPERATIONS), *largest(sizes.sum(axis=0), _MOST_STRETCHES)]
    )
    return WorkSeries(
        requests=np.round(np.bincount(stretch[owners]) * request_count / len(steps), 3).tolist(),
        operations=[
            OperationSeries(
                name=_distinct_name(ops.names[code]),
                kind=Kind(kind[code]).label,
                calls=calls[:, code].tolist(),
                time_ns=times[:, code].tolist(),
                bytes=sizes[:, code].tolist() if sizes[:, code].any() else None,
            )
            for code in listed
        ],
        unlisted=int(np.count_nonzero(times.any(axis=0))) - len(listed),
    )


def _distinct_name(name: str) -> str:
    """Template instances often differ only far into their names."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}...{zlib.crc32(name.encode()):08x}"
