"""Reads the launches of an Nsight Compute CSV, in its long or wide form, or of a report through ncu."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.units import SECOND_NS, TIME_UNITS, counted, time_unit
from tracekit.read.ncu.metrics import count_kernel
from tracekit.read.ncu.names import metric_name
from tracekit.read.tabular.cells import Writing, read_numbers, unreadable
from tracekit.read.tabular.text import read_utf8
from tracekit.read.tools import run_tool
from tracekit.trace.counters import Counted, Shape

_EXPORT = "Export one with: ncu --import REPORT.ncu-rep --csv --page raw"
_HEADER = re.compile(r'^(?=(?:.{0,2000}?[,;\t])?[ "]*ID[ "]*(?:[,;\t]|$))(?=.*(?:Kernel|Function) Name).*', re.M | re.I)
_COUNT_UNITS = ("inst", "byte", "cycle", "ns", "nsecond")
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}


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
    numbers = _numbers(path, launches, decimal)
    groups: dict[tuple[str, Shape | None, str], list[_Launch]] = {}
    for launch in launches:
        name = launch.row.get("kernel name") or launch.row.get("function name", "")
        groups.setdefault((name, _shape(launch.row), launch.row.get("cc", "")), []).append(launch)
    kernels = []
    for (name, shape, capability), same in groups.items():
        device = same[0].row.get("device__attribute_display_name")
        kernel = count_kernel(name, shape, capability, device, [_values(path, launch, numbers) for launch in same])
        kernels.append(replace(kernel, notes=(*kernel.notes, *_unread_cells(same, numbers))))
    return kernels


def _is_report(path: Path) -> bool:
    return path.name.endswith((".ncu-rep", ".ncu-repz", ".nsight-cuprof-report")) and path.is_file()


def _convert(path: Path) -> str:
    arguments = ["--import", str(path.absolute()), "--csv", "--page", "raw", "--print-units", "base"]
    # ncu writes its settings into the home folder, which may be read-only.
    with tempfile.TemporaryDirectory() as home:
        return run_tool("ncu", arguments, path, otherwise=_EXPORT, environment={"LC_ALL": "C", "HOME": home})


def _launches(path: Path, text: str) -> Iterator[_Launch]:
    """A file may hold several exports, each after its program's output."""
    heads = list(_HEADER.finditer(text))
    if not heads:
        said = re.search(r"==(?:ERROR|WARNING)== *(.{1,200})", text)
        reason = f"ncu said: {said[1].strip()}" if said else 'it has no header with "ID" and "Kernel Name".'
        if '"Invocations"' in text:
            raise InputError(f"{path}: this is a summary of launches. Leave out --print-summary. {_EXPORT}")
        raise InputError(f"{path}: this is not an Nsight Compute CSV: {reason} {_EXPORT}")
    for head, end in zip(heads, [*(later.start() for later in heads[1:]), len(text)], strict=True):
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
        key = tuple(map(row.get, ("id", "process id", "kernel name")))
        if "metric value" not in row or "metric unit" not in row:
            # Some sections print tables of their own, such as the GPUs' NUMA nodes, whose rows also begin with an id.
            if launches and key not in launches:
                continue
            raise InputError(f"{path}: a row of launch {row['id']} lacks its metric's unit or value. {_EXPORT}")
        launch = launches.setdefault(key, _Launch(row))
        if metric := metric_name(row["metric name"], row["metric unit"], row.get("body item label", "")):
            launch.cells[metric] = row["metric value"], row["metric unit"]
    yield from launches.values()


def _wide(path: Path, header: list[str], rows: Iterator[list[str]]) -> Iterator[_Launch]:
    wanted = [(column, name) for column, title in enumerate(header) if (name := metric_name(title, ""))]
    units = None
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


def _numbers(path: Path, launches: list[_Launch], decimal: str | None) -> dict[str, float | None]:
    """Each cell's number by its text, and None if it is unreadable. A cell that says `n/a` is absent."""
    written = {cell for launch in launches for cell in launch.cells.values()}
    # A spreadsheet that rewrote the numbers rewrote the compute capability too, which then shows its decimal comma.
    written |= {(launch.row["cc"], "") for launch in launches if "," in launch.row.get("cc", "")}
    only_counts_have_marks = all(unit in _COUNT_UNITS for text, unit in written if "," in text or "." in text)
    cells = pl.Series(list({text for text, _ in written}), dtype=pl.String)
    writing = Writing.COUNT if only_counts_have_marks else Writing.LOCALE
    values = read_numbers(path, cells, "number", decimal, writing=writing).written
    said = values.is_not_null() | unreadable(cells, values)
    return dict(zip(cells.filter(said), values.filter(said), strict=True))


def _unread_cells(launches: list[_Launch], numbers: dict[str, float | None]) -> Iterator[str]:
    cells = ((name, text) for launch in launches for name, (text, _) in launch.cells.items())
    if unread := [(name, text) for name, text in cells if numbers.get(text, 0) is None]:
        name, text = unread[0]
        yield f"Cannot read {counted(len(unread), 'cell')} of its metrics, such as {text[:40]!r} for {name}."


def _values(path: Path, launch: _Launch, numbers: dict[str, float | None]) -> dict[str, float]:
    """In bytes, seconds and cycles. A metric that ncu could not collect is left out."""
    values = {}
    for name, (text, unit) in launch.cells.items():
        if (number := numbers.get(text)) is not None and number >= 0:
            top, bottom = (_scale(part) for part in unit.lower().partition("/")[::2])
            if top is None or bottom is None:
                raise InputError(f"{path}: {name} has the unknown unit {unit!r}. {_EXPORT} --print-units base")
            values[name] = number * top / bottom
    return values


@cache
def _scale(unit: str) -> float | None:
    if time := time_unit(unit):
        return TIME_UNITS[time] / SECOND_NS
    if unit == "%":
        return 0.01
    amount = re.fullmatch(r"([kmgtp]?)(?:byte|hz|inst|cycle|op|thread|sm|)", unit)
    return _PREFIXES[amount[1]] if amount else None
