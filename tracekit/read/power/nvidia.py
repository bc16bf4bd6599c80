"""What NVIDIA's tools print: nvidia-smi's dmon, its report and its table, dcgmi dmon and tegrastats."""

import re
from collections.abc import Callable
from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.power.readings import Readings
from tracekit.read.power.screens import Row, dated_lines, month_first, screen_readings
from tracekit.trace.logs import POWER_CAP, THERMAL, THROTTLE_REASONS

_CTIME = r"[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d \d{4}"
_RAIL = re.compile(r"\b(?!RAM|SWAP|IRAM)([A-Z][A-Z\d_]+) (\d+)(?:mW)?/\d+(?:mW)?(?=[\s/]|$)")
# A number that lacks its unit was cut short, when the logger was killed.
_QUANTITY = re.compile(r"\d\S*\s+\S")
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


def _milli(text: str | None) -> float | None:
    return int(text) / 1000 if text and re.fullmatch("[0-9]{1,18}", text) else None


def _aligned_rows(lines: list[str], is_header: Callable[[str], bool]) -> tuple[list[dict[str, str]], int]:
    """Rows by the names in the header above them, and how many had too few or too many cells."""
    names: list[str] = []
    rows = []
    skipped = 0
    for line in lines:
        cells = re.sub(r"^GPU (?=\d)", "", line.strip()).split()
        if is_header(line):
            names = line.lower().lstrip("# ").split()
        elif names and cells and cells[0][0].isdigit():
            if len(cells) == len(names):
                rows.append(dict(zip(names, cells, strict=True)))
            else:
                skipped += 1
    return rows, skipped


def read_dmon(path: Path, lines: list[str], options: Options) -> Readings:
    found, skipped = _aligned_rows(
        lines, lambda line: line.lstrip().startswith("#") and "gpu" in line.split("#")[1].split()
    )
    if found and "pwr" not in found[0]:
        raise InputError(f"{path}: this dmon log has no pwr column. Record with: nvidia-smi dmon -s pc -o DT")
    rows = []
    for cells in found:
        row: Row = {"sensor": cells.get("gpu"), "watts": cells.get("pwr"), "clock_mhz": cells.get("pclk")}
        row["temperature_c"] = cells.get("gtemp", cells.get("temp"))
        if "time" in cells:
            row["time"] = f"{cells.get('date', '')} {cells['time']}"
        if "pviol" in cells:
            violations = (("pviol", POWER_CAP), ("tviol", THERMAL))
            row["throttle"] = sum(bit for name, bit in violations if cells.get(name, "0") not in ("0", "-"))
        rows.append(row)
    return screen_readings(path, "dmon", rows, options, reading="draw", skipped=skipped)


def read_dcgmi(path: Path, lines: list[str], options: Options) -> Readings:
    found, skipped = _aligned_rows(lines, lambda line: re.match(r"\s*# ?Entity", line) is not None)
    rows = [
        {"sensor": cells.get("entity"), "watts": cells.get("power"), "counter_j": _milli(cells.get("totec"))}
        | {"temperature_c": cells.get("tmptr"), "clock_mhz": cells.get("smclk")}
        for cells in found
    ]
    return screen_readings(path, "dcgmi", rows, options, reading="draw", skipped=skipped)


def read_query(path: Path, lines: list[str], options: Options) -> Readings:
    rows: list[Row] = []
    time = None
    section = ""
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(" : "))
        if name == "Timestamp":
            time = value
        elif bus := re.fullmatch(r"GPU ([\dA-Fa-f]+:[\dA-Fa-f:.]+)", name):
            rows.append({"time": time, "bus_id": bus[1]})
        elif not colon:
            section = name.lower().removeprefix("gpu ") if name else section
        elif rows and (key := _QUERY_FIELDS.get((section, name.lower()))) and _QUANTITY.match(value):
            rows[-1][key] = value.split()[0]
        elif rows and section.endswith("reasons") and name.lower() in _QUERY_REASONS:
            bit = _QUERY_REASONS[name.lower()] if value == "Active" else 0
            rows[-1]["throttle"] = rows[-1].get("throttle", 0) | bit
    reading = next((key for key in ("instant", "draw", "average") if any(key in row for row in rows)), "draw")
    rows = [row | {"watts": row.get(reading)} for row in rows]
    return screen_readings(path, "nvidia-smi -q", rows, options, reading=reading)


def read_table(path: Path, lines: list[str], options: Options) -> Readings:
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
    return screen_readings(path, "nvidia-smi table", rows, options, reading="draw")


def read_tegrastats(path: Path, lines: list[str], options: Options) -> Readings:
    dated = [(time, line) for time, line in dated_lines(lines) if "RAM " in line]
    rail_count = len(_RAIL.findall(dated[0][1])) if dated else 0
    rows: list[Row] = []
    skipped = 0
    for time, line in dated:
        rails = _RAIL.findall(line)
        if len(rails) < rail_count:
            skipped += 1
            continue
        stamp = re.match(r"\s*([\d-]{10} [\d:]{8})", line)
        heat = re.search(r"(?i)\bGPU@([\d.]+)C", line)
        shared = ({"time": stamp[1]} if stamp else time) | {"temperature_c": heat and heat[1]}
        rows += [shared | {"sensor": rail, "watts": _milli(milliwatts)} for rail, milliwatts in rails]
    return screen_readings(path, "tegrastats", rows, month_first(options), boundary="rail", skipped=skipped)
