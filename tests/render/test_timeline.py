import re
import shlex
import shutil

import pytest

import tracekit
from tests import sketch
from tests.render.pages import found, lanes, marked, panel, search, shown, spot, tip, without_charts
from tests.sketch import IN, Sketch
from tracekit.analysis.timeline import regions
from tracekit.simulate.faults import pipeline

MS = 10**6


def steps():
    """Steps of 10 ms: a copy from 1 to 3 ms, then a kernel to 7 ms. Step 7 has another kernel, which runs to 9 ms."""
    made = Sketch()
    for step in range(30):
        at = step * 10 * MS
        made.range(f"step {step}", at, at + (9 if step == 7 else 8) * MS)
        made.range("prepare", at, at + MS // 2)
        made.copy(IN, at + MS // 2, at + MS, at + 3 * MS)
        made.kernel(at + 2 * MS, at + 3 * MS, at + (9 if step == 7 else 7) * MS, "rare" if step == 7 else "usual")
    return made


@pytest.fixture(scope="module")
def html():
    return without_charts(steps().analyze().to_html())


def test_every_kind_of_lane_says_what_is_under_the_pointer(open_page, html):
    page = open_page(html, "#mark=70000000:79000000")
    assert tip(page, "request", 75 * MS).splitlines() == ["kernels: rare", "6.00 ms, at 0.073000 s", "step 7"]
    assert tip(page, "stream 7", 75 * MS).endswith("starts 1.00 ms after its launch")
    assert tip(page, "exposed copy", 72.5 * MS).startswith("exposed copy: same stream")
    assert tip(page, "idle", 70.2 * MS).startswith("idle: host code")
    assert tip(page, "ranges", 75 * MS).startswith("step 7")
    assert page.evaluate("TIMELINE.model.withRole('range').length") == 2
    assert (
        page.evaluate("[...TIMELINE.model.launches.values()].filter((one) => one.operations.length === 1).length") == 60
    )


def test_keys_wheel_and_dragging_zoom_and_pan_and_the_address_keeps_the_place(open_page, html):
    page = open_page(html, "#view=100000000:120000000")
    for key, expected in (("+", [105, 115]), ("ArrowRight", [107, 117]), ("-", [102, 122])):
        page.keyboard.press(key)
        assert shown(page) == pytest.approx([time * MS for time in expected])
    canvas = lanes(page)
    page.keyboard.down("Shift")
    canvas.drag_to(canvas, source_position=spot(page, "idle", 110 * MS), target_position=spot(page, "idle", 115 * MS))
    assert shown(page) == pytest.approx([97 * MS, 117 * MS], rel=0.001)
    page.keyboard.up("Shift")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => TIMELINE.view.to - TIMELINE.view.from < 8e6")
    before = shown(page)
    page.wait_for_url(f"**view={round(before[0])}:*")
    page.reload()
    assert shown(page) == pytest.approx(before)


def test_search_steps_through_names_and_ids(open_page, html):
    page = open_page(html)
    box = search(page, "RARE")
    assert found(page) == "1 found"
    box.press("Enter")
    assert marked(page) == [73 * MS, 79 * MS]
    box.fill("usual")
    for key in ("Enter", "Enter", "Shift+Enter"):
        box.press(key)
    assert marked(page) == [83 * MS, 87 * MS]


def test_a_finding_a_point_and_a_row_each_open_their_place(open_page):
    result = steps().analyze()
    page, finding = open_page(result.to_html()), result.summary.findings[0]
    page.locator("#finding-1 a").click()
    assert marked(page) == [finding.start_ns, finding.end_ns] and abs(page.locator("#timeline").bounding_box()["y"]) < 2
    page.locator("#requests tbody a").first.click()
    assert marked(page) == [68 * MS, 79 * MS] and panel(page)["title"] == "step 7"
    point = page.locator("#each-step .point").last
    point.scroll_into_view_if_needed()
    point.click(force=True)
    assert panel(page)["title"] == "step 29"
    page.go_back()
    page.wait_for_function("() => TIMELINE.subject.title === 'step 7'")


def test_zoomed_out_the_colours_keep_their_shares_of_the_time(open_page):
    page = open_page(without_charts(sketch.analyze(pipeline("same_stream", 1500)).to_html()))
    page.get_by_role("button", name="All", exact=True).click()
    counts = page.evaluate(
        """() => {
          TIMELINE.draw();
          const row = TIMELINE.layout.rows.find(({ role }) => role === "operation");
          const { data } = TIMELINE.painter.context.getImageData(300, row.top, 600, 18);
          const near = (at, value) => Math.abs(data[at] - value) < 8;
          const count = (r, g) => data.filter((_, at) => at % 4 === 0 && near(at, r) && near(at + 1, g)).length;
          return [count(0x00, 0x9e), count(0x0f, 0x72)];
        }"""
    )
    assert counts[0] / counts[1] == pytest.approx(4 / 2, rel=0.25)


def test_a_large_capture_has_an_overview_and_gives_the_command_for_the_rest(open_page, cli, monkeypatch):
    monkeypatch.setattr(regions, "_ALL_EVENTS", 100)
    monkeypatch.setattr(regions, "_SOME_EVENTS", 40)
    page = open_page(
        without_charts(tracekit.analyze(shutil.copy(steps().save(), "run.sqlite")).to_html()), "#mark=70000000:79000000"
    )
    assert "has full detail" in page.locator("#timeline").inner_text() and tip(page, "stream 7", 75 * MS).startswith(
        "rare"
    )
    page.evaluate("location.hash = 'view=250000000:260000000'")
    page.locator(".no-detail").wait_for()
    assert tip(page, "GPU 0", 255 * MS) == "kernels 100%" and tip(page, "stream 7", 255 * MS) == ""
    command = page.locator(".no-detail code").inner_text()
    assert command.endswith("--window 250000us:260000us") and "1 step from" in cli(*shlex.split(command)[1:]).stdout


def test_tables_sort_by_value(open_page, html):
    page = open_page(html)
    rows = page.locator("#requests tbody tr")
    assert rows.count() == 12
    page.locator("#requests").get_by_role("button", name="start").press("Enter")
    assert rows.first.inner_text().split()[0] == "29"
    # As text, 500 µs would come before 4.07 ms.
    table = page.locator("table.listing").first
    table.get_by_role("button", name="per step").click()
    assert table.locator("tbody tr").first.inner_text().startswith("kernels")


def test_a_request_names_the_one_that_held_the_gpu_ahead_of_it(open_page):
    made = Sketch()
    for turn in range(6):
        at = turn * 20 * MS
        made.range(f"request {2 * turn}", at, at + 9 * MS)
        made.kernel(at + MS // 2, at + MS, at + 8 * MS)
        # Submitted at 3 ms, it cannot start until the other ends at 8.
        made.range(f"request {2 * turn + 1}", at + 2 * MS, at + 11 * MS, tid=2)
        made.kernel(at + 3 * MS, at + 8 * MS, at + 10 * MS, tid=2)
    page = open_page(without_charts(made.analyze(request=r"request (?P<id>\d+)").to_html()))
    search(page, "5").press("Enter")
    assert re.fullmatch(r"\w+ 4 \(5.00 ms\)", panel(page)["Waited on the GPU behind"])
    search(page, "4").press("Enter")
    assert "Waited on the GPU behind" not in panel(page)


def test_the_critical_path_runs_through_the_long_stream_and_not_the_hidden_one(open_page):
    made = Sketch()
    for step in range(8):
        at = step * 10 * MS
        made.range(f"step {step}", at, at + 10 * MS)
        made.kernel(at + MS, at + MS + 5000, at + 9 * MS, "long", stream=7)
        made.kernel(at + 2 * MS, at + 2 * MS + 5000, at + 3 * MS, "hidden", stream=8)
        made.call("cudaDeviceSynchronize", at + 3 * MS, at + 9 * MS + 5000)
    page = open_page(without_charts(made.analyze().to_html()))
    page.locator("#timeline").get_by_role("link", name="Critical path").click()
    assert set(page.evaluate("TIMELINE.subject.trail.map(({ lane }) => lane.title)")) == {"stream 7", "GPU API calls"}
    assert panel(page)["Runs through"].startswith("kernels on GPU 0, stream 7 (")


def test_phases_and_units_that_are_left_out_have_lanes(open_page):
    made = Sketch()
    for step in range(60):
        at = step * 10 * MS
        for place, name in enumerate(("load", "decode") if step < 20 else ("forward", "backward", "update")):
            made.kernel(at + place * MS, at + (3 * place + 1) * MS, at + (3 * place + 3) * MS, name)
    page = open_page(without_charts(made.analyze().to_html()), "#view=0:600000000")
    assert tip(page, "phases", 100 * MS).startswith("phase 1: ")
    assert re.match(r"phase 2: 40 .*\(this report\)", tip(page, "phases", 400 * MS))

    damaged = steps().save("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = 0, end = 0 WHERE start = 123000000")
    page = open_page(without_charts(tracekit.analyze(damaged).to_html()), "#view=100000000:150000000")
    assert tip(page, "left out", 124 * MS).startswith("left out: its records are missing or damaged")
    assert tip(page, "left out", 144 * MS) == ""
