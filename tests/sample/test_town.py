import tomllib
from pathlib import Path

import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from parcelca import Study
from parcelca.sample import FILES, make_sample_town, write_sample_town

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"
USES = ["use_2000", "use_2010", "use_2020"]
PAST_YEARS = [1980, 1990, 2000, 2010]
KINDS = ["parcels", "roads"]
BUILT = ["residential", "productive"]


@pytest.fixture(scope="module")
def default_town(tmp_path_factory):
    return write_sample_town(tmp_path_factory.mktemp("default") / "new" / "folder").parent


@pytest.fixture(scope="module")
def other_town(tmp_path_factory):
    return write_sample_town(tmp_path_factory.mktemp("other"), seed=2).parent


@pytest.fixture(params=["default_town", "other_town"])
def town(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def chance_town():
    return make_sample_town(seed=3, by_chance=True)


@pytest.fixture(params=["default_town", "other_town", "chance_town"])
def dates(request):
    """The parcels and the roads of each date."""
    town = request.getfixturevalue(request.param)
    if request.param == "chance_town":
        past = {year: (town.past_parcels[year], town.past_roads[year]) for year in PAST_YEARS}
        return past | {2020: (town.parcels, town.roads)}
    past = {
        year: [gpd.read_file(town / "past.gpkg.zip", layer=f"{kind}_{year}") for kind in KINDS]
        for year in PAST_YEARS
    }
    return past | {2020: [gpd.read_file(town / f"{kind}.gpkg") for kind in KINDS]}


def parents_of(later, earlier):
    inner, outer = earlier.sindex.query(later.representative_point(), predicate="within")
    assert list(inner) == list(range(len(later)))
    return earlier.iloc[outer].set_index(later.index)


def read_parcels(folder):
    return gpd.read_file(folder / "parcels.gpkg")


def test_writes_the_listed_files_in_under_five_megabytes(town):
    assert {path.name for path in town.iterdir()} == set(FILES)
    assert sum(path.stat().st_size for path in town.iterdir()) < 5_000_000


def test_each_date_tiles_the_same_land(dates):
    whole = shapely.union_all(dates[2020][0].geometry)
    assert whole.geom_type == "Polygon"
    assert not whole.interiors
    assert 3000 <= len(dates[2020][0]) <= 4500
    for parcels, _ in dates.values():
        assert parcels["parcel_id"].is_unique
        assert parcels.is_valid.all()
        assert parcels.area.min() > 10
        assert set(parcels.geom_type) == {"Polygon"}
        assert shapely.coverage_is_valid(parcels.geometry)
        assert parcels.area.sum() == pytest.approx(whole.area, abs=0.1)


def test_later_parcels_nest_in_earlier_ones_and_only_vacant_land_is_cut(dates):
    for year in PAST_YEARS:
        earlier, later = dates[year][0], dates[year + 10][0]
        parents = parents_of(later, earlier)
        is_cut = later.area < parents.area - 0.01
        assert len(later) > len(earlier)
        assert (later.difference(parents).area < 0.01).all()
        assert set(parents["use"][is_cut]) == {"vacant"}
        assert set(later["use"][is_cut]) >= {"vacant", "road", "residential"}


def test_uses_follow_from_the_years_built(dates):
    today = dates[2020][0]
    assert today["year_built"].notna().equals(today["use"].isin(BUILT))
    assert today["year_built"].min() < 1900
    land = today[today["use"] != "road"]
    for year, (parcels, _) in dates.items():
        expected = land["use"].mask(land["year_built"].fillna(0) > year, "vacant")
        assert list(parents_of(land, parcels)["use"]) == list(expected)
        assert parcels["year_built"].max() <= year
        if year >= 2000:
            assert list(land[f"use_{year}"]) == list(expected)


def test_roads_of_each_date_are_connected_through_shared_vertices(dates):
    today = dates[2020][1]
    for year, (_, roads) in dates.items():
        network = nx.Graph()
        for line in roads.geometry:
            nx.add_path(network, line.coords)
        assert nx.is_connected(network)
        assert roads.length.sum() == pytest.approx(today.length[today["year_built"] <= year].sum())
    assert today.length.sum() > dates[1980][1].length.sum() + 5000


def test_about_half_of_a_decades_lots_were_cut_after_its_start(town):
    today, is_cut = read_parcels(town), []
    for year in PAST_YEARS:
        built = today[today["year_built"].between(year + 1, year + 10)]
        parents = parents_of(built, gpd.read_file(town / "past.gpkg.zip", layer=f"parcels_{year}"))
        is_cut += list(built.area < parents.area - 1)
    assert 0.4 < np.mean(is_cut) < 0.65


def test_chance_favours_neither_size_nor_place(chance_town):
    decades = []
    for town in [chance_town, *(make_sample_town(seed=seed, by_chance=True) for seed in (4, 5))]:
        for year, parcels in town.past_parcels.items():
            is_new = town.parcels["year_built"].between(year + 1, year + 10).fillna(False)
            built = town.parcels[is_new]
            built_m2 = built.area.groupby(parents_of(built, parcels)["parcel_id"]).sum()
            land = parcels[parcels["use"] == "vacant"]
            columns = {
                "share": land["parcel_id"].map(built_m2).fillna(0) / land.area,
                "is_large": land.area > 6000,
                "is_central": land.distance(town.centres.geometry[0]) < 1200,
            }
            decades.append(pd.DataFrame(columns))
    shares = pd.concat(decades).groupby(["is_large", "is_central"])["share"]
    assert len(shares) == 4
    assert ((shares.mean() - 0.05).abs() < 3 * shares.sem()).all()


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
    assert (changed[end] == "productive").sum() > 5
    assert (parcels[end] == "vacant").sum() > 500


def test_growth_obeys_the_zoning_in_the_study_file(town):
    rules = tomllib.loads((town / "study.toml").read_text(encoding="utf-8"))["zoning"]
    pieces = read_parcels(town).overlay(gpd.read_file(town / rules["file"]), keep_geom_type=True)
    largest = pieces.loc[pieces.area.groupby(pieces["parcel_id"]).idxmax()]
    zones_of = largest.groupby("use_2020")[rules["column"]].agg(set)
    assert zones_of["vacant"] >= set(rules["protected"])
    assert zones_of["residential"].isdisjoint(rules["protected"])
    assert zones_of["productive"] == set(rules["only"]["productive"])


def test_each_scenario_of_the_forecast_has_the_effect_that_it_is_there_to_show(default_town):
    base = Study.from_file(default_town / "homes.toml", {"run.runs": 6, "run.test": False}).run()
    cells = base.cells
    assert (cells["homes_now"] > 0).equals(cells["start"] == "residential")
    assert cells["homes_now"].sum() == read_parcels(default_town)["homes"].sum()
    table = base.indicators.set_index(["scenario", "indicator", "unit"])
    assert table["mean"][:, "new_homes", "homes"].between(500, 700).all()
    assert table["difference"]["large_lots", "hectares_built", "ha"] > 10
    assert table["difference"]["apartments", "walkable", "homes"] > 100
    in_belt = cells.within(gpd.read_file(default_town / "green_belt.geojson").union_all())
    assert cells["homes_new"][in_belt].sum() > 20
    assert not base.scenarios["green_belt"].cells["homes_new"][in_belt].any()


def test_the_seed_decides_the_town(default_town, other_town, tmp_path):
    (tmp_path / "parcels.gpkg").write_bytes((other_town / "roads.gpkg").read_bytes())
    again = read_parcels(write_sample_town(tmp_path, seed=1).parent)
    assert again.to_wkb().equals(read_parcels(default_town).to_wkb())
    assert again.geometry.isin(read_parcels(other_town).geometry).mean() < 0.1


def test_sample_data_is_the_default_town(default_town):
    assert {path.name for path in SAMPLE_DATA.iterdir()} >= set(FILES)
    for name in ("study.toml", "homes.toml", "zone_rules.csv"):
        assert (SAMPLE_DATA / name).read_text("utf-8") == (default_town / name).read_text("utf-8")
    stored, fresh = read_parcels(SAMPLE_DATA), read_parcels(default_town)
    # Matched by place, with some slack: another GEOS version may cut a few parcels differently.
    twins = stored.assign(geometry=stored.centroid).sjoin_nearest(
        fresh.assign(geometry=fresh.centroid), max_distance=0.5
    )
    same = np.all([twins[f"{use}_left"] == twins[f"{use}_right"] for use in USES], axis=0)
    assert same.sum() > 0.97 * max(len(stored), len(fresh))
