"""Writes sample_traces/, reports/ and the generated reference pages again. Run from the repository's root."""

import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from scripts.generated import generated_files
from tests import needs


def main() -> None:
    page = Path("reports/orchid.html")
    page.parent.mkdir(exist_ok=True)
    demo = ["demo", "--dir", "sample_traces", "-o", page, "--json", "reports/orchid.json"]
    subprocess.run([sys.executable, "-m", "tracekit", *demo], check=True, stdout=subprocess.DEVNULL)
    for path, content in generated_files(Path("sample_traces")).items():
        Path(path).write_text(content, encoding="utf-8")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=needs.chromium()).new_page(
            viewport={"width": 1200, "height": 1250}
        )
        tab.goto(page.resolve().as_uri())
        tab.screenshot(path="reports/orchid.png")


if __name__ == "__main__":
    main()
