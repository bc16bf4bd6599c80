"""Runs a command in a fresh process and reports its time and peak memory."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests import needs

REPEATS = 3


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str


def run_once(*words: object) -> Run:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "output").open("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, words)), stdout=output, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"failed: {words}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024, output.read())


def run(*words: object, repeats: int = REPEATS) -> Run:
    """The run with the median time."""
    return sorted((run_once(*words) for _ in range(repeats)), key=lambda one: one.seconds)[repeats // 2]


def nsys_summary(capture: Path) -> Run:
    nsys = shutil.which(os.environ.get("TRACEKIT_NSYS") or "nsys")
    if not nsys:
        raise SystemExit("The benchmark needs nsys on PATH or in TRACEKIT_NSYS.")
    return run(nsys, "stats", "-r", "cuda_gpu_kern_sum", capture)


def phases(capture: Path) -> dict[str, float]:
    """Seconds by phase."""
    return json.loads(run(sys.executable, Path(__file__).with_name("phases.py"), capture).output)


def page_seconds(page: Path) -> tuple[float, float]:
    """From opening a report until its timeline has shown all of it, and from there until its charts are drawn."""
    times, now = [], "new Promise((done) => requestAnimationFrame(() => done(performance.now() / 1000)))"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.chromium(), args=["--disable-gpu"])
        for _ in range(REPEATS):
            tab = browser.new_context(offline=True).new_page()
            tab.goto(page.as_uri())
            tab.evaluate("TIMELINE.view.show(...TIMELINE.view.extent)")
            usable = tab.evaluate(now)
            tab.evaluate("document.getElementById('run-chart').scrollIntoView()")
            tab.wait_for_selector("#run-chart .point")
            times.append((usable, tab.evaluate(now) - usable))
            tab.context.close()
    return sorted(times)[REPEATS // 2]
