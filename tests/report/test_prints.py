"""Print maps and the animation."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageSequence
from pypdf import PdfReader

from parcelca import InputError
from tests import towns

TITLE = r"$\frac$ town <b>"
MM_PER_POINT = 25.4 / 72
HOUSES_COLOUR = (213, 94, 0)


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


def test_the_animation_shows_each_years_growth(result, folder):
    with Image.open(folder / "growth.gif") as gif:
        frames = [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]
    painted = np.array([(abs(frame - HOUSES_COLOUR).sum(axis=2) < 30).sum() for frame in frames])
    new = result.cells.query("simulated == 'houses' and start != 'houses'")
    expected = [(new["year"] <= year).mean() for year in range(2010, 2021)]
    assert (painted - painted[0]) / np.ptp(painted) == pytest.approx(expected, abs=0.03)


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
