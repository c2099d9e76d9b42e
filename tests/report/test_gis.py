"""What is handed over to a GIS or a spreadsheet."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from rasterio.enums import ColorInterp

from tests import towns

AWKWARD = 'h<o>"uses" & co'


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    layer = towns.town_parcels().sample(frac=1, random_state=0)
    layer["pixel"] = "=" + layer["pixel"].astype(str)
    classes = {AWKWARD if name == "houses" else name: c for name, c in towns.CLASSES.items()}
    result = towns.parcel_study(layer, classes=classes, model="mugica").run()
    return result, result.save(tmp_path_factory.mktemp("gis"), report=False)


def test_each_style_of_the_geopackage_covers_the_values_of_its_column(saved):
    path = saved[1] / "result.gpkg"
    cells, styles = (pyogrio.read_dataframe(path, layer=name) for name in ("cells", "layer_styles"))
    assert set(styles["f_table_name"]) == {"cells"}
    assert set(styles["f_geometry_column"]) == {pyogrio.read_info(path, "cells")["geometry_name"]}
    renderers = [ElementTree.fromstring(qml).find("renderer-v2") for qml in styles["styleQML"]]
    columns = [renderer.get("attr") for renderer in renderers]
    assert columns == ["freq_change", "simulated", "start", "year", "agreement"]
    assert styles["useAsDefault"].tolist() == [True, False, False, False, False]
    assert AWKWARD in set(cells["simulated"])
    for renderer, column in zip(renderers, columns, strict=True):
        named = {category.get("value") for category in renderer.iter("category")}
        ranges = [(float(r.get("lower")), float(r.get("upper"))) for r in renderer.iter("range")]
        for value in cells[column].dropna().unique():
            assert value in named or any(low <= value <= high for low, high in ranges)


def test_the_list_of_parcels_is_ranked_and_its_ids_are_no_formulas(saved):
    result, folder = saved
    listed = pd.read_csv(folder / "parcels.csv")
    assert listed["freq_change"].is_monotonic_decreasing
    assert listed["freq_change"].iloc[0] > 0
    given = result.cells.iloc[listed["input_row"] - 1]
    assert listed["pixel"].tolist() == ("'" + given["pixel"]).tolist()
    assert listed["freq_change"].tolist() == given["freq_change"].tolist()
    assert set(listed["area_ha"]) == {0.25}


def test_geotiffs_have_colour_tables_band_names_and_styles(tmp_path):
    classes = towns.CLASSES | {"houses": towns.CLASSES["houses"] | {"color": "#102030"}}
    run = {"simulate": [2010, 2020], "runs": 5}
    towns.grid_study(classes=classes, run=run, model="mugica").run().save(tmp_path, report=False)
    for name in ("simulated", "agreement"):
        with rasterio.open(tmp_path / f"{name}.tif") as file:
            assert (file.colorinterp, file.descriptions) == ((ColorInterp.palette,), (name,))
            assert len({file.colormap(1)[code] for code in np.unique(file.read(1))}) > 3
    with rasterio.open(tmp_path / "simulated.tif") as file:
        assert file.colormap(1)[towns.HOUSES] == (16, 32, 48, 255)
    entries = ElementTree.parse(tmp_path / "simulated.qml").iter("paletteEntry")
    assert {entry.get("label"): int(entry.get("value")) for entry in entries}["lake"] == towns.LAKE
    with rasterio.open(tmp_path / "frequency.tif") as file:
        once = float(file.read(1)[file.read(1) > 0].min())
    items = ElementTree.parse(tmp_path / "frequency.qml").iter("item")
    assert next(i.get("label") for i in items if once <= float(i.get("value"))) == "5 to 20%"
    assert not list(tmp_path.glob("*.aux.xml"))
