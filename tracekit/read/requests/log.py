"""Reads a log of requests in any format, which is told from the content."""

from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.requests.benchmarks import read_benchmark
from tracekit.read.requests.columns import read_columns
from tracekit.read.requests.load_tools import k6_json_sheet, read_load_tool
from tracekit.read.requests.rows import Requests, finish
from tracekit.read.tabular.delimited import open_sheet
from tracekit.read.tabular.records import is_json, json_records
from tracekit.read.tabular.sheet import Sheet, read_log, records_sheet
from tracekit.read.tabular.text import SNIFF_BYTES
from tracekit.trace.logs import RequestLog


def read_request_log(path: Path, options: Options) -> RequestLog:
    return finish(path, _parse(path, read_log(path), options))


def _parse(path: Path, text: bytes, options: Options) -> Requests:
    if b"<testResults" in text[:SNIFF_BYTES]:
        raise InputError(
            f"{path}: these are JMeter's results as XML. Run it with -Jjmeter.save.saveservice.output_format=csv."
        )
    if not is_json(text):
        return _from_sheet(path, open_sheet(path, text), options)
    records, skipped = json_records(path, text)
    if requests := read_benchmark(path, records):
        requests.skipped += skipped
        return requests
    return _from_sheet(path, k6_json_sheet(path, records, skipped) or records_sheet(path, records, skipped), options)


def _from_sheet(path: Path, sheet: Sheet, options: Options) -> Requests:
    known = None if options.request_columns else read_load_tool(path, sheet, options)
    return known or read_columns(path, sheet, options)
