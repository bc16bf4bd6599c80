"""Python frames, without the folders, which can name a person or a project."""

import re
import sys
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import Ints, expand, prefix_sums, run_heads
from tracekit.core.columns import coded, null_of
from tracekit.read.kineto.events import NULL
from tracekit.read.kineto.source import Source, parsed
from tracekit.trace.tables import Columns

MODULE_PREFIX = "nn.Module: "

_FUNCTION = re.compile(r"(?P<path>.*)\((?P<line>\d{1,9})\): (?P<name>.*)", re.DOTALL)
_BUILT_IN = re.compile(r"<built-in (?:function|method) (?P<name>[^ >]+)(?: of (?P<owner>\S+) object at)?")
# Owners that say nothing about a built-in method.
_ANONYMOUS_OWNER = re.compile(r"type|PyCapsule|module|pybind11_builtins\..*")
# A folder's name is published only if it is one of these.
_PACKAGE = re.compile(
    r"torch(audio|data|rec|vision)?|triton|transformers|transformer_engine|accelerate|datasets|diffusers|tokenizers|"
    r"peft|trl|timm|deepspeed|megatron|apex|(pytorch_)?lightning|vllm|sglang|sgl_kernel|tensorrt_llm|flash_attn|"
    r"flashinfer|xformers|aiter|ray|numpy|scipy|pandas|sklearn|PIL|cv2|tqdm|wandb"
)
_INSTALLED = ("site-packages", "dist-packages")
_MADE_BY_TORCH = re.compile(r"torchinductor|<eval_with_key>")
_PYTHONS_OWN = re.compile(r"<(frozen |string>)|(.*/)?lib(64)?/python3[\d.]*/", re.IGNORECASE)


class _Frame(NamedTuple):
    name: str | None
    file: str | None = None
    line: int = null_of(np.int32)
    package: str | None = None


def read_python_frames(source: Source) -> Columns:
    events = source["python"]
    if not len(events):
        return _from_call_stacks(source)
    labels = [label or "" for label in events.values("name")]
    is_function = np.array([not label.startswith(MODULE_PREFIX) for label in labels], bool)
    rows = np.flatnonzero(is_function[events["name"]])
    placed = {name: values[rows] for name, values in (source.spans(events) | source.threads(events)).items()}
    return placed | _described(labels, events["name"][rows])


def _from_call_stacks(source: Source) -> Columns:
    """Until 2022 a trace had no frames, but each operator had its stack. Each frame then lasts as its operator does."""
    events = source["operators"]
    stacks = [_stack(parsed(text)) for text in events.values("call_stack")]
    depths = np.array([len(stack) for stack in stacks], np.int64)
    rows = np.flatnonzero((depths[events["call_stack"]] > 0) & (events["start"] != NULL))
    rows = rows[np.lexsort((-events["end"][rows], events["start"][rows], events["thread"][rows]))]
    # An operator that another one called repeats that one's stack.
    stack, thread = events["call_stack"][rows], events["thread"][rows]
    heads = np.flatnonzero(run_heads(thread, stack))
    last_end = np.maximum.reduceat(events["end"][rows], heads) if len(heads) else heads
    rows, stack = rows[heads], stack[heads]

    first = prefix_sums(depths)[stack]
    run, label = expand(first, first + depths[stack])
    placed = {name: values[rows[run]] for name, values in (source.spans(events) | source.threads(events)).items()}
    placed["end_ns"] = np.where(last_end == NULL, NULL, last_end - source.origin_ns)[run]
    return placed | _described([frame for stack in stacks for frame in stack], label)


def _stack(text: object) -> list[str]:
    """The frames of a "Call stack", outermost first."""
    return [frame for frame in reversed(text.split(";")) if frame] if isinstance(text, str) else []


def _described(labels: list[str], codes: Ints) -> Columns:
    frames = [_frame(label) for label in labels]
    columns = {
        field: coded(codes, [getattr(frame, field) for frame in frames]) for field in ("name", "file", "package")
    }
    return columns | {"line": np.array([frame.line for frame in frames], np.int32)[codes]}


def _frame(label: str) -> _Frame:
    if match := _BUILT_IN.match(label):
        owner = match["owner"]
        named = owner and not _ANONYMOUS_OWNER.fullmatch(owner)
        return _Frame(f"{owner.rpartition('.')[2]}.{match['name']}" if named else match["name"], package="python")
    if match := _FUNCTION.fullmatch(label):
        path = match["path"].replace("\\", "/")
        return _Frame(match["name"], path.rpartition("/")[2], int(match["line"]), _package(path))
    return _Frame(re.split(r"[/\\]", label)[-1] or None)


def _package(path: str) -> str | None:
    """The profiler shortens a path that lies on sys.path, so a library's may begin with its package."""
    parts = path.split("/")
    installed = next((place for place, part in enumerate(parts) if part in _INSTALLED), None)
    folders = parts[:-1] if installed is None else parts[installed + 1 : -1][:1]
    if known := next((folder for folder in folders if _PACKAGE.fullmatch(folder)), None):
        return known
    if installed is not None:
        return _INSTALLED[0]
    if _MADE_BY_TORCH.search(path):
        return "torch"
    return "python" if _PYTHONS_OWN.match(path) or parts[0].removesuffix(".py") in sys.stdlib_module_names else None
