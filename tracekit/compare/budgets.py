"""Budgets as users write them in TOML."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tracekit.compare.figures import FIGURES, UNITS, Deadlines
from tracekit.compare.named_times import NAMED_TIMES
from tracekit.core.errors import UsageError
from tracekit.core.units import parse_share
from tracekit.options.fields import blaming, parse_pattern, parse_table, parse_texts, unknown
from tracekit.schema.findings import RULES
from tracekit.schema.vocabulary import KernelClass

# What people call the figures of a token server.
_SPELLED_OUT = {"ttft": "time_to_first_token", "tpot": "time_per_output_token", "itl": "inter_token"}


@dataclass(frozen=True)
class Budget:
    """`side` is min or max. A `relative` limit is a change from the baseline, as a fraction of it.

    `figure` is one of `FIGURES`, and `group` then a class of requests, if any. Or it is one of `NAMED_TIMES`, and
    `group` the pattern or kernel class to time.
    """

    figure: str
    group: str | None
    unit: str
    side: str
    limit: float
    relative: bool


@dataclass(frozen=True)
class Budgets:
    limits: tuple[Budget, ...] = ()
    forbidden: tuple[str, ...] = ()

    @staticmethod
    def parse(written: Mapping[str, object]) -> "Budgets":
        table = {key.replace("-", "_"): value for key, value in written.items()}
        with blaming("forbid"):
            forbidden = parse_texts(table.pop("forbid", ()))
            for rule in forbidden:
                if rule not in RULES:
                    raise unknown("finding", rule, RULES)
        classes = _pop_tables(table, "class")
        named = {figure: _pop_tables(table, figure) for figure in NAMED_TIMES}
        limits = list(_figure_limits(table, None))
        for group, own in classes.items():
            limits += _figure_limits(own, group)
        for figure, tables in named.items():
            for name, own in tables.items():
                with blaming(f'{figure}."{name}"'):
                    limits += _time_limits(figure, name, own)
        return Budgets(tuple(limits), forbidden)


def _pop_tables(table: dict[str, object], key: str) -> dict[str, Mapping[str, object]]:
    """Takes out the tables such as `[budget.class.search]`, by their last name."""
    tables = table.pop(key, {})
    if not isinstance(tables, Mapping) or not all(isinstance(own, Mapping) for own in tables.values()):
        raise UsageError(f"{key}: expected a table for each name, as in [budget.{key}.NAME], with its limits below.")
    return {name: parse_table(own) for name, own in tables.items()}


def _figure_limits(table: Mapping[str, object], group: str | None) -> Iterator[Budget]:
    known = [name for name, figure in FIGURES.items() if figure.by_class or group is None]
    for key, written in table.items():
        name = key.replace("-", "_")
        if name not in known:
            raise _unknown_figure(name, group, known)
        with blaming(key):
            natural = "min" if FIGURES[name].higher_is_better else "max"
            yield from _limits(name, group, FIGURES[name].unit, natural, written)


def _unknown_figure(name: str, group: str | None, known: list[str]) -> UsageError:
    if name in Deadlines._fields:
        return UsageError(
            f"{name} is an option, not a budget. Give it as a flag, or above [budget] in the config file, and set a "
            "budget on goodput or success_share."
        )
    first, _, rest = name.partition("_")
    if (spelled := f"{_SPELLED_OUT.get(first)}_{rest}") in known:
        return UsageError(f"there is no budget {name!r}. Did you mean {spelled!r}?")
    if group:
        return unknown("budget for a class", name, known)
    return unknown("budget", name, [*known, "forbid", "class", *NAMED_TIMES])


def _time_limits(figure: str, name: str, table: Mapping[str, object]) -> list[Budget]:
    if figure != "kernel_class":
        parse_pattern(name)
    elif name not in KernelClass.labels():
        raise unknown("kernel class", name, KernelClass.labels())
    if set(table) != {"time"}:
        raise UsageError('this table holds one limit, as in time = "5ms". Put a pattern that has dots in quotes.')
    return _limits(figure, name, "ns", "max", table["time"])


def _limits(figure: str, group: str | None, unit: str, natural_side: str, written: object) -> list[Budget]:
    sides = written if isinstance(written, Mapping) else {natural_side: written}
    if not sides or not set(sides) <= {"min", "max"}:
        raise UsageError('a table of limits holds min, max or both, as in { min = "40%" }.')
    return [Budget(figure, group, unit, side, *_limit(unit, side, str(text).strip())) for side, text in sides.items()]


def _limit(unit: str, side: str, text: str) -> tuple[float, bool]:
    """The limit, and whether it is relative."""
    if text.endswith("%") and text.startswith(("+", "-")):
        return parse_share(text), True
    if text.endswith("%") and unit != "fraction":
        signed = f"{'-' if side == 'min' else '+'}{text}"
        raise UsageError(f'a change from the baseline needs its sign, as in "{signed}".')
    limit = UNITS[unit].parse(text)
    if limit < 0 or (unit == "fraction" and limit > 1):
        raise UsageError(f"{text!r} is outside what this figure can be.")
    return limit, False
