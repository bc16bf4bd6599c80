"""What became of the requests, as statements, tables and a chart."""

from collections.abc import Iterator

import numpy as np

from tracekit.core.units import counted, duration, energy, figure, percent, significant
from tracekit.render import charts
from tracekit.render.document import Chart, Listing, Section, Statement
from tracekit.schema.outcomes import Outcomes, Tally
from tracekit.schema.records import Distribution

# A class is singled out only with this many requests, and where it misses this share of them and this many times
# the overall share, or its p95 is this many times the overall one.
_LEAST_CLASS_SIZE = 10
_LEAST_MISSED_SHARE = 0.02
_WORSE_MISSES = 2
_WORSE_LATENCY = 1.5
_MOST_COLLAPSES_NAMED = 3


def statements(outcomes: Outcomes | None) -> Iterator[Statement]:
    if outcomes is None:
        return
    sentences = [_successes(outcomes)]
    if outcomes.straddling:
        sentences.append(f"The rate counts {counted(outcomes.straddling, 'request')} at the edges by the share inside.")
    if outcomes.cost_per_million is not None:
        sentences.append(f"The cost per million successes is {significant(outcomes.cost_per_million)}.")
    sentences += [*_worst_class(outcomes), *_collapses(outcomes)]
    yield Statement("Goodput", f"{figure(outcomes.total.goodput_per_s)} successes/s", " ".join(sentences), "kernel")


def token_statements(outcomes: Outcomes | None) -> Iterator[Statement]:
    """TTFT and TPOT, from the log alone."""
    if outcomes and outcomes.total.time_to_first_token_ns.p50 is not None:
        yield Statement("TTFT", percentiles(outcomes.total.time_to_first_token_ns), "", "host_pre")
    if outcomes and outcomes.total.time_per_output_token_ns.p50 is not None:
        yield Statement("TPOT", percentiles(outcomes.total.time_per_output_token_ns), "", "host_gap")


def percentiles(times: Distribution) -> str:
    return ", ".join(f"{name} {duration(getattr(times, name))}" for name in ("p50", "p95", "p99"))


def _successes(outcomes: Outcomes) -> str:
    total = outcomes.total
    if outcomes.straddling and not total.offered:
        return "No request lies wholly inside."
    misses = {"failed": total.failed, "were wrong": total.completed - total.correct, "missed the SLO": total.late}
    listed = ", ".join(f"{count:,} {what}" for what, count in misses.items() if count)
    succeeded = f"{total.successes:,} of {counted(total.offered, 'request')} succeeded"
    return f"{succeeded}: {listed}." if listed else f"{succeeded}."


def _missed_share(tally: Tally) -> float:
    return 1 - tally.successes / tally.offered


def _worst_class(outcomes: Outcomes) -> Iterator[str]:
    """A class that does much worse than the total lets on."""
    total = outcomes.total
    large = {name: tally for name, tally in outcomes.classes.items() if tally.offered >= _LEAST_CLASS_SIZE}
    if not large:
        return
    name = max(large, key=lambda name: _missed_share(large[name]))
    if _missed_share(large[name]) >= max(_LEAST_MISSED_SHARE, _WORSE_MISSES * _missed_share(total)):
        yield f"Class {name} misses {percent(_missed_share(large[name]))} of its own."
        return
    name = max(large, key=lambda name: large[name].latency_ns.p95 or 0)
    own, overall = large[name].latency_ns.p95, total.latency_ns.p95
    if (own or 0) > _WORSE_LATENCY * (overall or 0):
        yield f"Class {name} has a p95 of {duration(own)}, against {duration(overall)} overall."


def _collapses(outcomes: Outcomes) -> Iterator[str]:
    for outage in outcomes.outages[:_MOST_COLLAPSES_NAMED]:
        facts = [f"{outage.lost:,} lost"]
        if outage.served_by_fallback:
            facts.append(f"{outage.served_by_fallback:,} served by a fallback")
        if outage.energy_j is not None:
            facts.append(f"{energy(outage.energy_j)} spent")
        length = duration(outage.end_ns - outage.start_ns)
        yield f"Outage for {length} from {duration(outage.start_ns)}: {', '.join(facts)}."
    for overload in outcomes.overloads[:_MOST_COLLAPSES_NAMED]:
        yield (
            f"Overload for {duration(overload.end_ns - overload.start_ns)} from {duration(overload.start_ns)}: "
            f"a backlog made {counted(overload.late, 'request')} late, and none failed."
        )


def _row(name: str, tally: Tally) -> list[str]:
    counts = (tally.offered, tally.completed, tally.correct, tally.late, tally.failed, tally.retried, tally.fallback)
    times = (tally.latency_ns.p50, tally.latency_ns.p95)
    return [name, *(f"{count:,}" for count in counts), figure(tally.goodput_per_s, "/s"), *map(duration, times)]


def _chart(outcomes: Outcomes) -> Chart:
    goodput = outcomes.goodput
    edges = goodput.start_ns + goodput.bin_ns * np.arange(len(goodput.per_s) + 1)
    scale, axis = charts.time_axis(edges[-1])
    steps = charts.line("goodput", (edges / scale).tolist(), [*goodput.per_s, goodput.per_s[-1]], "kernel", shape="hv")
    collapses = [(outage.start_ns, outage.end_ns) for outage in outcomes.outages]
    collapses += [(overload.start_ns, overload.end_ns) for overload in outcomes.overloads]
    shapes = [charts.band(start / scale, end / scale, "bad") for start, end in collapses]
    layout = {"xaxis": axis, "yaxis": {"ticksuffix": "/s", "rangemode": "tozero"}, "shapes": shapes}
    return Chart("Goodput, with outages and overloads shaded" if shapes else "Goodput", [steps], layout)


def sections(outcomes: Outcomes | None) -> Iterator[Section]:
    if outcomes:
        rows = [_row(name, tally) for name, tally in [("all", outcomes.total), *outcomes.classes.items()]]
        headers = ["offered", "completed", "correct", "late", "failed", "retried", "fallback", "goodput", "p50", "p95"]
        listing = Listing(["class", *(f">{name}" for name in headers)], rows)
        yield Section("Outcomes", charts=[_chart(outcomes)], listings=[listing])
