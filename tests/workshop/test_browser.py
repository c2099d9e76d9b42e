"""The workshop as its command serves it, in a real browser."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from parcelca.workshop.gestures import MOST_VERTICES
from parcelca.workshop.server import MOST_BYTES
from tests.workshop.town import WEST_HALF, sketch

expect = pytest.importorskip("playwright.sync_api").expect
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)
SIDE_METRES = 1200
HALF_A_KM = r"A road of 0\.(49|50|51) km"


class Server:
    def __init__(self, study, out):
        self.study, self.out = study, out
        self.start()

    def start(self):
        words = [sys.executable, "-m", "parcelca", "workshop", self.study, "--out", self.out]
        options = ["--no-browser", "--workers", "1"]
        self.process = subprocess.Popen([*words, *options], stdout=subprocess.PIPE, text=True)
        self.address = re.search(r"http://127\.0\.0\.1:\S+", self.process.stdout.readline())[0]
        self.url = urlsplit(self.address)

    def stop(self, how):
        self.process.send_signal(how)
        self.process.communicate(timeout=60)
        return self.process.returncode

    def ask(self, path, body=None, query=None, **headers):
        with closing(http.client.HTTPConnection(self.url.netloc)) as connection:
            target = f"{path}?{self.url.query if query is None else query}"
            connection.request("POST" if body else "GET", target, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    @property
    def edits(self):
        return json.loads((self.out / "workshop.json").read_text())["done"]

    @property
    def scenarios(self):
        return tomllib.loads((self.out / "study.toml").read_text())["scenarios"]


@pytest.fixture(scope="module")
def running(study_file, tmp_path_factory):
    yield (server := Server(study_file, tmp_path_factory.mktemp("ideas")))
    assert server.stop(signal.SIGINT) == 0


@pytest.fixture
def server(running):
    yield running
    for _ in running.edits:
        running.ask("/actions", '{"do": "undo"}')


@pytest.fixture
def join(browser, server):
    """Opens the page. An error in it, or a request to anywhere else, fails the test."""
    faults = []
    with ExitStack() as contexts:

        def opened(size=(1100, 640), **options):
            viewport = dict(zip(("width", "height"), size, strict=True))
            page = contexts.enter_context(
                browser.new_context(viewport=viewport, **options)
            ).new_page()
            own = f"http://{server.url.netloc}/"
            page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.goto(server.address)
            return settled(page)

        yield opened
    assert not faults


def settled(page):
    page.wait_for_selector("body[aria-busy=false]", timeout=PATIENCE_MS)
    return page


def on_screen(page, x, y):
    """While the whole town is in view."""
    box = page.locator("canvas").first.bounding_box()
    scale = 0.98 * min(box["width"], box["height"]) / SIDE_METRES
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return [
        at + (metres - SIDE_METRES / 2) * scale for at, metres in zip(middle, (x, y), strict=True)
    ]


def click(page, tool, *points):
    page.click(f"[data-tool={tool}]")
    for point in points:
        page.mouse.click(*on_screen(page, *point))
    return settled(page)


def drag(page, tool, first, *points):
    page.click(f"[data-tool={tool}]")
    page.mouse.move(*on_screen(page, *first))
    page.mouse.down()
    for point in points:
        page.mouse.move(*on_screen(page, *point))
    page.mouse.up()
    return settled(page)


def enter(page, field, text):
    page.fill(field, text)
    page.keyboard.press("Enter")
    return settled(page)


def listed(page):
    return page.locator("#drawings span").all_inner_texts()


def figures(page, label):
    return page.locator("#indicators tr", has_text=label).locator("b").all_inner_texts()


def pictures(page):
    page.wait_for_selector(".panes[aria-busy=false]")
    return page.locator("canvas").evaluate_all("all => all.map((canvas) => canvas.toDataURL())")


def test_each_kind_of_edit_is_listed_drawn_and_saved_and_can_be_undone(join, server):
    page = join()
    of_base = pictures(page)
    drag(page, "protect", *WEST_HALF)
    assert re.fullmatch(r"Protect 7[12]\.\d ha", *listed(page))
    assert all(own != other for own, other in zip(pictures(page), of_base, strict=True))
    assert page.inner_text("#status").startswith("20 runs")
    click(page, "pick", (725, 25), (825, 25), (925, 25), (825, 25))
    corners = (700, 100), (1100, 100), (1100, 500)
    page.click("[data-tool=rezone]")
    page.select_option("#zone", label="Zone south")
    click(page, "rezone", *corners, corners[0])
    click(page, "road", (900, 620), (900, 1120), (900, 1120))
    click(page, "centre", (1150, 620))
    lines = listed(page)
    assert lines[0] == "Protect 2 parcels, 0.50 ha"
    assert re.fullmatch(r"Rezone [78]\.\d ha to south", lines[2])
    assert re.fullmatch(HALF_A_KM, lines[3]) and lines[4:] == ["A new centre"]
    assert server.scenarios["Idea 1"].keys() == {"constraints", "zoning", "drivers", "roads"}
    page.click("[aria-label='Remove: A new centre']")
    assert listed(settled(page)) == lines[:-1]
    page.click("#undo")
    drawn = pictures(settled(page))
    assert listed(page) == lines
    for _ in server.edits:
        page.keyboard.press("Control+z")
    assert (listed(settled(page)), pictures(page)) == ([], of_base)
    assert server.scenarios == {"Idea 1": {}}
    page.click("#redo")
    for _ in range(7):
        page.keyboard.press("Control+y")
    assert (listed(settled(page)), pictures(page)) == (lines, drawn)


def test_demand_end_year_and_density_move_the_indicators(join):
    page = join()
    built = float(figures(page, "Hectares built")[0])
    page.fill("#growth", "50")
    base, half, change = map(float, figures(settled(page), "Hectares built"))
    assert (base, half, change) == pytest.approx((built, built / 2, -built / 2), abs=0.3)
    enter(page, "#year", "2040")
    assert float(figures(page, "Hectares built")[1]) == pytest.approx(built, abs=0.3)
    assert page.inner_text("#map-title").endswith("2020 to 2040")
    enter(page, "#year", "1999")
    assert "2021" in page.inner_text("#refusal")
    assert page.input_value("#year") == "2040"
    drag(page, "rezone", *WEST_HALF)
    assert figures(page, "Room for homes")[2].startswith("+")
    assert figures(enter(page, "#demand", "33"), "New homes")[1] == "33"


def test_keys_alone_and_fingers_alone_can_draw(join):
    page = join((768, 1024), has_touch=True)
    page.press("[data-tool=protect]", "Enter")
    for key in ("Enter", "ArrowLeft", "Enter", "ArrowDown", "Enter", "Backspace", "Enter", "Enter"):
        page.keyboard.press(key)
    assert len(listed(settled(page))) == 1
    page.tap("[data-tool=road]")
    for point in ((900, 620), (900, 1120)):
        page.touchscreen.tap(*on_screen(page, *point))
    page.tap("#finish")
    assert re.fullmatch(HALF_A_KM, listed(settled(page))[1])
    assert page.evaluate("document.documentElement.scrollWidth") == 768


def test_two_tabs_share_the_ideas_and_a_name_stays_text(join, server):
    name = "<img src=x onerror=alert(1)>\"'</script>\\"
    page, other = join(), join()
    drag(enter(page, "#name", name), "protect", *WEST_HALF)
    expect(other.locator("#drawings li")).to_have_count(1)
    other.click("#start")
    settled(other).select_option("#beside", label=name)
    assert settled(other).locator("figcaption").all_inner_texts() == ["Idea 2", name]
    page.select_option("#beside", label="Base")
    assert pictures(other)[::-1] == pictures(settled(page))
    assert other.locator("th[scope=col]").all_text_contents() == ["Base", "This idea", name]
    expect(page.locator("#ideas button")).to_have_text([name, "Idea 2"])
    assert page.input_value("#name") == name
    assert page.locator("img").count() == other.locator("img").count() == 0
    assert page.title() == page.inner_text("h1") == "Synthetic <town>"
    assert [*server.scenarios] == ["img src x onerror alert 1 script", "Idea 2"]
    page.click("#delete")
    expect(other.locator("#beside")).to_have_value("moved")
    assert settled(page).input_value("#name") == "Idea 2"


def test_a_burst_of_edits_arrives_in_order_and_survives_a_reload_and_a_kill(join, server):
    page = join()
    page.click("[data-tool=pick]")
    places = [on_screen(page, 25 + 50 * column, 325) for column in range(12)]
    page.evaluate("document.querySelector('#start').click()")
    for place in [*places, *places[:4]]:
        page.mouse.click(*place)
    page.keyboard.press("Control+z")
    assert listed(settled(page)) == ["Protect 9 parcels, 2.2 ha"]
    assert [edit["do"] for edit in server.edits] == ["start", *["draw"] * 12, *["erase"] * 3]
    page.click("[aria-label='Zoom in']")

    def seen(page):
        return page.input_value("#name"), listed(page), page.inner_text("#indicators")

    drawn, before = pictures(page), seen(page)
    page.reload()
    assert (seen(settled(page)), pictures(page)) == (before, drawn)
    server.stop(signal.SIGKILL)
    expect(page.locator("#stopped")).to_be_visible()
    assert page.locator("#tools").get_attribute("inert") is not None
    old_query = server.url.query
    server.start()
    assert server.ask("/", query=old_query)[0] == 403
    page = join()
    page.click("#ideas button:last-child")
    expect(page.locator("#name")).to_have_value("Idea 2")
    assert seen(settled(page)) == before
    with page.expect_download(timeout=PATIENCE_MS) as download:
        page.click("#print")
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_strangers_and_excess_are_refused(server):
    start, port = '{"do": "start"}', server.url.port
    assert server.ask("/", Host=f"localhost:{port}")[0] == 200
    for path, body in [("/", None), ("/town", None), ("/view", None), ("/actions", start)]:
        for stranger in (
            {"query": ""},
            {"query": "token=%C3%A9"},
            {"Host": f"example.org:{port}"},
            {"Origin": "http://example.org"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
        ):
            assert server.ask(path, body, **stranger)[0] == 403
    for path in ("/study.toml", "/../town.toml", "/drawings/"):
        assert server.ask(path)[0] == 404
    assert server.ask("/ideas.pdf", query=f"{server.url.query}&paper=../a4")[0] == 400
    assert server.ask("/actions", start + " " * MOST_BYTES)[0] == 413
    for action in (
        sketch("protect", [[1, 1]] * (MOST_VERTICES + 1)),
        sketch("protect", [[0, 0], [float("nan"), 9], [9, 0]]),
        sketch("protect", WEST_HALF, file="town.toml"),
        {"do": "draw", "idea": 1, "purpose": {"kind": "road"}, "shape": "POINT (0 0)", "size": 0},
        {"do": "rename", "idea": 1, "name": "two\nlines"},
        {"do": "rename", "idea": 1, "name": "\ud800"},
        [],
    ):
        assert server.ask("/actions", json.dumps(action))[0] == 400
    assert not server.edits


def test_a_port_in_use_is_named(parcelca, study_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, _, errors = parcelca("workshop", study_file, "--port", port, "--out", tmp_path)
    assert status == 2
    assert f"port {port} is not free" in errors
