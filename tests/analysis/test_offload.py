import sqlite3
from contextlib import closing

import pytest

from tests import sketch
from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import MS, Machine
from tracekit.simulate.thread import Thread

OPERATIONS = """
CREATE TABLE operations AS
SELECT start, end FROM CUPTI_ACTIVITY_KIND_KERNEL UNION ALL SELECT start, end FROM CUPTI_ACTIVITY_KIND_MEMCPY;
CREATE INDEX calls_by_thread ON CUPTI_ACTIVITY_KIND_RUNTIME (globalTid, start, end);
CREATE INDEX operations_by_start ON operations (start, end);
"""
# The running function of each sample taken while no operation ran, outside CUDA calls, on or off the CUDA threads.
IDLE_SAMPLES = """
SELECT value, count(*) FROM COMPOSITE_EVENTS AS sample
JOIN SAMPLING_CALLCHAINS AS frame ON frame.id = sample.id AND stackDepth = 0
JOIN StringIds ON StringIds.id = symbol
WHERE cpuCycles > 0 AND sample.start BETWEEN ? AND ?
  AND ? = (globalTid IN (SELECT globalTid FROM CUPTI_ACTIVITY_KIND_RUNTIME))
  AND NOT EXISTS (SELECT 1 FROM operations WHERE sample.start BETWEEN operations.start AND operations.end)
  AND NOT EXISTS (
    SELECT 1 FROM CUPTI_ACTIVITY_KIND_RUNTIME AS call
    WHERE call.globalTid = sample.globalTid AND sample.start BETWEEN call.start AND call.end
  )
GROUP BY 1 ORDER BY 2 DESC
"""


@pytest.mark.parametrize(("name", "thread"), [("mnist-1-baseline", "other"), ("cupy-power-iteration", "launching")])
def test_real_candidates_are_those_that_plain_sql_finds(real, unpacked, name, thread):
    summary = real(name).summary
    span = summary.devices[0].throughput
    with closing(sqlite3.connect(unpacked(name))) as database:
        database.executescript(OPERATIONS)
        counts = dict(database.execute(IDLE_SAMPLES, (span.start_ns, span.end_ns, thread == "launching")))
    resolved = [one for one in summary.offload_candidates if one.thread == thread and "unresolved" not in one.function]
    assert resolved[0].function == next(function for function in counts if not function.startswith("0x"))
    for one in resolved[:3]:
        assert one.samples == pytest.approx(counts[one.function], rel=0.1, abs=1)


def test_shares_and_bounds_follow_amdahl():
    machine = Machine()

    def program():
        thread, stream = Thread(machine), machine.stream()
        for step in range(50):
            with thread.request(step, "step"):
                yield from thread.work(10 * MS, "decode")
                yield from thread.work(4 * MS, "resize")
                yield from thread.copy(stream, Kind.TRANSFER_IN, 20_000_000, 2 * MS)
                yield from thread.kernel(stream, "infer", 4 * MS)
                yield from thread.work(3 * MS, "hidden_by_the_gpu")
                yield from thread.synchronize(stream)

    result = sketch.analyze(machine.run(program()))
    decode, resize = result.summary.offload_candidates
    assert (decode.function, resize.function) == ("decode", "resize")
    assert (decode.share, decode.speedup_bound, decode.offload_bound) == pytest.approx((0.5, 2, 1 / 0.6), rel=0.03)
    assert decode.break_even_bytes == pytest.approx(100e6, rel=0.03)
    assert "cannot show whether a function can be parallelised" in result.to_html()
