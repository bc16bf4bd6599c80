"""Reads a study's TOML file. Paths in it count from its own folder."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracekit.core import units
from tracekit.core.errors import UsageError
from tracekit.options.fields import (
    blaming,
    one_of,
    parse_fields,
    parse_pattern,
    parse_switch,
    parse_table,
    parse_text,
    unknown,
)
from tracekit.options.options import OPTION_NAMES, Options
from tracekit.options.study import CHOICES, DEADLINES, TRIALS, Measurement, Objective, Parameter, Plan, PlannedRun
from tracekit.read.config import read_toml

# Below what JSON and charts can hold, and what NaN and infinity never are.
_LARGEST_PARAMETER = 1e18


def _share(value: object) -> float:
    share = units.parse_share(str(value))
    if share < 0:
        raise UsageError(f"{value!r} is negative.")
    return share


def _number(value: object) -> float:
    return units.parse_number(str(value))


def _parameters(value: object) -> Mapping[str, Parameter]:
    parameters = {}
    for key, given in parse_table(value).items():
        if not isinstance(given, Parameter) or (not isinstance(given, str) and not abs(given) < _LARGEST_PARAMETER):
            raise UsageError(f"{key} must be a number or text, not {given!r}.")
        parameters[key] = str(given).lower() if isinstance(given, bool) else given
    return parameters


def _runs(value: object) -> list[Mapping[str, object]]:
    if not isinstance(value, list):
        raise UsageError("start each run with [[run]], in double brackets.")
    return list(map(parse_table, value))


OBJECTIVE_KEYS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(DEADLINES, units.positive(units.parse_duration)),
    "goodput": units.positive(lambda text: units.parse_number(text, "/s")),
    "headroom": _share,
    "quality": _number,
    "fallback_share": _share,
    "joules_per_success": units.positive(units.parse_energy),
    "cost_per_million": units.positive(units.parse_number),
}
STUDY_KEYS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(("name", "vary", "adopt"), parse_text),
    **dict.fromkeys(("objective", "options"), parse_table),
    "choose": one_of(CHOICES),
    "compute": parse_pattern,
    "simulated": parse_switch,
    "run": _runs,
}
RUN_KEYS: dict[str, Callable[[object], Any]] = {
    "name": parse_text,
    "parameters": _parameters,
    "path": one_of(("gpu", "cpu")),
    "quality": _number,
    **dict.fromkeys(TRIALS, parse_table),
}
FILE_KEYS = ("capture", "summary")


def read_study(path: Path) -> Plan:
    document = read_toml(path)
    with blaming(path):
        top = parse_fields(document, STUDY_KEYS)
        with blaming("objective"):
            objective = Objective(**parse_fields(top.pop("objective", {}), OBJECTIVE_KEYS))
            if objective.headroom is not None and objective.goodput is None:
                raise UsageError("headroom is a margin above the goodput. Set that too.")
        shared = top.pop("options", {})
        with blaming("options"):
            Options.parse(shared)
        runs = []
        for number, table in enumerate(top.pop("run", []), 1):
            with blaming(f"run {number}"):
                runs.append(_run(path.parent, shared, table, objective))
        names = [run.name for run in runs]
        if not runs or len(set(names)) < len(names):
            raise UsageError("a study needs at least one [[run]], and each needs a name or parameters of its own.")
        if top.get("adopt") not in (None, *names):
            raise unknown("run to adopt named", top["adopt"], names)
        vary = _varied(runs, top.pop("vary", None))
        return Plan(path, top.pop("name", path.name), objective, tuple(runs), vary, **top)


def _varied(runs: list[PlannedRun], chosen: str | None) -> str | None:
    """The parameter that the study varies: the chosen one, or else the one with most values."""
    known = list(dict.fromkeys(key for run in runs for key in run.parameters))
    if chosen is not None and chosen not in known:
        raise unknown("parameter to vary named", chosen, known)
    return chosen or max(known, key=lambda key: len({run.parameters.get(key) for run in runs}), default=None)


def _run(folder: Path, shared: Mapping[str, object], table: Mapping[str, object], objective: Objective) -> PlannedRun:
    written = {key.replace("-", "_"): value for key, value in table.items()}
    own = parse_fields({key: written.pop(key) for key in RUN_KEYS if key in written}, RUN_KEYS)
    measurement = _measurement(folder, shared, written, objective)
    parameters = own.get("parameters", {})
    path = own.get("path", "gpu")
    trials = {}
    for trial in TRIALS:
        if trial in own:
            with blaming(trial):
                trials[trial] = _measurement(folder, shared, own[trial], objective)
    traits = [f"{key} {value}" for key, value in parameters.items()]
    described = ", ".join(["CPU", *traits] if path == "cpu" else traits)
    source = measurement.file or Path(measurement.options.request_log or "")
    return PlannedRun(
        own.get("name") or described or source.name, measurement, trials, parameters, path, own.get("quality")
    )


def _measurement(
    folder: Path, shared: Mapping[str, object], table: Mapping[str, object], objective: Objective
) -> Measurement:
    for key in table:
        if key.replace("-", "_") not in (*FILE_KEYS, *OPTION_NAMES):
            raise unknown("key", key, [*RUN_KEYS, *FILE_KEYS, *OPTION_NAMES])
    files = [folder / parse_text(table[key]) for key in FILE_KEYS if key in table]
    options = Options.parse({key: value for key, value in {**shared, **table}.items() if key not in FILE_KEYS})
    if len(files) > 1 or not (files or options.request_log):
        raise UsageError("give one of capture and summary, or else a request_log.")
    if any(getattr(options, name) for name in DEADLINES):
        raise UsageError("every run must have the same deadline. Put it under [objective].")
    placed: dict[str, Any] = {
        key: tuple(str(folder / path) for path in getattr(options, key)) for key in ("power", "ncu")
    }
    placed["request_log"] = options.request_log and str(folder / options.request_log)
    # A bare name stands for a log in any folder.
    placed["boundary"] = tuple(
        (log if Path(log).name == log else str(folder / log), boundary) for log, boundary in options.boundary
    )
    # A run with no request log cannot time tokens. The study then says that its evidence is missing.
    wanted = DEADLINES if options.request_log else DEADLINES[:1]
    placed |= {name: getattr(objective, name) for name in wanted}
    return Measurement(files[0] if files else None, replace(options, **placed))
