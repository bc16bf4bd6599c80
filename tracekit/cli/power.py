"""`tracekit power`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("power", metavar="LOG...", nargs=-1, required=True)
@flags.page_outputs("NAME.power.html")
@flags.requests_output
@click.option(
    "--window", metavar="START:END", help="Only this stretch, from the first request or else the first reading."
)
@click.option("--device", type=int, metavar="N", help="Charge only this GPU.")
@flags.deadline
@flags.power_format
@flags.request_log
@flags.config
def power(**given: Any) -> None:
    """Gives energy from power logs alone; with a request log, also goodput and joules per success.

    Each LOG is from nvidia-smi, dcgmi, an NVML script, Zeus, tegrastats or MLPerf. The format is detected.
    """
    from tracekit.api.results import PowerResult
    from tracekit.cli.outputs import deliver_result

    stem = Path(given["power"][0]).name.split(".")[0]
    destinations = flags.take_destinations(given, html=Path(f"{stem}.power.html"))
    options = flags.options_from(given)
    deliver_result(lambda: PowerResult(options), destinations, flags.inputs_of(options, given["config"]))
