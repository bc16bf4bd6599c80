"""`tracekit demo`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.cli.report import run_report
from tracekit.core.errors import InputError, UsageError


@click.command()
@click.option(
    "--dir",
    "folder",
    type=flags.PATH,
    default="tracekit-demo",
    show_default=True,
    metavar="DIR",
    help="Where the files go.",
)
@flags.report_outputs
@flags.config
def demo(folder: Path, **given: Any) -> None:
    """Simulates a small embedding service, and reports on it. Needs no GPU.

    It also writes three example studies into DIR/studies.
    """
    from tracekit.options.options import Options
    from tracekit.simulate.orchid import COUNTS, DEADLINE, PEAK_COMPUTE

    destinations = flags.take_destinations(given, html=folder / "orchid.report.html")
    # The working folder's config describes the user's own captures, so the demo reads one only when asked.
    usual = {
        "deadline": DEADLINE,
        "counts": COUNTS,
        "peak_compute": PEAK_COMPUTE,
        "power": str(folder / "orchid.power.csv"),
        "request_log": str(folder / "orchid.requests.csv"),
    }
    options = flags.options_from(given, **usual) if given["config"] else Options.parse(usual)
    run_report(_simulate(folder), options, destinations, given["config"])


def _simulate(folder: Path) -> Path:
    import json

    from tracekit.simulate.export import capture_bytes
    from tracekit.simulate.logs import power_log, request_log
    from tracekit.simulate.orchid import orchid
    from tracekit.simulate.studies import study_files
    from tracekit.simulate.truth import true_answers
    from tracekit.write.files import write_folder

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
    # A study that someone has edited stays as it is.
    studies = {folder / "studies" / name: content for name, content in study_files().items()}
    write_folder(
        folder,
        files | {path: content for path, content in studies.items() if path.suffix != ".toml" or not path.exists()},
    )
    return capture


def _is_simulated(capture: Path) -> bool:
    from tracekit.api.runs import load

    try:
        return load(capture).info.simulated
    except InputError:
        return False
