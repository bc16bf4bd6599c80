"""One time for a unit of work, with parts that sum to it."""

import pytest

from tests.sketch import Sketch, steady_steps


def nonzero(headline):
    return {part: time for part, time in headline.parts_ns.items() if time}


def test_a_step_is_timed_on_the_device_however_far_the_host_runs_ahead():
    sketch = Sketch()
    for step in range(20):
        sketch.range(f"step {step}", 10 * step, 10 * step + 9)
        sketch.kernel(10 * step + 1, 1 + 1000 * step, 1 + 1000 * (step + 1))
    for options in ({}, {"skip": 10}):
        result = sketch.analyze(**options)
        assert (result.summary.headline.kind, nonzero(result.summary.headline)) == ("step", {"kernel": 1000})
        assert "1.00 µs" in result.to_markdown() and "queue" not in result.to_markdown()


def test_the_parts_are_the_devices_time_by_kind_and_cause():
    # Each kernel of 40 follows a gap of 55 (host) and 5 (launch). The first one's gap is not in the capture.
    headline = steady_steps(5).analyze().summary.headline
    assert (headline.time_ns, nonzero(headline)) == (100, {"kernel": 40, "host_work": 55, "launch": 5})


def test_a_few_steps_are_timed_from_end_to_end(real):
    """Its launches are 271, 253, 247 and 251 ms apart."""
    assert real("mpi-saxpy").summary.headline.time_ns == pytest.approx(255.5e6, rel=0.01)


def test_a_stall_is_not_put_down_to_a_little_earlier_work():
    sketch = Sketch()
    sketch.kernel(0, 1, 2, "early")
    sketch.kernel(3, 1000, 1001, "early")
    sketch.range("step", 10, 20)
    sketch.kernel(11, 1001, 1010)
    assert sketch.analyze(request="step").summary.headline.time_ns == 1000


def test_ranges_that_say_nothing_are_a_loop_unless_they_overlap():
    assert steady_steps(5, "work").analyze().summary.headline.kind == "step"
    sketch = Sketch()
    for number in range(6):
        sketch.range("work", 50 * number, 50 * number + 90, tid=1 + number % 2)
        sketch.kernel(50 * number + 1, 50 * number + 2, 50 * number + 40, tid=1 + number % 2)
    headline = sketch.analyze().summary.headline
    assert (headline.kind, headline.time_ns) == ("latency", 90)


@pytest.mark.parametrize(
    ("name", "said"),
    [("mnist-1-baseline", "host-bound"), ("h100-2proc-slice", "Step time: 2"), ("trtexec-vgg16", "kernel-bound")],
)
def test_what_real_captures_lead_with(real, name, said):
    first_statement = next(line for line in real(name).to_markdown().splitlines() if line.startswith("**"))
    assert said in first_statement
