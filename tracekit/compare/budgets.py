"""Budgets as users write them in TOML."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tracekit.compare.figures import FIGURES, UNITS
from tracekit.core.errors import UsageError
from tracekit.core.units import parse_share
from tracekit.options.fields import blaming, parse_table, parse_texts, unknown
from tracekit.schema.findings import RULES


@dataclass(frozen=True)
class Budget:
    """`side` is min or max. A `relative` limit is a change from the baseline, as a fraction of it."""

    figure: str
    group: str | None
    side: str
    limit: float
    relative: bool


@dataclass(frozen=True)
class Budgets:
    limits: tuple[Budget, ...] = ()
    forbidden: tuple[str, ...] = ()

    @staticmethod
    def parse(written: Mapping[str, object]) -> "Budgets":
        table = dict(written)
        with blaming("forbid"):
            forbidden = parse_texts(table.pop("forbid", ()))
            for rule in forbidden:
                if rule not in RULES:
                    raise unknown("finding", rule, RULES)
        with blaming("class"):
            classes = {name: parse_table(own) for name, own in parse_table(table.pop("class", {})).items()}
        tables: dict[str | None, Mapping[str, object]] = {None: table}
        tables.update(classes.items())
        return Budgets(tuple(one for group, own in tables.items() for one in _limits(own, group)), forbidden)


def _limits(table: Mapping[str, object], group: str | None) -> Iterator[Budget]:
    known = [name for name, figure in FIGURES.items() if figure.by_class or group is None]
    for key, written in table.items():
        name = key.replace("-", "_")
        if name not in known:
            raise unknown("budget for a class" if group else "budget", key, known + ["forbid"] * (group is None))
        natural = "min" if FIGURES[name].higher_is_better else "max"
        with blaming(key):
            sides = written if isinstance(written, Mapping) else {natural: written}
            if not sides or not set(sides) <= {"min", "max"}:
                raise UsageError('a table of limits holds min, max or both, as in { min = "40%" }.')
            yield from [_budget(name, group, side, str(value).strip()) for side, value in sides.items()]


def _budget(name: str, group: str | None, side: str, text: str) -> Budget:
    unit = FIGURES[name].unit
    if text.endswith("%") and text.startswith(("+", "-")):
        return Budget(name, group, side, parse_share(text), True)
    if text.endswith("%") and unit != "fraction":
        signed = f"{'-' if side == 'min' else '+'}{text}"
        raise UsageError(f'a change from the baseline needs its sign, as in "{signed}".')
    limit = UNITS[unit].parse(text)
    if limit < 0 or (unit == "fraction" and limit > 1):
        raise UsageError(f"{text!r} is outside what this figure can be.")
    return Budget(name, group, side, limit, False)
