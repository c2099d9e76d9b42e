"""What holds for every model: one engine, one seed, no leak, and the constraints."""

import libpysal
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from parcelca import ParcelSpace
from parcelca.models import MODELS
from tests.towns import CLASSES, FIELD, HOUSES, grid_study, parcel_study, raster, town, town_parcels

EVERY_MODEL = pytest.mark.parametrize("model", MODELS)
SIMULATED = ["simulated", "freq_change", "freq_houses", "freq_works", "year"]
GAINS = {"gain_ha": {"houses": 25, "works": 5}}


def simulated(study, **options):
    cells = study.run(**options).cells
    cells = cells.set_index("pixel").sort_index() if "pixel" in cells else cells
    assert (cells["freq_change"] > 0).sum() > 20
    return cells[SIMULATED].astype({"simulated": str}).reset_index(drop=True)


@pytest.mark.parametrize(
    "model",
    [
        {"name": "acca", "radius": 0},
        {"name": "acca", "radius": 100, "alpha": 0.7, "compete_freely": True, "steps_per_year": 2},
        {"name": "mugica", "radius": 150},
        {"name": "mugica", "radius": 150, "schedule": "acca", "steps_per_year": 5},
    ],
)
def test_square_parcels_and_the_equal_grid_give_the_identical_map(model):
    maps, slope = town()
    layer = town_parcels(maps, slope).sample(frac=1, random_state=0)
    drivers = {"slope": raster(slope), "to_corner": {"distance_to": layer.sort_index().iloc[:1]}}
    on_grid = simulated(grid_study(maps, model=model, drivers=drivers))
    on_parcels = simulated(parcel_study(layer, model=model, drivers=drivers))
    pd.testing.assert_frame_equal(on_grid, on_parcels, check_exact=True)


@EVERY_MODEL
def test_a_seed_fixes_the_result_whatever_the_workers_or_the_row_order(model):
    study = parcel_study(model=model).with_settings({"run.runs": 12})
    first = simulated(study, workers=1)
    shuffled = study.with_settings({"cells.file": town_parcels().sample(frac=1, random_state=5)})
    pd.testing.assert_frame_equal(first, simulated(shuffled, workers=3), check_exact=True)
    assert not first.equals(simulated(study.with_settings({"run.seed": 2})))


@EVERY_MODEL
@pytest.mark.parametrize("demand", [GAINS, {"source": "observed"}], ids=["gain_ha", "observed"])
def test_scrambling_the_later_map_changes_no_simulated_cell(model, demand):
    maps, slope = town()
    rng = np.random.default_rng(0)
    later = rng.permutation(maps[2020].ravel())
    if demand == GAINS:  # Then not even the totals, or where the gaps are, may matter.
        later = np.where(rng.random(later.size) < 0.1, np.nan, rng.integers(1, 6, later.size))
    scrambled = maps | {2020: later.reshape(slope.shape)}
    honest, blind = (grid_study(m, slope, model=model, demand=demand) for m in (maps, scrambled))
    pd.testing.assert_frame_equal(simulated(honest), simulated(blind), check_exact=True)


def test_a_later_map_cannot_leak_as_the_cells_file_or_through_unlisted_classes():
    maps, slope = town()
    later = np.where(np.random.default_rng(0).random(slope.shape) < 0.3, np.nan, 9 - maps[2020])
    results = []
    for end in (raster(maps[2020]), raster(later)):
        study = grid_study(maps, slope, model="acca", classes={}, demand={"gain_ha": {"2": 25}})
        results.append(study.with_settings({"cells": end, "land_use.2020": end}).run().cells)
    assert results[0]["freq_change"].equals(results[1]["freq_change"])


@pytest.mark.parametrize("model", ["mugica", "acca", "monte_carlo", "lnca", "classifier"])
def test_a_users_own_graph_drives_the_simulation(model):
    layer = town_parcels().sample(frac=1, random_state=0)
    layer["pixel"] = layer["pixel"].map("lot {:04}".format)
    study = parcel_study(layer, model=model)
    touching = simulated(study.with_settings({"model": {"name": model, "radius": 0}}))
    assert not touching.equals(simulated(study))
    queen = libpysal.graph.Graph.build_contiguity(layer.set_index("pixel"), rook=False)
    own = ParcelSpace(layer, id="pixel").neighbourhood(radius=0)
    for graph in (own, queen, nx.Graph(list(queen.adjacency.index))):
        pd.testing.assert_frame_equal(simulated(study, neighbourhood=graph), touching)


def test_growth_follows_the_links_of_the_graph_and_not_the_geometry():
    maps, slope = town()
    house = int(np.flatnonzero(maps[2010] == HOUSES)[0])
    far_fields = np.flatnonzero(maps[2010] == FIELD)[-300::10].tolist()
    study = grid_study(maps, slope, model="acca", demand={"gain_ha": {"houses": 7.5}})
    result = study.run(neighbourhood=nx.star_graph([house, *far_fields]))
    assert list(result.cells.query("freq_change > 0").index) == far_fields
    assert result.metrics["fallback_share"] == 0


@EVERY_MODEL
@pytest.mark.parametrize("make", [grid_study, parcel_study])
def test_roles_zoning_and_costs_hold_and_the_demand_is_met(model, make):
    maps, _ = town()
    zone = np.tile(np.arange(40, dtype=np.uint8) // 10, (36, 1))
    classes = CLASSES | {"houses": {"codes": [HOUSES]}}
    study = make(
        classes=classes,
        zoning={"file": raster(zone), "protected": [0], "only": {"works": [1, 2]}},
        model={"name": model, "cost": {"houses": {"works": 1}}},
        demand={"gain_ha": {"works": 20}},
    )
    result = study.run()
    changed = result.cells["freq_change"].to_numpy().reshape(zone.shape) > 0
    assert set(zone[changed]) <= {1, 2}
    assert set(maps[2010][changed]) == {FIELD}
    assert (result.cells["simulated"] == "works").sum() - (maps[2010] == 3).sum() == 80
    frequencies = result.cells[[f"freq_{name}" for name in classes]]
    np.testing.assert_allclose(frequencies.sum(axis=1), 1)
    assert result.metrics["fallback_share"] < 0.1


def test_more_demand_than_land_is_reported_as_a_shortfall():
    result = grid_study(model="mugica", demand={"gain_ha": {"houses": 1000}}).run()
    fields = (town()[0][2010] == FIELD).sum() / 4
    row = result.demand.set_index("class").loc["houses"]
    assert (row["allocated_ha"], row["missing_ha"]) == (fields, 1000 - fields)
    assert any("'houses' is" in note and "short" in note for note in result.notes)


@pytest.mark.parametrize(
    ("run", "standing"),
    [
        ({"simulate": [2010, 2020]}, "out_of_time"),
        ({"train": [2010, 2020], "simulate": [2010, 2020]}, "in_sample"),
        ({"simulate": [2020, 2030]}, "not_validated"),
    ],
)
def test_a_result_says_what_it_rests_on(run, standing):
    result = grid_study(model="mugica", run=run | {"runs": 2}, demand=GAINS).run()
    assert result.metrics["validation"] == standing
    assert ("observed" in result.cells) == (result.metrics["fom"] is not None)
    assert ("observed" in result.cells) == (standing != "not_validated")


@EVERY_MODEL
@pytest.mark.parametrize(
    "demand", [{"gain_ha": {"2": 25}}, {"source": "none"}], ids=["gain", "none"]
)
def test_a_class_that_only_the_later_map_has_is_scored_but_not_simulated(model, demand):
    maps, slope = town()
    later = np.where(np.arange(40) < 4, 9, maps[2020])
    settings = {"name": model} | ({"selection": "roulette"} if "source" in demand else {})
    without, within = (
        grid_study(m, slope, model=settings, classes={}, demand=demand).run().cells
        for m in (maps, maps | {2020: later})
    )
    assert within["freq_change"].equals(without["freq_change"])
    assert set(within.query("observed == '9'")["agreement"]) <= {"miss", "wrong_hit"}
