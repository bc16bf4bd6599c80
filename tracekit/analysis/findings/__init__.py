"""Findings. Each rule id of `schema.findings.RULES` names a module here, whose `find` is that rule.

The other modules hold what rules share. Start from `evidence.py`, which is their input, and `advice.py`, their output.
"""

from importlib import import_module

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.blocks import together
from tracekit.schema.findings import RULES


def find_all(evidence: Evidence) -> list[tuple[str, Advice]]:
    """The advice of every rule with that rule's id, greatest likely gain first."""
    together(lambda: evidence.claims, lambda: evidence.kernel_work, rows=len(evidence.ops))
    found = [
        (rule, advice) for rule in RULES for advice in evidence.advice_of(import_module(f"{__name__}.{rule}").find)
    ]
    return sorted(found, key=lambda pair: (-pair[1].gain.likely_ns, -pair[1].gain.bound_ns))
