"""Findings. Each rule id of `schema.findings.RULES` names a module here, which is that rule."""

from importlib import import_module

from tracekit.analysis.findings.finding import Evidence, Finding
from tracekit.schema.findings import RULES


def find_all(evidence: Evidence) -> list[tuple[str, Finding]]:
    """Every finding with its rule, greatest gain first."""
    found = [(rule, finding) for rule in RULES for finding in import_module(f"{__name__}.{rule}").find(evidence)]
    return sorted(found, key=lambda pair: -pair[1].gain_ns)
