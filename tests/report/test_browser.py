"""The report in a real browser, from disk and without WebGL, against the tables of the result."""

import base64
import io

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from parcelca.experiments.regrid import on_grid
from parcelca.fitted import FittedStudy
from parcelca.report.maps import geometry
from tests import towns
from tests.report import mosaic
from tests.report.mosaic import RUNS, SHAPE, assert_shows, class_of

MARKUP = '</script><img src=x onerror="alert(1)">'
LEGEND = """() => [...document.querySelectorAll('.map-legend div')].map(
    row => [getComputedStyle(row.firstChild).backgroundColor, row.childNodes[1].textContent])"""


class Reader:
    """Reads the map as a person does: the colour at a place, looked up in the legend."""

    def __init__(self, page, ready="#viewer.ready"):
        self.page = page
        page.wait_for_selector(ready)

    def choose(self, name, heading):
        self.page.locator("#menu").get_by_text(name, exact=True).click()
        self.page.locator("#heading").get_by_text(heading).wait_for()

    def image(self, pane=0):
        self.page.wait_for_selector(".panes[aria-busy=false]")
        address = self.page.locator("canvas").nth(pane).evaluate("canvas => canvas.toDataURL()")
        return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))

    def labels(self, pane=0):
        """For each pixel of the town, row by row."""
        image, legend = self.image(pane), dict(self.page.evaluate(LEGEND))
        places = (self._place(image, pixel) for pixel in range(np.prod(SHAPE)))
        return np.array([legend.get(f"rgb{image.getpixel(xy)[:3]}", "") for xy in places])

    def click(self, pixel):
        image, box = self.image(), self.page.locator("canvas").first.bounding_box()
        x, y = np.multiply(self._place(image, pixel), box["width"] / image.width)
        self.page.mouse.click(box["x"] + x, box["y"] + y)

    def details(self, title):
        self.page.locator("#details h2").get_by_text(title, exact=True).wait_for()
        names, values = (self.page.locator(tag).all_text_contents() for tag in ("dt", "dd"))
        return dict(zip(names, values, strict=True))

    @staticmethod
    def _place(image, pixel):
        left, top, right, bottom = image.getbbox()
        row, column = divmod(pixel, SHAPE[1])
        x, y = (column + 0.5) / SHAPE[1], (row + 0.5) / SHAPE[0]
        return int(left + x * (right - left)), int(top + y * (bottom - top))


def saved(study, folder):
    result = study.with_settings({"output.formats": []}).run()
    return result, result.save(folder) / "report.html"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    scenarios = {"boom": {"demand": {"gain_ha": {"houses": 60}}}}
    studies = {
        "parcels": mosaic.study("parcels", folder, prefix=MARKUP, title=MARKUP),
        "grid": mosaic.study("grid", folder, scenarios=scenarios),
    }
    return {name: saved(study, folder / name) for name, study in studies.items()}


@pytest.mark.parametrize("space", ["parcels", "grid"])
def test_layers_and_years_show_the_results(visit, reports, space, tmp_path):
    result, path = reports[space]
    cells, reader = result.cells.sort_index(), Reader(visit(path))
    assert_shows(reader.labels(), class_of(cells["freq_change"]))

    years = mosaic.years_of_runs(mosaic.study(space, tmp_path))
    reader.page.locator("#year").fill("2012")
    reader.page.get_by_text(f"By 2012: {(years <= 2012).sum() / RUNS / 4:.1f} ha built").wait_for()
    assert_shows(reader.labels(), class_of(pd.Series((years <= 2012).mean(axis=0))))
    reader.page.locator("#year").fill("2020")

    reader.choose("To works", "becomes works")
    to_works = cells["freq_works"].where(cells["start"] != "works", 0)
    assert_shows(reader.labels(), class_of(to_works))

    reader.choose("Consensus for 2020", "The consensus for 2020")
    grown = cells["simulated"].astype(object).where(cells["simulated"] != cells["start"])
    assert_shows(reader.labels(), grown)

    reader.page.locator("#year").fill("2014")
    reader.page.get_by_text("The consensus up to 2014").wait_for()
    early = grown.where(cells.index.isin(result.simulated.cells[result.simulated.years <= 2014]))
    assert 0 < early.count() < grown.count()
    assert_shows(reader.labels(), early)

    reader.choose("Hits and misses", "against what happened")
    assert_shows(reader.labels(), mosaic.legend_labels(cells)["agreement"])
    rows = reader.page.locator("#legend section").first.locator("div")
    hectares = {
        row.inner_text().split("\n")[0]: row.locator("small").inner_text() for row in rows.all()
    }
    for kind, label in mosaic.AGREEMENT.items():
        area = result.metrics["agreement_ha"][kind]
        assert float(hectares[label]) == pytest.approx(area, abs=0.051)

    for year, column in ((2010, "start"), (2020, "observed")):
        reader.choose(f"Observed in {year}", f"Land use in {year}")
        assert reader.labels().tolist() == cells[column].tolist()

    reader.choose("Slope", "Slope")
    labels, slope = reader.labels(), towns.town()[1].ravel()
    highest = next(label for label in labels if label.startswith("Over"))
    is_higher = (slope > float(highest.removeprefix("Over"))) & (cells["start"] != "road")
    assert (labels == highest).tolist() == is_higher.tolist()


@pytest.mark.parametrize("space", ["parcels", "grid"])
def test_a_click_shows_the_cells_values(visit, reports, space):
    result, path = reports[space]
    cells, reader = result.cells.sort_index(), Reader(visit(path))
    uncertain = cells[cells["freq_change"].between(0.1, 0.9)]
    for pixel in uncertain.index[[0, -1]]:
        reader.click(pixel)
        on_grid = "Row {}, column {}".format(*divmod(pixel, SHAPE[1]))
        details = reader.details(on_grid if space == "grid" else f"Parcel {MARKUP}{pixel}")
        share = cells["freq_change"][pixel]
        assert details["Runs with change"] == f"{share * RUNS:.0f} of {RUNS} ({share:.0%})"
        assert details["Likely year"] == str(cells["year"][pixel])
        assert details["Observed in 2020"] == cells["observed"][pixel]
        assert details["Area"] == "0.25 ha"
        assert float(details["Slope"]) == pytest.approx(towns.town()[1].flat[pixel], rel=0.006)


def test_finding_zooming_and_dragging_move_the_map(visit, reports):
    reader = Reader(page := visit(reports["parcels"][1]))
    assert page.title() == page.inner_text("h1") == MARKUP
    page.get_by_role("searchbox").fill(f"{MARKUP}500")
    page.keyboard.press("Enter")
    reader.details(f"Parcel {MARKUP}500")
    reader.image()
    box = page.locator("canvas").bounding_box()
    x, y, parcel = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, box["height"] / 8
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 2 * parcel, y - parcel, steps=3)
    page.mouse.up()
    reader.image()
    page.mouse.click(x, y)
    reader.details(f"Parcel {MARKUP}{500 + SHAPE[1] + 2}")
    page.get_by_label("Zoom in").click()
    reader.image()
    page.mouse.click(x + 2 * parcel, y)
    reader.details(f"Parcel {MARKUP}{500 + SHAPE[1] + 3}")
    metres, bar = page.text_content(".scale + text"), page.locator(".scale").bounding_box()["width"]
    assert float(metres.removesuffix(" m")) / bar == pytest.approx(50 / (2 * parcel), rel=0.04)


def test_scenarios_stand_side_by_side_and_as_a_difference(visit, reports):
    result, path = reports["grid"]
    reader = Reader(page := visit(path))
    page.locator("button[data-view^=Scenarios]").first.click()
    page.locator(".panes").get_by_text("Boom").wait_for()
    base, boom = (r.cells["freq_change"] for r in (result, result.scenarios["boom"]))
    for pane, frequency in enumerate((base, boom)):
        assert_shows(reader.labels(pane), class_of(frequency))
    page.get_by_role("button", name="Show on the map").last.click()
    page.locator("#heading").get_by_text("Where growth moves").wait_for()
    labels, more_runs = reader.labels(), ((boom - base) * RUNS).round()
    assert np.char.endswith(labels, "more").tolist() == (more_runs > 1).tolist()
    assert np.char.endswith(labels, "less").tolist() == (more_runs < -1).tolist()
    assert "It asks for 60.0 ha of houses in place of 24.0" in page.inner_text("#sentence")
    amounts = [float(text) for text in page.locator("#legend div small").all_inner_texts() if text]
    moved = [abs(more_runs.clip(*side).sum()) / RUNS / 4 for side in ((None, 0), (0, None))]
    assert [sum(amounts[:4]), sum(amounts[4:])] == pytest.approx(moved, abs=0.16)
    reader.click(pixel := more_runs.idxmax())
    details = reader.details("Row {}, column {}".format(*divmod(pixel, SHAPE[1])))
    assert details["Runs with change"].startswith(f"{boom[pixel] * RUNS:.0f} of")

    page.emulate_media(media="print")
    assert page.locator("#legend").is_visible()
    assert not page.locator("#still").is_visible()
    assert np.char.endswith(reader.labels(), "more").tolist() == (more_runs > 1).tolist()


def test_keys_alone_find_zoom_and_pick_and_a_reload_keeps_the_view(visit, reports):
    reader = Reader(page := visit(reports["grid"][1]))
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.type") == "radio":
            page.keyboard.press("ArrowDown")
        if page.evaluate("document.activeElement.type") == "search":
            break
    page.keyboard.type("12, 20\n")
    reader.details("Row 12, column 20")
    for key in ("-", "ArrowRight", "Enter"):  # A step is two cells then.
        page.keyboard.press(key)
    reader.details("Row 12, column 22")
    assert page.locator("#legend div").last.is_visible()
    before = reader.image()
    page.reload()
    reader.details("Row 12, column 22")
    assert "becomes houses" in page.inner_text("#heading")
    assert (np.array(reader.image()) != before).mean() < 0.01


def test_a_phone_keeps_in_view_what_was_asked_for(visit, reports):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True}
    reader = Reader(page := visit(reports["grid"][1], **phone))
    page.select_option("#choice", label="Boom: difference")
    page.locator("#heading").get_by_text("Where growth moves").wait_for()
    reader.click(20 * SHAPE[1] + 5)
    reader.details("Row 20, column 5")
    picked, details = (page.locator(part).first.bounding_box() for part in (".overlay", "#details"))
    assert 40 < picked["y"] < picked["y"] + picked["height"] < details["y"] < 640 - 150
    overflows = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.locator(".scroll, html").evaluate_all(overflows) == 0


def test_a_comparison_has_live_maps_of_each_space(visit, tmp_path):
    study = towns.parcel_study(model="mugica", run=towns.tables()["run"] | {"runs": RUNS})
    page = visit(study.compare(100).save(tmp_path) / "report.html")
    page.locator(".maps").last.locator("canvas").wait_for()
    page.evaluate("document.querySelectorAll('.maps')[1].remove()")
    labels = Reader(page, ".maps").labels
    fitted = study.fit()
    own, grid = fitted.run().cells, FittedStudy.of(on_grid(fitted.inputs, 100).inputs).run().cells
    assert_shows(labels(1), class_of(own["freq_change"]))
    coarse = grid["freq_change"].reindex(range(18 * 20)).to_numpy().reshape(18, 20)
    assert_shows(labels(2), class_of(pd.Series(np.kron(coarse, np.ones((2, 2))).ravel())))


@pytest.mark.parametrize("has_hole", [True, False])
def test_a_parcel_within_another_is_picked(visit, tmp_path, has_hole):
    inner, outer = shapely.box(800, -1000, 1200, -600), shapely.box(0, -1800, 2000, 0)
    layer = towns.parcels(
        [inner, outer - inner if has_hole else outer],
        pixel=["inner", "ring"],
        use_2010=[2, 1],
        slope=[0.0, 1.0],
    )
    run, demand = {"simulate": [2010, 2020], "runs": 1}, {"gain_ha": {"houses": 0}}
    study = towns.parcel_study(layer, run=run, demand=demand, model="mugica")
    reader = Reader(visit(saved(study, tmp_path)[1]))
    reader.click(16 * SHAPE[1] + 20)
    assert reader.details("Parcel inner")["Stays because"] == "its use is not open to change"
    reader.click(16 * SHAPE[1] + 30)
    assert reader.details("Parcel ring")["Area"] == "344 ha"


def test_too_many_parcels_for_outlines_are_an_image(visit, reports, tmp_path, monkeypatch):
    monkeypatch.setattr(geometry, "MOST_OUTLINES", 100)
    monkeypatch.setattr(geometry, "PARCELS_AT_ONCE", 500)
    monkeypatch.setattr(geometry, "MOST_PIXELS", 50_000)
    result = reports["parcels"][0]
    reader = Reader(visit(result.save(tmp_path) / "report.html"))
    assert "The map is an image" in reader.page.inner_text("#sources")
    assert_shows(reader.labels(), class_of(result.cells.sort_index()["freq_change"]))


def test_without_javascript_there_is_a_still_map(visit, reports):
    page = visit(reports["parcels"][1], java_script_enabled=False)
    assert not page.locator("#menu").is_visible()
    still = Image.open(io.BytesIO(page.locator("#still").screenshot())).convert("RGB")
    darkest_red = np.abs(np.array(still) - (110, 0, 38)).sum(axis=2) < 10
    assert darkest_red.mean() > 0.002


def test_an_experiments_page_opens_offline_with_its_charts(visit, tmp_path):
    asked = {"experiments": ["drivers"], "seeds": 2, "runs": 1}
    study = towns.grid_study(title=MARKUP, model="mugica", sensitivity=asked)
    page = visit(study.sensitivity().save(tmp_path) / "report.html")
    assert page.inner_text("h1") == f"{MARKUP}: sensitivity"
    assert page.locator("main img").evaluate("image => image.naturalWidth") > 1000
