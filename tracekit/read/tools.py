"""Runs a vendor's tool, such as nsys or ncu, to convert a report that only it can open."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracekit.core.errors import InputError

# A tool's last words name its problem; what comes before is mostly progress.
_MOST_QUOTED_CHARACTERS = 300


def run_tool(
    tool: str, arguments: Sequence[str], report: Path, otherwise: str, environment: Mapping[str, str] | None = None
) -> str:
    """The tool's standard output. It is found on PATH or through TRACEKIT_<TOOL>.

    `report` is the user's file, which errors name. `otherwise` is a sentence on how to do without the tool.
    """
    variable = f"TRACEKIT_{tool.upper()}"
    program = shutil.which(os.environ.get(variable) or tool)
    if program is None:
        raise InputError(
            f"{report}: reading a report needs {tool}, which was not found. Put it on PATH or name it in {variable}. "
            f"{otherwise}"
        )
    try:
        run = subprocess.run(
            [program, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            env=os.environ | dict(environment or {}),
        )
    except OSError as error:
        raise InputError(f"{report}: {tool} did not start: {error.strerror}. {otherwise}") from None
    if run.returncode:
        raise tool_failed(tool, report, run.stderr or run.stdout)
    return run.stdout


def tool_failed(tool: str, report: Path, output: str) -> InputError:
    said = " ".join(output.split())[-_MOST_QUOTED_CHARACTERS:]
    return InputError(
        f"{report}: {tool} could not open it ({said}). Check that the file is whole, and that {tool} is no older than "
        "the one that recorded it."
    )
