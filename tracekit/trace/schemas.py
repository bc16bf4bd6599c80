"""The Arrow tables of a trace. Each column's description is in its field's metadata, and in docs/tables.md."""

from typing import NamedTuple

import pyarrow as pa

from tracekit.schema.vocabulary import Kind, Memory, Metric, Record
from tracekit.trace.hardware import Link, Vendor
from tracekit.trace.roles import OVERHEAD_CAUSES, Category, Role

TEXT = pa.dictionary(pa.int32(), pa.string())
CHOICE = pa.dictionary(pa.int8(), pa.string())
I8, I32, I64, FLAG = pa.int8(), pa.int32(), pa.int64(), pa.bool_()


def _table(description: str, *columns: tuple[str, pa.DataType, str]) -> pa.Schema:
    fields = [pa.field(name, kind, metadata={"description": meaning}) for name, kind, meaning in columns]
    return pa.schema(fields, metadata={"description": description})


_START = ("start_ns", I64, "Start, from the beginning of the capture.")
_END = ("end_ns", I64, "End.")
_TIME = ("time_ns", I64, "When, from the beginning of the capture.")
_PID = ("pid", I32, "Process.")
_TID = ("tid", I32, "Thread.")
_DEVICE = ("device", I32, "The GPU: its CUDA ordinal if all processes agree on it, and otherwise the profiler's id.")
_STREAM = ("stream", I64, "Stream, unique within the process.")
_CORRELATION = ("correlation", I64, "With `pid`, ties the row to its CUDA call.")
_EVENT = ("event", I64, "The CUDA event, unique within the process.")
_RECORDING = ("recording", I64, "Which recording of the event, where the capture says.")

SCHEMAS = {
    "operations": _table(
        "Everything that ran on a device, by device and then start.",
        _START,
        _END,
        ("record", CHOICE, "`kernel`, `graph` (a whole-graph launch), `copy` or `memset`."),
        ("kind", CHOICE, "`kernel`, `communication`, `transfer_in`, `transfer_out` or `device_memory`."),
        ("name", TEXT, "The demangled kernel name, or the direction of a copy."),
        _PID,
        _DEVICE,
        _STREAM,
        _CORRELATION,
        ("bytes", I64, "Size of a copy or memset."),
        ("source", CHOICE, "The memory that a copy reads: `pageable`, `pinned`, `device`, `managed` and others."),
        ("destination", CHOICE, "The memory that a copy or a memset writes."),
        ("migration", FLAG, "True for a unified-memory migration."),
        *((f"grid_{axis}", I32, f"A kernel's blocks along {axis}.") for axis in "xyz"),
        *((f"block_{axis}", I32, f"Threads per block along {axis}.") for axis in "xyz"),
        ("registers", I32, "Registers per thread."),
        ("shared_bytes", I32, "Static and dynamic shared memory per block."),
        (
            "sm_count",
            I32,
            "The multiprocessors of a kernel's green context or MIG slice; null if it has the whole GPU.",
        ),
        ("damaged", FLAG, "True if the record was impossible. The row then has no length, and stands at its launch."),
    ),
    "calls": _table(
        "CUDA or HIP runtime and driver calls, by thread and then start.",
        _START,
        _END,
        ("name", TEXT, "The function, without version and per-thread-stream suffixes."),
        _PID,
        _TID,
        ("correlation", I64, "With `pid`, ties the call to what it launched."),
        ("result", I64, "The return value; 0 is success."),
        ("role", CHOICE, "What the function does: `launch`, `stream_sync`, `allocation` and others."),
    ),
    "ranges": _table(
        "NVTX ranges, or PyTorch's annotations, operators and modules, by thread and then start, outer ones first.",
        _START,
        ("end_ns", I64, "End; null if the range never closed."),
        ("name", TEXT, "The text or registered string."),
        _PID,
        _TID,
        ("end_tid", I32, "The thread that ended it."),
        ("pushed", FLAG, "True for push/pop, false for start/end."),
        ("domain", TEXT, "The domain's name; null for the default domain."),
        ("payload", TEXT, "A number in decimal, or JSON."),
        ("category", CHOICE, "`annotation` (the program's own), `operator` (PyTorch's) or `module` (an `nn.Module`)."),
        ("operator", TEXT, "An operator's bare name, such as `aten::mm`; null for other ranges."),
        ("shapes", TEXT, "The sizes of its inputs as JSON, such as `[[64,128],[128,32],[]]`."),
        ("input_types", TEXT, 'Their types as JSON, such as `["float","c10::BFloat16","Scalar"]`.'),
        ("arguments", TEXT, 'The values of its scalar inputs as JSON, such as `["","[2, 2]","False"]`.'),
        ("sequence", I64, "Autograd's number, which a forward operator shares with its backward one."),
    ),
    "python_frames": _table(
        "Calls of Python functions, by thread and then start, outer ones first.",
        _START,
        _END,
        ("name", TEXT, "The function."),
        ("file", TEXT, "The name of its file, without the folder; null for a built-in."),
        ("line", I32, "The line that the profiler gives, usually the function's first."),
        ("package", TEXT, "A well-known library such as `torch`, `site-packages` for another, or `python`; else null."),
        _PID,
        _TID,
    ),
    "mpi_calls": _table(
        "Calls into MPI, by thread and then start.",
        _START,
        _END,
        ("name", TEXT, "The function."),
        _PID,
        _TID,
        ("bytes", I64, "The size of the message."),
        ("peer", I32, "The other rank of a send or a receive."),
    ),
    "host_callbacks": _table(
        "Host functions that ran in a stream's order and held it up, by start.",
        _START,
        _END,
        ("name", TEXT, "The function; null if the capture does not name it."),
        _PID,
        _DEVICE,
        _STREAM,
        _CORRELATION,
    ),
    "collectives": _table(
        "What PyTorch says about communication kernels, by process and then correlation.",
        _PID,
        _CORRELATION,
        ("name", TEXT, "The collective, such as `allreduce`."),
        ("group", TEXT, "The name of its process group."),
        ("group_size", I32, "The ranks that take part."),
        ("bytes", I64, "The larger of its input and its output."),
    ),
    "marks": _table(
        "NVTX marks, by thread and then time.",
        _TIME,
        ("name", TEXT, "The text or registered string."),
        _PID,
        _TID,
        ("domain", TEXT, "As in `ranges`."),
        ("payload", TEXT, "As in `ranges`."),
    ),
    "synchronizations": _table(
        "What each synchronising call waited for, by start. The call's name tells its type.",
        _START,
        _END,
        _PID,
        _DEVICE,
        ("stream", I64, "The stream that waits or is waited for; null if none."),
        _CORRELATION,
        _EVENT,
        _RECORDING,
    ),
    "events": _table(
        "Recordings of CUDA events, by process and then correlation.",
        _PID,
        _DEVICE,
        _STREAM,
        _CORRELATION,
        _EVENT,
        _RECORDING,
    ),
    "overhead": _table(
        "Time that the profiler or the driver took on a host thread, by thread and then start.",
        _START,
        _END,
        ("cause", CHOICE, "`flush` (of the profiler's buffers), `profiler`, `module_load` or `command_buffer_full`."),
        _PID,
        _TID,
    ),
    "os_calls": _table(
        "Calls into the OS runtime libraries, by thread and then start.",
        _START,
        _END,
        ("name", TEXT, "The function."),
        _PID,
        _TID,
    ),
    "samples": _table(
        "CPU samples, by thread and then time.",
        _TIME,
        ("sample", I64, "Ties the sample to its `frames`."),
        _PID,
        _TID,
    ),
    "frames": _table(
        "The call stacks of CPU samples, by sample and then depth.",
        ("sample", I64, "The sample."),
        ("depth", I32, "0 is the running function."),
        ("function", TEXT, "The symbol; null if it was not resolved."),
        ("module", TEXT, "The file name of its library, without the folder."),
    ),
    "scheduling": _table(
        "Threads going on and off a CPU, by thread and then time.",
        _TIME,
        ("running", FLAG, "True when the thread goes on."),
        _PID,
        _TID,
    ),
    "memory_events": _table(
        "Allocations and releases, by time.",
        _TIME,
        _PID,
        _DEVICE,
        ("bytes", I64, "Size; negative for a release."),
        ("memory", CHOICE, "As `source` in `operations`."),
        _CORRELATION,
    ),
    "gpu_metrics": _table(
        "Sampled GPU activity, by device, metric and time. Each sample describes the time until the next.",
        _TIME,
        _DEVICE,
        ("metric", CHOICE, "`sm`, `tensor`, `dram_read`, `dram_write`, `pcie_in` or `pcie_out`."),
        ("percent", I64, "Of the unit's peak."),
    ),
    "streams": _table(
        "CUDA streams, by process and then id.",
        _PID,
        _STREAM,
        ("context", I64, "Its context."),
        ("type", CHOICE, "`legacy_default`, `blocking`, `non_blocking` or `unknown`."),
    ),
    "devices": _table(
        "The GPUs that the capture lists, by id.",
        _DEVICE,
        ("name", TEXT, "The model."),
        ("uuid", TEXT, "Without the `GPU-` prefix."),
        ("bus_id", TEXT, "The PCI address."),
        ("ambiguous", FLAG, "True if the id names another GPU when read as a CUDA ordinal."),
        ("copy_engines", I64, "Copies that can run beside a kernel."),
        ("sm_count", I64, "Multiprocessors."),
        ("memory_bytes", I64, "Device memory."),
        ("memory_bytes_per_s", I64, "Peak memory bandwidth."),
        ("clock_hz", I64, "Core clock."),
        ("compute_major", I64, "Compute capability, major."),
        ("compute_minor", I64, "Compute capability, minor."),
        ("warps_per_sm", I64, "Resident warps that a multiprocessor can hold."),
        ("blocks_per_sm", I64, "Resident blocks that it can hold."),
        ("registers_per_sm", I64, "Its registers."),
        ("shared_bytes_per_sm", I64, "Its shared memory."),
        ("vendor", CHOICE, "`nvidia`, `amd` or `unknown`."),
        ("link", CHOICE, "How it reaches the host's memory: `pcie`, `nvlink_c2c`, `integrated` or `unknown`."),
        ("pcie_generation", I64, "The newest that the model supports; its slot may be older or narrower."),
    ),
    "diagnostics": _table(
        "The profiler's own messages. Their text can hold paths, so no output quotes it.",
        ("severity", CHOICE, "`info`, `warning`, `error` or `verbose`."),
        ("topic", TEXT, "`lost_events`, `dropped_at_stop`, `cupti_error`, `driver_too_new`, `no_sampling`, or null."),
        ("text", TEXT, "The message."),
        _PID,
    ),
}

# The labels of each CHOICE column. A label's code is its place here.
CHOICES = {
    ("operations", "record"): Record.labels(),
    ("operations", "kind"): Kind.labels(),
    ("operations", "source"): Memory.labels(),
    ("operations", "destination"): Memory.labels(),
    ("calls", "role"): Role.labels(),
    ("ranges", "category"): Category.labels(),
    ("overhead", "cause"): list(OVERHEAD_CAUSES),
    ("memory_events", "memory"): Memory.labels(),
    ("gpu_metrics", "metric"): Metric.labels(),
    ("streams", "type"): ["legacy_default", "blocking", "non_blocking", "unknown"],
    ("devices", "vendor"): Vendor.labels(),
    ("devices", "link"): Link.labels(),
    ("diagnostics", "severity"): ["info", "warning", "error", "verbose"],
}

# Columns of the longest tables whose values are mostly far smaller than their type. They are stored as narrow as fits.
NARROW = {
    "operations": (
        *("stream", "correlation", "bytes", "registers", "shared_bytes"),
        *(f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"),
    ),
    "calls": ("correlation", "result"),
    "synchronizations": ("stream", "correlation", "event"),
    "events": ("stream", "correlation", "event"),
}

# The columns in which no row may be null. A row with no name is given one.
_NAMED_ON_THREAD = ("name", "pid", "tid")
REQUIRED = {
    "operations": ("record", "kind", "name", "pid"),
    "calls": _NAMED_ON_THREAD,
    "ranges": _NAMED_ON_THREAD,
    "python_frames": _NAMED_ON_THREAD,
    "mpi_calls": _NAMED_ON_THREAD,
    "marks": _NAMED_ON_THREAD,
    "os_calls": _NAMED_ON_THREAD,
    "overhead": ("cause", "pid", "tid"),
    "samples": ("pid", "tid"),
    "scheduling": ("pid", "tid"),
    "gpu_metrics": ("device", "metric", "percent"),
    "devices": ("device",),
}


class Order(NamedTuple):
    """Rows are sorted by `groups`, then by `key`, then longest first if `outer_first`, then by `ties`."""

    groups: tuple[str, ...]
    key: str
    ties: tuple[str, ...] = ()
    outer_first: bool = False


_THREAD = ("pid", "tid")
ORDERS = {
    "operations": Order(("device",), "start_ns", ("end_ns", "pid", "stream", "correlation", "record", "bytes")),
    "calls": Order(_THREAD, "start_ns", ("correlation",), outer_first=True),
    "ranges": Order(_THREAD, "start_ns", outer_first=True),
    "python_frames": Order(_THREAD, "start_ns", outer_first=True),
    "mpi_calls": Order(_THREAD, "start_ns", outer_first=True),
    "host_callbacks": Order((), "start_ns", ("pid", "correlation")),
    "collectives": Order(("pid",), "correlation"),
    "marks": Order(_THREAD, "time_ns"),
    "synchronizations": Order((), "start_ns", ("pid", "correlation")),
    "events": Order(("pid",), "correlation", ("event",)),
    "overhead": Order(_THREAD, "start_ns", outer_first=True),
    "os_calls": Order(_THREAD, "start_ns", outer_first=True),
    "samples": Order(_THREAD, "time_ns", ("sample",)),
    "frames": Order(("sample",), "depth"),
    "scheduling": Order(_THREAD, "time_ns", ("running",)),
    "memory_events": Order((), "time_ns", ("pid", "correlation", "bytes")),
    "gpu_metrics": Order(("device", "metric"), "time_ns"),
    "streams": Order(("pid",), "stream"),
    "devices": Order((), "device"),
}

POWER = _table(
    "Power readings, from any log.",
    ("time_ns", I64, "When. In a result, on the capture's clock, or else from the first reading."),
    ("sensor", TEXT, "The GPU's index, a rail's name, or `system`."),
    ("watts", pa.float64(), "The instant reading where the log has one."),
    ("counter_j", pa.float64(), "The cumulative energy counter."),
    ("limit_w", pa.float64(), "The power cap."),
    ("temperature_c", pa.float64(), "The GPU's temperature."),
    ("clock_mhz", pa.float64(), "The multiprocessors' clock."),
    ("throttle", I64, "NVML's clock event bits, unknown ones included."),
)
