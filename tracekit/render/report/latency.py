"""The headline of requests that arrive: their latency, the throughput, and what sets the slowest apart."""

from collections.abc import Iterator

from tracekit.core.units import duration, percent, plural, significant
from tracekit.render import glossary, outcomes
from tracekit.render.charts import colour_of
from tracekit.render.document import Cell, Listing, Part, Statement
from tracekit.render.phrases import capitalized
from tracekit.render.report.wording import (
    NAME_IN_A_SENTENCE,
    busiest_device,
    detail_name,
    gpu_name,
    leading_details,
    term_rows,
    unit_noun,
)
from tracekit.schema.requests import Requests, Tail
from tracekit.schema.summary import Summary, UnitTime
from tracekit.schema.vocabulary import word
from tracekit.trace.kernel_names import short_name

# A second term is named where it reaches this share of the largest.
_CLOSE_SHARE = 0.8
# A tail this close to the median has nothing to explain.
_NOTABLE_EXCESS = 0.1
# A term is named from this share of the tail's excess, and a detail from this share of its term's.
_LEAST_TERM_SHARE = 0.1
_LEAST_DETAIL_SHARE = 0.5
_MOST_TAIL_TERMS = 3
# Smaller parts of TTFT and TPOT are not named.
_LEAST_TOKEN_SHARE = 0.01
# In a run shorter than this many latencies, filling and draining the pipeline would dominate the rate.
_LEAST_LATENCIES_FOR_A_RATE = 10

_WAITS = {"host": "the host", "launch": "launches to take effect", "arrivals": "requests to arrive"}


def statements(summary: Summary) -> Iterator[Statement]:
    yield _latency(summary)
    yield from _tokens(summary)
    if summary.verdict.throughput:
        yield _throughput(summary, summary.verdict.throughput)
    tail = summary.requests.tail
    if tail and _is_notable(summary.requests, tail):
        yield _tail(summary, tail)


def _percentiles(requests: Requests) -> str:
    return duration(requests.latency_ns.p50) if requests.count == 1 else outcomes.percentiles(requests.latency_ns)


def _latency(summary: Summary) -> Statement:
    requests, term = summary.requests, summary.verdict.latency
    noun, everyone = unit_noun(summary), requests.groups.all
    if not everyone.latency_ns:
        return Statement("Latency", "No verdict", f"There is no whole {noun} to measure.")
    if term is None:
        return Statement("Host time", _percentiles(requests), _on_the_host(summary))
    time = requests.terms_ns[term]
    mean = duration(everyone.latency_ns / everyone.count)
    whose = f"the {noun}" if everyone.count == 1 else f"the mean {noun}'s {mean}"
    sentences = [f"Of {whose}, {percent(time, everyone.latency_ns)} goes to {glossary.TERM_MEANINGS[term]}."]
    if term == "queue":
        ahead = leading_details(everyone.details[term]).replace("other requests", f"other {plural(noun)}")
        names = leading_details(everyone.queued_behind)
        sentences.append(f"It stands behind {ahead}, above all {names}." if names else f"It stands behind {ahead}.")
    elif term != "dwell" and (largest := leading_details(everyone.details[term])):
        sentences.append(f"Largest: {largest}.")
    second = max((other for other in requests.terms_ns if other != term), key=requests.terms_ns.__getitem__)
    if requests.terms_ns[second] >= _CLOSE_SHARE * time:
        share = percent(requests.terms_ns[second], everyone.latency_ns)
        sentences.append(f"Another {share} goes to {glossary.TERM_MEANINGS[second]}.")
    return Statement("Latency", _percentiles(requests), " ".join([*sentences, *_lateness(summary)]), term)


def _on_the_host(summary: Summary) -> str:
    requests = summary.requests
    details = (share for listed in requests.groups.all.details.values() for share in listed)
    spent = leading_details(sorted(details, key=lambda share: -share.time_ns), 3)
    sentences = [f"No GPU work belongs to these {plural(unit_noun(summary))}, so these are host timings only."]
    if spent:
        sentences.append(f"Their time is in {spent}.")
    return " ".join([*sentences, *_lateness(summary)])


def _lateness(summary: Summary) -> Iterator[str]:
    """How many requests miss the SLO, unless there is a log, whose statement on goodput says so."""
    requests = summary.requests
    if requests.deadline and not summary.outcomes:
        late, limit = requests.deadline.late, duration(requests.deadline.deadline_ns)
        yield f"{late:,} ({percent(late, requests.count)}) miss the SLO of {limit}."


def _tokens(summary: Summary) -> Iterator[Statement]:
    tokens = summary.requests.tokens
    for statement in outcomes.token_statements(summary.outcomes):
        if tokens and statement.label == "TTFT":
            statement = statement._replace(evidence=_made_of("The mean", tokens.first_token_ns, tokens.count))
        elif tokens and tokens.later_tokens:
            statement = statement._replace(evidence=_made_of("The mean token", tokens.decoding_ns, tokens.later_tokens))
        yield statement


def _made_of(subject: str, sums: dict[str, int], count: int) -> str:
    whole = sum(sums.values())
    words = {
        "dwell": "waiting for admission",
        "behind_prefill": "behind other requests' prefills",
        "host_gap": "on the host",
    }
    listed = ", ".join(
        f"{duration(time / count)} {words.get(key) or f'of {word(key)}'}"
        for key, time in sorted(sums.items(), key=lambda item: -item[1])
        if time >= _LEAST_TOKEN_SHARE * whole > 0
    )
    return f"{subject} takes {duration(whole / count)}: {listed}." if listed else ""


def _throughput(summary: Summary, stage: str) -> Statement:
    requests, scored = summary.requests, busiest_device(summary).throughput
    span = scored.span_ns or scored.end_ns - scored.start_ns
    gpu = gpu_name(summary)
    idle = f"{gpu} is idle {percent(sum(scored.idle_ns.values()), span)}"
    share = percent(scored.scores_ns[stage], span)
    if stage in _WAITS:
        evidence = f"{capitalized(idle)} of the time. For {share} it waits for {_WAITS[stage]}."
    else:
        evidence = f"{share} of the time goes to {glossary.TERM_MEANINGS[stage]}, and {idle}."
    bound = glossary.BOUNDS[stage]
    is_long = (requests.elapsed_ns or 0) >= _LEAST_LATENCIES_FOR_A_RATE * (requests.latency_ns.p50 or 0)
    if requests.rate_per_s and requests.count > 1 and is_long:
        headline = f"{significant(requests.rate_per_s)} {plural(requests.unit)}/s, {bound}"
    else:
        headline = capitalized(bound)
    return Statement("Throughput", headline, evidence, colour_of(stage))


def _is_notable(requests: Requests, tail: Tail) -> bool:
    median = requests.groups.median
    return tail.excess_ns * median.count >= _NOTABLE_EXCESS * median.latency_ns > 0


def _tail(summary: Summary, tail: Tail) -> Statement:
    requests = summary.requests
    leading = sorted(tail.terms_ns.items(), key=lambda item: -item[1])[:_MOST_TAIL_TERMS]
    parts = [
        f"{duration(excess)} of {_term_name(summary, term)}{_tail_detail(requests, tail, term)}"
        for term, excess in leading
        if excess >= _LEAST_TERM_SHARE * tail.excess_ns
    ]
    traits = "; ".join(pattern.text for pattern in tail.patterns)
    shared = f"What sets them apart: {traits}." if traits else "No trait that was recorded sets them apart."
    headline = f"The slowest {plural(requests.unit)} take {duration(tail.excess_ns)} more than the median"
    return Statement("Tail", headline, f"That is {', '.join(parts)}. {shared}", leading[0][0])


def _tail_detail(requests: Requests, tail: Tail, term: str) -> str:
    if term == "queue":
        return f" (behind {detail_name(requests.groups.tail.queued_behind[0])})"
    for detail in tail.details:
        if term != "dwell" and detail.term == term and detail.excess_ns >= _LEAST_DETAIL_SHARE * tail.terms_ns[term]:
            return f" ({short_name(detail.name, NAME_IN_A_SENTENCE)})"
    return ""


def _term_name(summary: Summary, term: str) -> str:
    return glossary.term_words(has_gpu_work=bool(summary.devices))[term]


def parts(summary: Summary, headline: UnitTime) -> list[Part]:
    return [Part(term, _term_name(summary, term), time) for term, time in headline.parts_ns.items() if time]


def listing(summary: Summary) -> Listing:
    requests = summary.requests
    several = requests.count > 1
    times = [">mean", ">around p50", ">p95 and up"] if several else [">time"]
    rows = [
        [
            Cell(_term_name(summary, row.term), colour=row.term),
            Cell(percent(row.share), colour=row.term, share=row.share),
            *map(duration, (row.mean, row.median, row.tail) if several else [row.mean]),
            row.term,
            leading_details(row.details, 1),
        ]
        for row in term_rows(requests)
    ]
    return Listing(["latency", ">share", *times, "key", "mostly"], rows)
