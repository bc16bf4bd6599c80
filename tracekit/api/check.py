"""`check`: one run held to budgets, and to a baseline."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tracekit.api.gate import GateReport, Settings, flagged
from tracekit.api.outputs import PathLike
from tracekit.api.settings import named_config
from tracekit.api.sides import Run, read_sides
from tracekit.compare.budgets import Budgets
from tracekit.compare.check import check_run
from tracekit.compare.figures import Deadlines
from tracekit.core.errors import UsageError
from tracekit.core.text import shareable
from tracekit.options.fields import blaming
from tracekit.read.config import read_budgets
from tracekit.render.check import check_document
from tracekit.schema.check import Check

GivenBudgets = PathLike | Mapping[str, object] | None


def _budgets(given: GivenBudgets, settings: Settings) -> tuple[Budgets, Path | None]:
    """The budgets, and the file of their own that they came from, if any."""
    path = Path(given) if isinstance(given, str | os.PathLike) else None
    if path:
        written: Mapping[str, object] = read_budgets(path)
    else:
        written = given if isinstance(given, Mapping) else settings.config.budget
    with blaming(path or (settings.config.path if given is None else "budgets")):
        return Budgets.parse(written), path


def run_check(run: Run, baseline: Run | Sequence[Run], budgets: GivenBudgets, settings: Settings) -> GateReport[Check]:
    limits, path = _budgets(budgets, settings)
    if limits == Budgets() and not baseline:
        raise UsageError(
            'there is nothing to check. Put budgets such as latency_p95 = "35ms" under [budget] in tracekit.toml or in '
            "--budgets FILE, or give --baseline."
        )
    base, own = read_sides(baseline, run, settings)
    if len(own.runs) != 1:
        raise UsageError(f"{run}: this stands for {len(own.runs)} runs. Check one at a time.")
    source = flagged("--budgets", [path]) or flagged("--config", [settings.config.path])
    command = settings.command("check", shlex.quote(shareable(own.names[0])), source, flagged("--baseline", base.names))
    options = settings.options
    deadlines = Deadlines(options.deadline, options.ttft_deadline, options.tpot_deadline)
    found = check_run(Path(own.names[0]).name, own.runs[0], base.runs, limits, settings.gate, deadlines, command)
    found.warnings += [*own.notices, *base.notices]
    return GateReport(found, check_document, settings.inputs(path, *own.names, *base.names))


def check(
    run: Run,
    budgets: GivenBudgets = None,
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
