"""What some tests need from outside the repository. Without it they skip. Under CI, a missing tool fails them."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("TRACEKIT_TEST_DATA", ROOT.parent / "shared"))
CAPTURES = SHARED / "data" / "captures"
# With no data, one placeholder keeps the tests visible as skipped.
CAPTURE_NAMES = sorted(path.name.split(".")[0] for path in CAPTURES.glob("*.sqlite.gz")) or ["no-real-captures"]
SECRET = "canary-must-not-be-published"


def need(found, reason):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


def real_data():
    """The folder of real data. Not every contributor has it, so its absence is never a failure."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data: set TRACEKIT_TEST_DATA")
    return SHARED / "data"


def real_capture(name):
    return real_file(f"captures/{name}.sqlite.gz")


def nsys():
    return need(shutil.which(os.environ.get("TRACEKIT_NSYS") or "nsys"), "needs nsys on PATH or in TRACEKIT_NSYS")


def chromium():
    names = (os.environ.get("TRACEKIT_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return need(next(filter(None, map(shutil.which, names)), None), "needs Chromium on PATH or in TRACEKIT_CHROMIUM")


def actionlint():
    found = shutil.which(os.environ.get("TRACEKIT_ACTIONLINT") or "actionlint")
    return need(found, "needs actionlint on PATH or in TRACEKIT_ACTIONLINT")


def ncu():
    return need(shutil.which(os.environ.get("TRACEKIT_NCU") or "ncu"), "needs ncu on PATH or in TRACEKIT_NCU")


def real_file(name):
    path = real_data() / name
    need(path.exists(), f"the real data has no {name}")
    return path
