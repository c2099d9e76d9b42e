"""What the benchmarks share: their command line, tables, clock and real studies."""

import argparse
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from scipy.ndimage import uniform_filter

from parcelca import Study

SAMPLE = Path(__file__).parents[1] / "sample_data" / "study.toml"
DOWNLOADS = {
    "Easthampton": "raw_massgis/easthampton.zip",
    "Southampton": "raw_massgis/southampton.zip",
    "Lebanon": "raw_lebanon/parcels.gpkg",
}
STARTS = (2000, 2010)


def read_arguments(description, parts=(), on_request=()):
    """The folder of the real studies, and the functions among `parts` that are to be run."""
    parser = argparse.ArgumentParser(description=description)
    default = Path(__file__).parents[2] / "shared" / "data"
    parser.add_argument("data", nargs="?", type=Path, default=default, help="the real studies")
    by_name = {part.__name__: part for part in (*parts, *on_request)}
    if by_name:
        parser.add_argument("--only", nargs="+", choices=by_name, help="the tables to print")
    arguments = parser.parse_args()
    if not (arguments.data / "easthampton").is_dir():
        parser.exit(0, f"Skipped: the real studies are not in {arguments.data}.\n")
    names = getattr(arguments, "only", None)
    return arguments.data.absolute(), [by_name[name] for name in names] if names else parts


def print_row(*cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_heading(*names):
    print()
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))


def cpu_seconds(job, repeats=1):
    """The least of several tries."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)


def easthampton_lots(data):
    parcels = gpd.read_file(data / "easthampton" / "parcels.gpkg")
    return parcels[parcels["use_2000"] != "road"]


@cache
def time_pairs_job(data):
    lots = easthampton_lots(data).geometry.to_numpy()
    return cpu_seconds(lambda: shapely.STRtree(lots).query(lots, "dwithin", distance=250), 2)


def time_filter_job(data):
    with rasterio.open(data / "wuhan" / "lu_2010.tif") as file:
        land_use = file.read(1)
    masks = [(land_use == code).astype(np.float32) for code in range(1, 8)]
    return cpu_seconds(lambda: [uniform_filter(mask, 3) for mask in masks], 2)


def print_library_jobs(data):
    """Two fixed jobs, by which times carry over between machines."""
    pairs, means = time_pairs_job(data), time_filter_job(data)
    print_heading("Library job", "Seconds")
    print_row(
        "shapely's `STRtree.query` finds all pairs of Easthampton's parcels within 250 m",
        f"{pairs:.2f}",
    )
    print_row(
        "scipy's `uniform_filter` takes the 3 x 3 mean of Wuhan's seven classes", f"{means:.2f}"
    )


def draft_study(data, *towns):
    """What `parcelca init` makes of the towns' downloads."""
    with TemporaryDirectory() as folder:
        files = (data / DOWNLOADS[town] for town in towns)
        draft = Study.from_layers(*files, save_as=Path(folder, "study.toml"))
    return Study(folder=data, **draft.settings.tables)


def hindcast_from(start, draft, earlier_maps=1):
    """The draft, moved to the ten years from `start`."""
    source = next(iter(draft.settings.tables["land_use"].values()))
    # As in a forecast's own test, so that land which no street reaches is scored too.
    tables = {key: table for key, table in draft.settings.tables.items() if key != "homes"}
    return Study(folder=draft.folder, **tables).with_settings(
        {
            "land_use": dict.fromkeys(range(start - 10 * earlier_maps, start + 11, 10), source),
            "run.simulate": [start, start + 10],
        }
        # The draft lists the zones that each class had reached by its own, later, start.
        | ({"zoning.only": {}} if draft.settings.zoning else {})
    )
