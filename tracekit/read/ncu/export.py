"""Reads the launches of an Nsight Compute CSV, in its long or wide form, or of a report through ncu."""

import csv
import io
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.read.ncu.metrics import count_kernel, is_wanted, name_of
from tracekit.read.tabular.text import read_utf8
from tracekit.trace.counters import Counted, Shape

_EXPORT = "Export one with: ncu --import REPORT.ncu-rep --csv --page raw"
_HEADER = re.compile(r'^(?=(?:.{0,2000}?[,;\t])?[ "]*ID[ "]*(?:[,;\t]|$))(?=.*(?:Kernel|Function) Name).*', re.M | re.I)
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_SECONDS = {"": 1, "m": 1e-3, "u": 1e-6, "\N{MICRO SIGN}": 1e-6, "n": 1e-9}
_PLAIN, _COMMA = (
    re.compile(rf"-?(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})(?:{point}\d*)?(?:[eE][-+]?\d{{1,2}})?")
    for group, point in ((",", r"\."), (r"\.", ","))
)


@dataclass
class _Launch:
    """`cells` holds each wanted metric's text and unit."""

    row: dict[str, str]
    cells: dict[str, tuple[str, str]] = field(default_factory=dict)


def read_ncu(path: Path, decimal: str | None = None) -> list[Counted]:
    """One entry for each kernel and launch shape, in the file's order."""
    text = _convert(path) if _is_report(path) else read_utf8(path).decode()
    try:
        launches = list(_launches(path, text))
    except csv.Error as error:
        raise InputError(f"{path}: the CSV is cut short or damaged ({error}). {_EXPORT}") from None
    if not launches:
        raise InputError(f"{path}: the export lists no kernel. Check ncu's filters, and that the program ran.")
    comma = (decimal or _decimal_mark(path, launches)) == ","
    groups: dict[tuple[str, Shape | None, str], list[_Launch]] = {}
    for launch in launches:
        name = launch.row.get("kernel name") or launch.row.get("function name", "")
        groups.setdefault((name, _shape(launch.row), launch.row.get("cc", "")), []).append(launch)
    return [
        count_kernel(
            name,
            shape,
            capability,
            same[0].row.get("device__attribute_display_name"),
            [_values(path, one, comma) for one in same],
        )
        for (name, shape, capability), same in groups.items()
    ]


def _is_report(path: Path) -> bool:
    return path.name.endswith((".ncu-rep", ".ncu-repz", ".nsight-cuprof-report")) and path.is_file()


def _convert(path: Path) -> str:
    ncu = shutil.which(os.environ.get("TRACEKIT_NCU") or "ncu")
    if ncu is None:
        raise InputError(f"{path}: reading a report needs ncu. Put it on PATH or name it in TRACEKIT_NCU. {_EXPORT}")
    command = [ncu, "--import", str(path.absolute()), "--csv", "--page", "raw", "--print-units", "base"]
    # ncu writes its settings into the home folder, which may be read-only.
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"LC_ALL": "C", "HOME": home}
        run = subprocess.run(
            command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL, env=environment
        )
    if run.returncode:
        said = " ".join((run.stderr or run.stdout).split())[-300:]
        raise InputError(f"{path}: ncu could not open it ({said}). Check that it is whole, and that ncu is new enough.")
    return run.stdout


def _launches(path: Path, text: str) -> Iterator[_Launch]:
    """A file may hold several exports, each after its program's output."""
    heads = list(_HEADER.finditer(text))
    if not heads:
        said = re.search(r"==(?:ERROR|WARNING)== *(.{1,200})", text)
        reason = f"ncu said: {said[1].strip()}" if said else 'it has no header with "ID" and "Kernel Name".'
        if '"Invocations"' in text:
            raise InputError(f"{path}: this is a summary of launches. Leave out --print-summary. {_EXPORT}")
        raise InputError(f"{path}: this is not an Nsight Compute CSV: {reason} {_EXPORT}")
    for head, end in zip(heads, [*(one.start() for one in heads[1:]), len(text)], strict=True):
        body = re.sub(r"(?m)^(==[A-Z]+==|#).*\n?", "", text[head.start() : end])
        if body.rstrip().rpartition("\n")[2].count('"') % 2:
            raise csv.Error("its last line ends inside quotes")
        rows = csv.reader(io.StringIO(body), delimiter=max(",;\t", key=head[0].count), skipinitialspace=True)
        header = [name.strip(' "').lower() for name in next(rows)]
        listed = ([cell.strip() for cell in row] for row in rows if len(row) > 2)
        yield from (_long if "metric name" in header else _wide)(path, header, listed)


def _is_launch(row: dict[str, str]) -> bool:
    """Any other row is the program's own output."""
    return bool(re.fullmatch(r"\d+([.,]0+)?", row.get("id", "")))


def _long(path: Path, header: list[str], rows: Iterator[list[str]]) -> Iterator[_Launch]:
    launches: dict[tuple[str | None, ...], _Launch] = {}
    for cells in rows:
        row = dict(zip(header, cells, strict=False))
        if not _is_launch(row):
            continue
        if "metric value" not in row or "metric unit" not in row:
            raise InputError(f"{path}: a row of launch {row['id']} lacks its metric's unit or value. {_EXPORT}")
        launch = launches.setdefault(tuple(map(row.get, ("id", "process id", "kernel name"))), _Launch(row))
        metric = name_of(row["metric name"], row["metric unit"])
        if is_wanted(metric):
            launch.cells[metric] = row["metric value"], row["metric unit"]
    yield from launches.values()


def _wide(path: Path, header: list[str], rows: Iterator[list[str]]) -> Iterator[_Launch]:
    wanted, units = [(column, name) for column, name in enumerate(header) if is_wanted(name)], None
    for cells in rows:
        row = {name: cell for name, cell in zip(header, cells, strict=False) if "__" not in name or "display" in name}
        if row.get("id") == "" and any(cells):
            units = cells + [""] * len(header)
        elif _is_launch(row):
            if units is None or len(cells) <= max((column for column, _ in wanted), default=0):
                raise InputError(f"{path}: launch {row['id']} is cut short, or has no row of units above it. {_EXPORT}")
            yield _Launch(row, {name: (cells[column], units[column]) for column, name in wanted})


def _shape(row: dict[str, str]) -> Shape | None:
    sizes = re.findall(r"\d{1,10}", f"{row.get('grid size', '')} {row.get('block size', '')}")
    return tuple(map(int, sizes)) if len(sizes) == 6 else None


def _bare(text: str) -> str:
    return re.sub(r"['\u2019\s\u202f]", "", text)


def _decimal_mark(path: Path, launches: list[_Launch]) -> str:
    """ncu prints numbers in the machine's locale."""
    texts = {_bare(text) for launch in launches for text, _ in launch.cells.values()}
    marks = {
        "." if _PLAIN.fullmatch(text) else ","
        for text in texts
        if bool(_PLAIN.fullmatch(text)) != bool(_COMMA.fullmatch(text))
    }
    unclear = sorted(text for text in texts if "," in text or "." in text)
    if len(marks) > 1 or (unclear and not marks):
        raise InputError(
            f"{path}: numbers such as {unclear[0]} do not show their decimal mark. Say which with --decimal."
        )
    return marks.pop() if marks else "."


def _values(path: Path, launch: _Launch, comma: bool) -> dict[str, float]:
    """In bytes, seconds and cycles. A metric that ncu could not collect is left out."""
    values: dict[str, float] = {}
    for name, (text, unit) in launch.cells.items():
        if (_COMMA if comma else _PLAIN).fullmatch(number := _bare(text)):
            top, _, bottom = unit.lower().partition("/")
            scales = _scale(top), _scale(bottom)
            if scales[0] is None or scales[1] is None:
                raise InputError(f"{path}: {name} has the unknown unit {unit!r}. {_EXPORT} --print-units base")
            value = float(number.replace(".", "").replace(",", ".") if comma else number.replace(",", ""))
            values |= {name: value * scales[0] / scales[1]} if 0 <= value < 1e30 else {}
    return values


def _scale(unit: str) -> float | None:
    if time := re.fullmatch("([mun\N{MICRO SIGN}]?)s(?:econd)?", unit):
        return _SECONDS[time[1]]
    counted = re.fullmatch(r"([kmgtp]?)(?:byte|hz|inst|cycle|op|thread|sm|)", unit)
    return 0.01 if unit == "%" else _PREFIXES[counted[1]] if counted else None
