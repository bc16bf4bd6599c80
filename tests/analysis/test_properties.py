"""Arbitrary small captures, against the plain reference in the simulator."""

import copy
import random

import msgspec
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import tracekit
from tests.sketch import Sketch, analyze, assert_matches_truth, save
from tracekit.schema.vocabulary import Kind, Term
from tracekit.simulate.recording import Unit
from tracekit.simulate.truth import true_answers

OPTIONS = {"request": r"r (?P<id>\d+)", "scope": "range", "attribution": "thread"}
FEWER = settings(max_examples=settings().max_examples // 3)


@st.composite
def captures(draw):
    """Requests on two threads of two processes, whose operations overlap freely on two devices."""
    sketch, small = Sketch(), st.integers(0, 25)
    for pid, tid in [(1, 1), (1, 2), (2, 1)]:
        now = draw(small)
        for _ in range(draw(st.integers(1, 2))):
            number, end = len(sketch.recording.units), now + 1 + draw(small)
            sketch.recording.units.append(
                Unit(str(number), sketch.range(f"r {number}", now, end, tid, pid), [str(number)])
            )
            for submit in draw(st.sets(st.integers(now, end + 2), max_size=4)):
                kind, start = draw(st.sampled_from(Kind)), submit + draw(small)
                where = {"tid": tid, "pid": pid, "device": draw(st.integers(0, 1)), "returns": submit + draw(small)}
                if kind == Kind.KERNEL:
                    # Within one stream, an overlap would be a dependent launch.
                    stream = len(sketch.recording.operations)
                    made = sketch.kernel(submit, start, start + draw(small), stream=stream, **where)
                else:
                    pageable = kind in (Kind.TRANSFER_IN, Kind.TRANSFER_OUT) and draw(st.booleans())
                    made = sketch.copy(kind, submit, start, start + draw(small), pageable=pageable, **where)
                made.owner = str(number) if submit < end else None
            now = end + 3
    return sketch.recording


@given(captures())
def test_terms_equal_the_reference_and_sum_to_latency(recording):
    result = analyze(recording, **OPTIONS)
    assert_matches_truth(result, true_answers(recording))
    assert result.requests.select(
        (pl.sum_horizontal(f"{term}_ns" for term in Term.labels()) == pl.col("latency_ns")).all()
    ).item()
    segments = result.segments
    assert segments.select((pl.col("start_ns") == pl.col("end_ns").shift().over("owner")).all()).item()
    for device in result.summary.devices:
        assert sum(device.time_ns.values()) == device.end_ns - device.start_ns
        assert sum(device.idle_ns.values()) == device.time_ns["idle"]
        assert sum(device.exposed_copy_ns.values()) == device.time_ns["transfer_in"] + device.time_ns["transfer_out"]
        assert min(device.hidden_copy_ns, device.overlap_gain_bound_ns, *device.throughput.scores_ns.values()) >= 0
    for group in msgspec.structs.astuple(result.summary.requests.groups):
        shares = [share for listed in (*group.details.values(), group.queued_behind) for share in listed]
        assert all(share.time_ns > 0 for share in shares)


@FEWER
@given(
    captures(),
    st.sampled_from(
        [{}, {"scope": "widen", "request": "r .*"}, {"request": "r [0-2]", "batch": "r .*", "membership": "all"}]
    ),
)
def test_terms_are_never_negative_and_sum_under_any_options(recording, options):
    result = analyze(recording, **options)
    for row in result.requests.iter_rows(named=True):
        parts = [row[f"{term}_ns"] for term in Term.labels()]
        assert min(parts) >= 0 and sum(parts) == row["latency_ns"]
    assert "</html>" in result.to_html()
    if result.summary.verdict.latency:
        replay = result.whatif(overlap=True, pin_memory=True, graph=True)
        assert min(replay.after.terms_ns.values()) >= 0


def comparable(recording):
    summary = msgspec.to_builtins(tracekit.analyze(save(recording), request=OPTIONS["request"]).summary)
    return summary | {"command": None, "capture": summary["capture"] | {"file": None}}


@FEWER
@given(captures(), st.integers())
def test_row_order_changes_nothing(recording, seed):
    shuffled = copy.deepcopy(recording)
    for rows in (shuffled.operations, shuffled.calls, shuffled.ranges):
        random.Random(seed).shuffle(rows)
    assert comparable(shuffled) == comparable(recording)


@FEWER
@given(captures())
def test_colliding_ids_change_nothing(recording):
    """A sketch reuses thread, stream and correlation ids in every process. Make them unique and compare."""
    distinct = copy.deepcopy(recording)
    for one in distinct.operations:
        one.correlation, one.stream = one.correlation + 1000 * one.pid, one.stream + 1000 * one.pid
    for one in distinct.ranges:
        one.tid += 1000 * one.pid
    distinct.calls = [
        one._replace(tid=one.tid + 1000 * one.pid, correlation=one.correlation + 1000 * one.pid)
        for one in distinct.calls
    ]
    tables = [analyze(one, request=OPTIONS["request"]).requests.drop("tid") for one in (distinct, recording)]
    assert tables[0].equals(tables[1])
