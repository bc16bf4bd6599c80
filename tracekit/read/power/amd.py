"""What rocm-smi and amd-smi print. amd-smi's CSV and JSON are ordinary tables."""

import re
from collections.abc import Iterator
from pathlib import Path

from tracekit.options.options import Options
from tracekit.read.power.readings import Readings
from tracekit.read.power.screens import Row, dated_lines, screen_readings

_POWER = r"(?:Average|Current Socket) Graphics Package Power \(W\)"
ROCM_SMI = rf'(?m)ROCm System Management Interface|^device,.*{_POWER}|^\{{"card\d+": \{{|^GPU\[\d+\].*{_POWER}'
AMD_SMI_MONITOR = r"(?m)^ *(TIMESTAMP +)?GPU +(XCP +)?POWER\b"
_UNITS_IN_CELLS = re.compile(r" (W|°?C|MHz|%|MB|GB|Mb/s)(?= |$)")


def read_rocm_smi(path: Path, lines: list[str], options: Options) -> Readings:
    """Reads any of rocm-smi's four forms, printed in a loop. The tool prints no times of its own."""
    rows = []
    header: list[str] = []
    for time, line in dated_lines(lines):
        if re.match(r"(?i) *device *,", line):
            header = [title.strip() for title in line.split(",")]
        rows += [time | row for row in _rocm_rows(line, header)]
    return screen_readings(path, "rocm-smi", rows, options)


def _rocm_rows(line: str, csv_header: list[str]) -> Iterator[Row]:
    if card := re.match(r" *card(\d+) *,", line):
        cells = [cell.strip() for cell in line.split(",")]
        powers = [cell for title, cell in zip(csv_header, cells, strict=False) if re.fullmatch(_POWER, title, re.I)]
        # GPUs of two kinds each fill their own column. A line that was cut has too few cells.
        watts = next((cell for cell in powers if cell[:1].isdigit()), None)
        yield {"sensor": card[1], "watts": watts if len(cells) == len(csv_header) else None}
    elif line.startswith("{"):
        for number, fields in re.findall(r'"card(\d+)": *\{([^{}]*)\}', line):
            power = re.search(rf'"{_POWER}": *"([^"]*)"', fields)
            yield {"sensor": number, "watts": power and power[1]}
    elif listed := re.match(rf"GPU\[(\d+)\]\s*: {_POWER}: (.*)", line):
        yield {"sensor": listed[1], "watts": listed[2]}
    # In the concise table, the power follows the temperature.
    elif concise := re.match(r"(\d+)\s.*?\s([\d.]+)°?[Cc]\s+([\d.]+(?=W)|N/A)", line):
        yield {"sensor": concise[1], "temperature_c": concise[2], "watts": concise[3]}


def read_amd_smi_monitor(path: Path, lines: list[str], options: Options) -> Readings:
    rows = []
    names: list[str] = []
    for time, line in dated_lines(lines):
        if re.match(AMD_SMI_MONITOR, line):
            names = line.split()
        elif names and line.strip()[:1].isdigit():
            cells = dict(zip(names, _UNITS_IN_CELLS.sub("", line).split(), strict=False))
            # The partitions of a GPU each repeat its power.
            if cells.get("XCP", "0") in ("0", "N/A"):
                row = {"sensor": cells.get("GPU"), "watts": cells.get("POWER") if " W" in line else None}
                row |= {"temperature_c": cells.get("GPU_T", cells.get("GPU_TEMP")), "limit_w": cells.get("PWR_CAP")}
                rows.append(({"time": cells["TIMESTAMP"]} if "TIMESTAMP" in cells else time) | row)
    return screen_readings(path, "amd-smi monitor", rows, options)
