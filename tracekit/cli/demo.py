"""`tracekit demo`."""

import json
import tempfile
from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.cli.report import run_report
from tracekit.core.errors import InputError, UsageError
from tracekit.core.options import Options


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
    """Simulates a small embedding service, and reports on it. Needs no GPU."""
    from tracekit.simulate.orchid import DEADLINE

    destinations = flags.take_destinations(given, html=folder / "orchid.report.html")
    # The working folder's config describes the user's own captures, so the demo reads one only when asked.
    usual = {
        "deadline": DEADLINE,
        "power": str(folder / "orchid.power.csv"),
        "request_log": str(folder / "orchid.requests.csv"),
    }
    options = flags.options_from(given, **usual) if given["config"] else Options.parse(usual)
    run_report(_simulate(folder), options, destinations, given["config"])


def _simulate(folder: Path) -> Path:
    from tracekit.render.files import write_folder
    from tracekit.simulate.export import write_capture
    from tracekit.simulate.logs import power_log, request_log
    from tracekit.simulate.orchid import orchid
    from tracekit.simulate.truth import true_answers

    capture = folder / "orchid.sqlite"
    if capture.exists() and not _is_simulated(capture):
        raise UsageError(f"{capture}: this file is not the demo's, and would be overwritten. Choose another --dir.")
    recording = orchid()
    rows = ",\n".join(json.dumps(answer._asdict(), separators=(",", ":")) for answer in true_answers(recording))
    with tempfile.TemporaryDirectory() as scratch:
        write_capture(recording, written := Path(scratch, capture.name))
        answers = f'{{"simulated":true,"requests":[\n{rows}\n]}}\n'
        beside = {
            "truth.json": answers.encode(),
            "power.csv": power_log(recording),
            "requests.csv": request_log(recording),
        }
        write_folder(
            folder,
            {capture: written.read_bytes()} | {folder / f"orchid.{name}": content for name, content in beside.items()},
        )
    return capture


def _is_simulated(capture: Path) -> bool:
    from tracekit.api import load

    try:
        return load(capture).info.simulated
    except InputError:
        return False
