"""Large pinned copies that run far below what the link should carry."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import large_pinned_copies
from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import Ints
from tracekit.core.intervals import union
from tracekit.core.units import bandwidth, counted
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS

# What a 16-lane PCIe link of the GPU's generation delivers in practice, by the least compute capability that has it.
_USUAL_BYTES_PER_S = ((9, 50e9, "PCIe 5"), (8, 24e9, "PCIe 4"), (3, 12e9, "PCIe 3"))
_FAR_BELOW_USUAL, _FAR_BELOW_SEEN = 0.45, 0.6


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    for kind, direction in zip(TRANSFERS, ("in", "out"), strict=True):
        copies = large_pinned_copies(ops, kind)
        copies = copies[ops.spans[copies].lengths > 0]
        here = copies[(copies >= load.rows.start) & (copies < load.rows.stop)]
        if not len(here):
            continue
        # Copies that run at once share the link, so the rate is over the time in which any runs.
        rate = _rate(evidence, here)
        reference, source = _reference(evidence, copies, rate)
        if reference:
            exposed = load.exclusive(kind)
            exposed_ns = exposed.spans[np.isin(exposed.row, here)].total
            yield Advice(
                f"The link carries pinned copies {direction} at only {bandwidth(rate, 1e9)}",
                [
                    f"{counted(len(here), 'large copy')} reach {bandwidth(rate, 1e9)}; {source} "
                    f"{bandwidth(reference, 1e9)}."
                ],
                "Check the link's width and generation (nvidia-smi -q), whether other GPUs share it, "
                "and that the process "
                "and its buffers are on the GPU's NUMA node (nvidia-smi topo -m, numactl).",
                Gain(round(exposed_ns * (1 - rate / reference)), round(exposed_ns * (1 - rate / reference)), ""),
                longest(ops.spans[here]),
                whatif=Changes.parse({f"bandwidth_{direction}": f"{reference / 1e9:.1f}GB/s"}),
            )


def _rate(evidence: Evidence, copies: Ints) -> float:
    return int(evidence.ops.sizes(copies).sum()) * 1e9 / union(evidence.ops.spans[copies]).total


def _reference(evidence: Evidence, copies: Ints, rate: float) -> tuple[float, str]:
    """A rate that the link should reach and its source, or 0 where the observed one is no cause for concern."""
    ops, facts = evidence.ops, evidence.load.timeline.facts
    by_device = {int(one): _rate(evidence, copies[ops.device[copies] == one]) for one in np.unique(ops.device[copies])}
    by_device.pop(evidence.load.timeline.device)
    if by_device and rate < _FAR_BELOW_SEEN * max(by_device.values()):
        fastest = max(by_device, key=by_device.__getitem__)
        return by_device[fastest], f"GPU {fastest} in this capture reaches"
    # An integrated GPU has no bus id and no link, and a laptop's is narrow by design.
    if facts.get("bus_id") and "Laptop" not in (facts.get("name") or ""):
        for major, usual, generation in _USUAL_BYTES_PER_S:
            if (facts.get("compute_major") or 0) >= major:
                return (
                    usual if rate < _FAR_BELOW_USUAL * usual else 0,
                    f"a 16-lane {generation} link usually gives about",
                )
    return 0, ""
