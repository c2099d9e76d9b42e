"""Large studies, made by laying copies of a real one side by side."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio


def tiled_parcels(source, folder, across, down):
    """Each copy has its own roads and targets."""
    folder.mkdir(parents=True)
    west, south, east, north = gpd.read_file(source / "parcels.gpkg").total_bounds
    shifts = [(i * (east - west), j * (north - south)) for i in range(across) for j in range(down)]
    for name in ("parcels.gpkg", "roads.gpkg", "centres.geojson"):
        layer = gpd.read_file(source / name)
        copies = [layer.set_geometry(layer.translate(*shift)) for shift in shifts]
        pd.concat(copies, ignore_index=True).to_file(folder / name)
    return shutil.copy(source / "study.toml", folder)


def tiled_grid(source, folder, across, down):
    folder.mkdir(parents=True)
    for path in source.glob("*.tif"):
        with rasterio.open(path) as file:
            values, profile = np.tile(file.read(1), (down, across)), file.profile
        size = dict(zip(("height", "width"), values.shape, strict=True))
        with rasterio.open(folder / path.name, "w", **profile | size, zlevel=1) as file:
            file.write(values, 1)
    return shutil.copy(source / "study.toml", folder)
