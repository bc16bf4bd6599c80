"""Large pinned copies that run far below what the link should carry."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import large_pinned_copies
from tracekit.analysis.device.link import Link, usual_link
from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import Ints
from tracekit.core.intervals import union
from tracekit.core.units import bandwidth, counted
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS

# A rate is a fault below these shares of the link's usual rate, and of what another GPU of the capture reaches.
_FAR_BELOW_USUAL = 0.45
_FAR_BELOW_SEEN = 0.6
# A copy that would be over sooner than this at the usual rate is mostly fixed cost.
_SHORTEST_TELLING_NS = 20_000
# No link is taken to be faster than another GPU's by more than this.
_HEADROOM = 4 / 3


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    link = usual_link(load.timeline.facts)
    for kind, direction, noun in zip(TRANSFERS, ("in", "out"), ("H2D", "D2H"), strict=True):
        copies = large_pinned_copies(ops, kind)
        least_bytes = link.bytes_per_s * _SHORTEST_TELLING_NS / 1e9 if link else 0
        copies = copies[(ops.spans[copies].lengths > 0) & (ops.sizes(copies) >= least_bytes)]
        here = copies[(ops.device[copies] == load.timeline.device) & load.scores(ops.spans.start[copies])]
        if not len(here):
            continue
        rate = _rate(evidence, here)
        reference = _faster_gpu(evidence, copies, rate)
        if not reference and link and rate < _FAR_BELOW_USUAL * link.bytes_per_s:
            reference = link._replace(name=f"{link.name} usually gives about")
        if not reference:
            continue
        exposed = load.exclusive(kind)
        exposed_ns = exposed.spans[np.isin(exposed.row, here)].total
        usual = bandwidth(reference.bytes_per_s, 1e9)
        yield Advice(
            f"Pinned {noun} copies reach only {bandwidth(rate, 1e9)}",
            [f"That is the rate of {counted(len(here), 'large copy')}; {reference.name} {usual}."],
            _fix(evidence),
            evidence.kernel_gain(
                round(exposed_ns * (1 - rate / reference.nominal_bytes_per_s)),
                round(exposed_ns * (1 - rate / reference.bytes_per_s)),
                f"the link can be brought to {usual}",
            ),
            longest(ops.spans[here]),
            whatif=Changes.parse({f"bandwidth_{direction}": f"{reference.bytes_per_s / 1e9:.1f}GB/s"}),
        )


def _rate(evidence: Evidence, copies: Ints) -> float:
    """Copies that run at once share the link, so the rate is over the time in which any runs."""
    return int(evidence.ops.sizes(copies).sum()) * 1e9 / union(evidence.ops.spans[copies]).total


def _faster_gpu(evidence: Evidence, copies: Ints, rate: float) -> Link | None:
    """The link of the fastest other GPU, if that is far faster. Its name is the subject of a sentence."""
    device = evidence.ops.device[copies]
    others = [other for other in np.unique(device).tolist() if other != evidence.load.timeline.device]
    rates = {other: _rate(evidence, copies[device == other]) for other in others}
    fastest = max(rates, key=rates.__getitem__, default=None)
    if fastest is None or rate >= _FAR_BELOW_SEEN * rates[fastest]:
        return None
    return Link(f"GPU {fastest} in this capture reaches", rates[fastest], _HEADROOM * rates[fastest])


def _fix(evidence: Evidence) -> str:
    placement = "that the process and its buffers are on the GPU's NUMA node (numactl)"
    if evidence.load.timeline.facts.get("link") == "nvlink_c2c":
        return f"Check {placement}, so that copies do not cross to another superchip's memory."
    return (
        f"Check the link's width and generation{evidence.words.monitor_hint}, whether other GPUs share it, "
        f"and {placement}."
    )
