"""Two fixed jobs that times are quoted against, so that they carry over between machines."""

import argparse
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from scipy.ndimage import uniform_filter


def data_folder(description):
    """The folder with the real studies, from the command line."""
    parser = argparse.ArgumentParser(description=description)
    default = Path(__file__).parents[2] / "shared" / "data"
    parser.add_argument("data", nargs="?", type=Path, default=default, help="the real studies")
    folder = parser.parse_args().data
    if not (folder / "easthampton").is_dir():
        parser.exit(0, f"Skipped: the real studies are not in {folder}.\n")
    return folder


def seconds(job, repeats=3):
    """The least wall time of several tries."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def easthampton_lots(data):
    parcels = gpd.read_file(data / "easthampton" / "parcels.gpkg")
    return parcels[parcels["use_2000"] != "road"]


def q_seconds(data):
    """Q: shapely finds all pairs of Easthampton's parcels within 250 m."""
    lots = easthampton_lots(data).geometry.to_numpy()
    return seconds(lambda: shapely.STRtree(lots).query(lots, predicate="dwithin", distance=250))


def f_seconds(data):
    """F: scipy takes the 3 x 3 mean of each of Wuhan's seven classes."""
    with rasterio.open(data / "wuhan" / "lu_2010.tif") as file:
        land_use = file.read(1)
    masks = [(land_use == code).astype(np.float32) for code in range(1, 8)]
    return seconds(lambda: [uniform_filter(mask, size=3) for mask in masks])
