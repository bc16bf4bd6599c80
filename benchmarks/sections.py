"""The benchmark's rows, and their targets."""

import json
import sys
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.measure import Bench, Command, Runs, program, run_once
from tracekit.core.units import size

TRACEKIT = (sys.executable, "-m", "tracekit")
_STAGES = (sys.executable, Path(__file__).with_name("stages.py"))
# It leaves at once, so that freeing the objects is not counted.
_JSON_LOAD = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
_HTA_BREAKDOWN = (
    "import logging, sys; from hta.trace_analysis import TraceAnalysis; logging.disable(); "
    "print(TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False))"
)
_NEXT_FRAME_S = "new Promise((done) => requestAnimationFrame(() => done(performance.now() / 1000)))"


def report(capture: Path, *flags: str, page: Path | str = "report.html") -> Command:
    return (*TRACEKIT, "report", capture, "-o", page, *flags)


def main_input() -> Path:
    return inputs.tiled("trtexec-vgg16", 100)


def _nsys_summary() -> Command:
    return (program("TRACEKIT_NSYS", "nsys"), "stats", "-r", "cuda_gpu_kern_sum", main_input())


def _printed(runs: Runs, stage: str) -> list[float]:
    return [json.loads(run.output)[stage] for run in runs.each]


def _median_ratio(first: list[float], second: list[float]) -> float:
    return median(ours / theirs for ours, theirs in zip(first, second, strict=True))


def headline(bench: Bench) -> None:
    nsys, ours = bench.interleaved(_nsys_summary(), report(main_input()))
    bench.row("`nsys stats -r cuda_gpu_kern_sum`", f"{nsys.seconds:.2f} s")
    bench.at_most("`tracekit report`", ours.times(nsys), 1, "x nsys", f"{ours.seconds:.2f} s")
    bench.at_most("peak memory", ours.peak_bytes / main_input().stat().st_size, 2, "x the file", size(ours.peak_bytes))


def stages(bench: Bench) -> None:
    nsys, ours = bench.interleaved(_nsys_summary(), (*_STAGES, main_input(), "report"))
    after, causes = _printed(ours, "after_reading"), _printed(ours, "causes")
    ratio = _median_ratio(after, [run.seconds for run in nsys.each])
    bench.at_most("the report after reading", ratio, 1, "x nsys", f"{median(after):.2f} s")
    added = _median_ratio(causes, [whole - part for whole, part in zip(after, causes, strict=True)])
    bench.row("causes, verdicts and findings add to that", f"{added:.0%}", "33%", added <= 1 / 3)


def reading(bench: Bench) -> None:
    runs = bench.interleaved(*((*_STAGES, main_input(), method) for method in ("read_pages", "read_with_adbc")))
    pages, adbc = (_printed(method, "decoding") for method in runs)
    faster = _median_ratio(adbc, pages)
    bench.row("decoding alone", f"{median(pages):.2f} s, {faster:.1f} x as fast as ADBC", "3 x", faster >= 3)


def window(bench: Bench) -> None:
    (runs,) = bench.interleaved(report(main_input(), "--window", "100s:120s"))
    bench.row("with `--window` on 5% of it", f"{runs.seconds:.2f} s, {size(runs.peak_bytes)}")


def growth(bench: Bench) -> None:
    small, large = bench.interleaved(*(report(inputs.tiled("trtexec-vgg16", copies)) for copies in (50, 500)))
    bench.at_most("50 to 500 copies, time", large.times(small), 12, "x", f"{large.seconds:.1f} s")
    bench.at_most("50 to 500 copies, memory", large.peak_bytes / small.peak_bytes, 10, "x", size(large.peak_bytes))


def nesting(bench: Bench) -> None:
    shallow, deep = bench.interleaved(*(report(inputs.nested(depth)) for depth in (1000, 10_000)))
    what = "ranges nested 1,000 to 10,000 deep, ten times the rows (simulated)"
    bench.at_most(what, deep.times(shallow), 10, "x", f"{deep.seconds:.1f} s")


def _shapes() -> dict[str, tuple]:
    """Captures unlike the main one, each with its flags."""
    requests = ("--request", r"request (?P<id>\d+)", "--batch")
    return {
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


def shapes(bench: Bench) -> None:
    others = _shapes()
    usual, *runs = bench.interleaved(report(main_input()), *(report(*given) for given in others.values()))
    for (name, (capture, *_)), shape in zip(others.items(), runs, strict=True):
        ratio = shape.times(usual) * inputs.row_count(main_input()) / inputs.row_count(capture)
        bench.at_most(f"time per row: {name}", ratio, 2, "x")


def small(bench: Bench) -> None:
    usage, quick, whole = bench.interleaved(
        (*TRACEKIT, "--help"), report(inputs.tiled("mfu-2proc-after", 1)), report(inputs.tiled("trtexec-vgg16", 1))
    )
    bench.at_most("`tracekit --help`", usage.seconds, 0.2, "s")
    bench.at_most("a report on a 2 MB capture", quick.seconds, 1.5, "s")
    bench.row("a report that draws all of its 115,000 events", f"{whole.seconds:.2f} s")


def pytorch(bench: Bench) -> None:
    trace = inputs.pytorch_trace(115)
    length = trace.stat().st_size
    loaded, ours = bench.interleaved((sys.executable, "-c", _JSON_LOAD, trace), report(trace))
    bench.row(f"`json.load` of a PyTorch trace of {size(length)}", f"{loaded.seconds:.1f} s, {size(loaded.peak_bytes)}")
    bench.at_most("`tracekit report` on it", ours.times(loaded), 1, "x json.load", f"{ours.seconds:.1f} s")
    bench.at_most("its peak memory", ours.peak_bytes / length, 2, "x the file", size(ours.peak_bytes))


def hta(bench: Bench) -> None:
    """Holistic Trace Analysis needs pandas, so it lives in an environment of its own."""
    python = program("TRACEKIT_HTA_PYTHON")
    trace = inputs.pytorch_trace(20)
    theirs, ours = bench.interleaved((python, "-c", _HTA_BREAKDOWN, trace.parent), report(trace))
    what = f"Holistic Trace Analysis's load and temporal breakdown of {size(trace.stat().st_size)}"
    bench.row(what, f"{theirs.seconds:.1f} s, {size(theirs.peak_bytes)}")
    faster = theirs.times(ours)
    bench.row("`tracekit report` on that", f"{ours.seconds:.1f} s, {faster:.1f} x as fast", "5 x", faster >= 5)


def power(bench: Bench) -> None:
    (day,) = bench.interleaved((*TRACEKIT, "power", inputs.power_day()))
    bench.at_most("`tracekit power` on a day of 8 GPUs, 6.9 million rows (simulated)", day.seconds, 15, "s")


def fleet(bench: Bench) -> None:
    (runs,) = bench.interleaved((*TRACEKIT, "fleet", inputs.ranks(64)))
    bench.row("`tracekit fleet` on 64 captures of 19 MB", f"{runs.seconds:.1f} s")


def trend(bench: Bench) -> None:
    (runs,) = bench.interleaved((*TRACEKIT, "trend", inputs.summaries(1000), "-o", "trend.html"))
    bench.at_most("`tracekit trend` on 1,000 summaries", runs.seconds, 10, "s")


def page(bench: Bench) -> None:
    chromium = program("TRACEKIT_CHROMIUM", "chromium", "chromium-browser", "google-chrome")
    candidates = [(inputs.tiled("trtexec-vgg16", 1),), (main_input(),), *_shapes().values()]
    pages = [inputs.FOLDER / f"page-{number}.html" for number in range(len(candidates))]
    for given, path in zip(candidates, pages, strict=True):
        run_once(report(*given, page=path))
    largest = max(pages, key=lambda path: path.stat().st_size)
    usable, charts = map(median, zip(*_page_seconds(chromium, largest, bench.rounds), strict=True))
    bench.at_most("largest page", largest.stat().st_size / 1e6, 15, "MB")
    bench.at_most("until it is usable in Chromium", usable, 2, "s")
    bench.row("its charts, when first scrolled to", f"{charts:.2f} s")


def _page_seconds(chromium: Path, path: Path, rounds: int) -> list[tuple[float, float]]:
    """From opening a report until its timeline has shown all of it, and from there until its charts are drawn."""
    from playwright.sync_api import sync_playwright

    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        for _ in range(rounds):
            tab = browser.new_context(offline=True).new_page()
            tab.goto(path.as_uri())
            tab.evaluate("TIMELINE.view.show(...TIMELINE.view.extent)")
            usable = tab.evaluate(_NEXT_FRAME_S)
            tab.evaluate("document.querySelector('[id^=each-] .chart').scrollIntoView()")
            tab.wait_for_selector("[id^=each-] .point")
            times.append((usable, tab.evaluate(_NEXT_FRAME_S) - usable))
            tab.context.close()
    return times


SECTIONS = {
    section.__name__: section
    for section in (
        headline,
        stages,
        reading,
        window,
        growth,
        nesting,
        shapes,
        small,
        pytorch,
        hta,
        power,
        fleet,
        trend,
        page,
    )
}
