"""How well `whatif` predicts a second run from the first. Prints the table of docs/whatif.md."""

import tempfile
from pathlib import Path

import tracekit
from tracekit.simulate.export import write_capture
from tracekit.simulate.faults import pipeline

# Each fault, with the changes that mend it.
FIXES = {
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
    write_capture(pipeline(fault, seed=1), path := folder / f"{fault}.sqlite")
    healthy = pipeline("graphed_kernels" if fault == "small_kernels" else None, seed=2)
    took = max(one.end for one in healthy.operations) - healthy.units[0].range.start
    return tracekit.analyze(path).whatif(**FIXES[fault]), took


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("| fault | replayed with | faulty run | predicted | healthy run | error |\n|---|---|--:|--:|--:|--:|")
        for name in FIXES:
            found, truth = predict(name, Path(scratch))
            times = " | ".join(f"{time / 1e6:.0f} ms" for time in (found.observed_ns, found.predicted_ns, truth))
            print(f"| {name} | `{found.changes}` | {times} | {found.predicted_ns / truth - 1:+.1%} |")
