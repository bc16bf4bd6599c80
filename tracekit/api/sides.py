"""Reads the two sides of a gate, so that every capture has the same units of work as the baseline."""

import contextlib
import itertools
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracekit.api.gate import Settings
from tracekit.api.outputs import PathLike
from tracekit.api.power import PowerResult
from tracekit.api.report import load_summary
from tracekit.api.results import Result
from tracekit.core.errors import InputError, UsageError
from tracekit.core.text import shareable
from tracekit.options.options import Options
from tracekit.options.study import DEADLINES
from tracekit.read.capture import open_capture
from tracekit.read.listing import expand, is_summary_file
from tracekit.schema.notices import Notice
from tracekit.schema.precedent import Precedent
from tracekit.schema.records import METHOD
from tracekit.schema.summary import AnyRun, Summary

Run = PathLike | Result | PowerResult | AnyRun
# --window, --device and --phase are not among them, since each names a place in one particular capture.
_INHERITED_FLAGS = ("--skip", "--scope", "--attribution", "--membership", "--communication")


@dataclass
class Side:
    """Repeats of one run. `names` are paths; a run that was passed in memory goes by its capture's name."""

    runs: list[AnyRun]
    names: list[str]
    notices: list[Notice]

    def captures(self) -> list[Summary]:
        for name, run in zip(self.names, self.runs, strict=True):
            if not isinstance(run, Summary):
                raise InputError(
                    f"{name}: this summarises logs with no capture. Compare it with: tracekit check --baseline"
                )
        return [run for run in self.runs if isinstance(run, Summary)]


@dataclass
class _Input:
    """One run as it was given. A capture's file has no `summary` until it has been analysed."""

    name: str
    options: Options
    summary: AnyRun | None = None
    result: Result | None = None
    is_saved: bool = False


def files_of(patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not expand([pattern], summaries=True):
            raise InputError(f"{pattern}: there is no capture or summary here. Check the path.")
    return expand(patterns, summaries=True)


def read_sides(base: Run | Sequence[Run], new: Run | Sequence[Run], settings: Settings) -> tuple[Side, Side]:
    before, after = _inputs(base, settings.base_options), _inputs(new, settings.options)
    # A summary cannot be read in another way, so the oldest one leads. Without any, the first capture does.
    ready = [given.summary for given in (*before, *after) if isinstance(given.summary, Summary)]
    leader = min(ready, key=lambda summary: summary.method, default=None)
    for given in (*before, *after):
        if given.summary is None:
            given.summary = _analyse(Path(given.name), given.options, leader)
            leader = leader or given.summary
        elif given.result and leader and leader.method != METHOD:
            alignment = given.result._analysis.alignment
            given.summary = Result(alignment.activity.trace, alignment.options, Precedent.of(leader)).summary
    return _side(before), _side(after)


def _inputs(given: Run | Sequence[Run], options: Options) -> list[_Input]:
    listed: list[Run] = list(given) if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]
    inputs = []
    for name in files_of([os.fspath(path) for path in listed if isinstance(path, str | os.PathLike)]):
        is_saved = is_summary_file(Path(name))
        inputs.append(_Input(name, options, load_summary(name) if is_saved else None, is_saved=is_saved))
    for run in listed:
        if not isinstance(run, str | os.PathLike):
            summary = run.summary if isinstance(run, Result | PowerResult) else run
            name = summary.capture.file if isinstance(summary, Summary) else "logs"
            inputs.append(_Input(name, options, summary, run if isinstance(run, Result) else None))
    return inputs


def _analyse(path: Path, options: Options, leader: Summary | None) -> Summary:
    trace = open_capture(path, options.window)
    if leader is None:
        return Result(trace, options).summary
    precedent = Precedent.of(leader)
    # The leader's flags may not fit this capture, as when --skip leaves nothing. A warning then says what differs.
    with contextlib.suppress(UsageError):
        return Result(trace, _inherit(options, leader), precedent).summary
    return Result(trace, options, precedent).summary


def _inherit(options: Options, leader: Summary) -> Options:
    """The options, with the leader's selection wherever they leave the default."""
    written: dict[str, object] = {}
    globs = []
    for flag, value in _pairs(leader.selection):
        if flag == "--communication":
            globs.append(value)
        elif flag in _INHERITED_FLAGS:
            written[flag.removeprefix("--")] = int(value) if value.isdecimal() else value
    inherited = Options.parse(written | {"communication": globs})
    unset = [name for name in (*written, "communication") if getattr(options, name) == getattr(Options(), name)]
    return replace(options, **{name: getattr(inherited, name) for name in unset})


def _side(inputs: list[_Input]) -> Side:
    notices = [notice for given in inputs if given.is_saved for notice in _not_applied(given)]
    return Side([given.summary for given in inputs if given.summary], [given.name for given in inputs], notices)


def _not_applied(saved: _Input) -> Iterator[Notice]:
    run, options = saved.summary, saved.options
    assert run is not None
    shaping = ("request", "batch", *DEADLINES)
    wanted = replace(options.selection(), **{name: getattr(options, name) for name in shaping})
    made_with = set(_pairs(run.command))
    missing = [shlex.join(pair) for pair in _pairs(wanted.flags()) if pair not in made_with]
    if options.power and not run.energy:
        missing.append("--power")
    if options.request_log and not run.outcomes:
        missing.append("--request-log")
    if missing:
        problem = f"{shareable(saved.name)} was saved without {' '.join(missing)}, which cannot be applied now."
        yield Notice("options_not_applied", f"{problem} Save it again.")


def _pairs(command: str) -> list[tuple[str, str]]:
    """Each flag in a command line, with the word after it."""
    try:
        return [pair for pair in itertools.pairwise(shlex.split(command)) if pair[0].startswith("--")]
    except ValueError:
        return []
