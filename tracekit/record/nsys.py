"""Finds nsys, and builds the command that records all that a report can use."""

import math
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tracekit.core.errors import UsageError
from tracekit.core.units import SECOND_NS
from tracekit.options.recording import Recording

# Each is given only where this version of nsys lists it, and the user gives no flag of the same name.
_USUAL_FLAGS = ("--trace=cuda,nvtx,osrt", "--cuda-graph-trace=node", "--cuda-event-trace=true")
_LONG_NAMES = {"-t": "--trace", "-o": "--output", "-d": "--duration", "-c": "--capture-range"}
# With one of these nsys ends the program itself, by SIGTERM.
_STOPPING_FLAGS = {"--duration", "--capture-range"}
_TERMINATED = 128 + signal.SIGTERM


def find_nsys() -> str:
    found = shutil.which(os.environ.get("TRACEKIT_NSYS") or "nsys")
    if found is None:
        raise UsageError(
            "recording needs nsys, which was not found. It comes with the CUDA Toolkit, or alone from "
            "developer.nvidia.com/nsight-systems. Put it on PATH, or name it in TRACEKIT_NSYS. "
            "A torch.profiler trace needs no nsys: pass it to tracekit report."
        )
    return found


def profile_flags(nsys: str, name: Path, settings: Recording) -> list[str]:
    if "%" in str(name):
        raise UsageError(f"{name}: nsys would read % as the start of a pattern. Choose a name without it.")
    given = _names(settings.nsys_flag)
    if not given.isdisjoint({"--output", "--export"}):
        raise UsageError("--nsys-flag: tracekit sets the output and the export itself. Name the recording with -o.")
    listed = subprocess.run([nsys, "profile", "--help"], capture_output=True, text=True, errors="replace").stdout
    flags = [flag for flag in _USUAL_FLAGS if _name(flag) in listed and _name(flag) not in given]
    # nsys counts in whole seconds.
    for flag, time in (("--delay", settings.delay), ("--duration", settings.duration)):
        if time:
            flags.append(f"{flag}={math.ceil(time / SECOND_NS)}")
    return [*flags, "--export=sqlite", f"--output={name}", *settings.nsys_flag]


def was_stopped_by_nsys(flags: Sequence[str], status: int) -> bool:
    return status == _TERMINATED and not _names(flags).isdisjoint(_STOPPING_FLAGS)


def _name(flag: str) -> str:
    name = flag.partition("=")[0]
    return _LONG_NAMES.get(name, name)


def _names(flags: Sequence[str]) -> set[str]:
    return {_name(flag) for flag in flags}
