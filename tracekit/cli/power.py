"""`tracekit power`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.options.options import Options


@click.command(short_help="Gives energy and goodput from logs alone.")
@click.argument("power", metavar="LOG...", nargs=-1, required=True)
@flags.page_outputs("NAME.power.html")
@flags.requests_output
@click.option(
    "--window", metavar="START:END", help="Only this stretch, from the first request or else the first reading."
)
@click.option("--device", type=int, metavar="N", help="Charge only this GPU.")
@flags.of(Options, "deadlines", "power format")
@flags.request_log
@flags.config
def power(**given: Any) -> None:
    """Gives energy from power logs alone; with a request log, also goodput and joules per success.

    Each LOG is from nvidia-smi, DCGM, Prometheus, rocm-smi, amd-smi, tegrastats, turbostat, RAPL, IPMI, MLPerf or a
    script of your own. The format is detected.
    """
    from tracekit.api.power import PowerResult
    from tracekit.api.settings import command_options, inputs_of
    from tracekit.cli.outputs import deliver_result

    stem = Path(given["power"][0]).name.split(".")[0]
    destinations = flags.take_destinations(given, html=Path(f"{stem}.power.html"))
    options = command_options(given)
    deliver_result(lambda: PowerResult(options), destinations, inputs_of(options, given["config"]))
