import tracekit
from tests.sketch import steady_steps
from tracekit.render.html import report
from tracekit.simulate.logs import power_log, request_log

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_the_verdict_is_on_the_first_screen_without_scripts(open_page, orchid_path):
    page = open_page(tracekit.analyze(orchid_path).to_html(), java_script_enabled=False)
    verdict = page.locator(".verdict").first
    assert "Bound by kernel" in verdict.inner_text() and verdict.bounding_box()["y"] < 300
    fixes = page.locator("ol.fixes")
    assert "Bound by kernel" in page.locator(".verdict").nth(1).inner_text() and fixes.bounding_box()["y"] < 500
    assert "wait for their batch" in fixes.inner_text()
    assert not page.locator("#timeline").is_visible()


def test_charts_draw_and_offer_no_upload(open_page, orchid_path):
    page = open_page(tracekit.analyze(orchid_path, deadline="35ms").to_html())
    assert page.locator(".js-plotly-plot").count() == 3
    assert "deadline" in page.locator("#histogram-chart").text_content()
    assert page.locator(".modebar-btn").count() == 0


def test_markup_in_names_stays_text(open_page):
    page = open_page(steady_steps(name=MARKUP + "{}", kernel=MARKUP).analyze(request="(?P<id>.*)").to_html())
    assert MARKUP in page.locator("#kernels").inner_text()
    assert page.locator("img").count() == 0 and page.locator(".js-plotly-plot").count() == 3


def test_energy_pages_draw_and_keep_tenants_as_text(open_page, orchid_recording, orchid_path, tmp_path):
    (power := tmp_path / "p.csv").write_bytes(power_log(orchid_recording))
    (log := tmp_path / "r.csv").write_bytes(request_log(orchid_recording).replace(b"indexer", MARKUP.encode()))
    for result in (
        tracekit.analyze(orchid_path, power=power, request_log=log),
        tracekit.analyze_power(power, request_log=log),
    ):
        page = open_page(result.to_html())
        assert "per success" in page.locator("#answer").inner_text() and MARKUP in page.locator("#energy").inner_text()
        assert page.locator("#energy .js-plotly-plot").count() == 2 and page.locator("img").count() == 0


def test_a_heavy_page_draws_its_charts_when_they_come_into_sight(open_page, orchid_path, monkeypatch):
    monkeypatch.setattr(report, "_LIGHT_BARS", 0)
    page = open_page(tracekit.analyze(orchid_path).to_html(), viewport={"width": 1280, "height": 500})
    assert page.evaluate("typeof Plotly") == "undefined"
    page.locator("#run-chart").scroll_into_view_if_needed()
    page.locator("#run-chart .point").first.wait_for()
