"""Findings. Each module named in RULES is one rule, and its name is the rule's stable id."""

from importlib import import_module

from tracekit.analysis.findings.finding import Evidence, Finding

RULES = (
    "pageable_memory",
    "blocking_calls",
    "same_stream",
    "default_stream",
    "late_prefetch",
    "transfer_bound",
    "tiny_copies",
    "slow_link",
    "migration",
    "launch_bound",
    "late_host",
    "allocation",
    "module_load",
    "small_grid",
    "exposed_communication",
    "unseen_dependency",
    "queueing",
    "batch_dwell",
    "memory_growth",
    "failed_calls",
    "warm_up",
    "profiler_overhead",
    "idle_outside_requests",
)


def find_all(evidence: Evidence) -> list[tuple[str, Finding]]:
    """Every finding with its rule, greatest gain first."""
    found = [(rule, finding) for rule in RULES for finding in import_module(f"{__name__}.{rule}").find(evidence)]
    return sorted(found, key=lambda pair: -pair[1].gain_ns)
