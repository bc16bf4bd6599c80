"""`tracekit export`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.core.text import printable
from tracekit.options.choices import EXPORT_FORMATS


@click.command()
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
    from tracekit.api.runs import analyze_file
    from tracekit.cli.outputs import progress
    from tracekit.write.export import check_export
    from tracekit.write.files import STANDARD_OUTPUT

    options = flags.options_from(given)
    check_export(to, output, flags.inputs_of(options, capture, given["config"]))
    with progress() as stage:
        stage("Reading and aligning")
        result = analyze_file(capture, options)
        stage("Writing")
        result.export(output, to=to)
    if output != STANDARD_OUTPUT:
        click.echo(f"Wrote {printable(str(output))}")
