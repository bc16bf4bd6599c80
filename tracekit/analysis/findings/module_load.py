"""Code that is loaded or compiled while the device waits."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.units import counted
from tracekit.schema.vocabulary import IdleCause


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.MODULE_LOAD)
    if len(idle.row):
        following = evidence.name_of(idle.row[idle.spans.lengths.argmax()])
        yield Advice(
            "The GPU idles while kernels are loaded or compiled",
            [
                f"Loading leaves it idle for {evidence.share(idle.spans.total)}, before "
                f"{counted(len(np.unique(idle.row)), 'operation')}.",
                f"The longest stretch comes before {following}.",
            ],
            "Run every shape once before the work that matters, or set CUDA_MODULE_LOADING=EAGER. "
            "Build for this GPU's architecture, so that nothing is compiled at run time.",
            Gain(idle.spans.total, idle.spans.total, ""),
            longest(idle.spans),
        )
