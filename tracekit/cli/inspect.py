"""`tracekit inspect`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command(short_help="Lists what a capture holds, and which ranges could be steps.")
@click.argument("capture", type=flags.PATH)
@flags.json_output
@flags.capture_options
def inspect(capture: Path, **given: Any) -> None:
    """Lists what a capture holds, its health, and the ranges that could be requests."""
    from tracekit.api.inspect import run_inspect
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.cli.outputs import deliver_result

    destinations = flags.take_destinations(given)
    options = command_options(given)
    deliver_result(lambda: run_inspect(capture, options), destinations, inputs_of(options, capture, given["config"]))
