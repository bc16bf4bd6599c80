"""Turns Nsight Compute's metrics into operations, bytes and peaks."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean

from tracekit.trace.counters import Counted, Shape

# Operations in one instruction. Half precision works on pairs, as do the `2` forms of compute capability 10.
_WEIGHTS = {
    "fp64": {"dadd": 1, "dmul": 1, "dfma": 2},
    "fp32": {"fadd": 1, "fmul": 1, "ffma": 2, "fadd2": 2, "fmul2": 2, "ffma2": 4},
    "fp16": {"hadd": 2, "hmul": 2, "hfma": 4},
}
_DURATION, _DRAM_SHARE = "gpu__time_duration.sum", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"
_BUSY = {
    "sm": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
}
_SM_COUNT, _SM_CLOCK = "launch__sm_count", "sm__cycles_elapsed.avg.per_second"
# The details page shows labels in place of names.
_LABELS = {
    "duration": _DURATION,
    "dram throughput": _DRAM_SHARE,
    "compute (sm) throughput": _BUSY["sm"],
    "achieved occupancy": _BUSY["occupancy"],
    "# sms": _SM_COUNT,
    "sm frequency": _SM_CLOCK,
}
_TENSOR = re.compile(
    r"sm__ops_path_tensor_(?P<unit>op_\w+?_)?src_(?P<type>[a-z]+\d+)\w*?(?:_sparsity_(?P<sparse>on|off))?(?=\.sum)"
)
_TENSOR_USE = re.compile(
    r"sm__(?:pipe_tensor\w*_cycles_active\.avg\.pct\w+|inst_executed_pipe_tensor\w*\.(?:sum|avg\.pct\w+))"
)
_PIPE_USE = re.compile(r"sm__inst_executed_pipe_(?:fma_type_)?(?P<precision>fp16|fp64)\.avg\.pct\w+")
# Compilers also use the half-precision pipe to move constants, so a little activity is no arithmetic.
_BUSY_PIPE = 0.1
_WANTED = re.compile(
    r"(?:(?:derived__)?sm(?:sp)?__sass_thread_inst_executed_op_[dfh](?:add|mul|fma)2?_pred_on(?:_x\d)?|sm__ops_path_tensor_\w+"
    r"|dram__bytes\w*|(?:lts|l1tex)__t_bytes)(?:\.sum(?:\.(?:per_second|per_cycle_elapsed|peak_sustained))?)?"
    r"|(?:sm|smsp|gpc|dram)__cycles_elapsed\.avg(?:\.per_second)?"
)


def name_of(label: str, unit: str) -> str:
    label = label.lower()
    return "dram__bytes.sum.per_second" if label == "memory throughput" and unit != "%" else _LABELS.get(label, label)


def is_wanted(name: str) -> bool:
    return name in _LABELS.values() or any(one.fullmatch(name) for one in (_WANTED, _TENSOR_USE, _PIPE_USE))


class _Launch:
    def __init__(self, values: Mapping[str, float]) -> None:
        self.values = values
        clocks = (values.get(f"{unit}__cycles_elapsed.avg.per_second") for unit in ("sm", "smsp", "gpc"))
        self.clock = next(filter(None, clocks), None)
        cycles = values.get("sm__cycles_elapsed.avg")
        self.seconds = values.get(_DURATION) or (cycles / self.clock if cycles and self.clock else None)

    def total(self, counter: str) -> float | None:
        """From whichever of the sum and its rates was recorded."""
        lasting = {
            "": 1,
            ".per_second": self.seconds,
            ".per_cycle_elapsed": self.seconds and self.clock and self.seconds * self.clock,
        }
        for suffix, factor in lasting.items():
            if factor and (name := f"{counter}.sum{suffix}") in self.values:
                return self.values[name] * factor
        return None

    def instructions(self, kind: str, weight: int) -> float | None:
        stem = f"__sass_thread_inst_executed_op_{kind}_pred_on"
        for unit in ("smsp", "sm"):
            if (count := self.total(unit + stem)) is not None:
                return count * weight
        per_cycle = self.values.get(f"derived__smsp{stem}_x{weight}")
        return per_cycle * self.seconds * self.clock if per_cycle is not None and self.seconds and self.clock else None

    def dram_bytes(self) -> float | None:
        for parts in (("",), ("_read", "_write"), ("_op_read", "_op_write")):
            sums = [self.total(f"dram__bytes{part}") for part in parts]
            if None not in sums:
                return sum(filter(None, sums))
        return None

    def peak(self, counter: str, clock: float | None, weight: int = 1) -> float | None:
        per_cycle = self.values.get(f"{counter}.sum.peak_sustained")
        return weight * per_cycle * clock if per_cycle and clock else None

    def figures(self) -> dict[tuple[str, str], float | None]:
        dram, share, values = self.dram_bytes(), self.values.get(_DRAM_SHARE), self.values
        peak_bytes = self.peak("dram__bytes", values.get("dram__cycles_elapsed.avg.per_second"))
        # A share is printed with two decimals, so a small one would give a rough peak.
        if not peak_bytes and dram and self.seconds and share and share >= 0.01:
            peak_bytes = dram / self.seconds / share
        found = {("own", "seconds"): self.seconds, ("own", "dram"): dram, ("own", "peak"): peak_bytes}
        found |= {("cache", "l2"): self.total("lts__t_bytes"), ("cache", "l1"): self.total("l1tex__t_bytes")}
        found |= {("facts", "sm_count"): values.get(_SM_COUNT), ("facts", "clock_hz"): self.clock}
        found |= {("busy", name): values.get(metric) for name, metric in _BUSY.items()}
        found["busy", "tensor"] = max(
            (min(value, 1) for name, value in values.items() if _TENSOR_USE.fullmatch(name)), default=None
        )
        for match in filter(None, map(_PIPE_USE.fullmatch, values)):
            key = "pipes", match["precision"]
            found[key] = max(found.get(key) or 0, values[match[0]])
        for precision, weights in _WEIGHTS.items():
            counts = {kind: self.instructions(kind, weight) for kind, weight in weights.items()}
            fused = next(kind for kind in weights if kind.endswith("fma"))
            found["operations", precision] = None if counts[fused] is None else sum(filter(None, counts.values()))
            found["peaks", precision] = self.peak(
                f"sm__sass_thread_inst_executed_op_{fused}_pred_on", self.clock, weights[fused]
            )
        return found | self._tensor()

    def _tensor(self) -> dict[tuple[str, str], float | None]:
        """Counters by type hold those by unit and sparsity, so the largest counts, with the narrowest one's peak."""
        counters = {match[0]: match for name in self.values if (match := _TENSOR.match(name))}
        found: dict[tuple[str, str], float | None] = {}
        for kind in dict.fromkeys(match["type"] for match in counters.values()):
            totals = {
                name: total
                for name, match in counters.items()
                if match["type"] == kind and (total := self.total(name)) is not None
            }
            if totals:
                most = max(totals.values())
                rivals = [counters[name] for name, total in totals.items() if total >= 0.9 * most]
                narrowest = max(rivals, key=lambda match: (bool(match["sparse"]), bool(match["unit"])))
                found["operations", f"tensor_{kind}"] = most
                found["peaks", f"tensor_{kind}"] = self.peak(narrowest[0], self.clock)
        return found


def count_kernel(
    name: str, shape: Shape | None, capability: str, device: str | None, launches: Sequence[Mapping[str, float]]
) -> Counted:
    each = [_Launch(values).figures() for values in launches]

    def means(part: str) -> dict[str, float]:
        keys = dict.fromkeys(key for one in each for key, value in one.items() if key[0] == part and value is not None)
        return {key[1]: fmean(value for one in each if (value := one.get(key)) is not None) for key in keys}

    own, operations, busy, facts = means("own"), means("operations"), means("busy"), means("facts")
    if version := re.fullmatch(r"(\d\d?)[.,]?(\d?)", capability):
        facts |= {"compute_major": int(version[1]), "compute_minor": int(version[2] or 0)}
    tensor_counted = any(count for key, count in operations.items() if "tensor" in key)
    tensor_uncounted = bool(busy.get("tensor")) and not tensor_counted
    # On some GPUs tensor instructions pass through these pipes too.
    uncounted = not tensor_counted and any(
        share >= _BUSY_PIPE and precision not in operations for precision, share in means("pipes").items()
    )
    times = [seconds for one in each if (seconds := one["own", "seconds"])]
    lacking = {
        _DURATION: "seconds" not in own,
        "smsp__sass_thread_inst_executed_op_{f,d,h}{add,mul,fma}_pred_on.sum": uncounted or not operations,
        "sm__ops_path_tensor_*.sum": tensor_uncounted,
        "dram__bytes.sum": "dram" not in own,
    }
    return Counted(
        name=name,
        shape=shape,
        launches=len(launches),
        duration_ns=own["seconds"] * 1e9 if "seconds" in own else None,
        operations=operations if operations and not (tensor_uncounted or uncounted) else None,
        dram_bytes=own.get("dram"),
        cache_bytes=means("cache"),
        peaks=means("peaks"),
        peak_bytes_per_s=own.get("peak"),
        facts=facts,
        busy=busy,
        device=device,
        missing=tuple(counter for counter, lacks in lacking.items() if lacks),
        precision_unclear=tensor_uncounted or uncounted,
        spread=max(times) / min(times) if times else 1,
    )
