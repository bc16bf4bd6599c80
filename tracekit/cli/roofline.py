"""`tracekit roofline`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.options.options import Options


@click.command()
@click.argument("ncu", metavar="NCU_CSV...", nargs=-1)
@click.option(
    "--capture", type=flags.PATH, metavar="FILE", help="Join the kernels to this capture, and add its operators."
)
@flags.page_outputs("NAME.roofline.html")
@flags.of(Options, "roofs", "decimal")
@flags.capture_options
def roofline(capture: Path | None, **given: Any) -> None:
    """Says what bounds each kernel, and how far it is from its roof.

    NCU_CSV is from ncu --csv, in its long or wide form, or an .ncu-rep file if ncu is on PATH or named in TRACEKIT_NCU.
    A capture with the shapes of PyTorch's operators needs none.
    """
    from tracekit.api.roofline import run_roofline
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.cli.outputs import deliver_result

    stem = Path(next(iter(given["ncu"]), capture or "kernels")).name.split(".")[0]
    destinations = flags.take_destinations(given, html=Path(f"{stem}.roofline.html"))
    options = command_options(given)
    deliver_result(lambda: run_roofline(capture, options), destinations, inputs_of(options, capture, given["config"]))
