"""How to make Nsight Systems record what a capture lacks."""

from tracekit.trace.recorder import Recorder, Topic


def _command(*flags: str) -> str:
    return " ".join(["nsys profile --trace=cuda,nvtx,osrt", *flags, "--export=sqlite -o run YOUR_PROGRAM"])


NSYS = Recorder(
    name="nsys",
    range_noun="NVTX range",
    tracing_option="--trace",
    advice={
        Topic.DEVICE_WORK: f"Record with: {_command()}",
        Topic.RANGES: "Add NVTX ranges to the program, and record with --trace=cuda,nvtx.",
        Topic.OS_CALLS: "Record with --trace=cuda,nvtx,osrt.",
        Topic.CPU_SAMPLES: "Record with --sample=process-tree.",
        Topic.OPERATORS: "In PyTorch, run under torch.autograd.profiler.emit_nvtx().",
        Topic.SHAPES: "In PyTorch, run under torch.autograd.profiler.emit_nvtx(record_shapes=True).",
        Topic.GPU_METRICS: "Record with --gpu-metrics-devices=all.",
        Topic.MEMORY_EVENTS: "Record with --cuda-memory-usage=true.",
        Topic.EVENT_RECORDS: "Record with --cuda-event-trace=true.",
        Topic.GRAPH_NODES: "Record with --cuda-graph-trace=node.",
        Topic.MPI_CALLS: "Record with --trace=cuda,nvtx,osrt,mpi.",
        Topic.LOST_RECORDS: "Synchronise the GPU before the program or the capture range ends, and record with "
        "--cuda-flush-interval=1000.",
        Topic.NEWER_DRIVER: "Install an nsys at least as new as the driver (on WSL2, update the Windows driver too), "
        f"then: {_command()}",
        Topic.FORKED_PROCESSES: f"Record with: {_command('--trace-fork-before-exec=true')}",
    },
)
