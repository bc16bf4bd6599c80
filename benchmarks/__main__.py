"""Prints each target beside what this machine reaches."""

from benchmarks import inputs
from benchmarks.measure import nsys_summary, phases
from tracekit.core.units import size


def row(what: str, measured: str, target: str, met: bool) -> None:
    print(f"| {what} | {measured} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def main() -> None:
    big = inputs.tiled("trtexec-vgg16", 100)
    nsys, ours = nsys_summary(big), phases(big)
    print("| what | measured | target | |\n|---|--:|--:|---|")
    row(
        "after reading",
        f"{ours['after_reading']:.2f} s",
        f"nsys: {nsys.seconds:.2f} s",
        ours["after_reading"] <= nsys.seconds,
    )
    row("peak memory", size(ours["peak_bytes"]), "2 GB", ours["peak_bytes"] <= 2e9)
    added = ours["causes"] / (ours["after_reading"] - ours["causes"])
    row("causes, verdicts and findings add", f"{added:.0%}", "33%", added <= 1 / 3)
    per_row = ours["after_reading"] / ours["rows"]
    request = r"request (?P<id>\d+)"
    for name, other in {
        "by time": phases(inputs.batcher(False), request=request, batch=r"step \d+", membership="all"),
        "by id": phases(inputs.batcher(True), request=request, batch=r"step \d+ ids=(?P<ids>.*)"),
    }.items():
        ratio = other["after_reading"] / other["rows"] / per_row
        row(f"256 open requests tied {name}, time per row", f"{ratio:.2f} x", "2 x", ratio <= 2)


if __name__ == "__main__":
    main()
