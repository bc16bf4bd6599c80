"""Every kind of page, made from inputs whose every name is markup."""

import io
import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import tracekit
from tests.render.pages import without_charts
from tests.sketch import steady_steps
from tracekit.simulate.logs import long_run

MARKUP = "<img src=x onerror=alert(1)><a href='x'>[b](x)|\x1b[2J"
SEEN = "<img src=x"
KINDS = ["report", "diff", "check", "roofline", "study", "power", "trend", "model"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def capture(name, cycle, kernel):
        return shutil.copy(steady_steps(12, MARKUP + "{}", cycle=cycle, kernel=kernel).save(), folder / name)

    base, new = capture(f"{MARKUP}.sqlite", 100, MARKUP), capture("new.sqlite", 200, MARKUP + "2")
    counts = {"counts": "img=100op,10B", "peak_compute": "10Gop/s", "request": "(?P<id>.*)"}
    (folder / "r.csv").write_bytes(long_run(0.1, {0: 50}, 100)[1])
    (folder / "p.csv").write_text(
        "time_s,gpu,power_w\n" + "".join(f"{at},{gpu},100\n" for at in range(5) for gpu in (MARKUP, 1))
    )
    name = MARKUP.replace("\x1b", "\\u001b")
    (folder / "s.toml").write_text(
        f'name = "{name}"\n[[run]]\nparameters = {{ "{name}" = "{name}" }}\nrequest_log = "r.csv"\n'
    )
    return {
        "report": tracekit.analyze(base, **counts),
        "diff": tracekit.diff(base, new),
        "check": tracekit.check(base, {"class": {MARKUP: {"goodput": 1}}}, baseline=new),
        "roofline": tracekit.roofline(capture=base, **counts),
        "study": tracekit.study(folder / "s.toml"),
        "power": tracekit.analyze_power(folder / "p.csv"),
        "trend": tracekit.trend([tracekit.analyze(base).summary] * 3 + [tracekit.analyze(new).summary] * 3),
        "model": tracekit.model(
            "roofline", operations="1Gop", bytes="1GB", peak_compute="1Top/s", peak_bandwidth="1TB/s"
        ),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_in_the_page_and_its_charts_and_nothing_overflows_a_phone(open_page, results, kind):
    page = open_page(results[kind].to_html(), viewport={"width": 390, "height": 800}, color_scheme="dark")
    assert page.locator("img, svg a, a[href='x'], .modebar-btn").count() == 0
    assert page.locator(".chart").count() == page.locator(".js-plotly-plot").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    if kind in ("report", "roofline", "study", "power"):
        assert SEEN in "".join(page.locator(".chart").all_text_contents())


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_reads_without_scripts_and_prints_dark_on_light(open_page, results, kind):
    page = open_page(without_charts(results[kind].to_html()), java_script_enabled=False, color_scheme="dark")
    verdict = page.locator(".verdict h2").first
    assert verdict.inner_text() and verdict.bounding_box()["y"] < 300
    ink = "(element) => getComputedStyle(element).color"
    on_screen = verdict.evaluate(ink)
    page.emulate_media(media="print")
    assert (on_screen, verdict.evaluate(ink)) == ("rgb(230, 233, 237)", "rgb(27, 31, 36)")


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_names_stay_text_on_the_terminal_and_in_markdown_and_xml(results, kind):
    results[kind].show(terminal := io.StringIO())
    assert "\x1b" not in terminal.getvalue() and "<img" in terminal.getvalue()
    rendered = MarkdownIt("commonmark").enable("table").render(results[kind].to_markdown())
    assert "&lt;img src=x" in rendered and "<img" not in rendered and "<a " not in rendered
    if kind == "check":
        assert SEEN in ElementTree.fromstring(results[kind].to_junit()).find(".//testcase").get("name")


def test_the_report_works_in_a_notebooks_frame(open_page, results):
    frame = open_page(f"<link rel=icon href=data:,>{results['report']._repr_html_()}").frames[1]
    frame.locator("#requests a").nth(3).click()
    assert frame.evaluate("TIMELINE.view.mark") == [360, 460]
