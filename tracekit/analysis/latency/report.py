"""The `requests` part of a summary."""

import re
from typing import Any

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.requests.admission import step_members
from tracekit.align.units.candidates import Candidate
from tracekit.align.units.families import Families
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.figures import by_term, distribution, shares
from tracekit.analysis.latency.cadence import cycles
from tracekit.analysis.latency.tail import summarize_tail
from tracekit.analysis.serving.tokens import summarize_tokens
from tracekit.core.arrays import factorize, largest, max_by, min_by
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.requests import Batches, Deadline, Group, Groups, Period, Phase, Rank, Ranks, Requests
from tracekit.schema.requests import Candidate as CandidateRecord
from tracekit.schema.vocabulary import Term

_MOST_DETAILS = 8


def summarize_requests(analysis: Analysis) -> Requests:
    alignment, requests, groups = analysis.alignment, analysis.requests, analysis.groups
    source, options, counted = alignment.source, alignment.options, groups.everyone
    choice, count = source.choice, int(np.count_nonzero(counted))
    elapsed = int(requests.spans.end[counted].max() - requests.spans.start[counted].min()) if count else None
    traffic, deadline = analysis.traffic, None
    if options.deadline:
        late = int(np.count_nonzero(analysis.latency[counted] > options.deadline))
        deadline = Deadline(
            deadline_ns=options.deadline,
            late=late,
            goodput_per_s=traffic.goodput if len(traffic.met) else None,
        )
    period = None
    if source.period_operations is not None and source.period_kernels is not None:
        period = Period(operations=source.period_operations, kernels=source.period_kernels)
    inferred = source.name == "period" or source.membership in ("last", "all")
    named: dict[str, Any] = {"source": source.name, "unit": source.unit}
    return Requests(
        **named,
        basis="simulated" if alignment.activity.trace.info.simulated else "inferred" if inferred else "measured",
        pattern=choice.requests.pattern if choice else None,
        family=_family(alignment),
        chosen_by=choice.chosen_by if choice else None,
        stack=choice.stack if choice else None,
        scope=("widen" if source.widened else "range") if choice else None,
        attribution=options.attribution if choice else None,
        period=period,
        count=count,
        truncated=len(requests) - count,
        elapsed_ns=elapsed,
        rate_per_s=traffic.rate(traffic.met.completed) if len(traffic.met) else None,
        latency_ns=distribution(analysis.latency[counted]),
        cycle_ns=distribution(analysis.cycle[analysis.cycle >= 0]),
        terms_ns=by_term(analysis.terms[counted].sum(axis=0)),
        groups=Groups(
            all=_group(analysis, "everyone"), median=_group(analysis, "median"), tail=_group(analysis, "tail")
        ),
        phases=_phases(analysis),
        tail=summarize_tail(analysis),
        tokens=summarize_tokens(analysis),
        deadline=deadline,
        batches=_batches(alignment),
        ranks=_ranks(analysis),
        candidates=[
            candidate(scored, alignment.families, alignment.kernel_total_ns) for scored in alignment.candidates
        ],
    )


def candidate(scored: Candidate, families: Families, kernel_total_ns: int) -> CandidateRecord:
    return CandidateRecord(
        pattern=families.pattern(scored.family),
        count=scored.count,
        host_ns=scored.host_ns,
        kernel_share=round(scored.kernel_ns / kernel_total_ns, 6) if kernel_total_ns else None,
        qualifies=scored.qualifies,
    )


def _group(analysis: Analysis, name: str) -> Group:
    chosen = getattr(analysis.groups, name)
    segments, ops, terms = analysis.segments, analysis.activity.ops, analysis.terms[chosen].sum(axis=0)
    details = {
        term.label: shares(
            ((*segments.details[detail], times[detail]) for detail in largest(times, _MOST_DETAILS)), int(terms[term])
        )
        for term, times in zip(Term, analysis.details_of(name), strict=True)
        if terms[term]
    }
    behind = analysis.queued_behind(name)
    ahead = (("operation", ops.names[code], behind[code]) for code in largest(behind, _MOST_DETAILS))
    return Group(
        count=int(np.count_nonzero(chosen)),
        latency_ns=int(analysis.latency[chosen].sum()),
        terms_ns=by_term(terms),
        details=details,
        queued_behind=shares(ahead, int(terms[Term.QUEUE])),
    )


def _family(alignment: Alignment) -> str | None:
    rows = alignment.owners.range_row[alignment.owners.range_row >= 0]
    if not len(rows):
        return None
    commonest = int(np.bincount(alignment.families.of_range[rows]).argmax())
    return re.sub(r"[\d#]+(, ?\d+)*", "#", alignment.families.label(commonest))[:LONGEST_NAME]


def _batches(alignment: Alignment) -> Batches | None:
    source, owners = alignment.source, alignment.owners
    if not source.batched:
        return None
    serving = alignment.requests.owners_of(alignment.requests.counted, len(owners))
    cycle = cycles(owners.lane[alignment.steps.step[serving]], owners.spans.start[serving], serving[serving])
    membership: Any = source.membership
    return Batches(
        pattern=(source.choice.batches or source.choice.requests).pattern if source.choice else None,
        membership=membership,
        count=int(np.count_nonzero(serving)),
        size=distribution(alignment.batch_sizes[serving]),
        cycle_ns=distribution(cycle[cycle >= 0]),
    )


def _phases(analysis: Analysis) -> list[Phase]:
    """Steps by whether their requests are in prefill, in decode or both, where a stack's range names tell."""
    alignment = analysis.alignment
    stated = step_members(alignment.activity, alignment.families, alignment.owners)
    if stated is None:
        return []
    rows = np.flatnonzero(alignment.counted_owners & alignment.steps.slowest(alignment.owners))
    members = np.array(stated)[:, rows]
    prefill, decode = members > 0
    return [
        Phase(
            name,
            len(chosen),
            distribution(alignment.owners.spans[chosen].lengths),
            by_term(analysis.owner_terms[chosen].sum(axis=0)),
            int(members[:, mask].sum()),
        )
        for name, mask in (("prefill", prefill & ~decode), ("decode", decode & ~prefill), ("mixed", prefill & decode))
        if len(chosen := rows[mask])
    ]


def _ranks(analysis: Analysis) -> Ranks | None:
    alignment = analysis.alignment
    owners, steps = alignment.owners, alignment.steps
    if not steps.any_ranks:
        return None
    ranked = alignment.counted_owners & (steps.ranks > 1)
    totals, slowest = analysis.owner_terms, steps.slowest(owners)
    each = []
    for pid in factorize(owners.pid[ranked])[0].tolist():
        own = ranked & (owners.pid == pid)
        each.append(
            Rank(
                pid=pid,
                count=int(np.count_nonzero(own)),
                slowest_count=int(np.count_nonzero(own & slowest)),
                latency_ns=distribution(owners.spans[own].lengths),
                terms_ns=by_term(totals[own].sum(axis=0)),
            )
        )
    distinct, step = factorize(steps.step[ranked])
    starts = owners.spans.start[ranked]
    return Ranks(
        each=each,
        skew_ns=distribution(max_by(step, starts, len(distinct)) - min_by(step, starts, len(distinct))),
        groups=len(np.unique(owners.lane[distinct])),
    )
