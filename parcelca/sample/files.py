"""Write the town as a study."""

from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import rasterio
from rasterio.transform import Affine

from parcelca.errors import InputError, listed
from parcelca.sample.areas import AREAS
from parcelca.sample.landscape import terrain
from parcelca.sample.studies import HOMES_STUDY, PAST, STUDY, ZONE_RULES
from parcelca.sample.town import CRS, ORIGIN, SampleTown, make_sample_town

NEEDED = (
    "study.toml",
    "parcels.gpkg",
    "roads.gpkg",
    "zoning.gpkg",
    "centres.geojson",
    "slope.tif",
    "elevation.tif",
)
"""Those that every version of the town has had."""
TEXTS = {"study.toml": STUDY, "homes.toml": HOMES_STUDY, "zone_rules.csv": ZONE_RULES}
FILES = tuple(
    dict.fromkeys(
        [*NEEDED, PAST, *TEXTS, *(f"{name}.geojson" for name in (*AREAS, "street_names"))]
    )
)


def _write_raster(values: np.ndarray, grid: Affine, path: Path) -> None:
    height, width = values.shape
    placed = Affine(grid.a, 0, grid.c + ORIGIN[0], 0, grid.e, grid.f + ORIGIN[1])
    options = {"crs": CRS, "transform": placed, "dtype": "float32", "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", width, height, count=1, **options) as raster:
        raster.write(values.astype("float32"), 1)


def _write_past(town: SampleTown, path: Path) -> None:
    with TemporaryDirectory() as staging, ZipFile(path, "w", ZIP_DEFLATED) as archive:
        package = Path(staging, path.stem)
        for kind, layers in {"parcels": town.past_parcels, "roads": town.past_roads}.items():
            for year, layer in layers.items():
                layer.to_file(package, layer=f"{kind}_{year}", SPATIAL_INDEX="NO")
        archive.write(package, package.name, compresslevel=1)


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
    town = make_sample_town(seed=seed)
    height, slope, grid = terrain()
    folder.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        (folder / name).unlink(missing_ok=True)  # A GeoPackage would keep its old layers.
    town.parcels.to_file(folder / "parcels.gpkg")
    town.roads.to_file(folder / "roads.gpkg")
    town.zones.to_file(folder / "zoning.gpkg")
    town.centres.to_file(folder / "centres.geojson")
    _write_past(town, folder / PAST)
    _write_raster(slope, grid, folder / "slope.tif")
    _write_raster(height, grid, folder / "elevation.tif")
    for name, layer in (town.areas | {"street_names": town.street_names}).items():
        layer.to_file(folder / f"{name}.geojson", COORDINATE_PRECISION=1)
    for name, text in TEXTS.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "study.toml"


def ensure_sample_town(folder: Path) -> Path:
    """Write the town unless it is there already, perhaps edited. No file is ever replaced."""
    present = [name for name in FILES if (folder / name).exists()]
    if set(NEEDED) <= set(present):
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
