import pytest

import tracekit
from tests.sketch import steady_steps
from tracekit.read.nsys import capture
from tracekit.read.sqlite import pages


def test_every_figure_obeys_the_window():
    result = steady_steps(5).analyze(window="130ns:340ns")
    summary = result.summary
    assert result.requests.select("id", "latency_ns", "truncated_by").rows() == [
        ("1", 60, "window"),
        ("2", 60, None),
        ("3", 60, "window"),
    ]
    assert (summary.requests.count, summary.capture.counts.kernels, summary.calls[0].count) == (1, 2, 2)
    assert (summary.devices[0].time_ns["kernel"], summary.devices[0].time_ns["idle"]) == (25 + 40 + 25, 120)


def test_a_window_on_a_capture_without_requests_is_the_request():
    assert steady_steps(2).analyze(window="20ns:50ns").requests.select(
        "latency_ns", "kernel_ns", "truncated"
    ).rows() == [(30, 30, False)]


def test_every_figure_obeys_skip():
    summary = steady_steps(5).analyze(skip=2).summary
    assert (summary.requests.count, summary.kernels.top[0].count, summary.calls[0].count) == (3, 3, 3)
    assert summary.devices[0].time_ns["kernel"] == 120


def test_every_figure_obeys_device():
    sketch = steady_steps(3, device=1, offset=1000, kernel="second", sketch=steady_steps(5))
    summary = sketch.analyze(device=1).summary
    assert (summary.requests.count, [device.id for device in summary.devices]) == (3, [1])
    assert ([kernel.name for kernel in summary.kernels.top], summary.calls[0].count) == (["second"], 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"window": "1s:2s"}, "runs from 15ns"), ({"skip": 5}, "leaves nothing"), ({"device": 3}, "Choose from 0")],
)
def test_an_empty_selection_is_an_error(options, message):
    with pytest.raises(tracekit.UsageError, match=message):
        steady_steps(5).analyze(**options)


def test_a_window_on_a_large_capture_reads_less_and_gives_the_same_figures(monkeypatch):
    path = steady_steps(3000, cycle=10_000_000).save()
    whole = tracekit.analyze(path, window="12s:15s")
    monkeypatch.setattr(capture, "_LARGE_BYTES", 0)
    monkeypatch.setattr(pages, "_CHUNK_BYTES", 4096)
    assert len(capture.read_capture(path, (12 * 10**9, 15 * 10**9)).operations) == 1300
    cut = tracekit.analyze(path, window="12s:15s")
    assert cut.requests.drop("id", "owner").equals(whole.requests.drop("id", "owner"))
    assert (cut.summary.devices, cut.summary.calls, cut.summary.warnings) == (
        whole.summary.devices,
        whole.summary.calls,
        whole.summary.warnings,
    )
