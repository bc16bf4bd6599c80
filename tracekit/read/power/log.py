"""Reads power logs of any format, which is told from the content."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from tracekit.options.options import Options
from tracekit.read.power import amd, host, nvidia
from tracekit.read.power.columns import read_columns
from tracekit.read.power.prometheus import is_prometheus, prometheus_sheet
from tracekit.read.power.readings import Readings, finish
from tracekit.read.power.screens import ends_inside_a_number
from tracekit.read.tabular.delimited import open_sheet
from tracekit.read.tabular.records import is_json, json_records
from tracekit.read.tabular.sheet import read_log, records_sheet
from tracekit.schema.notices import Notice
from tracekit.trace.logs import PowerLog

# Enough to reach past the settings that turbostat prints first.
_SNIFF_BYTES = 1 << 16
_SCREENS = (
    (r"NVSMI LOG", nvidia.read_query),
    (r"\| NVIDIA-SMI ", nvidia.read_table),
    (r"(?m)^ *# ?Entity\s", nvidia.read_dcgmi),
    (r"(?m)^[ \t]*#\s*(Date\s+)?(Time\s+)?gpu {1,}\w+ +\w+", nvidia.read_dmon),
    (r"RAM \d+/\d+MB", nvidia.read_tegrastats),
    (amd.ROCM_SMI, amd.read_rocm_smi),
    (amd.AMD_SMI_MONITOR, amd.read_amd_smi_monitor),
    (host.TURBOSTAT, host.read_turbostat),
    (host.PERF, host.read_perf),
    (host.DCMI, host.read_dcmi),
    (host.IPMI_SENSORS, host.read_ipmi_sensors),
    (host.MLPERF, host.read_mlperf),
)


def read_power_logs(options: Options) -> list[PowerLog]:
    paths = [Path(name) for name in options.power]
    logs = [_read_power_log(path, options) for path in paths]
    unmatched = [name for name, _ in options.boundary if name and not any(_is_named(path, name) for path in paths)]
    if unmatched and logs:
        message = f"--boundary names {Path(unmatched[0]).name}, which is not among the power logs. Check the name."
        logs[0] = replace(logs[0], notices=(*logs[0].notices, Notice("sensor_guessed", message)))
    return logs


def _is_named(path: Path, name: str) -> bool:
    return name == path.name or Path(name).absolute() == path.absolute()


def _read_power_log(path: Path, options: Options) -> PowerLog:
    own = [boundary for name, boundary in options.boundary if name and _is_named(path, name)]
    stated = own or [boundary for name, boundary in options.boundary if not name]
    readings = _parse(path, read_log(path), options, stated)
    found = set(readings.rows["boundary"].unique())
    # Among several logs, a boundary with no log's name is meant for those that do not say what they measure.
    is_meant = bool(own) or len(options.power) == 1
    # A module's rails contain one another, so they keep the boundary that says so.
    overruled = found - {"rail"} if is_meant and found.isdisjoint(stated) else {"unknown"}
    if stated:
        boundaries = readings.rows["boundary"].replace(dict.fromkeys(overruled, stated[-1]))
        readings.rows = readings.rows.with_columns(boundaries)
    return finish(path, readings, options)


def _parse(path: Path, text: bytes, options: Options, stated: Collection[str]) -> Readings:
    head = text[:_SNIFF_BYTES].decode(errors="ignore")
    for pattern, parse in _SCREENS:
        if re.search(pattern, head):
            lines = text.decode().split("\n")
            is_cut = ends_inside_a_number(lines)
            readings = parse(path, lines[:-1] if is_cut else lines, options)
            readings.skipped += is_cut
            return readings
    if not is_json(text):
        return read_columns(path, open_sheet(path, text), options, stated)
    records, skipped = json_records(path, text)
    sheet = prometheus_sheet(path, records) if is_prometheus(records) else records_sheet(path, records, skipped)
    return read_columns(path, sheet, options, stated)
