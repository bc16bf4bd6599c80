"""Prints each target beside what this machine reaches. Name sections to run only those."""

import functools
import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Run, nsys_summary, page_seconds, phases, run
from tracekit.core.units import size

TRACEKIT = (sys.executable, "-m", "tracekit")
PAGE = Path(tempfile.gettempdir(), "tracekit-bench", "report.html")
LARGEST = PAGE.with_name("largest.html")


def row(what: str, measured: str, target: str = "", met: bool | None = None) -> None:
    print(f"| {what} | {measured} | {target} | {({True: 'met', False: 'MISSED', None: ''})[met]} |", flush=True)


@functools.cache
def report(capture: Path, *flags: str, repeats: int = 3) -> Run:
    result = run(*TRACEKIT, "report", capture, "-o", PAGE, *flags, repeats=repeats)
    if not LARGEST.exists() or PAGE.stat().st_size > LARGEST.stat().st_size:
        PAGE.replace(LARGEST)
    return result


def big() -> Path:
    return inputs.tiled("trtexec-vgg16", 100)


def headline() -> None:
    nsys, ours, parts = nsys_summary(big()), report(big()), phases(big())
    ratio, file_size = ours.seconds / nsys.seconds, big().stat().st_size
    row("`nsys stats -r cuda_gpu_kern_sum`", f"{nsys.seconds:.2f} s")
    row("`tracekit report`", f"{ours.seconds:.2f} s, {ratio:.2f} x nsys", "1.5 x", ratio <= 1.5)
    row("of which after reading", f"{parts['after_reading']:.2f} s", "1 x nsys", parts["after_reading"] <= nsys.seconds)
    added = parts["causes"] / (parts["after_reading"] - parts["causes"])
    row("causes, verdicts and findings add to that", f"{added:.0%}", "33%", added <= 1 / 3)
    row(
        "peak memory",
        f"{size(ours.peak_bytes)}, {ours.peak_bytes / file_size:.2f} x the file",
        "2 GB, 3 x",
        ours.peak_bytes <= min(2e9, 3 * file_size),
    )
    pages, adbc = (
        float(run(sys.executable, Path(__file__).with_name("reading.py"), big(), how, repeats=1).output)
        for how in ("read_pages", "read_with_adbc")
    )
    row("reading alone", f"{pages:.2f} s, {adbc / pages:.1f} x as fast as ADBC", "3 x", adbc >= 3 * pages)
    window = report(big(), "--window", "100s:120s")
    row("with `--window` on 5% of it", f"{window.seconds:.2f} s, {size(window.peak_bytes)}")


def growth() -> None:
    small, large = (report(inputs.tiled("trtexec-vgg16", copies), repeats=1) for copies in (50, 500))
    row(
        "50 to 500 copies, time",
        f"{large.seconds / small.seconds:.1f} x, to {large.seconds:.1f} s",
        "12 x",
        large.seconds <= 12 * small.seconds,
    )
    row(
        "50 to 500 copies, memory",
        f"{large.peak_bytes / small.peak_bytes:.1f} x, to {size(large.peak_bytes)}",
        "10 x",
        large.peak_bytes <= 10 * small.peak_bytes,
    )


def shapes() -> None:
    requests = ("--request", r"request (?P<id>\d+)", "--batch")
    others = {
        "periods in two processes": (inputs.tiled("h100-2proc-slice", 300),),
        "many threads and CPU samples": (inputs.tiled("nccl-ddp-dali", 100),),
        "3.5 million distinct range names": (inputs.distinct_names(),),
        "256 open requests, tied by time (simulated)": (
            inputs.batcher(False),
            *requests,
            r"step \d+",
            "--membership",
            "all",
        ),
        "256 open requests, tied by id (simulated)": (inputs.batcher(True), *requests, r"step \d+ ids=(?P<ids>.*)"),
    }
    usual = report(big()).seconds / inputs.row_count(big())
    for name, (capture, *flags) in others.items():
        ratio = report(capture, *flags, repeats=1).seconds / inputs.row_count(capture) / usual
        row(f"time per row: {name}", f"{ratio:.2f} x", "2 x", ratio <= 2)


def small() -> None:
    whole = report(inputs.tiled("trtexec-vgg16", 1))
    row("a report that draws all of its 115,000 events", f"{whole.seconds:.2f} s")
    usage, quick = run(*TRACEKIT, "--help"), report(inputs.tiled("mfu-2proc-after", 1))
    row("`tracekit --help`", f"{usage.seconds:.2f} s", "0.2 s", usage.seconds <= 0.2)
    row("a report on a 2 MB capture", f"{quick.seconds:.2f} s", "3 s", quick.seconds <= 3)


def power() -> None:
    day = run(*TRACEKIT, "power", inputs.power_day(), repeats=1)
    row(
        "`tracekit power` on a day of 8 GPUs, 6.9 million rows (simulated)",
        f"{day.seconds:.1f} s",
        "15 s",
        day.seconds < 15,
    )


def fleet() -> None:
    row(
        "`tracekit fleet` on 64 captures of 19 MB",
        f"{run(*TRACEKIT, 'fleet', inputs.ranks(64), repeats=1).seconds:.1f} s",
    )


if __name__ == "__main__":
    LARGEST.unlink(missing_ok=True)
    print("| what | measured | target | |\n|---|--:|--:|---|")
    for section in (headline, growth, shapes, small, power, fleet):
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
    if LARGEST.exists():
        length, (usable, charts) = LARGEST.stat().st_size, page_seconds(LARGEST)
        row("largest page", size(length), "15 MB", length <= 15e6)
        row("until it is usable in Chromium", f"{usable:.2f} s", "2 s", usable <= 2)
        row("its charts, when first scrolled to", f"{charts:.2f} s")
