"""Code that is loaded or compiled while the GPU waits."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.phrases import (
    location_lines,
)
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.units import counted
from tracekit.schema.vocabulary import IdleCause


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.MODULE_LOAD)
    if not len(idle.row):
        return
    idle_ns = idle.spans.total
    following = evidence.name_of(idle.row[idle.spans.lengths.argmax()])
    yield Advice(
        "The GPU idles while kernels are loaded or compiled",
        [
            f"Loading leaves it idle for {evidence.share(idle_ns)}, before "
            f"{counted(len(np.unique(idle.row)), 'operation')}. The longest stretch comes before {following}.",
            "Each kernel pays this once, so it matters less in a longer run.",
            *location_lines(Whereabouts.during(evidence.analysis, idle)),
        ],
        evidence.words.choose(
            "Run every kernel once before the work that matters, or set CUDA_MODULE_LOADING=EAGER. "
            "Build for this GPU's architecture, so that nothing is compiled at run time.",
            pytorch="Run every input shape once before the work that matters. With torch.compile, "
            "TORCH_LOGS=recompiles shows what is compiled again.",
            tensorrt="Run one inference with every input shape before the work that matters.",
        ),
        Gain(idle_ns, idle_ns, "all loading moves to before the work that matters"),
        longest(idle.spans),
    )
