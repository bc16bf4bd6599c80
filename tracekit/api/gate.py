"""`diff` and `check`, on captures, saved summaries or results."""

import itertools
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from tracekit.api.outputs import PathLike, Report
from tracekit.api.power import PowerResult
from tracekit.api.report import summary_of
from tracekit.api.results import Result
from tracekit.api.settings import named_config
from tracekit.compare.budgets import Budgets
from tracekit.compare.check import check_run
from tracekit.compare.diff import diff_runs
from tracekit.core.errors import InputError, UsageError
from tracekit.options.fields import blaming
from tracekit.options.gate import Gate
from tracekit.options.options import Options, input_paths
from tracekit.read.config import Config, read_budgets
from tracekit.read.listing import expand, is_summary_file
from tracekit.render.check import check_document
from tracekit.render.diff import diff_document
from tracekit.render.formats.junit import junit_xml
from tracekit.schema.check import Check
from tracekit.schema.diff import Diff
from tracekit.schema.notices import Notice
from tracekit.schema.summary import AnyRun, Summary

Run = PathLike | Result | PowerResult | AnyRun
Gated = TypeVar("Gated", Diff, Check)
_EXIT_STATUS = {"regression": 1, "broken": 1, "inconclusive": 3, "undecided": 3}


class GateReport(Report[Gated]):
    """What `diff` or `check` decided."""

    @property
    def exit_status(self) -> int:
        """0 to pass, 1 for a regression or a broken budget, and 3 if it could not decide."""
        return _EXIT_STATUS.get(self.summary.verdict, 0)

    def to_junit(self) -> str:
        return junit_xml(self.summary)

    def write_junit(self, path: PathLike) -> None:
        self._write(path, self.to_junit().encode())


@dataclass
class _Side:
    """Repeats of one run. A result or a summary that is passed in memory goes by its capture's name."""

    runs: list[AnyRun] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @staticmethod
    def read(given: Run | Sequence[Run], options: Options) -> "_Side":
        side = _Side()
        listed: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
        for name in files_of([os.fspath(one) for one in listed if isinstance(one, str | os.PathLike)]):
            saved = is_summary_file(Path(name))
            side.runs.append(summary_of(Path(name), options))
            side.names.append(name)
            side.notices += _not_applied(name, side.runs[-1], options) if saved else ()
        for one in listed:
            if not isinstance(one, str | os.PathLike):
                side.runs.append(run := getattr(one, "summary", one))
                side.names.append(run.capture.file if isinstance(run, Summary) else "logs")
        return side

    def captures(self) -> list[Summary]:
        for name, run in zip(self.names, self.runs, strict=True):
            if not isinstance(run, Summary):
                raise InputError(
                    f"{name}: this summarises logs with no capture. Compare it with: tracekit check --baseline"
                )
        return [run for run in self.runs if isinstance(run, Summary)]


def files_of(patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not expand([pattern], summaries=True):
            raise InputError(f"{pattern}: there is no capture or summary here. Check the path.")
    return expand(patterns, summaries=True)


def _not_applied(name: str, run: AnyRun, options: Options) -> Iterator[Notice]:
    made_with = set(_pairs(run.command))
    wanted = replace(options.selection(), request=options.request, batch=options.batch, deadline=options.deadline)
    missing = [
        shlex.join(pair) for pair in _pairs(wanted.flags()) if pair[0].startswith("--") and pair not in made_with
    ]
    missing += ["--power"] * bool(options.power and not run.energy) + ["--request-log"] * bool(
        options.request_log and not run.outcomes
    )
    if missing:
        message = f"{name} was saved without {' '.join(missing)}, which cannot be applied now. Save it again."
        yield Notice("options_not_applied", message)


def _pairs(command: str) -> list[tuple[str, str]]:
    try:
        return list(itertools.pairwise(shlex.split(command)))
    except ValueError:
        return []


def _flagged(flag: str, values: Sequence[PathLike | None]) -> str:
    return shlex.join(word for value in values if value for word in (flag, str(value)))


@dataclass(frozen=True)
class Settings:
    """The base is analysed like the new run, but with logs of its own."""

    config: Config
    options: Options
    base_options: Options
    gate: Gate

    @staticmethod
    def parse(config: Config, given: Mapping[str, Any]) -> "Settings":
        rest = dict(given)
        gate = {key: value for key in ("threshold", "cycle") if (value := rest.pop(key)) is not None}
        logs = Options.parse({key: rest.pop(f"base_{key}") for key in ("power", "request_log")})
        options = config.options_with(rest)
        base_options = replace(options, power=logs.power, request_log=logs.request_log)
        return Settings(config, options, base_options, Gate.parse(config.gate | gate))

    def command(self, *words: str) -> str:
        logs = (
            _flagged("--base-power", self.base_options.power),
            _flagged("--base-request-log", [self.base_options.request_log]),
        )
        return " ".join(filter(None, ["tracekit", *words, self.options.flags(), *logs, self.gate.flags()]))

    def inputs(self, *others: PathLike | None) -> list[Path]:
        return [
            *input_paths(self.options),
            *input_paths(self.base_options),
            *(Path(one) for one in (self.config.path, *others) if one),
        ]


def run_diff(base: Run | Sequence[Run], new: Run | Sequence[Run], settings: Settings) -> GateReport[Diff]:
    before, after = _Side.read(base, settings.base_options), _Side.read(new, settings.options)
    if not before.runs or not after.runs:
        raise UsageError("a diff needs a run on each side. Give BASE and NEW, or --base and --new.")
    repeats = _flagged("--base", before.names[1:]), _flagged("--new", after.names[1:])
    command = settings.command("diff", shlex.join([before.names[0], after.names[0]]), *repeats)
    found = diff_runs(before.captures(), after.captures(), settings.gate, command)
    found.warnings += [*before.notices, *after.notices]
    return GateReport(found, diff_document, settings.inputs(*before.names, *after.names))


def run_check(
    run: Run, baseline: Run | Sequence[Run], budgets: PathLike | Mapping[str, object] | None, settings: Settings
) -> GateReport[Check]:
    path = Path(budgets) if isinstance(budgets, str | os.PathLike) else None
    written = read_budgets(path) if path else budgets if isinstance(budgets, Mapping) else settings.config.budget
    with blaming(path or (settings.config.path if budgets is None else "budgets")):
        limits = Budgets.parse(written)
    if limits == Budgets() and not baseline:
        raise UsageError(
            'there is nothing to check. Put budgets such as latency_p95 = "35ms" under [budget] in tracekit.toml or in '
            "--budgets FILE, or give --baseline."
        )
    own, base = _Side.read(run, settings.options), _Side.read(baseline, settings.base_options)
    if len(own.runs) != 1:
        raise UsageError(f"{run}: this stands for {len(own.runs)} runs. Check one at a time.")
    source = _flagged("--budgets", [path]) or _flagged("--config", [settings.config.path])
    command = settings.command("check", shlex.quote(own.names[0]), source, _flagged("--baseline", base.names))
    found = check_run(
        Path(own.names[0]).name, own.runs[0], base.runs, limits, settings.gate, settings.options.deadline, command
    )
    found.warnings += [*own.notices, *base.notices]
    return GateReport(found, check_document, settings.inputs(path, *own.names, *base.names))


def diff(
    base: Run | Sequence[Run],
    new: Run | Sequence[Run],
    *,
    threshold: str | None = None,
    cycle: str | None = None,
    base_power: PathLike | Sequence[PathLike] | None = None,
    base_request_log: PathLike | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> GateReport[Diff]:
    """Says what changed, and whether it is real. Each side is a path, a result, a summary, or a list of repeats."""
    given = {"threshold": threshold, "cycle": cycle, "base_power": base_power, "base_request_log": base_request_log}
    return run_diff(base, new, Settings.parse(named_config(config), given | options))


def check(
    run: Run,
    budgets: PathLike | Mapping[str, object] | None = None,
    *,
    baseline: Run | Sequence[Run] = (),
    threshold: str | None = None,
    cycle: str | None = None,
    base_power: PathLike | Sequence[PathLike] | None = None,
    base_request_log: PathLike | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> GateReport[Check]:
    """Holds a run to budgets, given as a TOML file or as the table that it would hold, and to a baseline."""
    given = {"threshold": threshold, "cycle": cycle, "base_power": base_power, "base_request_log": base_request_log}
    return run_check(run, baseline, budgets, Settings.parse(named_config(config), given | options))
