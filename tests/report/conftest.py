import shutil
from contextlib import ExitStack

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("the browser tests need chromium, and there is none on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        # Playwright itself turns off the browser's updates and background requests.
        flags = ["--disable-gpu", "--disable-3d-apis", "--disable-quic"]
        with driver.chromium.launch(executable_path=program, args=flags) as launched:
            yield launched


@pytest.fixture
def visit(browser):
    """Opens a page from disk, offline. Any request or error fails the test at its end."""
    faults = []
    with ExitStack() as contexts:

        def opened(path, **options):
            options = {"viewport": {"width": 1366, "height": 768}} | options
            context = browser.new_context(offline=True, **options)
            context.set_default_timeout(15_000)
            page, address = contexts.enter_context(context).new_page(), path.as_uri()
            page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
            page.on("console", lambda line: line.type == "error" and faults.append(line.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.goto(address)
            return page

        yield opened
    assert not faults
