"""`tracekit report`."""

import re
from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.core.options import Options


@click.command()
@click.argument("capture", type=flags.PATH)
@flags.report_outputs
@flags.capture_options
def report(capture: Path, **given: Any) -> None:
    """Says where each request's time went, and writes an HTML report.

    CAPTURE is an Nsight Systems .sqlite export, plain or compressed with gzip or zstd, or an .nsys-rep or .qdrep
    file if nsys is on PATH or named in TRACEKIT_NSYS.
    """
    stem = re.sub(r"(\.(sqlite3?|nsys-rep|qdrep|gz|zstd?))+$", "", capture.name)
    destinations = flags.take_destinations(given, html=Path(f"{stem}.report.html"))
    run_report(capture, flags.options_from(given), destinations, given["config"])


def run_report(capture: Path, options: Options, destinations: dict[str, Path], config: Path | None) -> None:
    from tracekit.api import Result, load
    from tracekit.cli.outputs import deliver, progress
    from tracekit.render.files import check_destinations, table_bytes, table_format
    from tracekit.render.terminal import print_report

    check_destinations(destinations.values(), filter(None, (capture, config)))
    if "table" in destinations:
        table_format(destinations["table"])
    with progress() as stage:
        stage("Reading the capture")
        trace = load(capture)
        stage("Finding requests and their terms")
        result = Result(trace, options)
        stage("Writing the report")
        texts = {"html": result.to_html, "json": result.to_json, "markdown": result.to_markdown}
        contents = {
            path: texts[kind]().encode() if kind in texts else table_bytes(result.requests, path)
            for kind, path in destinations.items()
        }
    deliver(contents, lambda stream: print_report(result.summary, stream))
