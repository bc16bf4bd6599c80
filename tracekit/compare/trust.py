"""Whether one run's figures can bear a verdict."""

from tracekit.core.units import counted
from tracekit.schema.summary import AnyRun, Summary
from tracekit.trace.recorder import Topic

# Percentiles and intervals from fewer units than this mean little.
LEAST_REQUESTS = 10
# With more of its units lost, the rest may not stand for the run: the slowest are often the ones that go.
_MOST_DAMAGED_SHARE = 0.01


def has_warning(run: AnyRun, code: str) -> bool:
    return any(warning.code == code for warning in run.warnings)


def with_remedy(problem: str, run: Summary, topic: Topic) -> str:
    """The problem, then how the run's own profiler would record what is missing."""
    return f"{problem} {run.capture.how_to_record.get(topic, '')}".strip()


def why_kernels_are_hidden(run: Summary) -> str | None:
    if has_warning(run, "opaque_graphs"):
        return with_remedy("Graphs hide the kernels.", run, Topic.GRAPH_NODES)
    return None


def left_out(run: Summary, *reasons: str) -> int:
    """How many units left the statistics for these reasons."""
    return sum(run.coverage.left_out.get(reason, 0) for reason in reasons) if run.coverage else 0


def why_failed(run: Summary) -> str | None:
    """Ranges alone still time a program that used no GPU. Any other capture without device work has failed."""
    diagnosis = run.capture.diagnosis
    if diagnosis and (diagnosis.code != "cuda_not_traced" or run.requests.source == "capture"):
        return f"{run.capture.file} is a failed capture. {diagnosis.found} {diagnosis.cause}"
    return None


def why_untrusted(run: Summary) -> str | None:
    """Why the times in a capture that did not fail still cannot be relied on."""
    if has_warning(run, "clock_offset"):
        return (
            f"In {run.capture.file} the GPU's timestamps are offset from the CPU's, which moves time from one term to "
            "another. Record it again."
        )
    damaged = left_out(run, "damaged")
    if has_warning(run, "damaged_records") and damaged > _MOST_DAMAGED_SHARE * (run.requests.count + damaged):
        return (
            f"In {run.capture.file}, records are missing or impossible in {counted(damaged, run.requests.unit)}, so "
            "the rest may not stand for the run. Record it again."
        )
    return None


def why_too_short(run: Summary) -> str | None:
    if run.requests.count >= LEAST_REQUESTS:
        return None
    units = f"has {counted(run.requests.count, run.requests.unit)}, and a verdict needs {LEAST_REQUESTS}"
    if run.requests.source == "capture":
        units = f"has no repeating steps, and a verdict needs {LEAST_REQUESTS}"
    return f"{run.capture.file} {units}. Record a longer run, or choose other ranges with --request."
