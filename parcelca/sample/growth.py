"""The rule by which the town grew: the truth that a fitted model should come close to."""

from dataclasses import dataclass
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from rasterio.transform import Affine, rowcol
from scipy.ndimage import uniform_filter
from scipy.special import expit
from shapely import Polygon

from parcelca.sample.cutting import local_rng
from parcelca.sample.landscape import CENTRES, PIXEL_M
from parcelca.sample.plan import MAIN_KMH, STREET_KMH
from parcelca.sample.subdividing import FRONTAGE_WITHIN_M, Plat, cut_frontage_lot, subdivide


class LogOdds(NamedTuple):
    """Coefficients of the log-odds that an open parcel is developed in one year."""

    intercept: float
    slope_degrees: float
    km_to_centre: float
    km_to_main_road: float
    log_hectares: float
    built_share: float
    newness: float
    decades_since_2000: float


LOT = LogOdds(-3.5, -0.1, -0.4, -0.5, 0.0, 1.0, 3.2, 0.0)
TRACT = LogOdds(-3.1, -0.2, -0.6, -0.8, 0.5, 3.0, 0.0, 0.35)
LARGEST_LOT_HA, SMALLEST_SUBDIVISION_HA, LARGEST_UNCUT_HA = 0.6, 1.5, 5
SUBDIVIDED, BUILT_UNCUT = 0.5, 0.1
"""Shares of the developed tracts. The others lose one lot on the road."""
NEWNESS_YEARS = 6
WINDOW_M = 300
PROTECTED_ZONES = ["riverbank", "hill_reserve"]
PRODUCTIVE_SHARE = {"industrial": 0.9, "mixed": 0.4}
FOUNDED, FIRST_CUT, TODAY = 1880, 1960, 2020

CHANCE_PER_DECADE, CHANCE_PRODUCTIVE = 0.05, 0.1
LEAST_SHARE_BUILT = 0.25


@dataclass
class Parcel:
    """A parcel from the year in which it was cut to that in which it was cut up."""

    shape: Polygon
    use: str
    year_cut: int
    zone: str
    pixel: tuple[int, int]
    site_terms: np.ndarray
    """The terms of `LogOdds` that never change."""
    rng: np.random.Generator
    is_platted: bool
    """Whether it was cut to be built on, and is not a remainder."""
    year_built: float = np.nan
    year_ended: float = np.inf

    @property
    def is_open(self) -> bool:
        return self.use == "vacant" and self.year_ended == np.inf


class History:
    """All the parcels and roads that the town has ever had."""

    def __init__(
        self,
        parcels: gpd.GeoDataFrame,
        roads: gpd.GeoDataFrame,
        zones: gpd.GeoDataFrame,
        slope: np.ndarray,
        grid: Affine,
        seed: int,
    ) -> None:
        self.zones, self.slope, self.grid, self.seed = zones, slope, grid, seed
        self.main_roads = roads[roads["speed_kmh"] == MAIN_KMH].union_all()
        self.roads, self.speeds = roads.geometry.to_numpy(), roads["speed_kmh"].to_numpy()
        self.road_years = np.full(len(roads), FOUNDED)
        self.built_m2 = np.zeros(slope.shape)
        self.parcels: list[Parcel] = []
        self._register(list(parcels.geometry), list(parcels["use"]), FOUNDED)

    def grow_by_rule(self, until: int) -> None:
        """Develop open parcels year by year from the town's founding, by `LOT` and `TRACT`."""
        for year in range(FOUNDED + 1, until + 1):
            parcels = [p for p in self.parcels if p.is_open and p.zone not in PROTECTED_ZONES]
            built_share = uniform_filter(self.built_m2, WINDOW_M // PIXEL_M) / PIXEL_M**2
            age = np.array([year - p.year_cut if p.is_platted else np.inf for p in parcels])
            site = np.array([p.site_terms for p in parcels])
            near = [built_share[p.pixel] for p in parcels]
            decades = np.full(len(parcels), (year - 2000) / 10)
            terms = np.column_stack([site, near, np.exp(-age / NEWNESS_YEARS), decades])
            is_lot = (site[:, -1] < np.log(LARGEST_LOT_HA)) | np.isfinite(age)
            chance = np.where(is_lot, expit(terms @ LOT), expit(terms @ TRACT) * (year > FIRST_CUT))
            for index in np.flatnonzero([p.rng.random() for p in parcels] < chance):
                self._develop(parcels[index], year, is_lot=is_lot[index])

    def grow_by_chance(self, start: int) -> None:
        """Give every open hectare the same chance of being built on in a decade.

        A tract keeps some land as streets and remainders, so it is drawn more often to make up for
        that. All its lots are built within the decade, as empty ones would foretell the next.
        """
        for parcel in [p for p in self.parcels if p.is_open]:
            rng, tract = parcel.rng, parcel.shape
            draw, year = rng.random() / CHANCE_PER_DECADE, start + int(rng.integers(1, 11))
            if draw > 1 / LEAST_SHARE_BUILT:
                continue
            use = "productive" if rng.random() < CHANCE_PRODUCTIVE else "residential"
            plat, share = None, 0.0
            if tract.area > LARGEST_LOT_HA * 10_000:
                plat = subdivide(tract, self._roads_in(year), rng.uniform(28, 45), rng)
                share = sum(lot.area for lot in plat.lots) / tract.area
            if plat is None or share < LEAST_SHARE_BUILT:
                if draw < 1:
                    self._build(parcel, use, year)
            elif draw < 1 / share:
                for lot in self._record(parcel, plat, year):
                    self._build(lot, use, min(start + 10, year + int(rng.integers(4))))

    def _develop(self, parcel: Parcel, year: int, *, is_lot: bool) -> None:
        rng, shape, roads = parcel.rng, parcel.shape, self._roads_in(year)
        shapely.prepare(shape)
        if not shapely.dwithin(shape, roads, FRONTAGE_WITHIN_M).any():
            return
        draw, hectares = rng.random(), shape.area / 10_000
        if is_lot or (draw < BUILT_UNCUT and hectares < LARGEST_UNCUT_HA):
            is_productive = rng.random() < PRODUCTIVE_SHARE.get(parcel.zone, 0)
            self._build(parcel, "productive" if is_productive else "residential", year)
        elif draw > 1 - SUBDIVIDED and hectares > SMALLEST_SUBDIVISION_HA:
            width = 42 if parcel.zone == "industrial" else rng.uniform(20, 36)
            self._record(parcel, subdivide(shape, roads, width, rng), year)
        else:
            self._record(parcel, cut_frontage_lot(shape, roads, rng), year)

    def _roads_in(self, year: int) -> np.ndarray:
        return np.asarray(self.roads[self.road_years <= year])

    def _build(self, parcel: Parcel, use: str, year: int) -> None:
        parcel.use, parcel.year_built = use, year
        self.built_m2[parcel.pixel] += parcel.shape.area

    def _record(self, tract: Parcel, plat: Plat, year: int) -> list[Parcel]:
        """Put the pieces in the place of their tract, and return the lots among them."""
        tract.year_ended = year
        for street in plat.streets:
            self.roads = np.append(self.roads, street)
            self.speeds = np.append(self.speeds, STREET_KMH)
            self.road_years = np.append(self.road_years, year)
        land = plat.lots + plat.remainders
        uses = ["vacant"] * len(land) + ["road"] * len(plat.rights_of_way)
        lots = self._register(land + plat.rights_of_way, uses, year)[: len(plat.lots)]
        for lot in lots:
            lot.is_platted = True
        return lots

    def _register(self, shapes: list[Polygon], uses: list[str], year: int) -> list[Parcel]:
        centroids = shapely.centroid(shapes)
        rows, columns = rowcol(self.grid, *shapely.get_coordinates(centroids).T)
        site_terms = np.column_stack(
            [
                np.ones(len(shapes)),
                self.slope[rows, columns],
                shapely.distance(centroids, shapely.MultiPoint(list(CENTRES.values()))) / 1000,
                shapely.distance(centroids, self.main_roads) / 1000,
                np.log(shapely.area(shapes) / 10_000),
            ]
        )
        pixels, zones = zip(rows, columns, strict=True), _largest_zone(shapes, self.zones)
        new = [
            Parcel(shape, use, year, zone, pixel, terms, local_rng(self.seed + year, shape), False)
            for shape, use, zone, pixel, terms in zip(
                shapes, uses, zones, pixels, site_terms, strict=True
            )
        ]
        self.parcels += new
        return new


def _largest_zone(shapes: list[Polygon], zones: gpd.GeoDataFrame) -> np.ndarray:
    areas = zones.geometry.to_numpy()
    shapely.prepare(areas)
    overlap = shapely.intersects(areas[:, None], shapes).astype(float)
    zone, shape = np.nonzero(overlap * (overlap.sum(axis=0) > 1))
    overlap[zone, shape] = shapely.area(shapely.intersection(areas[zone], np.array(shapes)[shape]))
    return np.asarray(zones["zone"].to_numpy()[overlap.argmax(axis=0)])
