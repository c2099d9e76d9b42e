"""Write docs/frequency.png: the first screen of the sample town's report, as Chromium shows it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from common import SAMPLE
from playwright.sync_api import sync_playwright

from parcelca import Study


def main():
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        Study.from_file(SAMPLE).run(progress=False).save(folder)
        with driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 810}, offline=True)
            page.goto(Path(folder, "report.html").as_uri(), wait_until="networkidle")
            page.screenshot(path=SAMPLE.parents[1] / "docs" / "frequency.png")


if __name__ == "__main__":
    main()
