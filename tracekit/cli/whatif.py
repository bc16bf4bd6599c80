"""`tracekit whatif`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.options.changes import Changes


@click.command()
@click.argument("capture", type=flags.PATH)
@flags.of(Changes)
@flags.page_outputs()
@flags.capture_options
def whatif(capture: Path, **given: Any) -> None:
    """Replays a capture with changes, and predicts its time. Every figure that it adds is modelled."""
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.api.whatif import run_whatif
    from tracekit.cli.outputs import deliver_result

    changes = Changes.parse({name: given.pop(name) for name in Changes.declared()})
    destinations = flags.take_destinations(given)
    options = command_options(given)
    deliver_result(
        lambda: run_whatif(capture, options, changes), destinations, inputs_of(options, capture, given["config"])
    )
