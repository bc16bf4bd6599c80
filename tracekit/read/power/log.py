"""Reads a power log of any format."""

from pathlib import Path

from tracekit.options.options import Options
from tracekit.read.power.columns import read_columns
from tracekit.read.power.readings import finish
from tracekit.read.power.screens import read_screen
from tracekit.read.tabular.sheet import open_sheet, read_log
from tracekit.trace.logs import PowerLog


def read_power_log(path: Path, options: Options) -> PowerLog:
    text = read_log(path)
    return finish(
        path, read_screen(path, text, options) or read_columns(path, open_sheet(path, text), options), options
    )
