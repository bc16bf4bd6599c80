import re
import shlex

import pytest

import tracekit
from tests import sketch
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
    return steps().analyze().to_html()


def shown(page):
    return page.evaluate("[TIMELINE.view.from, TIMELINE.view.to]")


def marked(page):
    return page.evaluate("TIMELINE.view.mark")


def spot(page, title, time):
    """Where a time lies in the first lane with a title or role."""
    script = (
        "([name, time]) => ({x: TIMELINE.view.x(time), y: TIMELINE.rows.find((row) => [row.title, "
        "row.role].includes(name)).top + 5})"
    )
    return page.evaluate(script, [title, time])


def tip(page, title, time):
    page.locator(".lanes canvas").hover(position=spot(page, title, time))
    return page.locator(".tip").inner_text()


def test_every_kind_of_lane_says_what_is_under_the_pointer(open_page, html):
    page = open_page(html, "#mark=70000000:79000000")
    assert tip(page, "request", 75 * MS).splitlines() == ["kernel: rare", "6.00 ms, at 0.073000 s", "step 7"]
    assert tip(page, "stream 7", 75 * MS).endswith("starts 1.00 ms after its launch")
    assert tip(page, "exposed copy", 72.5 * MS).startswith("exposed copy: same_stream")
    assert tip(page, "idle", 70.2 * MS).startswith("idle: host_work")
    assert tip(page, "NVTX", 75 * MS).startswith("step 7")
    assert page.evaluate("TIMELINE.rows.filter((row) => row.role === 'range').length") == 2
    assert page.evaluate("[...TIMELINE.launches.values()].filter((one) => one.operations.length === 1).length") == 60


def test_keys_wheel_and_dragging_zoom_and_pan_and_the_address_keeps_the_place(open_page, html):
    page = open_page(html, "#view=100000000:120000000")
    for key, expected in (("+", [105, 115]), ("ArrowRight", [107, 117]), ("-", [102, 122])):
        page.keyboard.press(key)
        assert shown(page) == pytest.approx([time * MS for time in expected])
    canvas = page.locator(".lanes canvas")
    canvas.drag_to(canvas, source_position=spot(page, "idle", 110 * MS), target_position=spot(page, "idle", 115 * MS))
    assert shown(page) == pytest.approx([97 * MS, 117 * MS], rel=0.001)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => TIMELINE.view.to - TIMELINE.view.from < 8e6")
    before = shown(page)
    page.wait_for_url(f"**view={round(before[0])}:*")
    page.reload()
    assert shown(page) == pytest.approx(before)


def test_search_steps_through_names_and_ids(open_page, html):
    page = open_page(html)
    box = page.get_by_label("Search the timeline")
    box.fill("RARE")
    assert page.locator("#timeline output").inner_text() == "1 found"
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
    assert marked(page) == [70 * MS, 79 * MS] and "mark=70000000:79000000" in page.url
    point = page.locator("#run-chart .point").nth(20)
    point.scroll_into_view_if_needed()
    point.click(force=True)
    page.wait_for_url("**mark=200000000:208000000*")
    page.go_back()
    page.wait_for_function("() => TIMELINE.view.mark[0] === 70e6")


def test_zoomed_out_the_colours_keep_their_shares_of_the_time(open_page):
    page = open_page(sketch.analyze(pipeline("same_stream", 1500)).to_html())
    page.get_by_role("button", name="All", exact=True).click()
    counts = page.evaluate(
        """() => {
          TIMELINE.draw();
          const row = TIMELINE.rows.find(({ role }) => role === "operation");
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
    page = open_page(tracekit.analyze(steps().save()).to_html(), "#mark=70000000:79000000")
    assert "has full detail" in page.locator("#timeline").inner_text() and tip(page, "stream 7", 75 * MS).startswith(
        "rare"
    )
    page.evaluate("location.hash = 'view=250000000:260000000'")
    page.locator(".no-detail").wait_for()
    assert tip(page, "GPU 0", 255 * MS) == "kernel 100%" and tip(page, "stream 7", 255 * MS) == ""
    command = page.locator(".no-detail code").inner_text()
    assert command.endswith("--window 250000us:260000us") and "1 step from" in cli(*shlex.split(command)[1:]).stdout


def test_tables_sort_by_value_and_filter(open_page, html):
    page = open_page(html)
    rows = page.locator("#requests tbody tr")
    assert rows.count() == 12
    page.locator("#requests").get_by_role("button", name="start").press("Enter")
    assert rows.first.inner_text().split()[0] == "29"
    page.locator("#requests").get_by_label("Filter the table").fill("9.00 ms")
    assert [text.split()[0] for text in rows.all_inner_texts()] == ["7"]
    # As text, 500 µs would come before 4.07 ms.
    page.locator("#terms").get_by_role("button", name="mean").click()
    assert [re.match(r"\w+", text)[0] for text in page.locator("#terms tbody tr").all_inner_texts()][:2] == [
        "kernel",
        "transfer_in",
    ]
