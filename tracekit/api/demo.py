"""`demo`: a simulated service, with its logs and example studies."""

import json
from pathlib import Path

from tracekit.api.report import load
from tracekit.core.errors import InputError, UsageError
from tracekit.simulate.export import capture_bytes
from tracekit.simulate.logs import power_log, request_log
from tracekit.simulate.orchid import COUNTS, DEADLINE, PEAK_COMPUTE, orchid
from tracekit.simulate.studies import study_files
from tracekit.simulate.truth import true_answers
from tracekit.write.files import write_folder


def demo_options(folder: Path) -> dict[str, str]:
    """The demo's options, as a user would write them."""
    return {
        "deadline": DEADLINE,
        "counts": COUNTS,
        "peak_compute": PEAK_COMPUTE,
        "power": str(folder / "orchid.power.csv"),
        "request_log": str(folder / "orchid.requests.csv"),
    }


def write_demo(folder: Path) -> Path:
    """Writes the demo's files, and returns the path of its capture."""
    capture = folder / "orchid.sqlite"
    if capture.exists() and not _is_simulated(capture):
        raise UsageError(f"{capture}: this file is not the demo's, and would be overwritten. Choose another --dir.")
    recording = orchid()
    rows = ",\n".join(json.dumps(answer._asdict(), separators=(",", ":")) for answer in true_answers(recording))
    beside = {
        "sqlite": capture_bytes(recording),
        "truth.json": f'{{"simulated":true,"requests":[\n{rows}\n]}}\n'.encode(),
        "power.csv": power_log(recording),
        "requests.csv": request_log(recording),
    }
    files = {folder / f"orchid.{name}": content for name, content in beside.items()}
    for name, content in study_files().items():
        path = folder / "studies" / name
        # Someone may have edited a study, so one that exists stays as it is.
        if path.suffix != ".toml" or not path.exists():
            files[path] = content
    write_folder(folder, files)
    return capture


def _is_simulated(capture: Path) -> bool:
    try:
        return load(capture).info.simulated
    except InputError:
        return False
