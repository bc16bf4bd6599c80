"""Which sensors add, which contain which, and how the parts are shown."""

import pytest

import tracekit
from tests.sketch import Sketch, warnings
from tracekit.render.power import statements
from tracekit.simulate.export import START_EPOCH_NS

SECOND = 10**9
EPOCH = START_EPOCH_NS // SECOND


@pytest.fixture
def logs(tmp_path):
    """Ten seconds of logs, and four requests that overlap, of which one fails."""
    contents = {
        "smi.csv": (
            "timestamp,index,power_w",
            [f"{EPOCH + s},{g},{100 + 90 * g + (s == 4)}" for s in range(11) for g in (0, 1)],
        ),
        "rapl.csv": ("timestamp,energy_uj", [f"{EPOCH + s},{(50 * s + s * s) * 10**6}" for s in range(11)]),
        "meter.csv": ("timestamp,power_w", [f"{EPOCH + s},600" for s in range(11)]),
        "requests.csv": (
            "start,end,status",
            [f"{EPOCH + s},{EPOCH + s + 3},{200 if s else 500}" for s in (0, 2, 4, 6)],
        ),
    }
    for name, (header, rows) in contents.items():
        (tmp_path / name).write_text("\n".join([header, *rows, ""]))
    return tmp_path


def run(logs, *names, **options):
    return tracekit.analyze_power(*(logs / name for name in names), request_log=logs / "requests.csv", **options)


def test_gpu_and_host_together_are_the_sum_of_the_two_apart(logs):
    gpu, host, both = run(logs, "smi.csv"), run(logs, "rapl.csv"), run(logs, "smi.csv", "rapl.csv")
    energies = [result.summary.energy for result in (gpu, host, both)]
    assert [energy.boundary for energy in energies] == ["gpu", "host", "gpu_and_host"]
    assert [energy.per_success_j for energy in energies] == pytest.approx([2612 / 3, 531 / 3, (2612 + 531) / 3])
    assert energies[2].parts_j == pytest.approx({"gpu": 2612, "host": 531})
    for part, apart in (("gpu", gpu), ("host", host)):
        assert both.requests[f"{part}_energy_j"].to_list() == pytest.approx(apart.requests["energy_j"].to_list())
    assert "The GPU takes 871 J of that, and the host 177 J" in both.to_markdown()


def test_they_add_beside_a_capture_too(logs):
    sketch = Sketch()
    for start in (1, 4, 7):
        sketch.range("r", start * SECOND, (start + 2) * SECOND)
        sketch.kernel(start * SECOND, start * SECOND + 10, (start + 1) * SECOND)
    gpu, host, both = (
        sketch.analyze(request="r", power=[logs / name for name in names], sensor=sensor).summary.energy
        for names, sensor in ((["smi.csv"], "0=1"), (["rapl.csv"], None), (["smi.csv", "rapl.csv"], "0=1"))
    )
    assert (both.boundary, both.mean_w) == ("gpu_and_host", pytest.approx(190 + 1 / 8 + 60))
    assert (both.per_success_j, both.active_j) == pytest.approx(
        (gpu.per_success_j + host.per_success_j, gpu.active_j + host.active_j)
    )


@pytest.mark.parametrize(
    ("names", "stated", "boundary", "watts", "doubt"),
    [
        (["meter.csv"], None, "unknown", 600, False),
        (["meter.csv"], "module", "module", 600, False),
        (["smi.csv"], "system", "system", 290, False),
        (["smi.csv", "meter.csv"], None, "gpu", 290, True),
        (["smi.csv", "rapl.csv", "meter.csv"], "system", "system", 600, False),
        (["smi.csv", "meter.csv"], "meter.csv=host", "gpu_and_host", 890, False),
        (["rapl.csv", "meter.csv"], None, "gpu_and_host", 659, True),
        (["meter.csv"], "metre.csv=host", "unknown", 600, True),
    ],
)
def test_a_stated_boundary(logs, names, stated, boundary, watts, doubt):
    result = run(logs, *names, boundary=stated)
    energy = result.summary.energy
    assert (energy.boundary, round(energy.mean_w), "sensor_guessed" in warnings(result)) == (boundary, watts, doubt)


def test_both_columns_of_one_log_add_when_asked_for(tmp_path):
    (path := tmp_path / "log.csv").write_text("time,cpu_power_w,gpu_power_w\n0,60,200\n1,60,200\n")
    assert tracekit.analyze_power(path, boundary=["gpu", "host"]).summary.energy.parts_j == {"gpu": 200, "host": 60}


def test_requests_that_leave_no_gap_leave_no_dust(logs):
    rows = "".join(f"{EPOCH + n / 7},{EPOCH + n / 7 + 0.37}\n" for n in range(60))
    (logs / "requests.csv").write_text("start,end\n" + rows)
    assert run(logs, "smi.csv").summary.energy.idle_j == 0


def test_the_page_names_the_gpu_that_used_most_and_tells_the_log_from_the_requests(logs):
    text = run(logs, "smi.csv").to_markdown()
    assert "GPU 1, with 1.71 kJ" in text and "peaked at 191 W, 4.00 s into the counted interval" in text
    assert all(words in text for words in ("during requests", "whole log", "1.90 kJ"))


@pytest.mark.parametrize(
    ("unit", "headline"), [("request", "871 J per success"), ("step", "871 J per step"), (None, "2.61 kJ")]
)
def test_the_headline_is_per_what_the_run_repeats(logs, unit, headline):
    (statement,) = statements(run(logs, "smi.csv").summary.energy, unit)
    assert statement.headline == f"{headline} (GPU board only)"
