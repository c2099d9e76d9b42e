"""Make the town, place it on the globe and write it as a study."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.transform import Affine, rowcol

from parcelca.errors import InputError, listed
from parcelca.sample.growth import PRODUCTIVE_ZONES, PROTECTED_ZONES, grow
from parcelca.sample.landscape import CENTRES, terrain
from parcelca.sample.plan import cut_parcels, draw_zones, lay_out_streets

FILES = (
    "study.toml",
    "parcels.gpkg",
    "roads.gpkg",
    "zoning.gpkg",
    "centres.geojson",
    "slope.tif",
    "elevation.tif",
)
# In the middle of the North Atlantic, so that nobody takes it for a real town.
CRS, ORIGIN = "EPSG:32624", (500_000, 3_500_000)

STUDY = f"""\
title = "Sample town (synthetic)"

[cells]
file = "parcels.gpkg"
id = "parcel_id"

[land_use]  # observed maps by year
2000 = {{ column = "use_2000" }}
2010 = {{ column = "use_2010" }}
2020 = {{ column = "use_2020" }}

[classes]  # open land only gives, urban only takes, fixed never changes
vacant = {{ role = "open" }}
residential = {{ role = "urban" }}
productive = {{ role = "urban" }}
public = {{ role = "fixed" }}
water = {{ role = "fixed" }}
road = {{ role = "ignored" }}

[drivers]  # what may explain where the town grows
slope = "slope.tif"
to_road = {{ distance_to = "roads.gpkg" }}
to_centre = {{ distance_to = "centres.geojson" }}
lot_area = {{ shape = "area" }}

[roads]  # travel time over the network
file = "roads.gpkg"
speed = "speed_kmh"
targets = "centres.geojson"

[zoning]
file = "zoning.gpkg"
column = "zone"
protected = {json.dumps(PROTECTED_ZONES)}  # closed to change
only = {{ productive = {json.dumps(PRODUCTIVE_ZONES)} }}

[demand]
source = "observed"  # as many hectares as were really built on

[run]
train = [2000, 2010]  # fit on one decade,
simulate = [2010, 2020]  # and validate on the next
runs = 100
seed = 1
"""


def _write_raster(values: np.ndarray, grid: Affine, path: Path) -> None:
    height, width = values.shape
    placed = Affine(grid.a, 0, grid.c + ORIGIN[0], 0, grid.e, grid.f + ORIGIN[1])
    options = {"crs": CRS, "transform": placed, "dtype": "float32", "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", width, height, count=1, **options) as raster:
        raster.write(values.astype("float32"), 1)


def _write_layer(layer: gpd.GeoDataFrame, path: Path) -> None:
    path.unlink(missing_ok=True)  # A GeoPackage would keep its old layers.
    layer.set_geometry(layer.translate(*ORIGIN), crs=CRS).to_file(path)


def write_sample_town(folder: Path, *, seed: int = 1) -> Path:
    """Write `FILES` into a folder, replacing any that exist, and return the study file's path.

    Parameters
    ----------
    folder : pathlib.Path
        It is made if it is missing.
    seed : int
        Zero or more. It decides the streets, the lots and the growth. The outline, the terrain and
        the main roads are the same for all seeds.
    """
    roads, blocks = lay_out_streets(seed)
    zones = draw_zones(blocks)
    parcels = cut_parcels(roads, blocks, seed)
    height, slope, grid = terrain()
    inside = parcels.representative_point()
    maps = grow(parcels, roads, zones, slope[rowcol(grid, inside.x, inside.y)], seed)
    ids = [f"P{number:04d}" for number in range(1, len(parcels) + 1)]
    columns = {"parcel_id": ids} | {f"use_{year}": use for year, use in maps.items()}
    centres = gpd.GeoDataFrame({"name": list(CENTRES)}, geometry=list(CENTRES.values()))

    folder.mkdir(parents=True, exist_ok=True)
    _write_layer(gpd.GeoDataFrame(columns, geometry=parcels.geometry), folder / "parcels.gpkg")
    _write_layer(roads, folder / "roads.gpkg")
    _write_layer(zones, folder / "zoning.gpkg")
    _write_layer(centres, folder / "centres.geojson")
    _write_raster(slope, grid, folder / "slope.tif")
    _write_raster(height, grid, folder / "elevation.tif")
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    return folder / "study.toml"


def ensure_sample_town(folder: Path) -> Path:
    """Write the town unless it is there already, perhaps edited. No file is ever replaced."""
    present = [name for name in FILES if (folder / name).exists()]
    if len(present) == len(FILES):
        return folder / "study.toml"
    if present:
        raise InputError(
            f"{folder} holds {listed(present)}, which the demo would overwrite. "
            "Choose another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as staging:
            write_sample_town(Path(staging))
            for name in FILES:
                Path(staging, name).replace(folder / name)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written ({error.strerror}). Choose another."
        ) from None
    return folder / "study.toml"
