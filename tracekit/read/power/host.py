"""What tools print of the host's and the whole system's power: turbostat, perf, IPMI and MLPerf's meter."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from tracekit.options.options import Options
from tracekit.read.power.readings import Readings
from tracekit.read.power.screens import Row, dated_lines, month_first, screen_readings

TURBOSTAT = r"(?m)^(?:[\w%]+[\t ]+)*(PkgWatt|Pkg_J)(?:[\t ]+[\w%]+)*[\t ]*$"
PERF = r"(?m)^ *\d+\.\d{9}[ ,;].*Joules[ ,;]+power/energy-(pkg|ram)/"
DCMI = r"(?m)^\s*(Instantaneous power reading|Current Power) *: *\d+ Watts"
IPMI_SENSORS = r"(?m)^[^|\n]+\|.*\d *\|? *Watts *(\||$)"
MLPERF = r'Time"?[,;\t].*[,;\t][ "]*Watts"?[,;\t][ "]*-?\d'
# Each value follows its name. A reading with no delimiter after it was cut short.
_MLPERF_ROW = re.compile(
    r'Time[ "]*(?P<delimiter>[,;\t])[ "]*(?P<time>.+?)"?(?P=delimiter)'
    r'[ "]*Watts[ "]*(?P=delimiter) *(?P<watts>"[^"]*"|.*?)(?P=delimiter)'
)
# Cores and graphics lie inside the package, so only these add up.
_TURBOSTAT_SENSORS = {"PkgWatt": "cpu", "RAMWatt": "dram", "Pkg_J": "cpu", "RAM_J": "dram"}
_PERF_SENSORS = {"pkg": "cpu", "ram": "dram"}
# A BMC's names for what the whole machine draws, and then for what each of its supplies takes in.
_WHOLE_MACHINE = r"(?i)pwr[ _]consumption|power[ _]?meter|(total|sys|system|node|input)[ _]?(power|pwr)|power|pwr"
_SUPPLY = r"(?i)(?:psu?|power supply)[ _]?(\d+)(?!.*out).*"


def _with_running_totals(readings: Readings) -> Readings:
    """Makes a counter of the joules that some tools print for each interval."""
    if "counter_j" in readings.rows.columns:
        readings.rows = readings.rows.with_columns(pl.col("counter_j").cum_sum().over("sensor"))
    return readings


def read_turbostat(path: Path, lines: list[str], options: Options) -> Readings:
    """Each row is the mean of the interval before it. Only the summary rows count: the others repeat their parts."""
    rows: list[Row] = []
    names: list[str] = []
    skipped = 0
    for time, line in dated_lines(lines):
        cells = line.split()
        if "Pkg" in line and re.match(TURBOSTAT, line):
            names = cells
        elif names and cells and re.fullmatch(r"-|[\d.]+", cells[0]):
            found = dict(zip(names, cells, strict=False))
            if any(found.get(name, "-") != "-" for name in ("Package", "Core", "CPU")):
                continue
            if len(cells) != len(names):
                skipped += 1
                continue
            stamp = {"time": found["Time_Of_Day_Seconds"]} if "Time_Of_Day_Seconds" in found else time
            rows += [
                stamp | {"sensor": sensor, "counter_j" if name.endswith("_J") else "watts": found[name]}
                for name, sensor in _TURBOSTAT_SENSORS.items()
                if name in found
            ]
    return _with_running_totals(screen_readings(path, "turbostat", rows, options, "host", "interval", skipped))


def read_perf(path: Path, lines: list[str], options: Options) -> Readings:
    """Reads `perf stat -I`, plain or with `-x`. Its times count from its own start."""
    pattern = r" *(\d+\.\d{9})[ ,;]+(?:S(\d+)[ ,;]+\d+[ ,;]+)?([\d.,]*\d)[ ,;]+Joules[ ,;]+power/energy-(pkg|ram)/"
    rows: list[Row] = [
        {
            "time": match[1],
            "sensor": _PERF_SENSORS[match[4]] + (match[2] or ""),
            # It always prints two decimals, and may group thousands.
            "counter_j": re.sub(r"[.,](?=\d{3})", "", match[3]),
        }
        for line in lines
        if (match := re.match(pattern, line))
    ]
    starts = [{"time": "0", "sensor": name, "counter_j": "0"} for name in dict.fromkeys(row["sensor"] for row in rows)]
    in_seconds = replace(options, time_unit="s")
    return _with_running_totals(screen_readings(path, "perf stat", [*starts, *rows], in_seconds, "host"))


def read_dcmi(path: Path, lines: list[str], options: Options) -> Readings:
    """`ipmitool dcmi power reading` and FreeIPMI's `ipmi-dcmi`. A date that the loop printed beats the BMC's clock."""
    rows: list[Row] = []
    for time, line in dated_lines(lines):
        if re.match(DCMI, line):
            rows.append(time | {"watts": re.findall(r"\d+", line)[0]})
        elif rows and (own := re.match(r"\s*(?:IPMI timestamp|Time Stamp) *: *(.+?)(?: {3}.*)?$", line)):
            rows[-1].setdefault("time", own[1])
    if options.interval and len({row.get("time") for row in rows}) == 1:
        # The clock of some BMCs stands still.
        rows = [{"watts": row["watts"]} for row in rows]
    return screen_readings(path, "IPMI", rows, month_first(options), "system")


def read_ipmi_sensors(path: Path, lines: list[str], options: Options) -> Readings:
    """`ipmitool sdr` and `ipmitool sensor`. The machine's own total beats the sum of its supplies."""
    found = [
        (time, line.partition("|")[0].strip(), reading[1])
        for time, line in dated_lines(lines)
        if (reading := re.search(r"\| *([\d.]+) *\|? *Watts", line))
    ]
    whole = next((name for _, name, _ in found if re.fullmatch(_WHOLE_MACHINE, name)), None)
    rows = [time | {"sensor": "system", "watts": watts} for time, name, watts in found if name == whole]
    if not rows:
        supplies: dict[str, str] = {}
        for time, name, watts in found:
            if (supply := re.fullmatch(_SUPPLY, name)) and supplies.setdefault(supply[1], name) == name:
                rows.append(time | {"sensor": f"psu{supply[1]}", "watts": watts})
    return screen_readings(path, "IPMI", rows, options, "system")


def read_mlperf(path: Path, lines: list[str], options: Options) -> Readings:
    lines = [line for line in lines if "Watts" in line or line.startswith("Time")]
    matches = filter(None, map(_MLPERF_ROW.search, lines))
    rows = [{"time": match["time"], "watts": match["watts"].strip('"')} for match in matches]
    return screen_readings(path, "MLPerf", rows, month_first(options), "system", skipped=len(lines) - len(rows))
