"""The metrics that are read from Nsight Compute, and the labels that its details page shows for them."""

import re
from functools import cache

# Operations in one instruction. Half precision works on pairs, as do the `2` forms of compute capability 10.
WEIGHTS = {
    "fp64": {"dadd": 1, "dmul": 1, "dfma": 2},
    "fp32": {"fadd": 1, "fmul": 1, "ffma": 2, "fadd2": 2, "fmul2": 2, "ffma2": 4},
    "fp16": {"hadd": 2, "hmul": 2, "hfma": 4},
}
DURATION = "gpu__time_duration.sum"
DRAM_SHARE = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"
DRAM_CLOCK = "dram__cycles_elapsed.avg.per_second"
SM_COUNT = "launch__sm_count"
BUSY = {
    "sm": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
}
# By level, from older versions of ncu to newer ones.
CACHE_COUNTERS = {
    "l2": ("lts__t_bytes", "derived__lts__lts2xbar_bytes"),
    "l1": ("l1tex__t_bytes", *(f"derived__l1tex__lsu_writeback_bytes{tail}" for tail in ("_mem_lgds", "_mem_lg", ""))),
}
TENSOR_SHARE = re.compile(r"sm__(?:pipe_tensor\w*_cycles_active|inst_executed_pipe_tensor\w*)\.avg\.pct\w+")
TENSOR_INSTRUCTIONS = re.compile(r"sm__inst_executed_pipe_tensor\w*\.sum")
PIPE_SHARE = re.compile(r"sm__inst_executed_pipe_(?:fma_type_)?(?P<precision>fp16|fp64)\.avg\.pct\w+")

_INSTRUCTION = "__sass_thread_inst_executed_op_{}_pred_on"
_WEIGHT_OF = {kind: weight for weights in WEIGHTS.values() for kind, weight in weights.items()}
_TENSOR_ACTIVE = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"
_LABELS = {
    "duration": DURATION,
    "dram throughput": DRAM_SHARE,
    "dram__throughput.avg.pct_of_peak_sustained_elapsed": DRAM_SHARE,
    "compute (sm) throughput": BUSY["sm"],
    "achieved occupancy": BUSY["occupancy"],
    "# sms": SM_COUNT,
    "sm frequency": "sm__cycles_elapsed.avg.per_second",
    "dram frequency": DRAM_CLOCK,
    "dram bandwidth": "dram__bytes.sum.per_second",
    "theoretical dram bytes accessible": "dram__bytes.sum.peak_sustained",
    "l2 cache bandwidth": "derived__lts__lts2xbar_bytes.sum.per_second",
    "l1 cache bandwidth (global/local)": "derived__l1tex__lsu_writeback_bytes.sum.per_second",
    "l1/tex cache bandwidth": "derived__l1tex__lsu_writeback_bytes.sum.per_second",
    "tensor (all)": _TENSOR_ACTIVE,
    "sm: pipe tensor cycles active": _TENSOR_ACTIVE,
}
_TENSOR_LABELS = {"tensor operations per cycle": "per_cycle_elapsed", "theoretical tensor operations": "peak_sustained"}
_COUNTERS = "|".join(
    (
        r"(?:derived__)?sm(?:sp)?" + _INSTRUCTION.format("[dfh](?:add|mul|fma)2?") + r"(?:_x\d)?",
        r"sm__ops_path_tensor_\w+|dram__bytes\w*",
        *(counter for counters in CACHE_COUNTERS.values() for counter in counters),
    )
)
_WANTED = re.compile(
    rf"(?:{_COUNTERS})(?:\.sum(?:\.(?:per_second|per_cycle_elapsed|peak_sustained))?)?"
    r"|(?:sm|smsp|gpc|dram)__cycles_elapsed\.avg(?:\.per_second)?"
)


def instruction_counter(unit: str, kind: str) -> str:
    """The counter of one kind of instruction, such as the `ffma` of every `smsp`."""
    return unit + _INSTRUCTION.format(kind)


def weighted_counter(unit: str, kind: str) -> str:
    """ncu's own product of instructions and their weight: per cycle for `smsp`, and at the peak for `sm`."""
    return f"derived__{instruction_counter(unit, kind)}_x{_WEIGHT_OF[kind]}"


@cache
def metric_name(label: str, unit: str, chart: str = "") -> str | None:
    """None for a metric that is not read. `chart` labels the part of a chart that the metric stands in."""
    label = label.lower()
    if label == "memory throughput" and unit != "%":
        label = "dram bandwidth"
    name = _LABELS.get(label) or _instruction_label(label, unit) or _tensor_label(label, chart.lower()) or label
    patterns = (_WANTED, TENSOR_SHARE, TENSOR_INSTRUCTIONS, PIPE_SHARE)
    return name if name in _LABELS.values() or any(pattern.fullmatch(name) for pattern in patterns) else None


def _instruction_label(label: str, unit: str) -> str | None:
    match = re.match(r"(theoretical )?predicated-on (\w+) (operations|thread instructions)", label)
    if not match or match[2] not in _WEIGHT_OF:
        return None
    is_peak, kind = match[1], match[2]
    # Some labels say instructions where they hold operations. Only the unit then tells, by losing its "/cycle".
    if match[3] == "operations" or (unit == "inst" and _WEIGHT_OF[kind] > 1):
        return weighted_counter("sm" if is_peak else "smsp", kind)
    if is_peak:
        return instruction_counter("sm", kind) + ".sum.peak_sustained"
    return instruction_counter("smsp", kind) + ".sum.per_cycle_elapsed"


def _tensor_label(label: str, chart: str) -> str | None:
    """The chart's label spells the counter, as in `DRAM Roofline (Src:fp16 Dst:fp32 Sparsity:off)`."""
    path = re.search(r"\(([^()]*src:[^()]*)\)", chart)
    if label not in _TENSOR_LABELS or not path:
        return None
    return f"sm__ops_path_tensor_{'_'.join(re.findall('[a-z0-9]+', path[1]))}.sum.{_TENSOR_LABELS[label]}"
