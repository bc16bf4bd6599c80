"""How well `whatif` predicts a second run from the first. Prints the tables of docs/whatif.md.

The real pairs are read from the folder that TRACEKIT_TEST_DATA names.
"""

import gzip
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import tracekit
from tests.needs import SHARED
from tracekit.simulate.export import write_capture
from tracekit.simulate.faults import pipeline

# How long a run took, by plain SQL on its capture.
_NAMED = "(SELECT id FROM StringIds WHERE value LIKE '{}')"
_SPAN = "SELECT max(end) - min(start) FROM "
KERNELS = _SPAN + "CUPTI_ACTIVITY_KIND_KERNEL"
OPERATIONS = (
    _SPAN
    + "(SELECT start, end FROM CUPTI_ACTIVITY_KIND_KERNEL UNION ALL SELECT start, end FROM CUPTI_ACTIVITY_KIND_MEMCPY)"
)
SOLVER = f"{KERNELS} WHERE shortName IN {_NAMED.format('main_4%_gpu')} OR shortName IN {_NAMED.format('main_5%_gpu')}"
LOOP = _SPAN + f"NVTX_EVENTS WHERE text LIKE '%_Loop' OR textId IN {_NAMED.format('%_Loop')}"
BATCHES = _SPAN + f"NVTX_EVENTS WHERE text LIKE 'Batch %' OR textId IN {_NAMED.format('Batch %')}"


class Pair(NamedTuple):
    """Real runs before and after a fix. `known_factor` is true where the changes' factors come from the second run."""

    before: str
    after: str
    fix: str
    changes: dict[str, Any]
    known_factor: bool
    span: str = KERNELS


_NOT_THE_LOADER = "^(?!.*(BatchWarp|Flip|TransposeDeint|memcpy|memset))"
_BF16 = {"fmha_cutlassB": 4.43, "fmha_cutlassF": 3.993, "gemm": 2.188}
_STREAMED = {"pin_memory": True, "overlap": True}
PAIRS = [
    Pair("cosmo-1-baseline", "cosmo-2-workers", "2 loader workers to 8", {"loader_speedup": 4}, False),
    Pair("cosmo-2-workers", "cosmo-3-dali", "A prefetching loader", {"overlap": True}, False),
    Pair("cosmo-3-dali", "cosmo-4-amp", "Mixed precision", {"speedup": {_NOT_THE_LOADER: 1.575}}, True),
    Pair("cosmo-4-amp", "cosmo-5-fused", "Fused kernels", {"speedup": {"elementwise|multi_tensor": 1.423}}, True),
    Pair("vit-fp32", "vit-bf16", "FP32 to BF16", {"speedup": _BF16}, True),
    Pair("gemm-pageable", "gemm-pinned", "Pinned memory", {"pin_memory": True}, False, OPERATIONS),
    Pair("streams-pageable-t4", "streams-pinned-t4", "Pinned, smaller chunks", _STREAMED, False, OPERATIONS),
    Pair("vecadd-serial", "vecadd-streamed", "Pinned, four streams", _STREAMED, False, LOOP),
    Pair("heat-copies", "heat-resident", "Data stays on the GPU", {"speedup": {"memcpy": 66.7}}, True, OPERATIONS),
    Pair("gauss-small-blocks", "gauss-large-blocks", "Larger blocks", {"speedup": {"Fan2": 3.651}}, True),
    Pair("jacobi-copy", "jacobi-swap", "A copy kernel is dropped", {"speedup": {"main_52": 1e6}}, False, SOLVER),
    Pair("mnist-1-baseline", "mnist-2-firstopt", "1 loader worker to 2", {"loader_speedup": 1.33}, True, BATCHES),
]


def backwards(pair: Pair) -> Pair:
    """The same runs, with the fix undone."""
    changes = {
        flag: {name: 1 / factor for name, factor in value.items()} if flag == "speedup" else 1 / value
        for flag, value in pair.changes.items()
    }
    return pair._replace(before=pair.after, after=pair.before, changes=changes)


def unpack(name: str, folder: Path) -> Path:
    path = folder / f"{name}.sqlite"
    if not path.exists():
        path.write_bytes(gzip.decompress(next(SHARED.glob(f"data/*/{name}.sqlite.gz")).read_bytes()))
    return path


def real_ratio(pair: Pair, folder: Path) -> float:
    """The time of the second run over that of the first."""
    times = []
    for name in (pair.before, pair.after):
        with closing(sqlite3.connect(unpack(name, folder))) as capture:
            times.append(capture.execute(pair.span).fetchone()[0])
    return times[1] / times[0]


def predicted_ratios(prediction: tracekit.WhatIf) -> list[float]:
    """The likely ratio, and the two ends of the range."""
    return [time / prediction.observed_ns for time in (prediction.predicted_ns, *prediction.predicted_range_ns)]


# Each simulated fault, with the changes that mend it.
FIXES: dict[str, dict[str, Any]] = {
    "pageable": {"pin_memory": True, "overlap": True},
    "host_sync": {"overlap": True},
    "same_stream": {"overlap": True},
    "default_stream": {"overlap": True},
    "event_wait": {"overlap": True},
    "slow_link": {"bandwidth_in": "12GB/s"},
    "slow_kernel": {"speedup": {"layer_2": 3}},
    "slow_host": {"host_speedup": {"prepare": 100}},
    "small_kernels": {"graph": True},
    "allocation": {"host_speedup": {"cudaMalloc": 1000}, "overlap": True},
    "blocked": {"host_speedup": {"read": 1000}, "overlap": True},
}


def predict(fault: str, folder: Path) -> tuple[tracekit.WhatIf, int]:
    """The prediction from a faulty run, and what a healthy run with other noise took in the simulator."""
    path = folder / f"{fault}.sqlite"
    write_capture(pipeline(fault, seed=1), path)
    healthy = pipeline("graphed_kernels" if fault == "small_kernels" else None, seed=2)
    took = max(operation.end for operation in healthy.operations) - healthy.units[0].range.start
    return tracekit.analyze(path).whatif(**FIXES[fault]), took


def _flags(prediction: tracekit.WhatIf) -> str:
    flags = prediction.changes.replace("|", r"\|")
    return f"`{flags}`"


def _print_real(pairs: list[Pair], folder: Path) -> None:
    print("| first run | the fix | replayed with | real | likely | range | error |\n|---|---|---|--:|--:|--:|--:|")
    errors = []
    for pair in pairs:
        prediction = tracekit.analyze(unpack(pair.before, folder)).whatif(**pair.changes)
        likely, low, high = predicted_ratios(prediction)
        real = real_ratio(pair, folder)
        errors.append(likely / real - 1)
        name = rf"{pair.before} \*" if pair.known_factor else pair.before
        ratios = f"{real:.3f} | {likely:.3f} | {low:.3f} to {high:.3f}"
        print(f"| {name} | {pair.fix} | {_flags(prediction)} | {ratios} | {errors[-1]:+.1%} |")
    print(f"\nMean error: {sum(map(abs, errors)) / len(errors):.1%}\n")


def _print_simulated(folder: Path) -> None:
    print("| fault | replayed with | faulty run | predicted | healthy run | error |\n|---|---|--:|--:|--:|--:|")
    for fault in FIXES:
        prediction, truth = predict(fault, folder)
        times = " | ".join(f"{time / 1e6:.0f} ms" for time in (prediction.observed_ns, prediction.predicted_ns, truth))
        print(f"| {fault} | {_flags(prediction)} | {times} | {prediction.predicted_ns / truth - 1:+.1%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if (SHARED / "data" / "pairs").is_dir():
            _print_real(PAIRS, Path(scratch))
            # The second runs of these two no longer have the operations that the factors name.
            reversible = [
                pair for pair in PAIRS if pair.known_factor and pair.before not in ("heat-copies", "vit-fp32")
            ]
            _print_real([backwards(pair) for pair in reversible], Path(scratch))
        else:
            print("The real pairs are not here. Set TRACEKIT_TEST_DATA to the folder that holds them.\n")
        _print_simulated(Path(scratch))
