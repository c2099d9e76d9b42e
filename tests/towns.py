"""Small synthetic towns for tests, as a grid and as the equal layer of square parcels."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import Affine
from scipy.ndimage import gaussian_filter

from parcelca import Raster, Study

CRS = "EPSG:32631"
WEST, NORTH = 500_000, 5_000_000
FIELD, HOUSES, WORKS, LAKE, ROAD = range(1, 6)
CLASSES = {
    "field": {"codes": [FIELD], "role": "open"},
    "houses": {"codes": [HOUSES], "role": "urban"},
    "works": {"codes": [WORKS], "role": "urban"},
    "lake": {"codes": [LAKE], "role": "fixed"},
    "road": {"codes": [ROAD], "role": "ignored"},
}
REPOSITORY = Path(__file__).parents[1]
SAMPLE = REPOSITORY / "sample_data" / "study.toml"


def real_study(name):
    """The path of a real study, which is not part of the repository."""
    path = REPOSITORY.parent / "shared" / "data" / name / "study.toml"
    if not path.exists():
        pytest.skip(f"the real data of {name} is not beside the repository")
    return path


def raster(values, size=50.0):
    return Raster(values, Affine(size, 0, WEST, 0, -size, NORTH), CRS)


def write_raster(path, layer, nodata=None):
    height, width = layer.values.shape
    where = {"crs": layer.crs, "transform": layer.transform, "nodata": nodata}
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, dtype=layer.values.dtype, **where
    ) as f:
        f.write(np.ma.filled(layer.values, nodata), 1)
    return path


def parcels(shapes, **columns):
    """A layer from shapes in metres, whose origin is the grids' north-west corner."""
    placed = gpd.GeoSeries(list(shapes), crs=CRS).translate(WEST, NORTH)
    return gpd.GeoDataFrame(columns, geometry=placed)


def squares(shape, size=50.0, **columns):
    """A square parcel for each pixel, row by row, with a `pixel` id and any gridded columns."""
    row, column = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
    boxes = shapely.box(column * size, -(row + 1) * size, (column + 1) * size, -row * size)
    flat = {name: values.ravel() for name, values in columns.items()}
    return parcels(boxes, pixel=np.arange(len(boxes)), **flat)


def smooth_noise(rng, shape, sigma=3):
    field = gaussian_filter(rng.normal(size=shape), sigma)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def town(seed=0, shape=(36, 40)):
    """Maps of 2000, 2010 and 2020 and a driver. Houses spread next to houses, on low slopes."""
    rng = np.random.default_rng(seed)
    slope, water, centre = (smooth_noise(rng, shape) for _ in range(3))
    use = np.full(shape, FIELD, np.uint8)
    use[centre - slope > np.quantile(centre - slope, 0.88)] = HOUSES
    use[centre < np.quantile(centre, 0.03)] = WORKS
    use[water > np.quantile(water, 0.94)] = LAKE
    use[shape[0] // 2] = ROAD
    maps = {2000: use}
    for year in (2010, 2020):
        use = use.copy()
        for kind, share in ((HOUSES, 0.07), (WORKS, 0.015)):
            pull = (
                6 * gaussian_filter((use == kind) * 1.0, 1.5) - slope + 0.3 * rng.gumbel(size=shape)
            )
            best = np.argsort(np.where(use == FIELD, -pull, np.inf), axis=None)
            use.flat[best[: round(share * use.size)]] = kind
        maps[year] = use
    return maps, slope


def tables(**changes):
    run = {"train": [2000, 2010], "simulate": [2010, 2020], "runs": 4, "seed": 1}
    return {"classes": CLASSES, "run": run} | changes


def grid_study(maps=None, slope=None, **changes):
    if maps is None:
        maps, slope = town()
    land_use = {year: raster(values) for year, values in maps.items()}
    drivers = {} if slope is None else {"slope": raster(slope)}
    cells = land_use[min(maps)]
    return Study(**tables(cells=cells, land_use=land_use, drivers=drivers) | changes)


def town_parcels(maps=None, slope=None):
    if maps is None:
        maps, slope = town()
    columns = {f"use_{year}": values for year, values in maps.items()}
    return squares(slope.shape, slope=slope, **columns)


def parcel_study(layer=None, **changes):
    layer = town_parcels() if layer is None else layer
    land_use = {int(c[4:]): {"column": c} for c in layer.columns if c.startswith("use_")}
    cells, drivers = {"file": layer, "id": "pixel"}, {"slope": {"column": "slope"}}
    return Study(**tables(cells=cells, land_use=land_use, drivers=drivers) | changes)
