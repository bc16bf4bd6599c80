"""`diff`: what changed between two sets of runs, and whether it is real."""

import shlex
from collections.abc import Sequence
from typing import Any

from tracekit.api.gate import GateReport, Settings, flagged
from tracekit.api.outputs import PathLike
from tracekit.api.settings import named_config
from tracekit.api.sides import Run, read_sides
from tracekit.compare.diff import diff_runs
from tracekit.core.errors import UsageError
from tracekit.core.text import shareable
from tracekit.render.diff import diff_document
from tracekit.schema.diff import Diff


def run_diff(base: Run | Sequence[Run], new: Run | Sequence[Run], settings: Settings) -> GateReport[Diff]:
    before, after = read_sides(base, new, settings)
    if not before.runs or not after.runs:
        raise UsageError("a diff needs a run on each side. Give BASE and NEW, or --base and --new.")
    firsts = shlex.join([shareable(before.names[0]), shareable(after.names[0])])
    command = settings.command("diff", firsts, flagged("--base", before.names[1:]), flagged("--new", after.names[1:]))
    found = diff_runs(before.captures(), after.captures(), settings.gate, command)
    found.warnings += [*before.notices, *after.notices]
    return GateReport(found, diff_document, settings.inputs(*before.names, *after.names))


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
