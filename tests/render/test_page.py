import pytest

import tracekit
from tests.sketch import steady_steps
from tracekit.render.document import Document, Section, Statement
from tracekit.render.html import report
from tracekit.render.html.page import document_html
from tracekit.simulate.logs import power_log, request_log

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_the_first_screen_answers_without_scripts(open_page, real):
    result = real("mnist-1-baseline")
    page = open_page(result.to_html(), java_script_enabled=False)
    assert "host-bound" in page.locator(".verdict h2").first.inner_text()
    fixes = page.locator("ol.fixes")
    assert fixes.locator("b").first.inner_text() == result.summary.findings[0].title
    assert fixes.bounding_box()["y"] + fixes.bounding_box()["height"] < 800
    assert page.locator("#tree").is_visible() and not page.locator("#timeline").is_visible()

    # The GPU mostly idles in this run, so the bar must not be green.
    parts, bar = result.summary.headline.parts_ns, page.locator("#answer .stack")
    green = bar.locator("[title^=kernels]").bounding_box()["width"] / bar.bounding_box()["width"]
    assert green == pytest.approx(parts["kernel"] / sum(parts.values()), abs=0.005) and green < 0.2


def test_a_documents_section_needs_nothing_of_the_page_and_one_without_data_is_one_line():
    sections = [Section("Fresh", lines=[("Answer", "42")]), Section("Lacking", absent="Record it so."), Section("Void")]
    html = document_html(Document("title", "tracekit x", [Statement("a", "b", "")], sections))
    assert "<h2>Fresh</h2>" in html and "<b>Answer.</b> 42" in html
    assert "<b>Lacking.</b> Record it so." in html and "<h2>Lacking" not in html and "Void" not in html


def test_charts_draw_with_their_labels_and_a_point_is_a_link(open_page, orchid_path):
    page = open_page(tracekit.analyze(orchid_path, deadline="35ms").to_html())
    charts = page.locator("#each-request .js-plotly-plot")
    assert charts.count() == 2 and page.locator(".modebar-btn").count() == 0
    assert all(label in charts.first.text_content() for label in ("SLO", "p50", "p95", " ms"))
    point = charts.last.locator(".point").first
    point.scroll_into_view_if_needed()
    point.click(force=True)
    assert page.locator(".panel h3").inner_text().startswith("request ")


def test_markup_in_names_stays_text(open_page):
    page = open_page(steady_steps(name=MARKUP + "{}", kernel=MARKUP).analyze(request="(?P<id>.*)").to_html())
    page.locator("#kernels a").first.click()
    for part in ("#kernels", "#tree", "#flame", "#requests", ".panel"):
        assert MARKUP in page.locator(part).inner_text()
    assert page.locator("img").count() == 0


def test_energy_pages_draw_and_keep_tenants_as_text(open_page, orchid_recording, orchid_path, tmp_path):
    (power := tmp_path / "p.csv").write_bytes(power_log(orchid_recording))
    (log := tmp_path / "r.csv").write_bytes(request_log(orchid_recording).replace(b"indexer", MARKUP.encode()))
    for result in (
        tracekit.analyze(orchid_path, power=power, request_log=log),
        tracekit.analyze_power(power, request_log=log),
    ):
        page = open_page(result.to_html())
        assert "per success" in page.locator("#answer").inner_text() and MARKUP in page.locator("main").inner_text()
        assert page.locator("#energy .js-plotly-plot").count() > 0 and page.locator("img").count() == 0


def test_a_heavy_page_draws_its_charts_when_they_come_into_sight(open_page, orchid_path, monkeypatch):
    monkeypatch.setattr(report, "_LIGHT_BARS", 0)
    page = open_page(tracekit.analyze(orchid_path).to_html(), viewport={"width": 1280, "height": 500})
    assert page.evaluate("typeof Plotly") == "undefined"
    page.locator("#each-request").scroll_into_view_if_needed()
    page.locator("#each-request .point").first.wait_for()
