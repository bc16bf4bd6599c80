"""Runs commands in fresh processes, in turn, so that a drift in the machine's speed touches them all alike."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Command = Sequence[object]


class Unavailable(Exception):
    """A section needs something that this machine lacks."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str


@dataclass(frozen=True)
class Runs:
    """One command's runs, a round each."""

    each: list[Run]

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.each)

    @property
    def peak_bytes(self) -> int:
        return int(median(run.peak_bytes for run in self.each))

    def times(self, other: "Runs") -> float:
        """How many times as long as the other command this one takes: the median over the rounds' pairs."""
        return median(ours.seconds / theirs.seconds for ours, theirs in zip(self.each, other.each, strict=True))


@dataclass(frozen=True)
class Bench:
    rounds: int

    def interleaved(self, *commands: Command) -> list[Runs]:
        rounds = [[run_once(command) for command in commands] for _ in range(self.rounds)]
        return [Runs(list(runs)) for runs in zip(*rounds, strict=True)]

    def row(self, what: str, measured: str, target: str = "", met: bool | None = None) -> None:
        verdict = {True: "met", False: "MISSED", None: ""}[met]
        print(f"| {what} | {measured} | {target} | {verdict} |", flush=True)

    def at_most(self, what: str, value: float, limit: float, unit: str, detail: str = "") -> None:
        measured = f"{detail}, {value:.2f} {unit}" if detail else f"{value:.2f} {unit}"
        self.row(what, measured, f"{limit:g} {unit}", value <= limit)


def run_once(command: Command) -> Run:
    words = list(map(str, command))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024, output.read())


def program(variable: str, *names: str) -> Path:
    """The program that an environment variable names, or else the first of `names` on PATH."""
    candidates = [os.environ[variable]] if os.environ.get(variable) else names
    found = next(filter(None, map(shutil.which, candidates)), None)
    if not found:
        raise Unavailable(f"set {variable}")
    return Path(found).absolute()
