"""Submitted work that an idle device does not start, for a reason outside that device's own rows."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.units import counted
from tracekit.schema.vocabulary import IdleCause


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.DEPENDENCY)
    if len(idle.row):
        held = evidence.name_of(idle.row[idle.spans.lengths.argmax()])
        yield Advice(
            "Submitted work waits on something outside this GPU's trace",
            [
                f"The GPU stays idle for {evidence.share(idle.spans.total)} with work submitted, before "
                f"{counted(len(np.unique(idle.row)), 'operation')}. The longest wait is before {held}."
            ],
            "Look for a wait on another GPU, a host callback, graphics work, or another process on "
            "the GPU (nvidia-smi). "
            "Faster launches will not help.",
            Gain(idle.spans.total, idle.spans.total, ""),
            longest(idle.spans),
        )
