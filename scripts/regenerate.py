"""Writes sample_traces/, reports/ and the generated reference pages again. Run from the repository's root."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import tracekit
from scripts.generated import generated_files
from tests import needs, sketch
from tracekit.simulate.export import capture_bytes
from tracekit.simulate.faults import pipeline
from tracekit.simulate.noisy import noisy_loop

REPORTS, SAMPLES = Path("reports"), Path("sample_traces")


def write_examples() -> None:
    base, new = (sketch.analyze(noisy_loop(seed, slower)).summary for seed, slower in ((1, None), (2, "transfer_in")))
    base.capture.file, new.capture.file = "base.sqlite", "new.sqlite"
    budgets = {"latency_p95": "15ms", "transfer_in_mean": "+10%", "joules_per_success": "3J"}
    examples = {"diff": tracekit.diff(base, new), "check": tracekit.check(new, budgets, baseline=base)}
    examples |= {f"study-{path.stem}": tracekit.study(path) for path in (SAMPLES / "studies").glob("*.toml")}
    for name, report in examples.items():
        report.write_markdown(REPORTS / f"{name}.md")
        report.write_html(REPORTS / f"{name}.html")


def take_screenshots() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.chromium())
        tab = browser.new_page(viewport={"width": 1200, "height": 1100})
        for name in ("diff", "study-batch", "orchid"):
            tab.goto((REPORTS / f"{name}.html").resolve().as_uri())
            tab.screenshot(path=REPORTS / f"{name}.png")
        tab.get_by_role("link", name="Slowest").click()
        tab.screenshot(path=REPORTS / "timeline.png")


def main() -> None:
    shutil.rmtree(SAMPLES / "studies", ignore_errors=True)
    demo = ["demo", "--dir", SAMPLES, "-o", REPORTS / "orchid.html", "--json", REPORTS / "orchid.json"]
    subprocess.run([sys.executable, "-m", "tracekit", *demo], check=True, stdout=subprocess.DEVNULL)
    (SAMPLES / "before.sqlite").write_bytes(capture_bytes(pipeline("pageable")))
    (SAMPLES / "after.sqlite").write_bytes(capture_bytes(pipeline(seed=2)))
    for path, content in generated_files(SAMPLES).items():
        Path(path).write_text(content, encoding="utf-8")
    write_examples()
    take_screenshots()


if __name__ == "__main__":
    main()
