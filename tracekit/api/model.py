"""`model`: sums on paper."""

from collections.abc import Callable
from typing import Any

from tracekit.analysis import paper
from tracekit.api.outputs import Report
from tracekit.options.fields import unknown
from tracekit.render import model as documents

_MODELS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "pipeline": (paper.model_pipeline, documents.pipeline_document),
    "roofline": (paper.model_roofline, documents.roofline_model_document),
    "tokens": (paper.model_tokens, documents.tokens_document),
}


def model(kind: str, **figures: str | float | None) -> Report[Any]:
    """Does the sums of `tracekit model KIND`. Each keyword is the flag of the same name."""
    if kind not in _MODELS:
        raise unknown("model", kind, _MODELS)
    compute, describe = _MODELS[kind]
    return Report(compute(figures), describe)
