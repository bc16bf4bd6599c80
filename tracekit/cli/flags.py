"""Flags that mean the same on every command."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tracekit.core.options import ATTRIBUTIONS, MEMBERSHIPS, SCOPES, Options
from tracekit.read.config import read_config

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
html_output = _output("--output", "html_path", "Write an HTML page.", "-o")
markdown_output = _output("--markdown", "markdown_path", "Write a short summary in Markdown.")
config = click.option(
    "--config", type=PATH, metavar="FILE", help="Options in TOML. [default: tracekit.toml, then pyproject.toml]"
)

report_outputs = _all(
    _output("--output", "html_path", "Where the HTML report goes. [default: NAME.report.html]", "-o"),
    json_output,
    markdown_output,
    _output("--requests-out", "table_path", "Write the request table, as .csv or .parquet."),
)

capture_options = _all(
    click.option(
        "--request",
        metavar="REGEX",
        help="NVTX ranges whose whole name matches are the requests. [default: chosen for you]",
    ),
    click.option("--batch", metavar="REGEX", help="These ranges are batches, which own the work that requests share."),
    click.option(
        "--scope", type=click.Choice(SCOPES), help="Whether to adopt the launches between ranges. [default: auto]"
    ),
    click.option(
        "--attribution",
        type=click.Choice(ATTRIBUTIONS),
        help="Whose launches count: helper threads' too, or only the range's thread's. [default: process]",
    ),
    click.option(
        "--membership",
        type=click.Choice(MEMBERSHIPS),
        help="Without ids, which batches in a request's lifetime are its own. [default: last]",
    ),
    click.option("--window", metavar="START:END", help="Only this stretch of the capture, such as 2s:5s or 2s:."),
    click.option("--skip", type=int, metavar="N", help="Leave out the first N requests, such as a warm-up."),
    click.option("--device", type=int, metavar="N", help="Only this GPU."),
    click.option("--deadline", metavar="TIME", help="Count requests slower than this, such as 35ms, as late."),
    click.option(
        "--communication",
        multiple=True,
        metavar="GLOB",
        help="More kernel names that count as communication. Repeatable.",
    ),
    config,
)


def take_destinations(given: dict[str, Any], **defaults: Path) -> dict[str, Path]:
    """Removes the output flags from `given`, and returns those in use by their format."""
    paths = {name.removesuffix("_path"): given.pop(name) for name in list(given) if name.endswith("_path")}
    return defaults | {kind: paths[kind] for kind in sorted(paths) if paths[kind]}


def options_from(flags: dict[str, Any], **defaults: str) -> Options:
    """Flags override the config file, which overrides the command's defaults."""
    given = {name: value for name, value in flags.items() if value not in (None, ()) and name != "config"}
    return Options.parse(defaults | read_config(flags["config"]) | given)
