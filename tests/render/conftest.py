import pytest
from playwright.sync_api import sync_playwright

from tests import needs


@pytest.fixture(scope="session")
def browser():
    path = needs.chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML offline, and fails the test on any console error or request."""
    problems, contexts = [], []

    def show(html, fragment="", **settings):
        (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **{"viewport": {"width": 1280, "height": 800}} | settings))
        page = contexts[-1].new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on(
            "request", lambda request: request.url.partition("#")[0] != path.as_uri() and problems.append(request.url)
        )
        page.goto(path.as_uri() + fragment)
        return page

    yield show
    for context in contexts:
        context.close()
    assert problems == []
