"""`tracekit whatif`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.core.changes import Changes


@click.command()
@click.argument("capture", type=flags.PATH)
@click.option(
    "--speedup",
    multiple=True,
    metavar="REGEX=N",
    help="Operations whose name holds a match run N times as fast. Repeatable.",
)
@click.option(
    "--host-speedup",
    multiple=True,
    metavar="REGEX=N",
    help="The same for host time in matching ranges or calls, else sampled functions.",
)
@click.option("--pin-memory", is_flag=True, help="Pageable copies become pinned.")
@click.option("--bandwidth-in", metavar="RATE", help="Copies to the GPU run at this rate, such as 19GB/s.")
@click.option("--bandwidth-out", metavar="RATE", help="Copies from the GPU run at this rate.")
@click.option("--overlap", is_flag=True, help="Consecutive requests pipeline, as with double buffering.")
@click.option("--graph", is_flag=True, help="Each request's launches become a CUDA graph.")
@flags.html_output
@flags.json_output
@flags.markdown_output
@flags.capture_options
def whatif(capture: Path, **given: Any) -> None:
    """Replays a capture with changes, and predicts its time. Every figure that it adds is modelled."""
    from tracekit.align.alignment import align
    from tracekit.analysis.analysis import Analysis
    from tracekit.cli.outputs import deliver, progress
    from tracekit.read.nsys.capture import read_capture
    from tracekit.render.files import check_destinations, json_bytes
    from tracekit.render.whatif import print_whatif, whatif_html, whatif_markdown
    from tracekit.summary.whatif import what_if

    changes = Changes.parse({field.name: given.pop(field.name) for field in fields(Changes)})
    destinations = flags.take_destinations(given)
    options = flags.options_from(given)
    check_destinations(destinations.values(), filter(None, (capture, given["config"])))
    with progress() as stage:
        stage("Reading the capture")
        analysis = Analysis(align(read_capture(capture, options.window), options))
        stage("Replaying")
        result = what_if(analysis, changes)
    texts = {"html": whatif_html, "markdown": whatif_markdown}
    contents = {
        path: texts[kind](result).encode() if kind in texts else json_bytes(result)
        for kind, path in destinations.items()
    }
    deliver(contents, lambda stream: print_whatif(result, stream))
