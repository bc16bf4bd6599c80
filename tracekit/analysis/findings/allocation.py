"""Memory that is allocated, freed or pinned while the GPU waits."""

import re
from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.phrases import calls_by_name, leading_names, location_lines, mpi_lines
from tracekit.analysis.host.sites import mpi_times
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.intervals import intersect, union
from tracekit.core.ratios import is_most
from tracekit.core.units import percent
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import IdleCause
from tracekit.trace.roles import ALLOCATING, has_role

# A pool or a reused buffer still has to be filled once.
_LIKELY_SHARE = 0.9
_POOL_SPEEDUP = 10
# No allocation of device memory takes this long. The call is then the first, and sets something up.
_START_UP_NS = 200_000_000
_PINNING_CALLS = r"HostAlloc|Host(Un)?[Rr]egister|MallocHost|AllocHost|HostMalloc|FreeHost|HostFree"


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.ALLOCATION)
    if not len(idle.row):
        return
    where = Whereabouts.during(evidence.analysis, idle)
    rows = evidence.analysis.host.calls.during(where.cover).row
    rows = rows[has_role(evidence.activity.call_role[rows], *ALLOCATING)]
    idle_ns = idle.spans.total
    lengths = idle.spans.lengths
    is_start_up = is_most(lengths[lengths > _START_UP_NS].sum(), idle_ns)
    title, fix = _advice(evidence, where, is_start_up)
    yield Advice(
        title,
        [
            f"It idles for {evidence.share(idle_ns)} in {calls_by_name(evidence.activity.calls, rows)}.",
            *_inside_mpi(evidence, where),
            *location_lines(where),
        ],
        fix,
        evidence.host_gain(idle_ns, round(_LIKELY_SHARE * idle_ns), "nine tenths of these calls go"),
        longest(idle.spans),
        whatif=Changes(host_speedup=tuple((name, _POOL_SPEEDUP) for name in leading_names(where.calls))),
    )


def _inside_mpi(evidence: Evidence, where: Whereabouts) -> Iterator[str]:
    if where.mpi_calls:
        in_mpi = intersect(where.cover, union(evidence.analysis.host.mpi_calls.during(where.cover).spans))
        yield f"MPI calls hold {percent(in_mpi.total, where.time_ns)} of that."
        yield from mpi_lines(evidence)


def _advice(evidence: Evidence, where: Whereabouts, is_start_up: bool) -> tuple[str, str]:
    """The title and the fix."""
    mpi = mpi_times(where)
    call = where.calls[0][0]
    if where.is_most(sum(time for _, time in mpi)):
        return (
            f"The GPU idles while buffers are set up, mostly by MPI in {' and '.join(leading_names(mpi))}",
            "MPI allocates and registers memory when it first uses a buffer. Do one exchange before the work that "
            "matters, and reuse the same buffers.",
        )
    if re.search(_PINNING_CALLS, call):
        return "The GPU idles while host memory is pinned", "Pin the buffers once, before the loop, and reuse them."
    if is_start_up:
        return (
            f"The GPU idles while the runtime or a library starts up, inside {call}",
            "A call this slow creates a context or loads a library, which happens once. Warm up before the work that "
            "matters, and study the later part with --window.",
        )
    title = "The GPU idles while memory is allocated or freed"
    if call.endswith("Async"):
        return title, evidence.words.choose(
            "The pool returns its memory at each synchronisation. Raise cudaMemPoolAttrReleaseThreshold."
        )
    return title, evidence.words.choose(
        "Allocate buffers once, before the loop, and reuse them; or use a pool such as cudaMallocAsync.",
        pytorch="PyTorch's caching allocator is missing its cache, as it does in the first steps. If that goes on, "
        "drop calls of torch.cuda.empty_cache(), and keep shapes fixed or set "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        directives="Map the arrays once, in a data region around the loop, so that no construct allocates them.",
    )
