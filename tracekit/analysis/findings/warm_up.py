"""First units of work that are much slower than the rest."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.host.cold_start import ColdStart
from tracekit.core.intervals import RunningTotal, union
from tracekit.core.ratios import is_most
from tracekit.core.units import counted, duration
from tracekit.schema.vocabulary import IdleCause, Term

# These have rules of their own, which claim their idle time in a warm-up too.
_CLAIMED_CAUSES = (IdleCause.MODULE_LOAD, IdleCause.ALLOCATION, IdleCause.PROFILER, IdleCause.DEPENDENCY)
_CAUSE_WORDS = {
    IdleCause.ALLOCATION: "allocating memory",
    IdleCause.PROFILER: "the profiler's own work",
}
_TERM_WORDS = {
    Term.KERNEL: "kernel time",
    Term.COMMUNICATION: "communication, as when ranks first meet",
    Term.TRANSFER_IN: "H2D copies",
    Term.TRANSFER_OUT: "D2H copies",
    Term.DEVICE_MEMORY: "copies within the GPU",
    Term.LAUNCH: "slow launches",
}
# The usual terms are taken from this many of the later units.
_MOST_COMPARED = 1000


def find(evidence: Evidence) -> Iterator[Advice]:
    start = evidence.cold_start
    if start is None:
        return
    count = len(start.cold)
    spans = evidence.analysis.requests.spans[start.cold]
    subject = f"The first {evidence.unit} is" if count == 1 else f"The first {counted(count, evidence.unit)} are"
    skip = f"--skip {evidence.alignment.options.skip + count}"
    if start.is_left_out:
        fix = f"Warm up before real work arrives. The other figures are already as with {skip}."
    else:
        fix = f"Warm up before real work arrives. To study the steady state, pass {skip}."
    improves_latency = evidence.unit == "request" and not start.is_left_out
    yield Advice(
        f"{subject} slow, as in a warm-up",
        [
            f"Apart from queueing, that is {duration(start.cold_ns / count)}{' each' if count > 1 else ''} against a "
            f"median of {duration(start.usual_ns)}.",
            f"Most of the difference is {_main_cause(evidence, start)}.",
        ],
        fix,
        _gain(evidence, start, improves_latency),
        longest(spans),
        improves="latency" if improves_latency else "throughput",
    )


def _gain(evidence: Evidence, start: ColdStart, improves_latency: bool) -> Gain:
    load = evidence.load
    if start.is_left_out:
        share_of_run = start.excess_ns / (load.span_ns + start.cold_ns)
        return Gain(
            round(share_of_run * load.span_ns),
            0,
            "a cost paid once does not count in a long run; the bound is its share of this one",
        )
    assumes = "all of the extra time is paid before the work that matters"
    if improves_latency:
        return evidence.latency_gain(start.excess_ns, start.excess_ns, assumes)
    cold = union(evidence.analysis.requests.spans[start.cold])
    claimed_ns = int(RunningTotal(load.idle(*_CLAIMED_CAUSES).spans).within(cold).sum())
    gain_ns = max(min(start.excess_ns, load.time_in(cold)) - claimed_ns, 0)
    return Gain(gain_ns, gain_ns, assumes)


def _main_cause(evidence: Evidence, start: ColdStart) -> str:
    analysis = evidence.analysis
    cold = union(analysis.requests.spans[start.cold])
    if is_most(RunningTotal(union(analysis.module_loads[0])).within(cold).sum(), start.excess_ns):
        return "loading or compiling kernels"
    for cause, words in _CAUSE_WORDS.items():
        if is_most(RunningTotal(evidence.load.idle_causes[cause].spans).within(cold).sum(), start.excess_ns):
            return words
    extra = analysis.terms[start.cold].mean(axis=0) - np.median(analysis.terms[start.warm[:_MOST_COMPARED]], axis=0)
    extra[[Term.QUEUE, Term.DWELL]] = 0
    return _TERM_WORDS.get(Term(int(extra.argmax())), "time on the host")
