"""How to make PyTorch's profiler record what a trace lacks."""

from tracekit.trace.recorder import Recorder, Topic

_BOTH_SIDES = "Record with torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])."

TORCH_PROFILER = Recorder(
    name="torch.profiler",
    range_noun="annotation",
    tracing_option="its activities",
    advice={
        Topic.DEVICE_WORK: _BOTH_SIDES,
        Topic.OPERATORS: _BOTH_SIDES,
        Topic.RANGES: "Give the profiler a schedule and call its step() after each step, or mark the work with "
        "torch.profiler.record_function.",
        Topic.PYTHON_FRAMES: "Record with with_stack=True.",
        Topic.SHAPES: "Record with record_shapes=True.",
        Topic.MEMORY_EVENTS: "Record with profile_memory=True.",
        Topic.EVENT_RECORDS: "Record with experimental_config=torch.profiler._ExperimentalConfig("
        "enable_cuda_sync_events=True).",
        Topic.LOST_RECORDS: "Call torch.cuda.synchronize() before the profiler stops, and record fewer steps.",
        Topic.NEWER_DRIVER: "Install a PyTorch build that supports this GPU and driver, and record again.",
        Topic.FORKED_PROCESSES: f"Start the profiler in the process that uses the GPU. {_BOTH_SIDES}",
    },
)
