"""`tracekit study`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags


@click.command(short_help="Says which of several measured runs to ship.")
@click.argument("file", metavar="STUDY.toml", type=flags.PATH)
@flags.page_outputs("NAME.study.html")
def study(file: Path, **given: Any) -> None:
    """Holds several measured runs to an objective, and says which to ship.

    The file holds every option, so no config is read. tracekit demo writes three examples.
    """
    from tracekit.api.study import load_plan, report_study, study_inputs
    from tracekit.cli.outputs import deliver_result

    destinations = flags.take_destinations(given, html=Path(f"{file.stem}.study.html"))
    plan = load_plan(file)
    deliver_result(lambda: report_study(plan), destinations, list(study_inputs(plan)))
