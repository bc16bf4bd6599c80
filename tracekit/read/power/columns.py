"""Power logs in CSV or JSON: nvidia-smi's queries, and what NVML scripts and Zeus write."""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.power.readings import Readings
from tracekit.read.tabular.cells import by_distinct, read_numbers
from tracekit.read.tabular.sheet import Sheet, words_of
from tracekit.read.tabular.stamps import Stamps, read_stamps, unit_in
from tracekit.schema.notices import Notice
from tracekit.trace.logs import THROTTLE_REASONS

_WATTS, _JOULES = (
    {"w": 1, "watt": 1, "watts": 1, "mw": 1e-3, "milliwatts": 1e-3, "kw": 1e3},
    {"j": 1, "joules": 1, "mj": 1e-3},
)
_POWER = (
    r"(?!.*\b(limit|management|cap|max|min|state|floor|smoothing|module|memory|mem|cpu|dram|profiles?|brake|percent|"
    r"pct|ram|package|pkg|tdp|violation)\b)(.* )?(power|watts?|pwr)( .*)?|m?w"
)
_PLAIN_POWER = r"(power|pwr)( draw| usage)?( m?w| watts?)?|watts?|m?w"
# The first pattern that fits a name gives its role, and of several names the earliest pattern wins.
_ROLES = (
    ("throttle", r"(clocks )?(event|throttle) reasons?( active)?|throttle"),
    ("reason", r"clocks (event|throttle) reasons (?!counters|supported).+"),
    ("limit_w", r"enforced power limit.*"),
    ("limit_w", r"(gpu )?power (limit|cap)( .*)?|limit"),
    ("counter_j", r"(total |gpu )?energy( consumption| counter)?( m?j| joules)?|counter"),
    ("watts", r"(?=.*\binstant)" + f"(?:{_POWER})"),
    ("watts", r"gpu (power|pwr)( draw| usage)?( m?w| watts?)?"),
    ("watts", _PLAIN_POWER),
    ("watts", r"(?!.*\b(average|avg)\b)" + f"(?:{_POWER})"),
    ("watts", _POWER),
    ("time", r"(unix |epoch |utc )?(time ?stamp|date ?time|ts|epoch|unix)( .*)?"),
    ("time", r"(.* )?(time|t|elapsed)( (s|sec|secs|seconds|ms|us|ns|utc|iso|unix|epoch))*|seconds"),
    ("date", r"date"),
    ("uuid", r"(gpu )?uuid"),
    ("bus_id", r"(gpu |pci )?bus id"),
    ("sensor", r"(gpu|device|dev)( ?(id|index|idx))?|index|idx|id"),
    ("sensor", r"(local )?rank"),
    ("host", r"(host|node|machine)( ?name)?"),
    ("name", r"(gpu |device )?name"),
    ("temperature_c", r"(gpu )?temp(erature)?( gpu)?( c| celsius)?"),
    ("clock_mhz", r"(clocks? )?(current )?(sm|graphics|gr)( clock)?( mhz)?|clock( mhz)?"),
)
_NAMED_BY_FLAG = {
    "gpu": "sensor",
    "power": "watts",
    "temperature": "temperature_c",
    "clock": "clock_mhz",
    "limit": "limit_w",
    "counter": "counter_j",
}
# No GPU draws as many watts as the first, and none idles at fewer milliwatts than the second.
_MOST_WATTS, _LEAST_MILLIWATTS = 2000, 5000
_MOST_GPUS_READ_ONCE = 16


class Layout(NamedTuple):
    """Columns by role; by GPU where each has its own; and the throttle flags' columns by bit."""

    roles: dict[str, int]
    wide: dict[str, int]
    reasons: dict[int, int]


def _from_header(names: list[str]) -> Layout:
    layout, taken = Layout({}, {}, {}), set()
    for role, pattern in _ROLES:
        for column, name in enumerate(names):
            if column not in taken and re.fullmatch(pattern, name):
                taken.add(column)
                if role == "reason":
                    layout.reasons.update(
                        {
                            bit: column
                            for bit, known in THROTTLE_REASONS.items()
                            if name.endswith(f"reasons {words_of(known)}")
                        }
                    )
                elif role == "watts" and (numbers := re.findall(r"\d+", name)):
                    layout.wide.setdefault(":".join(numbers), column)
                else:
                    layout.roles.setdefault(role, column)
    # The last number is the GPU's. Others, such as a node's, matter only where they tell columns apart.
    by_last = {key.rpartition(":")[2]: column for key, column in layout.wide.items()}
    layout = layout._replace(wide=by_last) if len(by_last) == len(layout.wide) else layout
    if not layout.wide and "watts" not in layout.roles:
        layout.wide.update(
            {
                match[1]: column
                for column, name in enumerate(names)
                if (match := re.fullmatch(r"gpu (\d+)( m?w)?", name))
            }
        )
    return layout


def _refuse_doubt(path: Path, header: list[str], layout: Layout) -> None:
    names = [words_of(name) for name in header]
    if "emissions" in names and "duration" in names:
        raise InputError(f"{path}: CodeCarbon writes totals per run, and no readings. Log power.draw with nvidia-smi.")
    if layout.wide or re.search(rf"^(gpu )?({_PLAIN_POWER})$|^power draw", names[layout.roles["watts"]]):
        return
    rivals = [title for title, name in zip(header, names, strict=True) if re.fullmatch(_POWER, name)]
    distinct = {re.sub(r" ?\b(instant|average|avg|m?w|watts?)\b ?", "", words_of(title)) for title in rivals}
    if len(distinct) > 1:
        raise InputError(
            f"{path}: any of {', '.join(rivals[:6])} could be the reading. Name the columns in order, such as "
            "--columns time,-,power, with - to skip one."
        )


def _layout(path: Path, sheet: Sheet, options: Options) -> Layout:
    layout = _from_header([words_of(name) for name in sheet.header or []])
    if options.columns:
        if len(options.columns) > sheet.width:
            raise InputError(
                f"{path}: --columns names {len(options.columns)} columns, and the rows have {sheet.width}."
            )
        return Layout(
            {_NAMED_BY_FLAG.get(name, name): column for column, name in enumerate(options.columns) if name != "-"},
            {},
            {},
        )
    if sheet.header and (layout.wide or "watts" in layout.roles):
        _refuse_doubt(path, sheet.header, layout)
        return layout
    if not sheet.header:
        # With units, nvidia-smi's cells explain themselves, unless a second column in watts could be the cap.
        row = sheet.sample[0]
        kinds = {"watts": r"[\d.,]+ ?m?W", "time": r"\d{4}[-/]\d\d[-/]\d\d.+", "sensor": r"\d+"}
        found = {
            role: [column for column, cell in enumerate(row) if re.fullmatch(pattern, cell)]
            for role, pattern in kinds.items()
        }
        if len(found["watts"]) == 1 and not found.pop("sensor"):
            return Layout({role: columns[0] for role, columns in found.items() if columns}, {}, {})
    shown = (
        f"its columns are {', '.join(sheet.header[:12])}"
        if sheet.header
        else f"it has no header, and begins {', '.join(sheet.sample[0][:8])}"
    )
    raise InputError(
        f"{path}: no power column can be told; {shown}. If one holds power, name them in order, "
        "such as --columns time,gpu,power, with - to skip one. If none does, log power.draw."
    )


def read_columns(path: Path, sheet: Sheet, options: Options) -> Readings:
    roles, wide, reasons = _layout(path, sheet, options)
    cells, skipped = sheet.read(
        list({**roles, **wide, **{str(bit): column for bit, column in reasons.items()}}.values())
    )
    names = [words_of(name) for name in sheet.header or [""] * sheet.width]
    readings = Readings(
        "nvidia-smi" if any(name.startswith("power draw") for name in names) else sheet.format, {}, skipped=skipped
    )
    readings.stamps = _stamps(path, cells, roles, names, options)
    if wide:
        count = len(cells[next(iter(wide.values()))])
        watts = _watts(
            path,
            pl.concat([cells[column] for column in wide.values()]),
            names[next(iter(wide.values()))],
            readings,
            options,
        )
        readings.columns = {"watts": watts, "sensor": pl.concat([pl.repeat(gpu, count, eager=True) for gpu in wide])}
        if readings.stamps:
            readings.stamps = readings.stamps._replace(nanoseconds=pl.concat([readings.stamps.nanoseconds] * len(wide)))
        return readings

    # Old drivers and GPUs accept the instant field and leave it empty.
    while not any(re.match(r"\d", row[roles["watts"]]) for row in sheet.sample) and not options.columns:
        names[roles["watts"]] = ""
        if (other := _from_header(names).roles.get("watts")) is None:
            break
        roles["watts"], cells[other] = other, sheet.read([*cells, other])[0][other]
    name = names[roles["watts"]]
    readings.reading = "instant" if "instant" in name else "average" if "draw average" in name else "draw"
    readings.columns["watts"] = _watts(path, cells[roles["watts"]], name, readings, options)
    for role, column in roles.items():
        if role in ("sensor", "name", "uuid", "bus_id"):
            readings.columns[role] = by_distinct(cells[column], _sensor_id if role == "sensor" else _fact, pl.String)
        elif role in ("limit_w", "temperature_c", "clock_mhz", "counter_j"):
            readings.columns[role] = _figure(path, cells[column], role, names[column], readings, options)
        elif role == "throttle":
            readings.columns[role] = by_distinct(cells[column], _bits, pl.Int64)
    if not options.columns:
        _settle_sensors(readings.columns, cells.get(roles.get("host", -1)))
    if reasons and "throttle" not in roles:
        flags = [(cells[column].str.strip_chars() == "Active").cast(pl.Int64) * bit for bit, column in reasons.items()]
        readings.columns["throttle"] = sum(flags[1:], flags[0])
    return readings


def _settle_sensors(columns: dict[str, pl.Series], hosts: pl.Series | None) -> None:
    """A column named like an id may number the rows or name the model, and ids repeat from host to host."""
    if (ids := columns.get("sensor")) is not None:
        if ids.n_unique() == len(ids) > _MOST_GPUS_READ_ONCE:
            del columns["sensor"]
        elif ids.n_unique() == 1 and " " in (ids[0] or ""):
            columns.setdefault("name", columns.pop("sensor"))
    if hosts is not None and hosts.n_unique() > 1:
        # Host names stay out of reports.
        numbered = "host" + hosts.str.strip_chars().rank("dense").cast(pl.String)
        columns["sensor"] = numbered + ":" + columns["sensor"] if "sensor" in columns else numbered


def _sensor_id(text: str) -> str | None:
    number = re.fullmatch(r"(?:gpu|cuda)?[ :_-]?(\d+)(?:[.,]0+)?", text, re.I)
    return str(int(number[1])) if number else _fact(text)


def _fact(text: str) -> str | None:
    return None if text.startswith("[") or text in ("", "N/A") else text


def _bits(text: str) -> int | None:
    return int(text, 0) & (2**63 - 1) if re.fullmatch(r"0x[\da-fA-F]+|0|[1-9]\d*", text) else None


def _stamps(
    path: Path, cells: dict[int, pl.Series], roles: dict[str, int], names: list[str], options: Options
) -> Stamps | None:
    parts = [cells[roles[role]] for role in ("date", "time") if role in roles]
    if len(parts) == 2 and parts[1].str.contains(r"^\s*\d\d?:").any():
        return read_stamps(path, parts[0].str.strip_chars() + " " + parts[1].str.strip_chars(), options)
    return read_stamps(path, parts[-1], options, unit_in(names[roles.get("time", 0)])) if parts else None


def _watts(path: Path, cells: pl.Series, name: str, readings: Readings, options: Options) -> pl.Series:
    values, has_units = read_numbers(path, cells, "power", options.decimal, _WATTS)
    named = next((word for word in [(options.power_unit or "").lower(), *name.split()] if word in _WATTS), None)
    peak = float(values.quantile(0.99) or 0)
    if has_units or named or peak <= _MOST_WATTS:
        return values * (1 if has_units else _WATTS[named or "w"])
    if (values.quantile(0.5) or 0) < _LEAST_MILLIWATTS:
        raise InputError(
            f"{path}: readings such as {peak:g} could be watts or milliwatts. Say which with --power-unit W or mW."
        )
    readings.notices.append(
        Notice(
            "assumed_unit",
            f"{path.name} gives no unit, and readings such as {peak:g} are taken as milliwatts. "
            "Override with --power-unit.",
        )
    )
    return values / 1000


def _figure(path: Path, cells: pl.Series, role: str, name: str, readings: Readings, options: Options) -> pl.Series:
    units = {"limit_w": _WATTS, "counter_j": _JOULES}.get(role, {})
    values, has_units = read_numbers(path, cells, name or role, options.decimal, units)
    if has_units or not units:
        return values
    if named := next((word for word in name.split() if word in units), None):
        return values * units[named]
    # NVML gives its counter in millijoules, and its cap in milliwatts.
    return values / 1000 if role == "counter_j" or (values.quantile(0.5) or 0) > _LEAST_MILLIWATTS else values
