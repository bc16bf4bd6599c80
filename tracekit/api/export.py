"""`export`: the aligned tables, for other tools."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tracekit.api.report import analyze_file
from tracekit.options.options import Options
from tracekit.write.export import check_export


def run_export(
    capture: Path, options: Options, to: str, output: Path, inputs: Sequence[Path], stage: Callable[[str], None]
) -> None:
    check_export(to, output, inputs)
    stage("Reading and aligning")
    result = analyze_file(capture, options)
    stage("Writing")
    result.export(output, to=to)
