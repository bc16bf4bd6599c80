"""Digging into real captures in a real browser. Expected values come from plain SQL and the server's own logs."""

import csv
import gzip
import json
import re
import sqlite3
from contextlib import closing

import pytest

import tracekit
from tests import needs
from tests.render.pages import column, found, lanes, marked, panel, search, shown, spot, tip, without_charts

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds s ON s.id = k.demangledName"


@pytest.fixture(scope="module")
def training(real):
    return without_charts(real("nccl-ddp-dali").to_html())


def open_sql(path):
    database = sqlite3.connect(":memory:")
    database.deserialize(gzip.decompress(path.read_bytes()))
    return database


@pytest.fixture(scope="module")
def sql():
    with closing(open_sql(needs.real_capture("nccl-ddp-dali"))) as database:
        yield lambda query: database.execute(query).fetchall()


@pytest.fixture(scope="module")
def step(sql):
    """The start and end of step 20, on the host."""
    return sql("SELECT start, end FROM NVTX_EVENTS WHERE text = 'step 20'")[0]


@pytest.fixture(scope="module")
def server():
    log = needs.real_file("server/embed.requests.csv")
    return tracekit.analyze(needs.real_file("server/embed.sqlite.gz"), request_log=log).to_html()


def view(start, end):
    return f"#view={start}:{end}"


def test_a_click_pins_a_kernels_facts_and_a_link_leads_to_its_launch(open_page, training, sql):
    [(start, end, name, stream, *sizes, launched)] = sql(
        f"""SELECT k.start, k.end, s.value, streamId, gridX, gridY, gridZ, blockX, blockY, blockZ, r.start
        FROM {KERNELS} JOIN CUPTI_ACTIVITY_KIND_RUNTIME r USING (correlationId)
        JOIN (SELECT start, end FROM NVTX_EVENTS WHERE text = 'forward' ORDER BY start LIMIT 1 OFFSET 20) f
        ON r.start BETWEEN f.start AND f.end ORDER BY k.end - k.start DESC LIMIT 1"""
    )
    page = open_page(training, view(start, end))
    lanes(page).click(position=spot(page, f"stream {stream}", (start + end) / 2))
    page.mouse.move(0, 0)
    facts = panel(page)
    assert (facts["full name"], facts["Stream"]) == (name, str(stream))
    assert (facts["Start"], facts["End"]) == (f"{start / 1e9:.9f} s", f"{end / 1e9:.9f} s")
    assert re.findall(r"\d+", f"{facts['Grid']} {facts['Block']}") == list(map(str, sizes))
    assert re.findall(r"\w[\w ]*\w", facts["Range"]) == ["step 20", "forward"] and facts["Step"] == "step 20"
    page.locator(".panel code").click()
    assert page.evaluate("getSelection().toString()") == name

    page.locator(".panel").get_by_role("link", name="cudaLaunchKernel").click()
    assert marked(page)[0] == launched and panel(page)["Launched"] == facts["title"]


def test_dragging_measures_time_and_leaves_the_view_alone(open_page, training, step):
    page = open_page(training, view(*step))
    ends = [spot(page, "idle", step[0] + offset) for offset in (5e6, 17e6)]
    lanes(page).drag_to(lanes(page), source_position=ends[0], target_position=ends[1])
    assert panel(page)["title"] == "Measured: 12.0 ms" and shown(page) == list(step)
    page.keyboard.press("Escape")
    assert panel(page) is None


def test_every_row_of_the_kernel_range_and_call_tables_leads_to_its_events(open_page, training, sql):
    page = open_page(training)
    for more in page.locator("#kernels .more-rows:visible, #gpu-api-calls .more-rows:visible").all():
        more.click()
    follow = """(rows) => rows.map((row) => {
      row.querySelector("a").click();
      return [(row.querySelector("code") ?? row.querySelector("a")).textContent, TIMELINE.search.found.length];
    })"""
    kernels = dict(sql(f"SELECT s.value, count(*) FROM {KERNELS} GROUP BY 1"))
    assert len(kernels) == 62 and dict(page.locator("#kernels tbody tr").evaluate_all(follow)) == kernels
    calls = dict(page.locator("#gpu-api-calls tbody tr").evaluate_all(follow))
    [(launches,)] = sql(
        """SELECT count(*) FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId
        WHERE value = 'cudaLaunchKernel_v7000'"""
    )
    assert calls["cudaLaunchKernel"] == launches and all(calls.values())
    ranges = dict(page.locator("#tree tbody tr:not(:has(.muted))").evaluate_all(follow))
    assert [(ranges["forward"],)] == sql("SELECT count(*) FROM NVTX_EVENTS WHERE text = 'forward'")
    assert all(ranges.values())

    longest = max(kernels, key=len)
    search(page, longest)
    assert found(page) == f"{kernels[longest]:,} found"


def test_the_tree_opens_and_the_flame_graph_zooms_and_leads_to_the_timeline(open_page, training):
    page = open_page(training)
    backward = page.locator("#tree tr", has_text="backward (inferred)")
    collective = page.locator("#tree tr", has_text="ncclGroupEnd").first
    assert not collective.is_visible()
    backward.get_by_role("button").click()
    assert collective.is_visible()

    frame = page.locator("#flame").get_by_role("button", name=re.compile("^forward"))
    whole = page.locator("#flame .frames").bounding_box()["width"]
    # By nsys stats, forward launches 9.7 ms of a step's 33.9 ms of kernels.
    assert frame.bounding_box()["width"] / whole == pytest.approx(9.7 / 33.9, abs=0.01)
    frame.click()
    assert frame.bounding_box()["width"] == whole
    page.locator("#flame").get_by_role("link", name="show on the timeline").click()
    assert panel(page)["title"] == "forward" and re.match(r"9\.\d\d ms", panel(page)["GPU time"])


def test_the_contents_list_every_section_and_each_table_has_its_filter_above(open_page, training):
    page = open_page(training)
    assert page.locator("nav a").all_inner_texts() == page.locator("main > section > h2").all_inner_texts()
    page.locator("nav").get_by_role("link", name="Kernels", exact=True).click()
    box, table = page.locator("#kernels").get_by_label("Filter the table"), page.locator("#kernels table")
    assert 0 < box.bounding_box()["y"] < table.bounding_box()["y"] < 300
    box.fill("NCCLKERNEL")
    names = table.locator("td:first-child a").all_inner_texts()
    assert names and all(name.startswith("ncclKernel") for name in names)


def test_the_tooltip_follows_a_pan_and_a_zoom(open_page, training, step):
    page = open_page(training, view(*step))
    texts = [tip(page, "stream 7", step[0] + 9e6)]
    for key in ("ArrowRight", "-"):
        page.keyboard.press(key)
        page.wait_for_function("(before) => document.querySelector('.tip').innerText !== before", arg=texts[-1])
        texts.append(page.locator(".tip").inner_text())
    page.mouse.move(0, 0)
    lanes(page).hover(position=spot(page, "stream 7", shown(page)[0] + 9e6 * 2))
    assert page.locator(".tip").inner_text() == texts[-1]


def test_a_match_below_the_window_or_in_a_folded_thread_is_scrolled_to(open_page, training):
    page = open_page(training, viewport={"width": 1280, "height": 500})
    top_of_match = "TIMELINE.canvas.getBoundingClientRect().top + TIMELINE.subject.lane.top"
    search(page, "[DALI][Loader]").press("Enter")
    assert page.evaluate("TIMELINE.model.groups[TIMELINE.subject.lane.group].folded && TIMELINE.subject.lane.shown")
    assert page.evaluate("TIMELINE.subject.lane.top") > 500
    toolbar, details = (page.locator(part).bounding_box() for part in (".pinned", ".panel"))
    assert toolbar["y"] + toolbar["height"] <= page.evaluate(top_of_match) < details["y"]


def test_a_link_clears_a_typed_search_so_that_its_target_is_bright(open_page, training, sql):
    [(start, end, stream)] = sql(f"SELECT start, end, streamId FROM {KERNELS} ORDER BY end - start DESC LIMIT 1")
    page = open_page(training, f"#mark={start}:{end}")
    inside = start + 0.937 * (end - start)
    box = search(page, "memset")
    assert max(column(page, f"stream {stream}", inside)) < 255
    page.evaluate(f"document.querySelector('#findings').append(link('#mark={start}:{end}', 'cited'))")
    page.get_by_role("link", name="cited").click()
    assert box.input_value() == "" and min(column(page, f"stream {stream}", inside)) == 255


def test_a_nearly_idle_stream_is_drawn_as_low_as_its_share(open_page, real):
    path = needs.real_capture("mnist-1-baseline")
    with closing(open_sql(path)) as database:
        # The operation with most idle time on both sides, for its length.
        start, length, room = database.execute(
            """SELECT start, end - start, min(start - lag(end) OVER own, lead(start) OVER own - end) AS room FROM (
              SELECT start, end FROM CUPTI_ACTIVITY_KIND_KERNEL UNION ALL
              SELECT start, end FROM CUPTI_ACTIVITY_KIND_MEMCPY UNION ALL
              SELECT start, end FROM CUPTI_ACTIVITY_KIND_MEMSET
            ) WINDOW own AS (ORDER BY start) ORDER BY room / (end - start) DESC LIMIT 1"""
        ).fetchone()
    page = open_page(without_charts(real("mnist-1-baseline").to_html()), view(start - 400 * room, start + 400 * room))
    # A pixel is now a little less than `room`, so the operation has its own, and fills under a sixteenth of it.
    assert length < room / 25
    assert sum(alpha > 200 for alpha in column(page, "operation", start)) == 1


def test_an_opened_request_is_highlighted_and_names_its_batch_and_those_ahead(open_page, server):
    with needs.real_file("server/embed.admissions.csv").open() as file:
        arrived, began = next(map(float, row[1:3]) for row in csv.reader(file) if row[0] == "100")
    page = open_page(without_charts(server))
    page.locator("#each-request").get_by_label("Filter the table").fill("100")
    page.locator("#requests a").click()
    facts = panel(page)
    assert facts["title"] == "request 100" and re.fullmatch(r"batch \d+ ids=98,99,100 \(size 3\)", facts["Served by"])
    waited, ahead = facts["Waited for its batch"].split(", behind ")
    assert float(waited.removesuffix(" ms")) == pytest.approx(1e3 * (began - arrived), abs=2)
    # Request 89 is a long document, and had a batch to itself.
    assert re.match(r"batch \d+ ids=89 \(", ahead)
    bright = """TIMELINE.model.withRole("request").flatMap((lane) =>
      [...lane.request].filter((_, bar) => TIMELINE.painter.bright(lane, bar)))"""
    page.evaluate("TIMELINE.draw()")
    assert set(page.evaluate(bright)) == {100}
    page.locator(".panel").get_by_role("link", name="ids=98,99,100").click()
    assert panel(page)["Serves"] == "request 98, request 99, request 100"


def test_an_id_matches_no_other_number_and_the_filter_finds_tenants_but_no_figures(open_page, server):
    page = open_page(without_charts(server))
    search(page, "12").press("Enter")
    assert (found(page), panel(page)["title"]) == ("1 of 1", "request 12")

    box, count = (page.locator("#each-request .filter").locator(tag) for tag in ("input", "output"))
    with needs.real_file("server/embed.requests.csv").open() as file:
        tenants = [row["tenant"] for row in csv.DictReader(file)]
    for typed, expected in (("12", 1), ("documents", tenants.count("documents")), ("ms", 0)):
        box.fill(typed)
        assert count.inner_text() == f"{expected} of {len(tenants)}"


def touch(page, *strokes):
    """Moves each finger from one (x, y) of the window to another."""
    session = page.context.new_cdp_session(page)
    for tenth in range(11):
        points = [
            {"id": finger, "x": x0 + (x1 - x0) * tenth / 10, "y": y0 + (y1 - y0) * tenth / 10}
            for finger, ((x0, y0), (x1, y1)) in enumerate(strokes)
        ]
        session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if tenth else "touchStart", "touchPoints": points}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_on_a_phone_a_pinch_zooms_the_timeline_and_a_swipe_over_a_chart_scrolls(open_page, server):
    page = open_page(server, view(5 * 10**9, 6 * 10**9), **PHONE)
    y = lanes(page).bounding_box()["y"] + 60
    touch(page, ((200, y), (150, y)), ((250, y), (350, y)))
    start, end = shown(page)
    assert end - start == pytest.approx(10**9 / 4, rel=0.01)

    chart = page.locator("#each-request .js-plotly-plot").last
    chart.evaluate("(chart) => chart.scrollIntoView({ block: 'center' })")
    axes = "(chart) => [chart.layout.xaxis.range, chart.layout.yaxis.range]"
    before, top = chart.evaluate(axes), page.evaluate("scrollY")
    touch(page, ((200, 460), (230, 340)))
    page.wait_for_function("(top) => scrollY > top + 50", arg=top)
    assert chart.evaluate(axes) == before


def test_a_pytorch_trace_has_lanes_of_operators_and_python_and_a_kernel_names_both(open_page):
    path = needs.real_file("kineto/vllm-b200.pt.trace.json.gz")
    events = [event for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"] if event["ph"] == "X"]
    kernel = max((event for event in events if event.get("cat") == "kernel"), key=lambda event: event["dur"])
    call = next(
        event
        for event in events
        if event["cat"].startswith("cuda_") and event["args"].get("correlation") == kernel["args"]["correlation"]
    )

    def innermost(category):
        around = (
            e
            for e in events
            if e["cat"] == category and e["tid"] == call["tid"] and 0 <= call["ts"] - e["ts"] < e["dur"]
        )
        return min(around, key=lambda event: event["dur"])["name"]

    page = open_page(without_charts(tracekit.analyze(path).to_html()))
    assert {"operators", "Python"} <= set(page.evaluate("TIMELINE.model.lanes.map(({ title }) => title)"))
    search(page, kernel["name"])
    page.evaluate(
        """() => {
          const length = ({ lane, bar }) => lane.length[bar];
          TIMELINE.open(subjectOf(TIMELINE, TIMELINE.search.found.sort((a, b) => length(b) - length(a))[0]));
        }"""
    )
    facts = panel(page)
    assert re.findall(r"\d+", facts["Grid"]) == list(map(str, kernel["args"]["grid"]))
    assert facts["Range"].endswith(innermost("cpu_op"))
    function = re.search(r"(\w+)(?: of .*)?>?$", innermost("python_function"))[1]
    assert function in facts["Python"].rpartition("\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}")[2]


def test_mpi_calls_have_a_lane(open_page):
    path = needs.real_capture("mpi-4proc-p2p")
    with closing(open_sql(path)) as database:
        name, count = database.execute(
            "SELECT value, count(*) FROM MPI_OTHER_EVENTS JOIN StringIds ON id = textId GROUP BY 1 ORDER BY 2 DESC"
        ).fetchone()
    page = open_page(without_charts(tracekit.analyze(path).to_html()))
    search(page, name).press("Enter")
    assert found(page).endswith(f"of {count:,}") and page.evaluate("TIMELINE.subject.lane.title") == "MPI calls"
