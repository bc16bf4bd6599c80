"""Splits a token server's latency at the first token: the terms of TTFT, and those of decoding.

Algorithm: after its admission, a request is in every step. So the steps are laid end to end with a running total of
each term, and any stretch of a request is the difference of two totals. A step that the stretch only partly covers
counts in proportion.
"""

import numpy as np

from tracekit.align.requests.admission import step_members
from tracekit.align.requests.membership import take_turns
from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Floats, Ints, median, run_heads
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.schema.requests import Tokens
from tracekit.schema.vocabulary import HOST_TERMS, Term

BEHIND_PREFILL = "behind_prefill"
# With fewer batches for the mean request, the batches are not a token server's steps.
_LEAST_STEPS_PER_REQUEST = 2


def summarize_tokens(analysis: Analysis) -> Tokens | None:
    log, requests = analysis.logs.requests, analysis.requests
    membership = requests.membership
    if log is None or membership is None or requests.log_row is None:
        return None
    logged = log.frame[requests.log_row]
    to_first_token = logged["time_to_first_token_ns"].fill_null(-1).to_numpy()
    step_counts = membership.batch_counts()
    chosen = requests.counted & (to_first_token >= 0) & (step_counts > 0)
    if not chosen.any() or step_counts[chosen].mean() < _LEAST_STEPS_PER_REQUEST:
        return None

    first_step = np.zeros(len(requests), np.int64)
    is_first = run_heads(membership.request)
    first_step[membership.request[is_first]] = membership.batch[is_first]
    spans = requests.spans[chosen]
    first_token = np.minimum(spans.start + to_first_token[chosen], spans.end)
    admitted = np.clip(analysis.alignment.owners.spans.start[first_step[chosen]], spans.start, first_token)

    steps = _Steps(analysis)
    waiting = Intervals(spans.start, admitted)
    prefilling = Intervals(admitted, first_token)
    decoding = Intervals(first_token, spans.end)
    first_token_ns = steps.behind_prefills(waiting)
    first_token_ns[Term.DWELL.label] = waiting.total - sum(first_token_ns.values())
    first_token_ns |= _with_host_time(steps.terms(prefilling, np.ones(len(steps.turns))), prefilling.total)
    decoding_ns = steps.behind_prefills(decoding) | steps.terms(decoding, 1 - steps.prefill_share)

    tokens = logged["tokens"].filter(chosen)
    later_tokens = None if tokens.null_count() else int((tokens - 1).clip(0).sum())
    return Tokens(len(spans), first_token_ns, _with_host_time(decoding_ns, decoding.total), later_tokens)


def _with_host_time(parts: dict[str, int], whole_ns: int) -> dict[str, int]:
    return parts | {Term.HOST_GAP.label: whole_ns - sum(parts.values())}


class _Steps:
    """The steps in order of time, cut so that they do not overlap."""

    def __init__(self, analysis: Analysis) -> None:
        alignment, segments = analysis.alignment, analysis.segments
        owners = alignment.owners
        rows = np.flatnonzero(alignment.steps.slowest(owners))
        self.turns = take_turns(np.zeros(len(rows), np.int64), rows, owners)
        placed = segments.axis.place(rows, self.turns)
        self._time_by_term: dict[str, Ints] = {
            term.label: RunningTotal(block.spans[np.argsort(block.spans.start, kind="stable")]).within(placed)
            for term, block in zip(Term, segments.blocks, strict=True)
            if len(block.spans) and term not in HOST_TERMS
        }
        members = step_members(alignment.activity, alignment.families, owners)
        self._tells_prefill = members is not None
        self.prefill_share: Floats = np.zeros(len(rows))
        if members:
            self.prefill_share = self._prefill_share(members.prefill[rows], members.decode[rows])

    def _prefill_share(self, prefilled: Ints, decoded: Ints) -> Floats:
        """Of a step that also decodes, only what it takes beyond a usual decode step is put down to its prefills."""
        lengths = self.turns.lengths
        usual = median(lengths[prefilled == 0]) if np.any(prefilled == 0) else 0
        beyond_usual = np.maximum(lengths - usual, 0) / np.maximum(lengths, 1)
        return np.select([prefilled == 0, decoded == 0], [0, 1], beyond_usual)

    def _within(self, stretches: Intervals, time_by_step: Floats) -> int:
        """Rounded down, so that the parts never exceed their whole."""
        edges = np.column_stack([self.turns.start, self.turns.end]).ravel()
        totals = np.repeat(np.append(0, np.cumsum(time_by_step)), 2)[1:-1]
        inside = np.interp(stretches.end, edges, totals) - np.interp(stretches.start, edges, totals)
        return int(np.round(inside.sum(), 3))

    def terms(self, stretches: Intervals, weight_by_step: Floats) -> dict[str, int]:
        return {term: self._within(stretches, time * weight_by_step) for term, time in self._time_by_term.items()}

    def behind_prefills(self, stretches: Intervals) -> dict[str, int]:
        if not self._tells_prefill:
            return {}
        return {BEHIND_PREFILL: self._within(stretches, self.turns.lengths * self.prefill_share)}
