"""The options of an analysis. Each is declared here once, and is then a flag, a TOML key and a keyword."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracekit.core.units import parse_bandwidth, parse_duration, positive
from tracekit.options import choices, values
from tracekit.options.counts import Declared, parse_counts, parse_peaks
from tracekit.options.fields import Declarations, choice, option, parse_pattern, parse_texts
from tracekit.options.values import Pairs, Window


def _time(help: str, group: str) -> Any:
    return option(positive(parse_duration), "TIME", help, group=group, write=values.write_duration)


def _offset(help: str, group: str) -> Any:
    return option(values.parse_offset, "TIME", help, default=0, group=group, write=values.write_duration)


def _number(help: str, group: str, default: int | None = None) -> Any:
    return option(values.parse_whole_number, "N", help, default=default, group=group, written_as=int)


def _bandwidth(help: str) -> Any:
    return option(positive(parse_bandwidth), "RATE", help, group="roofs", write=values.write_bandwidth)


def _repeatable(parse: Any, metavar: str, help: str, group: str, write: Any = list) -> Any:
    return option(parse, metavar, f"{help} Repeatable.", group=group, write=write, repeatable=True)


@dataclass(frozen=True)
class Options(Declarations):
    """Checked values, with times in nanoseconds. `Options.parse` takes them as users write them."""

    request: str | None = option(
        parse_pattern,
        "REGEX",
        "Ranges whose whole name matches are the requests. [default: chosen for you]",
        group="capture",
    )
    batch: str | None = option(
        parse_pattern, "REGEX", "These ranges are batches, which own the work that requests share.", group="capture"
    )
    scope: str = choice(
        choices.SCOPES, "Whether to adopt the launches between ranges. [default: auto]", default="auto", group="capture"
    )
    attribution: str = choice(
        choices.ATTRIBUTIONS,
        "Whose launches count: helper threads' too, or only the range's thread's. [default: process]",
        default="process",
        group="capture",
    )
    membership: str | None = choice(
        choices.MEMBERSHIPS,
        "Without ids, which batches in a request's lifetime are its own. [default: last; all for token servers]",
        group="capture",
    )
    window: Window | None = option(
        values.parse_window,
        "START:END",
        "Only this stretch of the capture, such as 2s:5s or 2s:.",
        group="capture",
        write=values.write_window,
    )
    phase: int | None = option(
        values.parse_phase,
        "N",
        "Only this phase of the run, counted from 1. [default: the one with most kernel time]",
        group="capture",
        written_as=int,
    )
    skip: int = _number("Leave out the first N requests, such as a warm-up.", "capture", default=0)
    device: int | None = _number("Only this GPU.", "capture")
    deadline: int | None = _time("Count requests slower than this, such as 35ms, as late.", "deadlines")
    ttft_deadline: int | None = _time(
        "A request is also late if its time to first token (TTFT) exceeds this.", "deadlines"
    )
    tpot_deadline: int | None = _time(
        "A request is also late if its time per output token (TPOT) exceeds this.", "deadlines"
    )
    communication: tuple[str, ...] = _repeatable(
        parse_texts, "GLOB", "More kernel names that count as communication.", "capture"
    )
    kernel_class: Pairs = _repeatable(
        values.parse_kernel_classes,
        "CLASS=REGEX",
        "Kernels whose name holds a match are of this class, such as matmul=my_gemm.",
        "capture",
        values.write_pairs,
    )

    power: tuple[str, ...] = _repeatable(
        values.parse_paths, "LOG", "A power log of the same run.", "power", values.write_paths
    )
    power_offset: int = _offset("Add this to the power logs' times, such as 1.5s or -2h.", "power format")
    sensor: tuple[tuple[int, str], ...] = _repeatable(
        values.parse_sensors, "DEVICE=ID", "Pair a GPU of the capture with a sensor.", "power", values.write_pairs
    )
    columns: tuple[str, ...] = option(
        values.column_names(values.POWER_COLUMNS, {"power"}),
        "NAMES",
        "A power log's columns in order, such as time,gpu,power; - skips one.",
        default=(),
        group="power format",
        write=values.write_names,
    )
    interval: int | None = _time("The time between readings, for a power log with no times.", "power format")
    power_unit: str | None = choice(
        choices.POWER_UNITS, "The unit of power readings that name none.", group="power format"
    )
    gpus: int | None = _number("How many GPUs take turns in a power log with no ids.", "power format")
    boundary: Pairs = _repeatable(
        values.parse_boundaries,
        "[LOG=]KIND",
        f"What a power log measures: {', '.join(choices.BOUNDARIES)}.",
        "power format",
        values.write_boundaries,
    )

    request_log: str | None = option(
        values.parse_path,
        "FILE",
        "A log of the requests: CSV, JSON Lines or a benchmark's export.",
        group="request log",
        write=values.write_path,
    )
    request_offset: int = _offset("Add this to the request log's times.", "request log")
    request_columns: tuple[str, ...] = option(
        values.column_names(values.REQUEST_COLUMNS, {"start"}, {"end", "latency"}),
        "NAMES",
        "The request log's columns in order, such as id,start,end; - skips one.",
        default=(),
        group="request log",
        write=values.write_names,
    )
    ok_status: tuple[str, ...] = _repeatable(parse_texts, "TEXT", "A status that means success.", "request log")
    timezone: str | None = option(
        values.parse_zone,
        "ZONE",
        "The zone of logged times that name none. [default: the capture's, else UTC]",
        group="request log",
    )
    time_unit: str | None = choice(
        choices.TIME_UNITS, "The unit of logged times that are bare numbers.", group="request log"
    )
    duration_unit: str | None = choice(
        choices.TIME_UNITS, "The unit of logged latencies that are bare numbers.", group="request log"
    )
    date_order: str | None = choice(
        choices.DATE_ORDERS, "The order of logged dates such as 01/02/2026.", group="request log"
    )
    decimal: str | None = choice(
        choices.DECIMAL_MARKS, "The decimal mark, for numbers such as 1,234.", group="request log"
    )
    hourly_cost: float | None = option(
        values.parse_cost,
        "N",
        "What an hour of the system costs, for the cost per million.",
        group="request log",
        written_as=float,
    )

    ncu: tuple[str, ...] = _repeatable(
        values.parse_paths, "CSV", "An Nsight Compute export, for a roofline.", "", values.write_paths
    )
    counts: tuple[Declared, ...] = _repeatable(
        parse_counts,
        "REGEX=OP,BYTES",
        "Declare the work of each launch, such as gemm=36Gop,3.6GB.",
        "roofs",
        values.write_counts,
    )
    peak_compute: tuple[tuple[str, int], ...] = _repeatable(
        parse_peaks, "RATE", "Declare a peak, such as 15Top/s or fp64=7Top/s.", "roofs", values.write_peaks
    )
    peak_bandwidth: int | None = _bandwidth("Declare the memory's peak, such as 900GB/s.")
    peak_link: int | None = _bandwidth("Declare the host link's rate. [default: the capture's]")

    label: Pairs = _repeatable(
        values.parse_labels, "KEY=VALUE", "Saved in the summary, such as commit=abc123.", "", values.write_pairs
    )

    def selection(self) -> "Options":
        """Only the options that decide which requests count, and what they own."""
        names = ("scope", "attribution", "membership", "window", "phase", "skip", "device", "communication")
        return Options(**{name: getattr(self, name) for name in names})


OPTION_NAMES = tuple(Options.declared())


def input_paths(options: Options) -> list[Path]:
    return [Path(path) for path in (*options.power, *options.ncu, options.request_log) if path]
