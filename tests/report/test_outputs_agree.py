"""Each cell has one value in all files and on all maps. The page's turn is in test_browser.py."""

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from pandas.testing import assert_frame_equal
from PIL import Image, ImageSequence

from tests import towns
from tests.report import mosaic

ROW, COLUMN = np.indices(mosaic.SHAPE).reshape(2, -1) + 0.5
COLUMNS = ["simulated", "agreement", "freq_change", "freq_houses", "freq_wood", "year"]


@pytest.fixture(scope="module", params=["grid", "parcels"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    result = mosaic.study(request.param, folder).run()
    return result, result.save(folder / "out", report=False)


def comparable(table):
    numbers = {name: float if name.startswith(("freq", "year")) else "str" for name in COLUMNS}
    return table[COLUMNS].astype(object).where(table.notna(), np.nan).astype(numbers)


def by_pixel(table):
    return table.set_axis(table["pixel"].astype(int).to_numpy()).sort_index()


def read_geotiffs(folder):
    columns = {}
    for name in ("simulated", "agreement", "frequency", "year"):
        with rasterio.open(folder / f"{name}.tif") as file:
            names = {int(k[6:]): v for k, v in file.tags().items() if k.startswith("class_")}
            for band, values in zip(file.descriptions, file.read(masked=True), strict=True):
                values = pd.Series(values.astype(float).filled(np.nan).ravel())
                columns[band] = values.map(names) if names else values.round(6)
    return pd.DataFrame(columns)


def written(folder):
    """The GIS files' values, row by row."""
    if (folder / "result.gpkg").exists():
        return by_pixel(pyogrio.read_dataframe(folder / "result.gpkg", layer="cells"))
    start = mosaic.study("parcels", folder.parent).settings.cells.file.sort_index()["use_2010"]
    names = {kind["codes"][0]: name for name, kind in mosaic.CLASSES.items()}
    return read_geotiffs(folder).assign(start=start.map(names))


def drawn(result, layer):
    """The axes of `Result.plot`, their image, and the legend's colour of each label."""
    ax = result.plot(layer, ax=Figure((8, 6)).add_axes((0, 0, 0.7, 1)))
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    (legend,) = ax.findobj(Legend)
    entries = zip(legend.get_texts(), legend.get_patches(), strict=True)
    key = {text.get_text(): np.multiply(patch.get_facecolor()[:3], 255) for text, patch in entries}
    return ax, np.array(canvas.buffer_rgba())[..., :3], key


def labels_of(colours, key, within=2):
    distance = abs(colours[:, None] - np.array(list(key.values()))).max(axis=2)
    return np.where(
        distance.min(axis=1) <= within, np.array(list(key))[distance.argmin(axis=1)], ""
    )


def colours_on_paper(image):
    """At each cell's centre. The town is all that lies below the title and left of the key."""
    image = np.array(image.convert("RGB"))
    frame = image[round(0.13 * image.shape[0]) :, : round(0.77 * image.shape[1])]
    y, x = np.nonzero((frame < 250).any(axis=2))
    rows, columns = ROW / mosaic.SHAPE[0], COLUMN / mosaic.SHAPE[1]
    return frame[
        (y.min() + rows * np.ptp(y)).astype(int), (x.min() + columns * np.ptp(x)).astype(int)
    ]


def test_the_town_has_what_once_put_cells_out_of_order(saved):
    cells = saved[0].cells
    assert set(cells["start"][cells["freq_change"] > 0]) == {"field", "wood", "orchard"}
    assert (np.diff(saved[0].ensemble.cells.astype(int)) < 0).any()
    assert cells["agreement"][cells["freq_change"] > 0].isna().any()


def test_files_and_tables_hold_the_same_values(saved):
    result, folder = saved
    expected, tables = comparable(written(folder)), [result.cells.reset_index(drop=True)]
    if result.space.has_form:
        tables = [by_pixel(result.cells), by_pixel(pd.read_csv(folder / "parcels.csv"))]
    for table in tables:
        assert_frame_equal(comparable(table), expected)
    moved = result.on_grid(50).cells.reset_index(drop=True).assign(agreement=expected["agreement"])
    assert_frame_equal(comparable(moved), expected)


def test_the_cells_add_up_to_the_tables_of_hectares(saved):
    result, folder = saved
    cells = written(folder)
    runs, districts = (pd.read_csv(folder / f"{name}.csv") for name in ("runs", "districts"))
    assert cells["freq_change"].sum() / 4 == pytest.approx(runs["changed_ha"].mean())
    assert districts["mean_ha"].sum() == pytest.approx(runs["changed_ha"].mean())
    assert (cells["simulated"] != cells["start"]).sum() / 4 == districts["consensus_ha"].sum() == 29
    areas = cells["agreement"].value_counts() / 4
    assert areas.to_dict() == {k: ha for k, ha in result.metrics["agreement_ha"].items() if ha}
    assert result.figure_of_merit == result.metrics["fom"]


@pytest.mark.parametrize("layer", ["frequency", "simulated", "agreement"])
def test_the_plot_and_the_print_map_show_the_files_values(saved, layer, tmp_path):
    result, folder = saved
    expected = mosaic.legend_labels(written(folder))[layer]
    ax, image, key = drawn(result, layer)
    x, y = ax.transData.transform(np.column_stack([COLUMN, ROW]) * 50).astype(int).T
    mosaic.assert_shows(labels_of(image[::-1][y, x], key), expected)
    with Image.open(result.print_map(tmp_path / "map.png", layer, paper="A4")) as paper:
        mosaic.assert_shows(labels_of(colours_on_paper(paper), key), expected)


def test_each_frame_of_the_animation_shows_the_runs_up_to_its_year(saved, tmp_path):
    result, _ = saved
    key = drawn(result, "frequency")[2]
    years = mosaic.years_of_runs(
        mosaic.study("parcels" if result.space.has_form else "grid", tmp_path)
    )
    with Image.open(result.animate(tmp_path / "growth.gif")) as gif:
        frames = [labels_of(colours_on_paper(f), key, 12) for f in ImageSequence.Iterator(gif)]
    for year, labels in zip(range(2010, 2021), frames, strict=True):
        shown = pd.Series(labels).where(np.isin(labels, mosaic.FREQUENCIES), "")
        expected = mosaic.class_of(pd.Series((years <= year).mean(axis=0)))
        assert shown.tolist() == expected.fillna("").tolist()


@pytest.mark.parametrize("split_above_ha", [None, 1])
def test_stacked_rows_and_pieces_count_their_land_once(tmp_path, split_above_ha):
    house, farm = shapely.box(0, -100, 100, 0), shapely.box(100, -100, 500, 0)
    shapes, uses = [farm, house, farm, None, farm], [1, 2, 1, 1, 1]
    layer = towns.parcels(shapes, pixel=list("abcde"), use_2010=uses, slope=[1.0, 0, 1, 1, 1])
    study = towns.parcel_study(
        layer,
        cells={"file": layer, "id": "pixel", "split_above_ha": split_above_ha},
        run={"simulate": [2010, 2020], "runs": 2},
        demand={"gain_ha": {"houses": 1 if split_above_ha else 4}},
        model="mugica",
    )
    result = study.run()
    listed = pd.read_csv(result.save(tmp_path, report=False) / "parcels.csv", index_col="pixel")
    assert listed["area_ha"].dropna().to_dict() == pytest.approx(
        dict.fromkeys("ace", 4 / 3) | {"b": 1}
    )
    for table in (listed, result.pieces) if split_above_ha else (listed,):
        assert table["area_ha"].sum() == pytest.approx(5)
        growth = (table["area_ha"] * table["freq_change"]).sum()
        assert growth == pytest.approx(1 if split_above_ha else 4)
