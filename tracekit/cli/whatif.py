"""`tracekit whatif`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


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
@flags.page_outputs()
@flags.capture_options
def whatif(capture: Path, **given: Any) -> None:
    """Replays a capture with changes, and predicts its time. Every figure that it adds is modelled."""
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.api.whatif import run_whatif
    from tracekit.cli.outputs import deliver_result
    from tracekit.options.changes import Changes

    changes = Changes.parse({field.name: given.pop(field.name, None) for field in fields(Changes)})
    destinations = flags.take_destinations(given)
    options = command_options(given)
    deliver_result(
        lambda: run_whatif(capture, options, changes), destinations, inputs_of(options, capture, given["config"])
    )
