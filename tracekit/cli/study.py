"""`tracekit study`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command()
@click.argument("file", metavar="STUDY.toml", type=flags.PATH)
@flags.page_outputs("NAME.study.html")
def study(file: Path, **given: Any) -> None:
    """Holds several measured runs to an objective, and says which to ship.

    The file holds every option, so no config is read. tracekit demo writes three examples.
    """
    from tracekit.api.decisions import inputs_of, report_study
    from tracekit.cli.outputs import deliver_result
    from tracekit.read.study import read_study

    destinations, plan = flags.take_destinations(given, html=Path(f"{file.stem}.study.html")), read_study(file)
    deliver_result(lambda: report_study(plan), destinations, list(inputs_of(plan)))
