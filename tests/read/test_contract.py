"""Whatever makes a trace, the analyses get sorted, encoded and checked tables."""

import numpy as np
import pyarrow as pa
import pytest

import tracekit
from tests.sketch import IN, Sketch, save, steady_steps, terms
from tracekit.simulate.faults import pipeline
from tracekit.trace.schemas import SCHEMAS

NEW_TABLES = ("python_frames", "mpi_calls", "host_callbacks", "collectives")
NEW_COLUMNS = ("role", "category", "operator", "shapes", "input_types", "arguments", "sequence", "sm_count", "damaged")


def rebuilt(trace, **changed):
    """A trace as a program written against the first release would make it."""
    tables = {name: getattr(trace, name) for name in SCHEMAS if name not in NEW_TABLES}
    for name in ("operations", "calls", "ranges"):
        tables[name] = tables[name].select([column for column in SCHEMAS[name].names if column not in NEW_COLUMNS])
        tables[name] = changed.get(name, lambda table: table)(tables[name])
    return tracekit.Trace(trace.info, {}, tables.__getitem__, lambda name: len(tables[name]))


def with_column(name, change):
    return lambda table: table.set_column(table.column_names.index(name), name, change(table[name]))


@pytest.fixture(scope="module")
def trace():
    return tracekit.load(save(pipeline("pageable", 12)))


def test_kinds_may_be_encoded_in_any_order():
    sketch = Sketch()
    for step in range(5):
        sketch.range(f"step {step}", 100 * step, 100 * step + 90)
        sketch.copy(IN, 100 * step + 1, 100 * step + 5, 100 * step + 75)
        sketch.kernel(100 * step + 3, 100 * step + 75, 100 * step + 85)
    usual = with_column("kind", lambda column: column.cast(pa.string()).dictionary_encode())
    found = terms(tracekit.analyze(rebuilt(sketch.load(), operations=usual)))
    assert [(step["transfer_in"], step["kernel"]) for step in found] == [(70, 10)] * 5


def test_rows_may_come_in_any_order(trace):
    def shuffled(table):
        return table.take(np.random.default_rng(1).permutation(len(table)))

    other = rebuilt(trace, operations=shuffled, calls=shuffled, ranges=shuffled)
    assert other.operations.equals(trace.operations)
    assert tracekit.analyze(other).summary == tracekit.analyze(trace).summary


def test_hip_calls_are_predicted_as_cuda_calls_are(trace):
    to_hip = with_column("name", lambda names: pa.array([name.replace("cuda", "hip") for name in names.to_pylist()]))
    cuda, hip = (tracekit.analyze(given).whatif(pin_memory=True) for given in (trace, rebuilt(trace, calls=to_hip)))
    assert hip.predicted_ns == cuda.predicted_ns < cuda.observed_ns


@pytest.mark.parametrize("tid", [2**24 + 1, 2**31 - 1, -(2**31) + 1])
def test_any_thread_id_stays_in_its_process(tid):
    trace = steady_steps().load()
    moved = with_column("tid", lambda column: pa.array([tid] * len(column), pa.int32()))
    result = tracekit.analyze(rebuilt(trace, calls=moved, ranges=moved))
    assert result.requests.select("pid", "tid").unique().rows() == [(1, tid)]
    assert terms(result) == terms(tracekit.analyze(trace))


def test_ids_may_be_of_any_size(trace):
    def spread(name):
        return with_column(name, lambda column: pa.array(column.to_numpy() * 2**45 - 2**60))

    other = rebuilt(trace, calls=spread("correlation"), operations=spread("correlation"))
    assert terms(tracekit.analyze(other)) == terms(tracekit.analyze(trace))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            with_column("kind", lambda column: pa.array(["gemm"] * len(column))),
            "kind of the table operations holds 'gemm'",
        ),
        (
            with_column("pid", lambda column: pa.array([2**40] * len(column))),
            "pid of the table operations holds values",
        ),
        (with_column("start_ns", lambda column: pa.array([0.5] * len(column))), "start_ns of the table operations"),
        (lambda table: table.drop_columns("record"), "operations has rows with no record"),
    ],
)
def test_a_table_that_cannot_keep_the_contract_is_refused(trace, change, message):
    with pytest.raises(tracekit.InputError, match=message):
        tracekit.analyze(rebuilt(trace, operations=change))


def test_operators_are_recognised_by_their_names():
    sketch = Sketch()
    sketch.range("step 1", 0, 9)
    sketch.range("aten::mm, seq = 7, op_id = 12, sizes = [[64, 128], [128, 32]], input_op_ids = [(3,0), (5,0)]", 1, 2)
    sketch.range("MmBackward0, stashed seq = 7, op_id = 20", 3, 4)
    assert [
        tuple(row.values())
        for row in sketch.load().ranges.select(["category", "operator", "shapes", "sequence"]).to_pylist()
    ] == [
        ("annotation", None, None, None),
        ("operator", "aten::mm", "[[64,128],[128,32]]", 7),
        ("operator", "MmBackward0", None, 7),
    ]
