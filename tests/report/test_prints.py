"""Print maps and the animation."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from pypdf import PdfReader

from parcelca import InputError
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.prints import write_prints
from tests import towns

TITLE = r"$\frac$ town <b>"
MM_PER_POINT = 25.4 / 72


@pytest.fixture(scope="module")
def result():
    output = {"credit": "Town $hall$", "formats": ["A3", "A0", "gif"], "maps": ["frequency"]}
    return towns.parcel_study(title=TITLE, model="mugica", output=output).run()


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("prints"))


@pytest.mark.parametrize(("name", "millimetres"), [("a3", (420, 297)), ("a0", (1189, 841))])
def test_a_pdf_is_vector_and_says_all_that_a_map_must(folder, name, millimetres):
    (page,) = PdfReader(folder / f"frequency_{name}.pdf").pages
    size = np.array(page.mediabox[2:], float) * MM_PER_POINT
    assert size == pytest.approx(millimetres, abs=0.5)
    assert not page.images
    text = " ".join(page.extract_text().split())
    for words in (TITLE, "20 to 40%", "4 runs", "Data: Town $hall$.", " N", "Validated out of"):
        assert words in text


def test_the_scale_bar_measures_the_town(result, tmp_path):
    image = np.array(Image.open(result.print_map(tmp_path / "map.png", paper="A4")).convert("L"))
    height, width = image.shape
    (page,) = PdfReader(result.print_map(tmp_path / "map.pdf", paper="A4")).pages
    assert "200 m" in page.extract_text()
    town = np.ptp(np.flatnonzero(image[height // 3, : int(0.77 * width)] < 255))
    # The bar's outline is the longest dark line in the lower part of the side panel.
    rows = image[height * 2 // 3 :, int(0.775 * width) :] < 200
    edges = [np.flatnonzero(np.diff(row, prepend=False, append=False)) for row in rows]
    bar = max(np.diff(edge)[::2].max(initial=0) for edge in edges)
    assert bar / town == pytest.approx(200 / 2000, rel=0.03)


@pytest.mark.parametrize(
    ("shape", "paper", "millimetres"),
    [((46, 36), "A4", (210, 297)), ((70, 24), "Letter", (215.9, 279.4))],
)
def test_a_tall_town_gets_an_upright_sheet(tmp_path, shape, paper, millimetres):
    classes = {name.replace("lake", "public_utility"): kind for name, kind in towns.CLASSES.items()}
    output = {"formats": [paper]}
    study = towns.grid_study(
        *towns.town(shape=shape), model="mugica", classes=classes, output=output
    )
    (page,) = PdfReader(study.run().save(tmp_path) / f"frequency_{paper.lower()}.pdf").pages
    assert np.array(page.mediabox[2:], float) * MM_PER_POINT == pytest.approx(millimetres, abs=0.5)
    assert "Fixed: public utility" in page.extract_text()


def test_scenarios_are_compared_on_one_sheet(tmp_path):
    demand, output = {"gain_ha": {"houses": 10}}, {"formats": ["A4"]}
    scenarios = {"big_boom": {"demand": {"gain_ha": {"houses": 30}}}}
    result = towns.grid_study(
        model="mugica", demand=demand, scenarios=scenarios, output=output
    ).run()
    write_prints(ResultMap(result), tmp_path)
    (page,) = PdfReader(tmp_path / "scenarios_a4.pdf").pages
    text = " ".join(page.extract_text().split())
    assert "Big boom 30.0 ha built. It asks for 30.0 ha of houses in place of 10.0 ha." in text
    assert len(page.images) == 2


def test_only_the_files_that_were_asked_for_are_written(result, folder, tmp_path):
    assert not list(folder.glob("*.png"))
    plain = {path.suffix for path in result.save(tmp_path, report=False).iterdir()}
    assert ".gpkg" in plain
    assert not plain & {".html", ".pdf", ".png", ".gif"}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("map.docx", {}, "must end in"),
        ("map.pdf", {"paper": "B5"}, "no paper 'b5'"),
        ("map.pdf", {"layer": "frequent"}, "frequency"),
        ("map.pdf", {"layer": "scenarios"}, "no scenarios"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_no_file(result, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        result.print_map(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_letters_that_no_font_has_raise_no_warning(tmp_path):
    result = towns.grid_study(title="武汉 \U0001f3d9", model="mugica").run()
    assert result.print_map(tmp_path / "map.png", "agreement", paper="a4").stat().st_size > 10_000
    ax = result.plot("simulated", ax=Figure().add_subplot())
    assert ax.images[0].get_array().shape == (36, 40, 4)
