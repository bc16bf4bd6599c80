"""What `diff` and `check` share: their settings and their result."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from tracekit.api.outputs import PathLike, Report
from tracekit.core.text import shareable
from tracekit.options.gate import Gate
from tracekit.options.options import Options, input_paths
from tracekit.read.config import Config
from tracekit.render.formats.junit import junit_xml
from tracekit.schema.check import Check
from tracekit.schema.diff import Diff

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


def flagged(flag: str, paths: Sequence[PathLike | None]) -> str:
    """The flag once for each path, as an output may show it."""
    return shlex.join(word for path in paths if path for word in (flag, shareable(path)))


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
        gate = {key: value for key in Gate.declared() if (value := rest.pop(key)) is not None}
        logs = Options.parse({key: rest.pop(f"base_{key}") for key in ("power", "request_log")})
        options = config.options_with(rest)
        base_options = replace(options, power=logs.power, request_log=logs.request_log)
        return Settings(config, options, base_options, Gate.parse(config.gate | gate))

    def command(self, *words: str) -> str:
        logs = (
            flagged("--base-power", self.base_options.power),
            flagged("--base-request-log", [self.base_options.request_log]),
        )
        return " ".join(filter(None, ["tracekit", *words, self.options.flags(), *logs, self.gate.flags()]))

    def inputs(self, *others: PathLike | None) -> list[Path]:
        return [
            *input_paths(self.options),
            *input_paths(self.base_options),
            *(Path(path) for path in (self.config.path, *others) if path),
        ]
