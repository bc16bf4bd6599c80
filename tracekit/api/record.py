"""`record`: a program run under nsys, with its power logged."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tracekit.core.errors import UsageError
from tracekit.options.options import Options
from tracekit.options.recording import Recording
from tracekit.record.session import Session
from tracekit.write.files import STANDARD_OUTPUT


def plan_recording(program: Sequence[str], name: Path, settings: Recording) -> Session:
    return Session(program, name, settings)


def with_recorded_logs(options: Options, session: Session) -> Options:
    """The recording's own power logs stand in for any that a config file names."""
    return replace(options, power=tuple(map(str, session.power_logs))) if session.power_logs else options


def report_command(session: Session, options: Options) -> str:
    return f"tracekit report {shlex.quote(str(session.capture))} {options.flags()}".strip()


def make_room(session: Session, reports: Iterable[Path], force: bool) -> None:
    """Earlier reports go too, so that none is left to pass for that of a program which then fails."""
    earlier = [path for path in session.files if path.exists()]
    if earlier and not force:
        raise UsageError(f"{earlier[0]}: this recording exists already. Choose another name with -o, or add --force.")
    for path in (*earlier, *reports):
        if path != STANDARD_OUTPUT and path.is_file():
            path.unlink()
