"""`report`: from a capture to its result, and from a saved summary to its figures."""

from pathlib import Path
from typing import Any

from tracekit.api.outputs import PathLike
from tracekit.api.results import Result
from tracekit.api.settings import options_of
from tracekit.options.options import Options
from tracekit.read.capture import open_capture
from tracekit.read.listing import is_summary_file
from tracekit.read.tabular.text import read_utf8
from tracekit.schema.precedent import Precedent
from tracekit.schema.saved import MOST_SUMMARY_BYTES, decode_summary
from tracekit.schema.summary import AnyRun
from tracekit.trace.trace import Trace


def load(path: PathLike) -> Trace:
    """Reads a capture of any format: an Nsight Systems export or report, or a PyTorch profiler trace."""
    return open_capture(Path(path))


def load_summary(path: PathLike) -> AnyRun:
    """Reads what `--json` of `report` or `power` saved, in this version or an earlier one."""
    return decode_summary(str(path), read_utf8(Path(path), MOST_SUMMARY_BYTES))


def analyze_file(path: Path, options: Options, like: Precedent | None = None) -> Result:
    return Result(open_capture(path, options.window), options, like)


def summary_of(path: Path, options: Options) -> AnyRun:
    return load_summary(path) if is_summary_file(path) else analyze_file(path, options).summary


def analyze(trace: Trace | PathLike, *, config: PathLike | None = None, **options: Any) -> Result:
    """Finds a capture's requests, and where their time and energy went. Each keyword is the flag of the same name."""
    parsed = options_of(config, options)
    return Result(trace, parsed) if isinstance(trace, Trace) else analyze_file(Path(trace), parsed)
