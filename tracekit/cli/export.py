"""`tracekit export`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.core.text import printable
from tracekit.options.choices import EXPORT_FORMATS


@click.command(short_help="Writes tables for other tools, or a trace for Perfetto.")
@click.argument("capture", type=flags.PATH)
@click.option("--to", type=click.Choice(EXPORT_FORMATS), required=True, help="The format.")
@click.option(
    "-o", "--output", type=flags.PATH, required=True, metavar="PATH", help="A folder; for sqlite and perfetto, a file."
)
@flags.capture_options
@flags.power_logs
@flags.request_log
def export(capture: Path, to: str, output: Path, **given: Any) -> None:
    """Writes the aligned tables for other tools, or a trace for Perfetto."""
    from tracekit.api.export import run_export
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.cli.outputs import progress

    options = command_options(given)
    with progress() as stage:
        run_export(capture, options, to, output, inputs_of(options, capture, given["config"]), stage)
    if str(output) != "-":
        click.echo(f"Wrote {printable(str(output))}")
