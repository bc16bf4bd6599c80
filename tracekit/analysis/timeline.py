"""The aligned lanes around one request, ready to draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tracekit.align.activity import HostEvents
from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, Mask, factorize, run_heads, run_tails
from tracekit.core.intervals import Intervals, concat, gaps, overlaps, parents, union
from tracekit.core.kernel_names import short_name
from tracekit.core.vocabulary import TERM_OF_KIND, Term

_MOST_BARS, _MOST_THREADS, _MOST_DEPTHS, _MOST_STREAMS = 2500, 3, 3, 12
_MARGIN = 0.04


@dataclass(frozen=True)
class Lane:
    """Bars in order. `style` is a term's label, or range, call or os. A faint bar is another request's."""

    title: str
    spans: Intervals
    labels: list[str]
    styles: list[str]
    faint: Mask


@dataclass(frozen=True)
class View:
    title: str
    request_id: str
    request: tuple[int, int]
    window: tuple[int, int]
    lanes: list[Lane]
    thinned: bool


def request_views(analysis: Analysis) -> list[View]:
    groups, unit = analysis.groups, analysis.alignment.source.unit
    if groups.typical is None or groups.slow is None:
        return []
    if np.count_nonzero(groups.everyone) == 1:
        return [_Builder(analysis, groups.typical).view(f"The one {unit}")]
    titles = {groups.typical: f"A typical {unit} (p50)", groups.slow: f"A slow {unit} (p99)"}
    return [_Builder(analysis, row).view(title) for row, title in titles.items()]


class _Builder:
    def __init__(self, analysis: Analysis, row: int) -> None:
        self._analysis, self._activity, self._row = analysis, analysis.activity, row
        requests, selection = analysis.requests, analysis.alignment.selection
        self._request = start, end = int(requests.spans.start[row]), int(requests.spans.end[row])
        margin = int((end - start) * _MARGIN) + 1
        self._window = max(start - margin, selection.low), min(end + margin, selection.high)
        self._window = min(self._window[0], start), max(self._window[1], end + 1)
        self._stretches = union(analysis.charging.stretches(row))
        self._owned = np.zeros(len(analysis.alignment.owners) + 1, bool)
        self._owned[analysis.segments.axis.lane_of(self._stretches.start)] = True
        self._thinned = False

    def view(self, title: str) -> View:
        ops = self._activity.ops
        rows = np.flatnonzero((ops.spans.start < self._window[1]) & (ops.spans.end > self._window[0]))
        own = self._owned[self._analysis.alignment.owners.of_op[rows]]
        lanes = [self._terms(), *self._host(rows[own]), *self._devices(rows, own)]
        filled = [lane for lane in lanes if len(lane.spans)]
        return View(title, self._analysis.requests.id[self._row], self._request, self._window, filled, self._thinned)

    def _lane(
        self, title: str, spans: Intervals, bar: Callable[[int], tuple[str, str]], faint: Mask | None = None
    ) -> Lane:
        """Where there are too many bars, neighbours merge into their longest."""
        rows = np.argsort(spans.start, kind="stable")
        spans = spans[rows]
        merged = np.ones(len(rows), np.int64)
        if len(rows) > _MOST_BARS:
            self._thinned = True
            slot = (spans.start - self._window[0]) // ((self._window[1] - self._window[0]) // _MOST_BARS + 1)
            heads = np.flatnonzero(run_heads(slot))
            rows = rows[np.lexsort((spans.lengths, slot))[run_tails(slot)]]
            spans, merged = (
                Intervals(spans.start[heads], np.maximum.reduceat(spans.end, heads)),
                np.diff(heads, append=len(slot)),
            )
        bars = [bar(row) for row in rows.tolist()]
        labels = [
            label if count == 1 else f"{label} and {count - 1} more"
            for (label, _), count in zip(bars, merged.tolist(), strict=True)
        ]
        return Lane(
            title,
            spans,
            labels,
            [style for _, style in bars],
            np.zeros(len(rows), bool) if faint is None else faint[rows],
        )

    def _terms(self) -> Lane:
        analysis, segments = self._analysis, self._analysis.segments
        parts, terms, details = [], [], []
        for term, block in zip(Term, segments.blocks, strict=True):
            rows = np.flatnonzero(self._owned[block.owner])
            shared = overlaps(block.spans[rows], self._stretches)
            parts.append(segments.axis.restore(shared.spans).spans)
            terms.append(np.full(len(shared.left), term))
            details.append(block.detail[rows[shared.left]])
        spans, term_of, detail_of = concat(parts), np.concatenate(terms), np.concatenate(details)
        if analysis.requests.membership:
            spans, term_of, detail_of = self._as_member(spans, term_of, detail_of)

        def bar(row: int) -> tuple[str, str]:
            label = Term(term_of[row]).label
            return label if detail_of[
                row
            ] < 0 else f"{label}: {short_name(segments.details[detail_of[row]].name)}", label

        return self._lane("Terms", spans, bar)

    def _as_member(self, spans: Intervals, term: Ints, detail: Ints) -> tuple[Intervals, Ints, Ints]:
        """Adds a batch member's own waits, and reads its inner batches' lead-ins and tails as gaps."""
        waits = gaps(union(spans), *self._request)
        wait_term = np.full(len(waits), Term.HOST_PRE)
        if len(spans):
            lead_in = Term.DWELL if self._analysis.alignment.source.batched else Term.HOST_PRE
            wait_term = np.where(waits.end == self._request[1], Term.HOST_POST, lead_in)
            stretches = self._analysis.segments.axis.restore(self._stretches).spans
            inner = (term == Term.HOST_PRE) & (spans.start >= stretches.end.min())
            inner |= (term == Term.HOST_POST) & (spans.end <= stretches.start.max())
            term = np.where(inner, Term.HOST_GAP, term)
        return (
            concat([spans, waits]),
            np.concatenate([term, wait_term]),
            np.concatenate([detail, np.full(len(waits), -1)]),
        )

    def _host(self, own: Ints) -> Iterator[Lane]:
        activity, analysis = self._activity, self._analysis
        launchers, counts = np.unique(activity.ops.thread[own], return_counts=True)
        threads = analysis.alignment.owners.thread[self._owned[:-1]].tolist() or [analysis.requests.thread[self._row]]
        threads = [
            one for one in dict.fromkeys(threads + launchers[np.argsort(-counts, kind="stable")].tolist()) if one >= 0
        ]
        for thread in threads[:_MOST_THREADS]:
            title = f"Thread {activity.threads.tid[thread]}"
            rows = self._in_window(activity.ranges, thread)
            # Ranges that wrap the whole window, such as an epoch, would use up the rows and show nothing.
            spans = activity.ranges.spans[rows]
            rows = rows[activity.range_closed[rows] & ((spans.start > self._window[0]) | (spans.end < self._window[1]))]
            # Ranked ends keep a range inside a parent that closes at the same instant.
            spans = activity.ranges.spans[rows]
            ranked_ends = np.argsort(np.lexsort((-rows, spans.end)))
            parent, level = parents(Intervals(spans.start, ranked_ends)), np.full(len(rows), -1)
            for depth in range(_MOST_DEPTHS):
                found = parent < 0 if depth == 0 else (parent >= 0) & (level[parent] == depth - 1)
                level[found] = depth
                yield self._events(f"{title} NVTX" if depth == 0 else "", activity.ranges, rows[found], "range")
            yield self._events(f"{title} CUDA", activity.calls, self._in_window(activity.calls, thread), "call")
            yield self._events(f"{title} OS", activity.os_calls, self._in_window(activity.os_calls, thread), "os")

    def _in_window(self, events: HostEvents, thread: int) -> Ints:
        first, stop = np.searchsorted(events.thread, np.array([thread, thread + 1], events.thread.dtype))
        spans = events.spans[first:stop]
        return np.flatnonzero((spans.start < self._window[1]) & (spans.end > self._window[0])) + first

    def _events(self, title: str, events: HostEvents, rows: Ints, style: str) -> Lane:
        def bar(row: int) -> tuple[str, str]:
            return events.dictionary[events.name[rows[row]]].as_py()[:200], style

        return self._lane(title, events.spans[rows], bar)

    def _devices(self, rows: Ints, own: Mask) -> Iterator[Lane]:
        ops = self._activity.ops
        if own.any():
            relevant = np.isin(ops.device[rows], ops.device[rows[own]])
            rows, own = rows[relevant], own[relevant]
        names = {name: short_name(ops.names[name]) for name in factorize(ops.name[rows])[0].tolist()}
        columns = (ops.device[rows], ops.computes[rows], ops.pid[rows], ops.stream[rows])
        keys, lane = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        if len(keys) > _MOST_STREAMS:
            keys, lane = np.unique(np.column_stack(columns[:2]), axis=0, return_inverse=True)
        for number, (device, computes, *stream) in enumerate(keys.tolist()):
            chosen = rows[lane == number]

            def bar(row: int, chosen: Ints = chosen) -> tuple[str, str]:
                return names[ops.name[chosen[row]]], TERM_OF_KIND[ops.kind[chosen[row]]].label

            title = f"GPU {device} {'kernels' if computes else 'copies'}" + (f", stream {stream[1]}" if stream else "")
            yield self._lane(title, ops.spans[chosen], bar, ~own[lane == number])
