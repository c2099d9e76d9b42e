"""Write docs/workshop.png: an idea on the sample town, as Chromium shows it."""

import re
import shutil
import signal
import subprocess
import sys
from tempfile import TemporaryDirectory

from common import SAMPLE
from playwright.sync_api import sync_playwright

STROKES = {
    "protect": [(0.05, 0.3), (0.2, 0.2), (0.38, 0.24), (0.35, 0.47), (0.06, 0.5)],
    "road": [(0.62, 0.7), (0.78, 0.66), (0.86, 0.52), (0.84, 0.38)],
    "rezone": [(0.38, 0.27), (0.66, 0.25), (0.66, 0.44), (0.4, 0.43)],
}
"""In shares of the first map's width and height."""


def draw_idea(page):
    box = page.locator("canvas").first.bounding_box()
    for tool, stroke in STROKES.items():
        page.click(f"[data-tool={tool}]")
        for x, y in stroke:
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        page.click("#finish")
    page.fill("#name", "Green belt")
    page.click("[data-tool=protect]")
    page.wait_for_selector("body[aria-busy=false] .panes[aria-busy=false]", timeout=0)


def main():
    command = [sys.executable, "-m", "parcelca", "workshop", SAMPLE.with_name("homes.toml")]
    with TemporaryDirectory() as out, sync_playwright() as driver:
        options = ["--out", out, "--no-browser"]
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"http\S+", server.stdout.readline())[0]
                with driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
                    page = browser.new_page(viewport={"width": 1440, "height": 810})
                    page.goto(address)
                    draw_idea(page)
                    page.screenshot(path=SAMPLE.parents[1] / "docs" / "workshop.png")
            finally:
                server.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
