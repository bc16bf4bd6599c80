"""Flags that mean the same on every command."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tracekit.options.fields import Declarations, Option, flag_of
from tracekit.options.gate import Gate
from tracekit.options.options import Options

Command = TypeVar("Command", bound=Callable[..., Any])
# Readers and writers check paths themselves, so that every problem gets one kind of message.
PATH = click.Path(path_type=Path, readable=False, allow_dash=True)


def _all(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _output(flag: str, name: str, meaning: str, *short: str) -> Callable[[Command], Command]:
    return click.option(*short, flag, name, type=PATH, metavar="FILE", help=f"{meaning} Use - for standard output.")


json_output = _output("--json", "json_path", "Write the result as JSON.")
markdown_output = _output("--markdown", "markdown_path", "Write a short summary in Markdown.")
full = click.option("--full", is_flag=True, help="Print every finding and table, not only the first screen.")


def page_outputs(default: str | None = None) -> Callable[[Command], Command]:
    page = f"Where the HTML page goes. [default: {default}]" if default else "Write an HTML page."
    return _all(_output("--output", "html_path", page, "-o"), json_output, markdown_output)


config = click.option(
    "--config", type=PATH, metavar="FILE", help="Options in TOML. [default: tracekit.toml, then pyproject.toml]"
)

requests_output = _output("--requests-out", "table_path", "Write the request table, as .csv or .parquet.")
report_outputs = _all(page_outputs("NAME.report.html"), requests_output, full)


def _flag(name: str, declared: Option) -> Callable[[Command], Command]:
    if declared.written_as is bool:
        return click.option(flag_of(name), is_flag=True, help=declared.help)
    return click.option(
        flag_of(name),
        type=click.Choice(declared.choices) if declared.choices else declared.written_as,
        multiple=declared.repeatable,
        metavar=declared.metavar,
        help=declared.help,
    )


def of(declarations: type[Declarations], *wanted: str) -> Callable[[Command], Command]:
    """The flags for some declared options, each named by itself or by its group. With no name, for all of them."""
    chosen = [
        _flag(name, declared)
        for name, declared in declarations.declared().items()
        if not wanted or name in wanted or declared.group in wanted
    ]
    return _all(*chosen)


capture_options = _all(of(Options, "capture", "deadlines"), config)
power_logs = of(Options, "power", "power format")
request_log = of(Options, "request log")
report_options = _all(report_outputs, capture_options, power_logs, request_log, of(Options, "ncu", "roofs", "label"))
gate_options = _all(
    _output("--junit", "junit_path", "Write the result as JUnit XML."),
    of(Gate),
    capture_options,
    click.option("--base-power", multiple=True, metavar="LOG", help="The base's power log; --power is the new run's."),
    click.option("--base-request-log", metavar="FILE", help="The base's request log."),
    power_logs,
    request_log,
)


def take_destinations(given: dict[str, Any], **defaults: Path) -> dict[str, Path]:
    """Removes the output flags from `given`, and returns those in use by their format."""
    paths = {name.removesuffix("_path"): given.pop(name) for name in list(given) if name.endswith("_path")}
    return defaults | {kind: paths[kind] for kind in sorted(paths) if paths[kind]}
