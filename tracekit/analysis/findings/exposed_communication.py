"""Communication between GPUs with no kernel beside it."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.kernels.stack import trains
from tracekit.core.arrays import sum_by
from tracekit.core.units import duration
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import Kind
from tracekit.trace.copies import copy_name

_ASSUMED_SPEEDUP = 2
_PEER_COPY = copy_name("peer to peer")
_GRADIENTS_FIX = (
    "Check whether one rank arrives late (tracekit fleet). Then overlap more (DDP's bucket_cap_mb, FSDP's "
    "prefetching, async_op=True), reduce in BF16, or accumulate gradients over more batches."
)
_ACTIVATIONS_FIX = (
    "Check whether one rank arrives late (tracekit fleet). Then start each collective with async_op=True and compute "
    "something independent meanwhile, or split the work over fewer GPUs."
)


def find(evidence: Evidence) -> Iterator[Advice]:
    load, ops = evidence.load, evidence.ops
    exposed = load.exclusive(Kind.COMMUNICATION)
    if not len(exposed.row) or evidence.graphs_hide_kernels:
        return
    exposed_ns = exposed.spans.total
    leading = int(sum_by(ops.name[exposed.row], exposed.spans.lengths, len(ops.names)).argmax())
    example = exposed.row[np.argmax(ops.name[exposed.row] == leading)]
    lines = [
        f"Communication runs for {duration(load.running_ns[Kind.COMMUNICATION])}, of which "
        f"{evidence.share(exposed_ns)} has no kernel beside it."
    ]
    whatif: Changes | None
    if ops.computes[example]:
        lines.append(f"The largest part is {evidence.name_of(example)}, which also waits there for its slowest peer.")
        fix = evidence.words.choose(
            "Run it on its own stream beside independent kernels, send less, and check whether one rank arrives late.",
            pytorch=_GRADIENTS_FIX if trains(evidence.analysis) else _ACTIVATIONS_FIX,
            server="Each layer waits for its collective. Check whether one rank arrives late (tracekit fleet), and "
            "try less tensor parallelism with more replicas.",
        )
        whatif = Changes(class_speedup=(("communication", _ASSUMED_SPEEDUP),))
    else:
        lines.append("The largest part is copies between GPUs.")
        fix = (
            "Copy on a second stream beside independent kernels, send less, and enable peer access where there is any."
        )
        # A copy that goes through the host is named like any other H2D or D2H copy, so no flag can single it out.
        is_direct = ops.names[leading] == _PEER_COPY
        whatif = Changes(speedup=((_PEER_COPY, _ASSUMED_SPEEDUP),)) if is_direct else None
    yield Advice(
        "Communication is not hidden behind kernels",
        lines,
        fix,
        evidence.kernel_gain(exposed_ns, exposed_ns // _ASSUMED_SPEEDUP, "half of it is hidden or saved"),
        longest(exposed.spans),
        whatif=whatif,
    )
