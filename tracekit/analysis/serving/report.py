"""The `outcomes` part of a summary."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from tracekit.analysis.energy.account import Account
from tracekit.analysis.figures import distribution
from tracekit.analysis.serving.collapses import find_collapses
from tracekit.analysis.serving.outcomes import MOST_CLASSES, Population, Traffic, time_per_output_token
from tracekit.core.arrays import Ints, Mask
from tracekit.core.intervals import Intervals
from tracekit.core.ratios import cost_per_million
from tracekit.options.options import Options
from tracekit.schema.outcomes import Goodput, Outage, Outcomes, Tally

_MOST_COLLAPSES = 50
_MOST_BINS = 200
# Fewer successes in a bin would draw chance as a change in goodput.
_LEAST_SUCCESSES_PER_BIN = 100


def summarize_outcomes(traffic: Traffic, options: Options, account: Account | None) -> Outcomes:
    population, total = traffic.met, _tally(traffic)
    outages, overloads = find_collapses(population)
    return Outcomes(
        elapsed_ns=traffic.end - traffic.start,
        total=total,
        straddling=_count((population.spans.start < traffic.start) | (population.spans.end > traffic.end)),
        classes={name: _tally(traffic.of_class(name)) for name in _worst_classes(traffic.counted)},
        goodput=_goodput(traffic, total.successes),
        outages=[_with_energy(outage, account) for outage in outages[:_MOST_COLLAPSES]],
        overloads=overloads[:_MOST_COLLAPSES],
        cost_per_million=cost_per_million(options.hourly_cost, total.goodput_per_s),
    )


def _count(chosen: Mask) -> int:
    return int(np.count_nonzero(chosen))


def _tally(traffic: Traffic) -> Tally:
    population = traffic.counted
    tokens = None
    first_token: Ints = np.zeros(0, np.int64)
    per_token = between_tokens = first_token
    if population.frame is not None:
        done = population.frame.filter("completed")
        tokens = int(done["tokens"].sum()) if population.frame["tokens"].count() else None
        first_token = done["time_to_first_token_ns"].drop_nulls().to_numpy()
        per_token = time_per_output_token(done).drop_nulls().to_numpy()
        # Every gap where the log lists them, else each request's mean gap.
        listed = done["inter_token_ns"]
        between_tokens = listed.explode().drop_nulls().to_numpy() if listed.count() else per_token
    return Tally(
        offered=len(population),
        completed=_count(population.completed),
        correct=_count(population.correct),
        late=_count(population.late),
        failed=_count(~population.completed),
        retried=_count(population.retried),
        fallback=_count(population.fallback),
        successes=_count(population.success),
        goodput_per_s=traffic.goodput,
        tokens=tokens,
        latency_ns=distribution(population.spans[population.completed].lengths),
        time_to_first_token_ns=distribution(first_token),
        inter_token_ns=distribution(between_tokens),
        time_per_output_token_ns=distribution(per_token),
    )


def _worst_classes(population: Population) -> list[str]:
    if population.frame is None or not population.frame["class"].count():
        return []
    requests = pl.DataFrame({"name": population.classes, "missed": ~population.success})
    classes = requests.group_by("name").agg(pl.col("missed").sum(), pl.len())
    return classes.sort("missed", "len", "name", descending=[True, True, False])["name"].head(MOST_CLASSES).to_list()


def _goodput(traffic: Traffic, successes: int) -> Goodput:
    bins = max(min(_MOST_BINS, successes // _LEAST_SUCCESSES_PER_BIN), 1)
    width = (traffic.end - traffic.start) // bins + 1
    edges = traffic.start + width * np.arange(bins + 1)
    per_bin = traffic.met.successes_within(Intervals(edges[:-1], edges[1:]))
    return Goodput(traffic.start, width, np.round(per_bin * 1e9 / width, 3).tolist())


def _with_energy(outage: Outage, account: Account | None) -> Outage:
    if account is None or outage.start_ns < account.start or outage.end_ns > account.end:
        return outage
    return replace(outage, energy_j=float(account.joules(Intervals.of((outage.start_ns, outage.end_ns)))[0]))
