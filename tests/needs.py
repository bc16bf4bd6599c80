"""What some tests need from outside the repository. Without it they skip, except under CI, where they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("TRACEKIT_TEST_DATA", ROOT.parent / "shared"))
CAPTURES = SHARED / "data" / "captures"
# With no data, one placeholder keeps the tests visible as skipped or failed.
CAPTURE_NAMES = sorted(path.name.split(".")[0] for path in CAPTURES.glob("*.sqlite.gz")) or ["no-real-captures"]
SECRET = "canary-must-not-be-published"


def need(found, reason):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


def real_capture(name):
    path = CAPTURES / f"{name}.sqlite.gz"
    need(path.exists(), "needs the real captures: set TRACEKIT_TEST_DATA")
    return path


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
    need((SHARED / "data" / name).exists(), "needs the real data: set TRACEKIT_TEST_DATA")
    return SHARED / "data" / name
