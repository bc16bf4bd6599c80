"""The true terms of simulated requests: the method's rules, one instant at a time, with ownership known.

This is slow and plain on purpose. It shares no logic with the analysis that it checks.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from tracekit.schema.vocabulary import Term
from tracekit.simulate.recording import Operation, Recording, Unit


class Answer(NamedTuple):
    id: str
    start_ns: int
    latency_ns: int
    terms_ns: dict[str, int]


def true_answers(recording: Recording) -> list[Answer]:
    owned: dict[str | None, list[Operation]] = defaultdict(list)
    for operation in recording.operations:
        owned[operation.owner].append(operation)
    return [
        _answer(unit, [operation for owner in unit.owners for operation in owned[owner]], recording.operations)
        for unit in recording.units
    ]


def _answer(unit: Unit, own: list[Operation], everything: list[Operation]) -> Answer:
    start = min([unit.range.start, *(operation.submit for operation in own)])
    end = max([unit.range.end or start, *(operation.end for operation in own)])
    nearby = [operation for operation in everything if operation.start < end and operation.end > start]
    times = {start, end, *(time for batch in unit.batches for time in (batch.start, batch.end or end))}
    times.update(time for operation in nearby for time in (operation.start, operation.end))
    times.update(time for op in own for time in (op.submit, op.call_end, op.start, op.end))
    terms = dict.fromkeys(Term.labels(), 0)
    for now, later in pairwise(sorted(time for time in times if start <= time <= end)):
        terms[_term(now, unit, own, nearby)] += later - now
    return Answer(unit.id, start, end - start, terms)


def _term(now: int, unit: Unit, own: list[Operation], nearby: list[Operation]) -> str:
    if running := [op.kind for op in own if op.start <= now < op.end]:
        return min(running).label
    awaited = {op.device for op in own if op.submit <= now < op.start}
    if any(other.device in awaited and other.start <= now < other.end for other in nearby):
        return "queue"
    if staging := [op.kind for op in own if op.pageable and op.submit <= now < op.call_end]:
        return min(staging).label
    if awaited:
        return "launch"
    if unit.batches and all(now < batch.start for batch in unit.batches):
        return "dwell"
    if all(now < op.submit for op in own):
        return "host_pre"
    return "host_post" if all(op.end <= now for op in own) else "host_gap"
