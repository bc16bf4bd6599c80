"""What host threads did: API calls, annotations, operators, modules and the profiler's overhead."""

import re

import msgspec
import numpy as np

from tracekit.core.arrays import take
from tracekit.core.columns import coded, concatenate
from tracekit.core.intervals import Intervals, enclosing
from tracekit.read.kineto.events import INPUTS, NULL, Events
from tracekit.read.kineto.frames import MODULE_PREFIX
from tracekit.read.kineto.source import Source, parsed, texts
from tracekit.trace.roles import API_SUFFIXES, Category, overhead_cause
from tracekit.trace.tables import Columns

# Until 2022, annotations had the operators' category. These are the names that mark an operator there.
_OLD_OPERATOR = re.compile(r"::|Backward\w*$|^(detach_?|record_param_comms)$")
_STEP = "ProfilerStep#"


def read_calls(source: Source) -> Columns:
    events = source["calls"]
    name = texts(events, "name", lambda name: name and re.sub(API_SUFFIXES, "", name))
    return source.spans(events) | source.threads(events) | {"name": name, "correlation": events["correlation"]}


def read_ranges(source: Source) -> Columns:
    """Annotations, modules and operators. Where two have the same times, that is their order from the outside in."""
    operators = source["operators"]
    kinds: list[tuple[Events, list[int]]] = [
        (source["annotations"], [Category.ANNOTATION] * len(source["annotations"].values("name"))),
        (source["python"], [_module_or_none(name) for name in source["python"].values("name")]),
        (operators, _operator_categories(operators.values("name"))),
    ]
    parts = []
    known: dict[str, list[str | None]] = {column: [] for column in ("name", "operator", *INPUTS)}
    for events, categories in kinds:
        category = np.array(categories, np.int8)[events["name"]]
        part = source.spans(events) | source.threads(events)
        part |= {"category": category, "name": events["name"] + len(known["name"])}
        names = events.values("name")
        known["name"] += names
        known["operator"] += [
            name if of == Category.OPERATOR else None for name, of in zip(names, categories, strict=True)
        ]
        if events is source["python"]:
            rows = np.flatnonzero(category == Category.MODULE)
            part = {column: values[rows] for column, values in part.items()}
        else:
            part["end_ns"][events["finished"] == 0] = NULL
            part["sequence"] = np.where(events["sequence"] < 0, NULL, events["sequence"])
            for column in INPUTS:
                part[column] = events[column] + len(known[column])
                known[column] += map(_compact_list, events.values(column))
        parts.append(part)
    table = concatenate(parts)
    table["operator"] = table["name"]
    table |= {column: coded(table[column], labels) for column, labels in known.items()}
    return table | {
        "category": coded(table["category"], Category.labels()),
        "end_tid": table["tid"],
        "pushed": np.ones(len(table["tid"]), bool),
    }


def _module_or_none(name: str | None) -> int:
    return Category.MODULE if name and name.startswith(MODULE_PREFIX) else -1


def _operator_categories(names: list[str | None]) -> list[int]:
    named = [name or "" for name in names]
    if not any(name.startswith((_STEP, "Optimizer.", "enumerate(DataLoader)")) for name in named):
        return [Category.OPERATOR] * len(named)
    return [Category.OPERATOR if _OLD_OPERATOR.search(name) else Category.ANNOTATION for name in named]


def _compact_list(text: bytes) -> str | None:
    value = parsed(text)
    return msgspec.json.encode(value).decode() if isinstance(value, list) else None


def read_overhead(source: Source) -> Columns:
    """The trace gives these no thread, so each goes to the thread whose API call it began in, or else came before."""
    events, calls = source["overhead"], source["calls"]
    order = np.argsort(calls["start"], kind="stable")
    spans = Intervals(calls["start"][order], calls["end"][order])
    inside = enclosing(spans, events["start"])
    following = np.minimum(np.searchsorted(spans.start, events["start"]), len(spans) - 1)
    call = take(order, np.where(inside >= 0, inside, following), -1)
    own, callers = source.threads(events), source.threads(calls)
    threads = {name: np.where((own["pid"] < 0) & (call >= 0), take(callers[name], call, 0), own[name]) for name in own}
    return source.spans(events) | threads | {"cause": texts(events, "name", lambda name: overhead_cause(name or ""))}
