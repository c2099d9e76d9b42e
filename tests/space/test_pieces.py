import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely

from parcelca import InputError, Study
from parcelca.io.loading import read_inputs
from parcelca.models.learned.training import gather_training_sets
from tests.towns import CLASSES, FIELD, HOUSES, LAKE, grid_study, parcel_study, parcels, raster

F, H = FIELD, HOUSES
USES = {  # In 2000, 2010 and 2020.
    "farm": (F, F, F),
    "built later": (F, F, H),
    "built in training": (F, H, H),
    "estate": (H, H, H),
    "lake": (LAKE,) * 3,
}


def lots():
    """Five parcels of 4 ha from west to east, one of 1 ha, a copy of the first, and no shape."""
    shapes = [shapely.box(x, -200, x + 200, 0) for x in range(0, 1000, 200)]
    shapes += [shapely.box(1000, -100, 1100, 0), shapes[0], None]
    uses = np.array([*USES.values(), *[(F, F, F)] * 3])
    years = {f"use_{year}": uses[:, at] for at, year in enumerate((2000, 2010, 2020))}
    return parcels(shapes, lot=[*USES, "small", "copy", "lost"], tax=np.arange(8.0) % 6, **years)


def study(layer=None, **changes):
    tables = {
        "cells": {"file": lots() if layer is None else layer, "id": "lot", "split_above_ha": 1},
        "land_use": {year: {"column": f"use_{year}"} for year in (2000, 2010, 2020)},
        "classes": CLASSES,
        "model": {"name": "mugica"},
        "demand": {"gain_ha": {"houses": 3}},
        "run": {"simulate": [2010, 2020], "runs": 8},
    }
    return Study(**tables | changes)


def test_parcels_that_can_change_at_the_start_or_in_training_are_cut_and_summed_up(tmp_path):
    result = study(lots().to_crs("EPSG:4326")).with_settings({"cells.split_above_ha": 1.01}).run()
    result.save(tmp_path, report=False)
    cells, pieces = (gpd.read_file(tmp_path / "result.gpkg", layer=n) for n in ("cells", "pieces"))
    assert list(cells["lot"]) == list(lots()["lot"])
    assert list(cells["pieces"].fillna(0)) == [4, 4, 4, 1, 1, 1, 4, 0]
    assert pieces.crs == cells.crs == "EPSG:4326"
    assert list(pieces["lot"]) == list(result.pieces["lot"])
    assert list(pieces["lot"]) == list(cells["lot"][pieces["parent_row"]])
    assert list(pieces["start"]) == list(cells["start"][pieces["parent_row"]])
    assert list(pieces["observed"]) == list(cells["observed"][pieces["parent_row"]])
    on_ground = pieces.to_crs(lots().crs).dissolve("parent_row").geometry
    assert on_ground.symmetric_difference(lots().geometry[:6]).area.max() < 0.5

    assert 0 < pieces["freq_change"][pieces["lot"] == "built later"].mean() < 1
    pieces["simulated_share"] = pieces["simulated"] != pieces["start"]
    for name in ("freq_change", "freq_houses", "simulated_share"):
        hectares = (pieces[name] * pieces["area_ha"]).groupby(pieces["parent_row"]).sum()
        assert list(cells[name][:6] * on_ground.area / 1e4) == pytest.approx(list(hectares), 2e-3)
    assert pieces["area_ha"] @ pieces["simulated_share"] == pytest.approx(3, rel=0.01)
    assert list(cells["simulated"][:2] == "houses") == list(cells["simulated_share"][:2] > 0.5)
    assert cells["freq_change"][6] == cells["freq_change"][0]


def test_neither_row_order_nor_a_later_map_moves_a_cut():
    plain = study().run()
    other = study(lots()[::-1].assign(use_2020=FIELD)).run()
    assert other.space.has_same_cells(plain.space)
    frequencies = (r.cells.set_index("lot")["freq_change"].sort_index() for r in (plain, other))
    pd.testing.assert_series_equal(*frequencies)


def test_columns_and_form_are_the_parents_and_the_rest_is_the_pieces_own():
    drivers = {
        "tax": {"column": "tax"},
        "size": {"shape": "area"},
        "east": raster(np.tile(np.arange(11.0), (2, 1)), 100),
        "to_west": {"distance_to": parcels([shapely.LineString([(0, 0), (0, -200)])])},
    }
    chosen = study(drivers=drivers)
    inputs = read_inputs(chosen.settings)
    table = inputs.space.to_table(inputs.conditions.drivers).set_index("lot").loc["built later"]
    assert table[list(drivers)].values.tolist() == [[1, 4, 2, 200], [1, 4, 3, 300]] * 2


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_protected_land_is_cut_off_and_stays(kind):
    strips = [shapely.box(x, -200, x + 50, 0) for x in (0, 200)]
    zoning = {"file": parcels(strips, zone=["1", "1"]), "column": "zone"}
    if kind == "raster":
        zoning = {"file": raster(np.tile(np.isin(np.arange(22), (0, 4)) * 1, (4, 1)))}
    result = study(zoning=zoning | {"protected": [1]}, demand={"gain_ha": {"houses": 7}}).run()
    assert list(result.cells["freq_change"][:2]) == pytest.approx([1, 1])
    assert list(result.cells["buildable_ha"][:2]) == pytest.approx([1.5, 3])


def test_a_graph_goes_by_the_ids_of_pieces():
    chosen = study()
    graph = chosen.space.neighbourhood(0).to_networkx()
    assert set(graph["small"]) == {"lake"}
    assert set(graph["estate"]) == {"built in training/2", "built in training/4", "lake"}
    assert chosen.run(neighbourhood=graph).demand["allocated_ha"].max() == pytest.approx(3)
    with pytest.raises(InputError, match="'farm' were cut into pieces"):
        chosen.run(neighbourhood=nx.Graph([("farm", "small")]))


def test_a_grid_and_countless_pieces_are_refused():
    with pytest.raises(InputError, match="only parcels can be cut"):
        grid_study().with_settings({"cells.split_above_ha": 1}).run()
    with pytest.raises(InputError, match="Raise split_above_ha"):
        study().with_settings({"cells.split_above_ha": 1e-6}).run()


def test_the_pieces_of_a_parcel_share_its_frontage_and_its_fold():
    study = parcel_study(model="learned").with_settings({"cells.split_above_ha": 0.1})
    fitted = study.fit()
    evidence, parent = fitted.adapter.evidence, fitted.inputs.space.parent
    examples = gather_training_sets(evidence, 1)[0]
    assert examples.weights.sum() == pytest.approx(len(set(parent[examples.cells])))
    assert pd.Series(examples.fold).groupby(parent[examples.cells]).nunique().max() == 1
    metres, is_field = fitted.features["frontage"], fitted.features["start"] == "field"
    assert set(metres[is_field]) <= {0, 50, 100}
    assert (metres[is_field] == 0).mean() > 0.7


def test_cutting_parcels_does_not_shrink_standard_errors():
    whole = parcel_study(model="mugica")
    cut = whole.with_settings({"cells.split_above_ha": 0.1})
    errors = [study.fit().model.fit.tables["coefficients"]["std_error"] for study in (whole, cut)]
    assert list(errors[1]) == pytest.approx(list(errors[0]), rel=0.2)
