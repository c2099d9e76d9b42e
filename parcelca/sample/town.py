"""Grow the town, and draw its layers for each date."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.sample.areas import AREAS
from parcelca.sample.cutting import share_vertices
from parcelca.sample.growth import FIRST_CUT, TODAY, History
from parcelca.sample.landscape import CENTRES, terrain
from parcelca.sample.plan import cut_parcels, draw_zones, lay_out_streets, name_streets

# In the middle of the North Atlantic, so that nobody takes it for a real town.
CRS, ORIGIN = "EPSG:32624", (500_000, 3_500_000)
PAST_YEARS = (1980, 1990, 2000, 2010)
MAP_YEARS = (2000, 2010, TODAY)
M2_PER_FLAT = 300
"""Of land, in the mixed zone. Elsewhere a lot has one home."""


@dataclass(frozen=True)
class SampleTown:
    """The layers of a synthetic town.

    Attributes
    ----------
    parcels, roads : geopandas.GeoDataFrame
        The cadastre and the centrelines of today, which is 2020.
    past_parcels, past_roads : dict of int to geopandas.GeoDataFrame
        The same as they truly were at the end of 1980, 1990, 2000 and 2010.
    zones, centres, street_names : geopandas.GeoDataFrame
        These never change.
    areas : dict of str to geopandas.GeoDataFrame
        Wetlands, streams, a flood plain, a green belt and the downtown, for plans of the future.
    """

    parcels: gpd.GeoDataFrame
    roads: gpd.GeoDataFrame
    past_parcels: dict[int, gpd.GeoDataFrame]
    past_roads: dict[int, gpd.GeoDataFrame]
    zones: gpd.GeoDataFrame
    centres: gpd.GeoDataFrame
    street_names: gpd.GeoDataFrame
    areas: dict[str, gpd.GeoDataFrame]


def _place(layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    shapes = shapely.transform(layer.geometry.to_numpy(), lambda xy: xy + ORIGIN)
    return layer.reset_index(drop=True).set_geometry(shapes, crs=CRS)


def _use_in(parcels: gpd.GeoDataFrame, year: int) -> pd.Series:
    return parcels["use"].mask(parcels["year_built"].gt(year).fillna(False), "vacant")


def _cadastre_of(ever: gpd.GeoDataFrame, year: int) -> gpd.GeoDataFrame:
    layer = ever[(ever["year_cut"] <= year) & (ever["year_ended"] > year)]
    # Numbered from north to south, so that neither number nor order tells a parcel's age.
    layer = layer.iloc[np.argsort(-layer.centroid.y.to_numpy(), kind="stable")]
    flats = (layer.area // M2_PER_FLAT).clip(lower=1).where(layer["zone"] == "mixed", 1)
    columns = {
        "parcel_id": [f"P{number:04d}" for number in range(1, len(layer) + 1)],
        "use": _use_in(layer, year),
        "year_built": layer["year_built"].where(layer["year_built"] <= year).astype("Int32"),
        "homes": flats.where(_use_in(layer, year) == "residential", 0).astype("int32"),
    }
    return _place(gpd.GeoDataFrame(columns, geometry=share_vertices(layer.geometry.to_numpy())))


def _roads_of(ever: gpd.GeoDataFrame, year: int) -> gpd.GeoDataFrame:
    layer = ever[ever["year_built"] <= year]
    return _place(layer.set_geometry(share_vertices(layer.geometry.to_numpy())))


def make_sample_town(*, seed: int = 1, by_chance: bool = False) -> SampleTown:
    """Grow a synthetic town, and return its layers without writing any file.

    Parameters
    ----------
    seed : int
        Zero or more. It decides the streets, the lots and the growth. The outline, the terrain and
        the main roads are the same for all seeds.
    by_chance : bool
        In each decade from 1960, give all open land the same chance of being built on, whatever
        its parcel, zone or neighbours, so that no model can predict where the town grows.
    """
    roads, blocks = lay_out_streets(seed)
    zones = draw_zones()
    _, slope, grid = terrain()
    history = History(cut_parcels(roads, blocks, seed), roads, zones, slope, grid, seed)
    history.grow_by_rule(until=FIRST_CUT if by_chance else TODAY)
    if by_chance:
        for start in range(FIRST_CUT, TODAY, 10):
            history.grow_by_chance(start)

    all_parcels = gpd.GeoDataFrame(map(vars, history.parcels), geometry="shape")
    all_roads = gpd.GeoDataFrame(
        {"speed_kmh": history.speeds, "year_built": history.road_years}, geometry=history.roads
    )
    today = _cadastre_of(all_parcels, TODAY)
    return SampleTown(
        parcels=today.assign(**{f"use_{year}": _use_in(today, year) for year in MAP_YEARS}),
        roads=_roads_of(all_roads, TODAY),
        past_parcels={year: _cadastre_of(all_parcels, year) for year in PAST_YEARS},
        past_roads={year: _roads_of(all_roads, year) for year in PAST_YEARS},
        zones=_place(zones),
        centres=_place(gpd.GeoDataFrame({"name": list(CENTRES)}, geometry=list(CENTRES.values()))),
        street_names=_place(name_streets()),
        areas={name: _place(gpd.GeoDataFrame(geometry=shapes)) for name, shapes in AREAS.items()},
    )
