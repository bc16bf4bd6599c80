"""`tracekit report`."""

import re
from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.options.options import Options


@click.command(short_help="Says where the time went, and what to fix.")
@click.argument("capture", type=flags.PATH)
@flags.report_options
def report(capture: Path, full: bool, **given: Any) -> None:
    """Says where the time went and what to fix, and writes an HTML report.

    CAPTURE is an Nsight Systems .sqlite export or a torch.profiler trace, plain or compressed with gzip or zstd. It can
    also be an .nsys-rep or .qdrep file, if nsys is on PATH or named in TRACEKIT_NSYS.
    """
    from tracekit.api.settings import command_options

    stem = re.sub(r"(\.(sqlite3?|nsys-rep|qdrep|pt|trace|json|gz|zstd?))+$", "", capture.name)
    destinations = flags.take_destinations(given, html=Path(f"{stem}.report.html"))
    run_report(capture, command_options(given), destinations, given["config"], full)


def run_report(capture: Path, options: Options, destinations: dict[str, Path], config: Path | None, full: bool) -> None:
    from tracekit.api.report import analyze_file
    from tracekit.api.settings import inputs_of
    from tracekit.cli.outputs import deliver_result

    deliver_result(lambda: analyze_file(capture, options), destinations, inputs_of(options, capture, config), full=full)
