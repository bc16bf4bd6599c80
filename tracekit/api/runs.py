"""From files to results: captures, power logs and saved summaries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from tracekit.api.outputs import PathLike
from tracekit.api.results import PowerResult, Result
from tracekit.core.errors import UsageError
from tracekit.options.options import Keywords, Options
from tracekit.read.config import Config, read_config
from tracekit.read.listing import is_summary_file
from tracekit.read.nsys.capture import read_capture
from tracekit.read.tabular.text import read_utf8
from tracekit.schema.saved import MOST_SUMMARY_BYTES, decode_summary
from tracekit.schema.summary import AnyRun
from tracekit.trace.trace import Trace


def named_config(path: PathLike | None) -> Config:
    """Unlike the command line, the API reads a config file only when it is given one."""
    return read_config(Path(path)) if path else Config()


def options_of(config: PathLike | None, given: Mapping[str, object]) -> Options:
    return named_config(config).options_with(given)


def load(path: PathLike) -> Trace:
    """Reads a capture: `.sqlite`, plain or compressed, or an `.nsys-rep` or `.qdrep` if nsys is at hand."""
    return read_capture(Path(path))


def load_summary(path: PathLike) -> AnyRun:
    """Reads what `--json` of `report` or `power` saved, in this version or an earlier one."""
    return decode_summary(str(path), read_utf8(Path(path), MOST_SUMMARY_BYTES))


def analyze_file(path: Path, options: Options) -> Result:
    return Result(read_capture(path, options.window), options)


def summary_of(path: Path, options: Options) -> AnyRun:
    return load_summary(path) if is_summary_file(path) else analyze_file(path, options).summary


def analyze(trace: Trace | PathLike, *, config: PathLike | None = None, **options: Unpack[Keywords]) -> Result:
    """Finds a capture's requests, and where their time and energy went. Each keyword is the flag of the same name."""
    parsed = options_of(config, options)
    return Result(trace, parsed) if isinstance(trace, Trace) else analyze_file(Path(trace), parsed)


def analyze_power(*logs: PathLike, config: PathLike | None = None, **options: Unpack[Keywords]) -> PowerResult:
    """Gives energy from power logs alone, as `tracekit power` does."""
    parsed = options_of(config, {"power": logs, **options})
    if not parsed.power:
        raise UsageError("analyze_power needs a power log. Pass its path.")
    return PowerResult(parsed)
