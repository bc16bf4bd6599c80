"""`tracekit demo`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.cli.report import run_report
from tracekit.options.options import Options


@click.command()
@click.option(
    "--dir",
    "folder",
    type=flags.PATH,
    default="tracekit-demo",
    show_default=True,
    metavar="DIR",
    help="Where the files go.",
)
@flags.report_outputs
@flags.config
def demo(folder: Path, full: bool, **given: Any) -> None:
    """Simulates a small embedding service, and reports on it. Needs no GPU.

    It also writes three example studies into DIR/studies.
    """
    from tracekit.api.demo import demo_options, write_demo
    from tracekit.api.settings import command_options

    destinations = flags.take_destinations(given, html=folder / "orchid.report.html")
    # The working folder's config describes the user's own captures, so the demo reads one only when asked.
    usual = demo_options(folder)
    options = command_options(given, **usual) if given["config"] else Options.parse(usual)
    run_report(write_demo(folder), options, destinations, given["config"], full)
