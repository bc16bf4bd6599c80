"""The `tracekit` command, and the one place where errors become a message and an exit status."""

import io
import sys
from typing import Any

import click

from tracekit.cli.check import check
from tracekit.cli.demo import demo
from tracekit.cli.diff import diff
from tracekit.cli.export import export
from tracekit.cli.fleet import fleet
from tracekit.cli.inspect import inspect
from tracekit.cli.model import model
from tracekit.cli.power import power
from tracekit.cli.report import report
from tracekit.cli.roofline import roofline
from tracekit.cli.study import study
from tracekit.cli.whatif import whatif
from tracekit.core.blocks import share_one_heap
from tracekit.core.errors import TracekitError
from tracekit.core.text import printable
from tracekit.core.version import VERSION

BAD_INPUT, INTERRUPTED = 2, 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TracekitError as error:
            click.echo(f"tracekit: {printable(str(error))}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            # Click would exit with 1, which here means a regression.
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[report, inspect, power, whatif, diff, check, export, roofline, study, model, fleet, demo],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(VERSION, prog_name="tracekit")
def main() -> None:
    """Says where each request's time went, from an Nsight Systems capture."""
    share_one_heap()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
