"""The results of JMeter, hey and k6, as the plain table that any request log is."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.units import SECOND_NS
from tracekit.options.options import Options
from tracekit.read.requests.columns import read_columns
from tracekit.read.requests.rows import Requests
from tracekit.read.tabular.cells import Writing
from tracekit.read.tabular.records import Record
from tracekit.read.tabular.sheet import Sheet, records_sheet, table_sheet, words_of
from tracekit.schema.notices import Notice

# For each tool, the plain name of each column that is read, by the letters of its title.
_JMETER = {
    "timestamp": "start",
    "elapsed": "latency_ms",
    "success": "success",
    "responsecode": "status",
    "label": "class",
    "bytes": "bytes",
    "sentbytes": "sent_bytes",
    "allthreads": "threads",
}
_HEY = {"offset": "start_s", "responsetime": "latency_s", "statuscode": "status"}
_K6 = {
    "timestamp": "end",
    "metricvalue": "latency_ms",
    "expectedresponse": "success",
    "status": "status",
    "metricname": "metric",
    "scenario": "class",
}
_K6_LATENCY = "http_req_duration"


def read_load_tool(path: Path, sheet: Sheet, options: Options) -> Requests | None:
    """The requests of a known tool's table, or None for any other."""
    titles = set(map(_letters, sheet.titles))
    if {"timestamp", "elapsed", "responsecode"} <= titles:
        # JMeter's own `Latency` ends at the first byte. Its `success` knows the test's assertions.
        return _read(path, "JMeter", *_renamed(sheet, _JMETER), sheet.writing, options)
    if _HEY.keys() <= titles:
        return _read(path, "hey", *_renamed(sheet, _HEY), sheet.writing, options)
    if {"timestamp", "metricname", "metricvalue"} <= titles:
        return _read_k6(path, sheet, options)
    return None


def _letters(title: str) -> str:
    return words_of(title).replace(" ", "")


def k6_json_sheet(path: Path, records: list[Record], skipped: int) -> Sheet | None:
    """k6's JSON with the columns of its CSV. None for any other JSON."""
    if not {"type", "metric", "data"} <= records[0].keys():
        return None
    points = [
        record.get("data") for record in records if (record.get("type"), record.get("metric")) == ("Point", _K6_LATENCY)
    ]
    rows = [
        {"metric_name": _K6_LATENCY, "timestamp": point.get("time"), "metric_value": point.get("value")}
        | (point["tags"] if isinstance(point.get("tags"), dict) else {})
        for point in points
        if isinstance(point, dict)
    ]
    if not rows:
        raise _no_requests(path)
    return records_sheet(path, rows, skipped)


def _no_requests(path: Path) -> InputError:
    return InputError(f"{path}: these k6 results have no {_K6_LATENCY}. Check that the script made HTTP requests.")


def _renamed(sheet: Sheet, names: dict[str, str]) -> tuple[pl.DataFrame, int]:
    """The columns under their plain names, and the number of unusable rows."""
    positions = {
        names[_letters(title)]: position for position, title in enumerate(sheet.titles) if _letters(title) in names
    }
    cells, skipped = sheet.read(list(positions.values()))
    return pl.DataFrame({name: cells[position].str.strip_chars() for name, position in positions.items()}), skipped


def _read(path: Path, tool: str, table: pl.DataFrame, skipped: int, writing: Writing, options: Options) -> Requests:
    if "class" in table.columns and table["class"].n_unique() == 1:
        table = table.drop("class")
    # The tool's own verdict counts, unless the user names the statuses that succeed.
    if {"success", "status"} <= set(table.columns):
        table = table.drop("success" if options.ok_status else "status")
    requests = read_columns(path, table_sheet(table, tool, writing), replace(options, time_unit=None))
    requests.skipped += skipped
    return requests


def _read_k6(path: Path, sheet: Sheet, options: Options) -> Requests:
    """k6 writes a row for each metric of each request, stamped with the request's end."""
    table, skipped = _renamed(sheet, _K6)
    table = table.filter(pl.col("metric") == _K6_LATENCY).drop("metric")
    if table.is_empty():
        raise _no_requests(path)
    requests = _read(path, "k6", table, skipped, sheet.writing, options)
    if (requests.rows["end_ns"] % SECOND_NS == 0).all():
        # The stamps were rounded down, so the middle of each second is nearest to the truth.
        requests.rows = requests.rows.with_columns(pl.col("start_ns", "end_ns") + SECOND_NS // 2)
        message = (
            f"{path.name} has whole seconds, so each request is placed to within half a second. For exact times, "
            "run k6 with K6_CSV_TIME_FORMAT=unix_micro."
        )
        requests.notices.append(Notice("assumed_clock", message))
    return requests
