"""Lanes of requests and batches, coloured by term."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.lanes import Look, Sheet
from tracekit.core.arrays import Ints, expand, take
from tracekit.core.intervals import Intervals, concat, touches
from tracekit.core.units import plural
from tracekit.schema.vocabulary import Term
from tracekit.trace.kernel_names import short_name

_MOST_ROWS, _MOST_MEMBER_BARS = 32, 80_000


class _Bars(NamedTuple):
    """`code` is a term, and above that its detail plus one. `holder` is an owner or a request."""

    spans: Intervals
    code: Ints
    holder: Ints


def _joined(parts: list[_Bars]) -> _Bars:
    return _Bars(
        concat(part.spans for part in parts), *(np.concatenate([part[column] for part in parts]) for column in (1, 2))
    )


def add_requests(sheet: Sheet, analysis: Analysis, regions: Intervals) -> None:
    requests, owners, source = analysis.requests, analysis.alignment.owners, analysis.alignment.source
    shown = touches(requests.spans, regions)
    serving = requests.owners_of(shown, len(owners)) & touches(owners.spans, regions)
    segments = _segments(analysis, serving, regions)

    def look_of(code: int) -> Look:
        detail, term = divmod(code, len(Term))
        label = Term(term).label
        return Look(f"{label}: {short_name(analysis.details[detail - 1].name)}" if detail else label, label)

    def add(title: str, role: str, spans: Intervals, chosen: Ints, bars: _Bars, tie: Ints | None) -> None:
        row = np.full(len(spans), -1)
        row[chosen] = sheet.rows(spans[chosen], _MOST_ROWS, f"{title.lower()} beyond {_MOST_ROWS} at once")
        sheet.add((title, "", role), bars.spans, row[bars.holder], bars.code, look_of, tie)

    title, rows = plural("run" if source.name == "capture" else source.unit).capitalize(), np.flatnonzero(shown)
    if requests.membership:
        members = _members(analysis, rows, segments)
        add(title, "request", requests.spans, rows, members, members.holder)
        add(
            "Batches" if source.batched else "On the server",
            "batch",
            owners.spans,
            np.flatnonzero(serving),
            segments,
            None,
        )
    else:
        request = np.full(len(owners), -1)
        request[requests.owner] = np.arange(len(requests))
        add(title, "request", owners.spans, np.flatnonzero(serving), segments, request[segments.holder])


def _segments(analysis: Analysis, owners: Ints, regions: Intervals) -> _Bars:
    parts = []
    for term, block in zip(Term, analysis.segments.blocks, strict=True):
        rows = np.flatnonzero(owners[block.owner])
        spans = block.spans[rows].shift(-analysis.segments.axis.shift[block.owner[rows]])
        near = touches(spans, regions)
        code = (block.detail[rows[near]].astype(np.int64) + 1) * len(Term) + term
        parts.append(_Bars(spans[near], code, block.owner[rows[near]]))
    return _joined(parts)


def _members(analysis: Analysis, rows: Ints, segments: _Bars) -> _Bars:
    """A request in one batch shows its wait and that batch's terms. Any other is one bar, of its largest term."""
    requests, owners = analysis.requests, analysis.alignment.owners
    assert requests.membership
    order = np.argsort(segments.holder, kind="stable")
    single = rows[requests.membership.batch_counts()[rows] == 1]
    first, stop = (np.searchsorted(segments.holder[order], requests.owner[single], side) for side in ("left", "right"))
    if (stop - first).sum() > _MOST_MEMBER_BARS:
        single, first, stop = single[:0], first[:0], stop[:0]
    member, place = expand(first, stop)
    spans, plain, holder = requests.spans[single], np.setdiff1d(rows, single), single[member]
    served = Intervals(
        *(take(edge, requests.owner[single], 0) for edge in (owners.spans.start, owners.spans.end))
    ).clip(spans.start, spans.end)
    lead_in = Term.DWELL if analysis.alignment.source.batched else Term.HOST_PRE
    bars = _joined(
        [
            _Bars(Intervals(spans.start, served.start), np.full(len(single), lead_in), single),
            _Bars(
                segments.spans[order[place]].clip(spans.start[member], spans.end[member]),
                segments.code[order[place]],
                holder,
            ),
            _Bars(Intervals(served.end, spans.end), np.full(len(single), Term.HOST_POST), single),
            _Bars(requests.spans[plain], analysis.terms[plain].argmax(axis=1), plain),
        ]
    )
    filled = bars.spans.lengths > 0
    return _Bars(bars.spans[filled], bars.code[filled], bars.holder[filled])
