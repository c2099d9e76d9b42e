import tomllib
from pathlib import Path

import geopandas as gpd
import networkx as nx
import numpy as np
import pytest
import rasterio
import shapely

from parcelca.sample import FILES, write_sample_town

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"
USES = ["use_2000", "use_2010", "use_2020"]


@pytest.fixture(scope="module")
def default_town(tmp_path_factory):
    return write_sample_town(tmp_path_factory.mktemp("default") / "new" / "folder").parent


@pytest.fixture(scope="module")
def other_town(tmp_path_factory):
    return write_sample_town(tmp_path_factory.mktemp("other"), seed=2).parent


@pytest.fixture(params=["default_town", "other_town"])
def town(request):
    return request.getfixturevalue(request.param)


def read_parcels(folder):
    return gpd.read_file(folder / "parcels.gpkg")


def test_writes_the_listed_files_in_under_three_megabytes(town):
    assert {path.name for path in town.iterdir()} == set(FILES)
    assert sum(path.stat().st_size for path in town.iterdir()) < 3_000_000


def test_parcels_are_valid_and_tile_without_gaps_or_overlaps(town):
    parcels = read_parcels(town)
    assert 3000 <= len(parcels) <= 4500
    assert parcels["parcel_id"].is_unique
    assert parcels.is_valid.all()
    assert set(parcels.geom_type) == {"Polygon"}
    whole = shapely.union_all(parcels.geometry)
    assert whole.geom_type == "Polygon"
    assert not whole.interiors
    assert parcels.area.sum() == pytest.approx(whole.area, abs=0.1)


def test_roads_are_connected_through_shared_vertices(town):
    network = nx.Graph()
    for line in gpd.read_file(town / "roads.gpkg").geometry:
        nx.add_path(network, line.coords)
    assert nx.is_connected(network)


def test_rasters_cover_all_parcels(town):
    extent = shapely.box(*read_parcels(town).total_bounds)
    for name in ["slope.tif", "elevation.tif"]:
        with rasterio.open(town / name) as raster:
            assert shapely.box(*raster.bounds).contains(extent)
            assert np.isfinite(raster.read(1)).all()


@pytest.mark.parametrize(("start", "end"), [USES[:2], USES[1:]])
def test_only_vacant_land_changes_and_plenty_is_left(town, start, end):
    parcels = read_parcels(town)
    changed = parcels[parcels[start] != parcels[end]]
    assert set(changed[start]) == {"vacant"}
    assert set(changed[end]) == {"residential", "productive"}
    assert (changed[end] == "residential").sum() > 150
    assert (changed[end] == "productive").sum() > 12
    assert (parcels[end] == "vacant").sum() > 1000


def test_growth_obeys_the_zoning_in_the_study_file(town):
    rules = tomllib.loads((town / "study.toml").read_text(encoding="utf-8"))["zoning"]
    pieces = read_parcels(town).overlay(gpd.read_file(town / rules["file"]), keep_geom_type=True)
    largest = pieces.loc[pieces.area.groupby(pieces["parcel_id"]).idxmax()]
    zones_of = largest.groupby("use_2020")[rules["column"]].agg(set)
    assert zones_of["vacant"] >= set(rules["protected"])
    assert zones_of["residential"].isdisjoint(rules["protected"])
    assert zones_of["productive"] == set(rules["only"]["productive"])


def test_the_seed_decides_the_town(default_town, other_town, tmp_path):
    (tmp_path / "parcels.gpkg").write_bytes((other_town / "roads.gpkg").read_bytes())
    again = read_parcels(write_sample_town(tmp_path, seed=1).parent)
    assert again.to_wkb().equals(read_parcels(default_town).to_wkb())
    assert again.geometry.isin(read_parcels(other_town).geometry).mean() < 0.1


def test_sample_data_is_the_default_town(default_town):
    study = (default_town / "study.toml").read_text(encoding="utf-8")
    assert (SAMPLE_DATA / "study.toml").read_text(encoding="utf-8") == study
    stored, fresh = read_parcels(SAMPLE_DATA), read_parcels(default_town)
    # Matched by place, with some slack: another GEOS version may cut a few parcels differently.
    twins = stored.assign(geometry=stored.centroid).sjoin_nearest(
        fresh.assign(geometry=fresh.centroid), max_distance=0.5
    )
    same = np.all([twins[f"{use}_left"] == twins[f"{use}_right"] for use in USES], axis=0)
    assert same.sum() > 0.97 * max(len(stored), len(fresh))
