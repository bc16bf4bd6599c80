"""`tracekit record`."""

from pathlib import Path
from typing import Any

import click

from tracekit.cli import flags
from tracekit.cli.report import run_report
from tracekit.core.text import printable
from tracekit.options.options import Options
from tracekit.options.recording import Recording


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- PROGRAM...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "name",
    default="run",
    show_default=True,
    metavar="NAME",
    help="Write NAME.sqlite, NAME.power.csv and NAME.report.html.",
)
@flags.of(Recording)
@flags.json_output
@flags.markdown_output
@flags.full
@flags.of(Options, "label")
@flags.capture_options
@flags.request_log
def record(program: tuple[str, ...], name: str, full: bool, **given: Any) -> None:
    """Runs a program under nsys, logs its power, and reports on it.

    If the program fails, there is no report, and its exit status is passed on.
    """
    from tracekit.api.outputs import check_outputs
    from tracekit.api.record import make_room, plan_recording, report_command, with_recorded_logs
    from tracekit.api.settings import command_options, inputs_of

    name = name.removesuffix(".sqlite")
    settings = Recording.parse({key: given.pop(key) for key in Recording.declared()})
    destinations = flags.take_destinations(given, html=Path(f"{name}.report.html"))
    options = command_options(given)
    session = plan_recording(program, Path(name), settings)
    options = with_recorded_logs(options, session)
    if settings.dry_run:
        click.echo("\n".join([*session.script(), report_command(session, options)]))
        return

    check_outputs(destinations, inputs_of(options, given["config"]))
    make_room(session, destinations.values(), settings.force)
    if status := session.run():
        kept = f" To see what was recorded: {report_command(session, options)}" if session.capture.exists() else ""
        click.echo(printable(f"tracekit: the run ended with status {status}, so there is no report.{kept}"), err=True)
        raise SystemExit(status)
    run_report(session.capture, options, destinations, given["config"], full)
