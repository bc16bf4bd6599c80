"""One recording: the commands that make it, and the files that it leaves."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tracekit.core.errors import InputError, UsageError
from tracekit.options.recording import Recording
from tracekit.record import power
from tracekit.record.nsys import find_nsys, profile_flags, was_stopped_by_nsys


class Session:
    def __init__(self, program: Sequence[str], name: Path, settings: Recording) -> None:
        nsys = find_nsys()
        if not shutil.which(program[0]) and not Path(program[0]).is_file():
            raise UsageError(f"{program[0]}: there is no such program. Check its name, and PATH.")
        self._flags = profile_flags(nsys, name, settings)
        self._profile = [nsys, "profile", *self._flags, *program]
        self._gpu_logger = power.gpu_logger_command()
        self._host_zones = power.host_zones()
        self.capture = Path(f"{name}.sqlite")
        self._gpu_log = Path(f"{name}.power.csv")
        self._host_log = Path(f"{name}.host-power.csv")
        # All that a recording of this name can leave, whichever loggers it had.
        self.files = [self.capture, Path(f"{name}.nsys-rep"), Path(f"{name}.qdstrm"), self._gpu_log, self._host_log]

    @property
    def power_logs(self) -> list[Path]:
        wanted = {self._gpu_log: self._gpu_logger, self._host_log: self._host_zones}
        return [log for log, logger in wanted.items() if logger]

    def script(self) -> list[str]:
        """The recording as shell commands."""
        lines = [shlex.join(self._profile)]
        if self._gpu_logger:
            pause = f"sleep {power.LEAD_AND_LAG_S}"
            start = f"{shlex.join(self._gpu_logger)} > {shlex.quote(str(self._gpu_log))} &"
            lines = [start, pause, *lines, pause, "kill $!"]
        if self._host_zones:
            lines.insert(0, f"# Meanwhile, tracekit logs the RAPL counters of {power.POWERCAP} to {self._host_log}")
        return lines

    def run(self) -> int:
        """Returns the program's exit status, as a shell would give it."""
        with ExitStack() as loggers:
            if self._gpu_logger:
                loggers.enter_context(power.logging_gpus(self._gpu_logger, self._gpu_log))
            if self._host_zones:
                loggers.enter_context(power.logging_host(self._host_zones, self._host_log))
            pause = power.LEAD_AND_LAG_S if self.power_logs else 0
            time.sleep(pause)
            status, was_signalled = _run_passing_signals(self._profile)
            time.sleep(pause)
        if not was_signalled and was_stopped_by_nsys(self._flags, status):
            status = 0
        if status == 0 and not self.capture.exists():
            raise InputError(
                f"{self.capture}: nsys wrote no capture. See its messages above. The program may have ended before "
                "--delay did, or this nsys may be unable to export."
            )
        return status


def _run_passing_signals(command: Sequence[str]) -> tuple[int, bool]:
    """The exit status, and whether a signal was passed on. After one, nsys still writes what it has recorded."""
    received = []
    # In a session of its own, nsys gets each signal once: from here, and not also from the terminal.
    with subprocess.Popen(command, start_new_session=True) as process:

        def pass_on(number: int, _: object) -> None:
            received.append(number)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)

        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
        usual_handlers = {number: signal.signal(number, pass_on) for number in numbers}
        try:
            status = process.wait()
        finally:
            for number, handler in usual_handlers.items():
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status, bool(received)
