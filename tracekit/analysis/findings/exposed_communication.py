"""Communication between devices with no kernel beside it."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import sum_by
from tracekit.core.units import duration
from tracekit.schema.vocabulary import Kind
from tracekit.trace.kernel_names import short_name


def find(evidence: Evidence) -> Iterator[Advice]:
    load, ops = evidence.load, evidence.ops
    exposed = load.exclusive(Kind.COMMUNICATION)
    if not len(exposed.row) or evidence.graphs_hide_kernels:
        return
    total, running = exposed.spans.total, load.running_ns[Kind.COMMUNICATION]
    leading = sum_by(ops.name[exposed.row], exposed.spans.lengths, len(ops.names)).argmax()
    lines = [
        f"Communication runs for {duration(running)}, of which {evidence.share(total)} has no kernel beside it.",
        f"Most of that is {short_name(ops.names[leading], 50)}.",
    ]
    if ops.computes[exposed.row].any():
        lines.append("A collective also spends this time waiting for its slowest peer.")
    yield Advice(
        "Communication is not hidden behind kernels",
        lines,
        "Run it on its own stream beside independent kernels, send less, and check whether one rank arrives late.",
        Gain(total, total, ""),
        longest(exposed.spans),
    )
