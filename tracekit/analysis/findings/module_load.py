"""Code that is loaded or compiled while the GPU waits."""

import math
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.phrases import location_lines
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.ratios import is_most
from tracekit.core.units import counted
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import IdleCause

# Loading in this many units of work, and in most of them, is no start-up cost.
_FEWEST_REPEATS = 5


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.MODULE_LOAD)
    if not len(idle.row):
        return
    idle_ns = idle.spans.total
    following = evidence.name_of(idle.row[idle.spans.lengths.argmax()])
    where = Whereabouts.during(evidence.analysis, idle)
    units = len(np.unique(evidence.alignment.owners.of_op[idle.row]))
    recurs = units >= _FEWEST_REPEATS and is_most(units, evidence.owner_count)
    if where.calls and "GraphInstantiate" in where.calls[0][0]:
        title = "The GPU idles while graphs are instantiated and their code is loaded"
        fix = evidence.words.choose(
            "Instantiate each graph once, and change it with cudaGraphExecUpdate."
            if recurs
            else "Instantiate each graph, and launch it once, before the work that matters."
        )
    else:
        title = "The GPU idles while kernels are loaded or compiled"
        fix = _loading_fix(evidence)
        if recurs:
            fix = f"Keep loaded modules and compiled kernels, and reuse them. {fix}"
    yield Advice(
        title,
        [
            f"Loading leaves it idle for {evidence.share(idle_ns)}, before "
            f"{counted(len(np.unique(idle.row)), 'operation')}. The longest stretch comes before {following}.",
            f"It recurs in {counted(units, evidence.unit)}."
            if recurs
            else "This is paid once, so it matters less in a longer run.",
            *location_lines(where),
        ],
        fix,
        Gain(idle_ns, idle_ns, "all loading moves to before the work that matters"),
        longest(idle.spans),
        whatif=Changes(host_speedup=((IdleCause.MODULE_LOAD.label, math.inf),)),
    )


def _loading_fix(evidence: Evidence) -> str:
    return evidence.words.choose(
        "Run every kernel once before the work that matters, or set CUDA_MODULE_LOADING=EAGER. "
        "Build for this GPU's architecture, so that nothing is compiled at run time.",
        pytorch="Run every input shape once before the work that matters. With torch.compile, "
        "TORCH_LOGS=recompiles shows what is compiled again.",
        tensorrt="Run one inference with every input shape before the work that matters.",
    )
