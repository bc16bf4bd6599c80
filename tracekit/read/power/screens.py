"""Power logs that tools print for people to read: dmon, dcgmi, nvidia-smi's reports, tegrastats and MLPerf's meter."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.power.readings import Readings
from tracekit.read.tabular.stamps import read_stamps
from tracekit.trace.logs import POWER_CAP, THERMAL, THROTTLE_REASONS

Row = dict[str, Any]
_TEXTS = ("sensor", "name", "uuid", "bus_id")
_CTIME = r"[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d \d{4}"
_RAIL = re.compile(r"\b(?!RAM|SWAP|IRAM)([A-Z][A-Z\d_]+) (\d+)(?:mW)?/\d+(?:mW)?(?=[\s/]|$)")


def _readings(path: Path, name: str, rows: list[Row], options: Options, **more: Any) -> Readings:
    keys = {"watts": None} | {key: None for row in rows for key in row}
    columns = {
        key: pl.Series([None if row.get(key) is None else str(row[key]) for row in rows], dtype=pl.String)
        for key in keys
    }
    stamps = read_stamps(path, columns.pop("time"), options) if "time" in columns else None
    for key, cells in columns.items():
        if key not in _TEXTS:
            columns[key] = cells.str.replace(",", ".").cast(pl.Int64 if key == "throttle" else pl.Float64, strict=False)
            columns[key] = columns[key].set(~(columns[key].abs() < 1e18).fill_null(False), None)
    return Readings(name, columns, stamps, **more)


def _milli(text: str | None) -> float | None:
    return int(text) / 1000 if text and re.fullmatch("[0-9]{1,18}", text) else None


def _aligned_rows(lines: list[str], is_header: Callable[[str], bool]) -> tuple[list[dict[str, str]], int]:
    """Rows by the names in the header above them, and how many had too few or too many cells."""
    names: list[str] = []
    rows, skipped = [], 0
    for line in lines:
        cells = re.sub(r"^GPU (?=\d)", "", line.strip()).split()
        if is_header(line):
            names = line.lower().lstrip("# ").split()
        elif names and cells and cells[0][0].isdigit():
            skipped += len(cells) != len(names)
            rows += [dict(zip(names, cells, strict=True))] if len(cells) == len(names) else []
    return rows, skipped


def _dmon(path: Path, lines: list[str], options: Options) -> Readings:
    found, skipped = _aligned_rows(
        lines, lambda line: line.lstrip().startswith("#") and "gpu" in line.split("#")[1].split()
    )
    if found and "pwr" not in found[0]:
        raise InputError(f"{path}: this dmon log has no pwr column. Record with: nvidia-smi dmon -s pc -o DT")
    rows = []
    for cells in found:
        row: Row = {"sensor": cells["gpu"], "watts": cells.get("pwr"), "clock_mhz": cells.get("pclk")}
        row["temperature_c"] = cells.get("gtemp", cells.get("temp"))
        if "time" in cells:
            row["time"] = f"{cells.get('date', '')} {cells['time']}"
        if "pviol" in cells:
            row["throttle"] = sum(
                bit
                for name, bit in (("pviol", POWER_CAP), ("tviol", THERMAL))
                if cells.get(name, "0") not in ("0", "-")
            )
        rows.append(row)
    return _readings(path, "dmon", rows, options, reading="draw", skipped=skipped)


def _dcgmi(path: Path, lines: list[str], options: Options) -> Readings:
    found, skipped = _aligned_rows(lines, lambda line: re.match(r"\s*# ?Entity", line) is not None)
    rows = [
        {"sensor": cells["entity"], "watts": cells.get("power"), "counter_j": _milli(cells.get("totec"))}
        | {"temperature_c": cells.get("tmptr"), "clock_mhz": cells.get("smclk")}
        for cells in found
    ]
    return _readings(path, "dcgmi", rows, options, reading="draw", skipped=skipped)


_QUERY_FIELDS = {
    ("power readings", "power draw"): "draw",
    ("power readings", "instantaneous power draw"): "instant",
    ("power readings", "average power draw"): "average",
    ("power readings", "power limit"): "limit_w",
    ("power readings", "current power limit"): "limit_w",
    ("temperature", "gpu current temp"): "temperature_c",
    ("clocks", "sm"): "clock_mhz",
}
_QUERY_REASONS = {name.replace("_", " "): bit for bit, name in THROTTLE_REASONS.items()} | {"idle": 0x1}


def _query(path: Path, lines: list[str], options: Options) -> Readings:
    rows: list[Row] = []
    time, section = None, ""
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(" : "))
        if name == "Timestamp":
            time = value
        elif bus := re.fullmatch(r"GPU ([\dA-Fa-f]+:[\dA-Fa-f:.]+)", name):
            rows.append({"time": time, "bus_id": bus[1]})
        elif not colon:
            section = name.lower().removeprefix("gpu ") if name else section
        elif rows and (key := _QUERY_FIELDS.get((section, name.lower()))) and value[:1].isdigit():
            rows[-1][key] = value.split()[0]
        elif rows and section.endswith("reasons") and name.lower() in _QUERY_REASONS:
            rows[-1]["throttle"] = rows[-1].get("throttle", 0) | _QUERY_REASONS[name.lower()] * (value == "Active")
    reading = next((key for key in ("instant", "draw", "average") if any(key in row for row in rows)), "draw")
    return _readings(
        path, "nvidia-smi -q", [row | {"watts": row.get(reading)} for row in rows], options, reading=reading
    )


def _table(path: Path, lines: list[str], options: Options) -> Readings:
    rows: list[Row] = []
    time: Row = {}
    gpu: Row = {}
    for line in lines:
        if re.fullmatch(_CTIME, line.strip()):
            time = {"time": line}
        elif top := re.match(r"\s*\|\s+(\d+)\s+(.+?)\s+(?:On|Off|WDDM|TCC)\s*\|\s*([\dA-Fa-f]+:[\dA-Fa-f:.]+)", line):
            gpu = {"sensor": top[1], "name": top[2], "bus_id": top[3]}
        elif gpu and (bottom := re.match(r"\s*\|\s*\S+\s+(\S+?)C?\s+\S+\s+(\S+?)W?\s*/\s*(\S+?)W?\s*\|", line)):
            rows.append(time | gpu | {"temperature_c": bottom[1], "watts": bottom[2], "limit_w": bottom[3]})
            gpu = {}
    return _readings(path, "nvidia-smi table", rows, options, reading="draw")


def _tegrastats(path: Path, lines: list[str], options: Options) -> Readings:
    rows: list[Row] = []
    skipped, lines = 0, [line for line in lines if "RAM " in line]
    rail_count = len(_RAIL.findall(lines[0]))
    for line in lines:
        rails, stamp, heat = (
            _RAIL.findall(line),
            re.match(r"\s*([\d-]{10} [\d:]{8})", line),
            re.search(r"(?i)\bGPU@([\d.]+)C", line),
        )
        if len(rails) < rail_count:
            skipped += 1
            continue
        shared = ({"time": stamp[1]} if stamp else {}) | {"temperature_c": heat and heat[1]}
        rows += [shared | {"sensor": rail, "watts": _milli(milliwatts)} for rail, milliwatts in rails]
    return _readings(
        path,
        "tegrastats",
        rows,
        replace(options, date_order=options.date_order or "mdy"),
        boundary="rail",
        skipped=skipped,
    )


def _mlperf(path: Path, lines: list[str], options: Options) -> Readings:
    lines = [line for line in lines if "Watts" in line or line.startswith("Time")]
    matches = [re.search(r'Time"?([,;\t])"?(.+?)"?\1"?Watts"?\1"?(-?[\d.]+|-?\d+,\d+)"?\1', line) for line in lines]
    rows = [{"time": match[2], "watts": match[3]} for match in matches if match]
    month_first = replace(options, date_order=options.date_order or "mdy")
    return _readings(path, "MLPerf", rows, month_first, boundary="system", skipped=len(lines) - len(rows))


_FORMATS = (
    (r"NVSMI LOG", _query),
    (r"\| NVIDIA-SMI ", _table),
    (r"(?m)^\s*# ?Entity\s", _dcgmi),
    (r"(?m)^\s*#\s*(Date\s+)?(Time\s+)?gpu {1,}\w+ +\w+", _dmon),
    (r"RAM \d+/\d+MB", _tegrastats),
    (r'Time"?[,;\t].*[,;\t]"?Watts"?[,;\t]"?-?\d', _mlperf),
)


def read_screen(path: Path, text: bytes, options: Options) -> Readings | None:
    """None if the text is in none of these formats."""
    head = text[:16384].decode(errors="ignore")
    parse = next((parse for pattern, parse in _FORMATS if re.search(pattern, head)), None)
    return parse(path, text.decode().split("\n"), options) if parse else None
