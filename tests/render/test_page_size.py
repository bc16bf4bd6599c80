"""A large capture's page stays small, and its tables still lead to events."""

import json
import re

from tests.sketch import Sketch, steady_steps
from tracekit.analysis.timeline import regions
from tracekit.render.html import looks


def data_of(html):
    return json.loads(re.search(r'(?s)id="data">(.*?)</script>', html)[1])


def test_the_bars_do_not_grow_with_the_capture(monkeypatch):
    monkeypatch.setattr(regions, "_ALL_EVENTS", 500)
    monkeypatch.setattr(regions, "_SOME_EVENTS", 200)
    small, large = (
        sum(len(lane["gap"]) for lane in data_of(steady_steps(count).analyze().to_html())["timeline"]["lanes"])
        for count in (500, 5000)
    )
    assert 0 < large < 1.5 * small


def test_a_kernel_that_ran_once_far_from_any_detail_is_still_linked(monkeypatch):
    monkeypatch.setattr(regions, "_ALL_EVENTS", 100)
    monkeypatch.setattr(regions, "_SOME_EVENTS", 40)
    monkeypatch.setattr(regions, "_EXAMPLE_EVENTS", 1)
    made = steady_steps(400)
    made.kernel(31_720, 31_755, 31_758, "lone")
    made.call("cudaMemGetInfo", 9_170, 9_180)
    html = made.analyze().to_html()
    timeline = data_of(html)["timeline"]
    assert sum(end - start for start, end in timeline["regions"]) < 40_000 / 4
    for name in ("lone", "cudaMemGetInfo"):
        assert timeline["looks"]["name"][int(re.search(rf'href="#name=(\d+)">{name}<', html)[1])] == name


def test_names_that_hold_ids_are_folded_once_there_are_too_many(monkeypatch):
    monkeypatch.setattr(looks, "_MOST_EXACT_CHARACTERS", 2000)
    made = Sketch()
    for step in range(300):
        made.range(f"load shard {step}", step * 100, step * 100 + 50)
    names = data_of(made.analyze().to_html())["timeline"]["looks"]["name"]
    assert {"load shard 0", "load shard #"} <= set(names) and len(names) < 50
