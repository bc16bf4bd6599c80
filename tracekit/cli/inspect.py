"""`tracekit inspect`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("capture", type=flags.PATH)
@flags.json_output
@flags.capture_options
def inspect(capture: Path, json_path: Path | None, **given: Any) -> None:
    """Lists what a capture holds, its health, and the ranges that could be requests."""
    from tracekit.align.alignment import align
    from tracekit.analysis.analysis import Analysis
    from tracekit.api.runs import load
    from tracekit.cli.outputs import deliver, progress
    from tracekit.render.report.terminal import print_inspection
    from tracekit.summary.build import summarize
    from tracekit.summary.inspection import inspect_capture
    from tracekit.write.files import check_destinations, json_bytes

    options = flags.options_from(given)
    check_destinations(filter(None, [json_path]), flags.inputs_of(options, capture, given["config"]))
    with progress() as stage:
        stage("Reading the capture")
        analysis = Analysis(align(load(capture), options))
        inspection = inspect_capture(analysis, summarize(analysis, None))
    deliver(
        {json_path: json_bytes(inspection)} if json_path else {}, lambda stream: print_inspection(inspection, stream)
    )
