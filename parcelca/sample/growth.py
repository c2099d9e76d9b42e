"""The rule by which the town grew: the truth that a fitted model should come close to."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.special import expit

from parcelca.sample.cutting import local_rng
from parcelca.sample.landscape import CENTRES


class LogOdds(NamedTuple):
    """Coefficients of the log-odds that a vacant parcel takes a use in one year."""

    intercept: float
    slope_degrees: float
    km_to_centre: float
    km_to_road: float
    log_hectares: float
    built_share: float


RESIDENTIAL = LogOdds(
    intercept=-6.3,
    slope_degrees=-0.2,
    km_to_centre=-1.8,
    km_to_road=-8.0,
    log_hectares=-1.4,
    built_share=4.2,
)
PRODUCTIVE = LogOdds(
    intercept=-2.0,
    slope_degrees=-0.2,
    km_to_centre=-1.5,
    km_to_road=-8.0,
    log_hectares=0.8,
    built_share=4.0,
)
NEIGHBOUR_RADIUS_M = 100
PROTECTED_ZONES = ["riverbank", "hill_reserve"]
PRODUCTIVE_ZONES = ["industrial", "mixed"]
FOUNDED = 1980
MAP_YEARS = (2000, 2010, 2020)


def _largest_zone(parcels: gpd.GeoDataFrame, zones: gpd.GeoDataFrame) -> np.ndarray:
    overlap = np.zeros((len(parcels), len(zones)))
    for column, zone in enumerate(zones.geometry):
        rows = parcels.sindex.query(zone, predicate="intersects")
        overlap[rows, column] = parcels.geometry.iloc[rows].intersection(zone).area
    return np.asarray(zones["zone"].iloc[overlap.argmax(axis=1)])


def grow(
    parcels: gpd.GeoDataFrame,
    roads: gpd.GeoDataFrame,
    zones: gpd.GeoDataFrame,
    slope_degrees: np.ndarray,
    seed: int,
) -> dict[int, np.ndarray]:
    """Build on the empty town year by year, and return each parcel's use in the map years."""
    centroids, use = parcels.centroid, np.array(parcels["use"], dtype=object)
    zone = _largest_zone(parcels, zones)
    fixed_terms = [
        np.ones(len(use)),
        slope_degrees,
        centroids.distance(shapely.MultiPoint(list(CENTRES.values()))) / 1000,
        roads.sindex.nearest(centroids, return_all=False, return_distance=True)[1] / 1000,
        np.log(parcels.area / 10_000),
    ]
    tree = KDTree(centroids.get_coordinates())
    pairs = tree.query_pairs(NEIGHBOUR_RADIUS_M, output_type="ndarray")
    pairs = pairs[(use[pairs] != "road").all(axis=1)]
    parcel, neighbour = np.concatenate([pairs, pairs[:, ::-1]]).T
    neighbour_count = np.bincount(parcel, minlength=len(use)).clip(min=1)

    years = range(FOUNDED + 1, MAP_YEARS[-1] + 1)
    luck = np.array([local_rng(seed, centroid).random(len(years)) for centroid in centroids])
    maps = {}
    for year, draw in zip(years, luck.T, strict=True):
        built = (use == "residential") | (use == "productive")
        built_share = np.bincount(parcel, built[neighbour], len(use)) / neighbour_count
        terms = np.column_stack([*fixed_terms, built_share])
        productive = expit(terms @ PRODUCTIVE) * np.isin(zone, PRODUCTIVE_ZONES)
        residential = expit(terms @ RESIDENTIAL) * (1 - productive)
        available = (use == "vacant") & ~np.isin(zone, PROTECTED_ZONES)
        use[available & (draw < productive + residential)] = "residential"
        use[available & (draw < productive)] = "productive"
        if year in MAP_YEARS:
            maps[year] = use.copy()
    return maps
