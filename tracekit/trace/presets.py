"""The ranges that known stacks put around a batch or a step."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    stack: str
    pattern: str
    unit: str
    # Each distinct name is a different program, and only the heaviest one is the step.
    one_name: bool = False
    # A request takes part in every step of its life.
    continuous: bool = False
    # Captures how many requests of a step are in prefill, and how many in decode.
    phases: str | None = None


# Outermost first: the servers run TensorRT or ONNX Runtime inside their own ranges.
PRESETS = (
    Preset(
        "TensorRT-LLM",
        r"\[Executor\] _forward_step(?: \d+|:).*",
        "step",
        continuous=True,
        phases=r"(\d+) ctx reqs.*?(\d+) gen reqs",
    ),
    Preset(
        "vLLM",
        r"execute_(?:\d+_)?context_\d+\(.*\)_generation_\d+\(.*\)",
        "step",
        continuous=True,
        phases=r"context_(\d+).*generation_(\d+)",
    ),
    Preset("vLLM", r"execute_new_\d+_cached_\d+", "step", continuous=True),
    Preset("vLLM", r"gpu_model_runner: forward", "step", continuous=True),
    # Some builds of SGLang put vLLM's label around this one.
    Preset(
        "SGLang",
        r"step\[[A-Z_]+ bs=\d+.*\]",
        "step",
        continuous=True,
        phases=r"step\[(?:EXTEND bs=(\d+)|DECODE bs=(\d+))",
    ),
    Preset("SGLang", r"scheduler\.run_batch", "step", continuous=True),
    Preset("PyTorch", r"ProfilerStep#\d+", "step"),
    Preset("Triton", r"BackendThread .+", "batch"),
    Preset("Triton", r"Run \S+_\d+(?:_\d+)?", "batch"),
    # DeepStream launches the inference on another thread than the one that has `buffer_process`.
    Preset("DeepStream", r".*queueInput batch_num=\d+", "batch"),
    Preset("DeepStream", r".*buffer_process batch_num=\d+", "batch"),
    Preset("ONNX Runtime", r"Batch-.* Forward", "batch"),
    Preset("TensorRT", r"ExecutionContext::enqueueV\d", "batch"),
    Preset("TensorRT", r"ExecutionContext::enqueue", "batch"),
    Preset("JAX", r"XlaModule:#.*hlo_module=.*#", "step", one_name=True),
)

# The names that docs/recording.md suggests, which need no flag.
OWN_REQUEST = r"request (?P<id>\S+)"
OWN_BATCH = r"batch \S+ ids=(?P<ids>.*)"


def preset_of(name: str) -> Preset | None:
    return next((preset for preset in PRESETS if re.fullmatch(preset.pattern, name)), None)
