"""Lanes of requests and batches, coloured by term."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.lanes import Group, Look, Sheet, Track
from tracekit.core.arrays import Ints, Mask, expand, take
from tracekit.core.intervals import Intervals, concat, touches
from tracekit.core.units import plural
from tracekit.schema.vocabulary import Term

_MOST_ROWS = 256
# Each member repeats its batch's bars. Beyond this many, a request is one bar.
_MOST_MEMBER_BARS = 80_000


class _Bars(NamedTuple):
    spans: Intervals
    code: Ints  # The term, plus len(Term) times one more than the detail.
    holder: Ints  # A row of the owners, or of the requests.


def _joined(parts: list[_Bars]) -> _Bars:
    return _Bars(
        concat(part.spans for part in parts),
        np.concatenate([part.code for part in parts]),
        np.concatenate([part.holder for part in parts]),
    )


def add_requests(sheet: Sheet, analysis: Analysis, regions: Intervals) -> Mask:
    """Draws the requests that touch the regions. Returns the owners that serve them."""
    requests, owners, source = analysis.requests, analysis.alignment.owners, analysis.alignment.source
    shown = touches(requests.spans, regions)
    serving = requests.owners_of(shown, len(owners))
    drawn = serving & touches(owners.spans, regions)
    segments = _segments(analysis, drawn, regions)

    def look_of(code: int) -> Look:
        detail, term = divmod(code, len(Term))
        return Look("term", Term(term).label, analysis.details[detail - 1].name if detail else "")

    def add(title: str, role: str, holders: Intervals, chosen: Mask, bars: _Bars, **ties: Ints) -> None:
        row = np.full(len(holders), -1)
        row[chosen] = sheet.rows(holders[chosen], _MOST_ROWS, f"{title.lower()} beyond {_MOST_ROWS} at once")
        sheet.add(Track(Group(title, "units"), "", role), bars.spans, row[bars.holder], bars.code, look_of, **ties)

    title = plural("run" if source.name == "capture" else source.unit).capitalize()
    if requests.membership:
        members = _members(analysis, np.flatnonzero(shown), segments)
        add(title, "request", requests.spans, shown, members, request=members.holder)
        add(
            "Batches" if source.batched else "On the server",
            "batch",
            owners.spans,
            drawn,
            segments,
            owner=segments.holder,
        )
    else:
        request = np.full(len(owners), -1)
        request[requests.owner] = np.arange(len(requests))
        add(title, "request", owners.spans, drawn, segments, request=request[segments.holder])
    return serving


def _segments(analysis: Analysis, owners: Mask, regions: Intervals) -> _Bars:
    segments = analysis.segments_of(owners)
    parts = []
    for term, block in zip(Term, segments.blocks, strict=True):
        rows = np.flatnonzero(owners[block.owner])
        spans = block.spans[rows].shift(-segments.axis.shift[block.owner[rows]])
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
    borrowed = order[place]
    spans, batch = requests.spans[single], requests.owner[single]
    served = Intervals(take(owners.spans.start, batch, 0), take(owners.spans.end, batch, 0))
    served = served.clip(spans.start, spans.end)
    lead_in = Term.DWELL if analysis.alignment.source.batched else Term.HOST_PRE
    plain = np.setdiff1d(rows, single)

    before = _Bars(Intervals(spans.start, served.start), np.full(len(single), lead_in), single)
    during = _Bars(
        segments.spans[borrowed].clip(spans.start[member], spans.end[member]), segments.code[borrowed], single[member]
    )
    after = _Bars(Intervals(served.end, spans.end), np.full(len(single), Term.HOST_POST), single)
    whole = _Bars(requests.spans[plain], analysis.terms[plain].argmax(axis=1), plain)
    bars = _joined([before, during, after, whole])
    filled = bars.spans.lengths > 0
    return _Bars(bars.spans[filled], bars.code[filled], bars.holder[filled])
