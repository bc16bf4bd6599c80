"""Flags that mean the same on every command."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tracekit.options.choices import (
    ATTRIBUTIONS,
    CYCLE_RULES,
    DATE_ORDERS,
    DECIMAL_MARKS,
    MEMBERSHIPS,
    POWER_UNITS,
    SCOPES,
    TIME_UNITS,
)

if TYPE_CHECKING:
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


def page_outputs(default: str | None = None) -> Callable[[Command], Command]:
    page = f"Where the HTML page goes. [default: {default}]" if default else "Write an HTML page."
    markdown = _output("--markdown", "markdown_path", "Write a short summary in Markdown.")
    return _all(_output("--output", "html_path", page, "-o"), json_output, markdown)


config = click.option(
    "--config", type=PATH, metavar="FILE", help="Options in TOML. [default: tracekit.toml, then pyproject.toml]"
)

requests_output = _output("--requests-out", "table_path", "Write the request table, as .csv or .parquet.")
report_outputs = _all(page_outputs("NAME.report.html"), requests_output)

deadline = click.option("--deadline", metavar="TIME", help="Count requests slower than this, such as 35ms, as late.")

power_format = _all(
    click.option("--power-offset", metavar="TIME", help="Add this to the power logs' times, such as 1.5s or -2h."),
    click.option(
        "--columns", metavar="NAMES", help="A power log's columns in order, such as time,gpu,power; - skips one."
    ),
    click.option("--interval", metavar="TIME", help="The time between readings, for a power log with no times."),
    click.option("--power-unit", type=click.Choice(POWER_UNITS), help="For readings with no unit."),
    click.option("--gpus", type=int, metavar="N", help="How many GPUs take turns in a power log with no ids."),
)
power_logs = _all(
    click.option("--power", multiple=True, metavar="LOG", help="A power log of the same run. Repeatable."),
    click.option(
        "--sensor", multiple=True, metavar="DEVICE=ID", help="Pair a GPU of the capture with a sensor. Repeatable."
    ),
    power_format,
)
decimal = click.option(
    "--decimal", type=click.Choice(DECIMAL_MARKS), help="The decimal mark, for numbers such as 1,234."
)
roofs = _all(
    click.option(
        "--counts",
        multiple=True,
        metavar="REGEX=OP,BYTES",
        help="Declare the work of each launch, such as gemm=36Gop,3.6GB. Repeatable.",
    ),
    click.option(
        "--peak-compute",
        multiple=True,
        metavar="RATE",
        help="Declare a peak, such as 15Top/s or fp64=7Top/s. Repeatable.",
    ),
    click.option("--peak-bandwidth", metavar="RATE", help="Declare the memory's peak, such as 900GB/s."),
    click.option("--peak-link", metavar="RATE", help="Declare the host link's rate. [default: the capture's]"),
)
request_log = _all(
    click.option(
        "--request-log", metavar="FILE", help="A log of the requests: CSV, JSON Lines or a benchmark's export."
    ),
    click.option("--request-columns", metavar="NAMES", help="Its columns in order, such as id,start,end; - skips one."),
    click.option("--request-offset", metavar="TIME", help="Add this to its times."),
    click.option("--ok-status", multiple=True, metavar="TEXT", help="A status that means success. Repeatable."),
    click.option(
        "--hourly-cost", type=float, metavar="N", help="What an hour of the system costs, for the cost per million."
    ),
    click.option("--timezone", metavar="ZONE", help="Of logged times with no zone. [default: the capture's, else UTC]"),
    click.option("--time-unit", type=click.Choice(TIME_UNITS), help="For logged times that are bare numbers."),
    click.option("--duration-unit", type=click.Choice(TIME_UNITS), help="For logged latencies that are bare numbers."),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="For logged dates such as 01/02/2026."),
    decimal,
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
        help="Without ids, which batches in a request's lifetime are its own. [default: last; all for token servers]",
    ),
    click.option("--window", metavar="START:END", help="Only this stretch of the capture, such as 2s:5s or 2s:."),
    click.option("--skip", type=int, metavar="N", help="Leave out the first N requests, such as a warm-up."),
    click.option("--device", type=int, metavar="N", help="Only this GPU."),
    deadline,
    click.option(
        "--communication",
        multiple=True,
        metavar="GLOB",
        help="More kernel names that count as communication. Repeatable.",
    ),
    config,
)


gate_options = _all(
    _output("--junit", "junit_path", "Write the result as JUnit XML."),
    click.option("--threshold", metavar="PERCENT", help="The smallest change that counts. [default: 5%]"),
    click.option(
        "--cycle",
        type=click.Choice(CYCLE_RULES),
        help="Whether cycle time gates. [default: auto, which is unless arrivals set it]",
    ),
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


def inputs_of(options: "Options", *others: Path | None) -> list[Path]:
    from tracekit.options.options import input_paths
    from tracekit.read.config import DEFAULT_FILES

    return [*input_paths(options), *filter(None, others), *DEFAULT_FILES]


def options_from(flags: dict[str, Any], **defaults: str) -> "Options":
    from tracekit.read.config import read_config

    given = {name: value for name, value in flags.items() if name != "config"}
    return read_config(flags["config"]).options_with(given, **defaults)
