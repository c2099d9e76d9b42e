"""Print the tables of docs/performance.md on the default model's runs, and on what homes cost."""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from common import (
    cpu_seconds,
    draft_study,
    print_heading,
    print_row,
    read_arguments,
    time_filter_job,
    time_pairs_job,
)
from speed import ONE_THREAD, measure_study
from tiled import tiled_parcels

from parcelca import Raster, Study
from parcelca.analysis.ensemble import run_ensemble
from parcelca.runtime.threads import using_workers

LEARNED = {"model": {"name": "learned"}}


def more_runs(data):
    pairs, mean = time_pairs_job(data), time_filter_job(data)
    print_heading("More runs of `learned`", "Seconds", "Times the library job")
    # Over three years, Wuhan's surroundings are not measured again.
    longer = {"run.simulate": [2010, 2016], "demand.source": "trend"}
    for title, name, changes, runs, library_job, library in (
        ("1,000 on Easthampton", "easthampton", {}, 1000, pairs, "shapely"),
        ("1 on Milan", "milan", {}, 1, mean, "scipy"),
        ("1 on Wuhan", "wuhan", {}, 1, mean, "scipy"),
        ("1 on Wuhan, over six years", "wuhan", longer, 1, mean, "scipy"),
    ):
        study = Study.from_file(data / name / "study.toml", LEARNED | changes)
        simulation = study.fit(**ONE_THREAD).simulation()
        simulation.run(0)
        taken = cpu_seconds(lambda s=simulation, n=runs: run_ensemble(s, n, 1), repeats=2)
        print_row(title, f"{taken:.2f}", f"{taken / library_job:.1f} ({library})")


def wetlands_over(bounds, crs, count):
    """Synthetic ponds and brooks that overlap, on about a tenth of the land."""
    rng, corners = np.random.default_rng(0), np.reshape(bounds, (2, 2))
    radius = (0.07 * np.prod(np.ptp(corners, axis=0)) / count / np.pi) ** 0.5
    ponds = shapely.buffer(shapely.points(rng.uniform(*corners, (count, 2))), radius)
    steps = rng.normal(0, radius, (count // 10, 20, 2)).cumsum(axis=1)
    brooks = shapely.linestrings(rng.uniform(*corners, (count // 10, 1, 2)) + steps)
    return gpd.GeoSeries(ponds, crs=crs), gpd.GeoSeries(brooks, crs=crs)


def homes(data):
    """From reading to the scores, without a forecast's test."""
    tables = draft_study(data, "Easthampton").settings.tables
    plain = {key: table for key, table in tables.items() if key != "homes"}
    forecast = {"run": {"simulate": [2024, 2044], "test": False}, "demand": {"source": "trend"}}
    plain = Study(folder=data, **plain | forecast)
    space = plain.space
    ponds, brooks = wetlands_over(space.bounds, space.projection.crs, 300)
    constraints = {"ponds": ponds, "brooks": {"file": brooks, "buffer": 30}}
    print_heading("Easthampton's zip, 100 runs", "Seconds", "With homes and constraints", "Ratio")
    for model in ("learned", "mugica"):
        study = plain.with_settings({"model": {"name": model}})
        fuller = study.with_settings({"homes": tables["homes"], "constraints": constraints})
        times = [cpu_seconds(lambda s=s: s.run(**ONE_THREAD), 2) for s in (study, fuller)]
        print_row(f"`{model}`", *(f"{t:.1f}" for t in times), f"{times[1] / times[0]:.2f}")


def open_classes(data):
    """Plum Island's open land, cut into stripes that are classes of their own."""
    maps, times = {}, []
    for year in (1985, 1991, 1999):
        with rasterio.open(data / "plum_island" / f"lu_{year}.tif") as file:
            maps[year], where = file.read(1, masked=True), (file.transform, file.crs)
    for count in (2, 20):
        stripes = 10 + np.indices(maps[1985].shape).sum(axis=0) // 7 % count
        land_use = {
            y: Raster(np.ma.where(m == 2, 2, stripes + 0 * m), *where) for y, m in maps.items()
        }
        classes = {f"open {k}": {"role": "open", "codes": [10 + k]} for k in range(count)}
        classes["built"] = {"role": "urban", "codes": [2]}
        run = {"simulate": [1991, 1999], "runs": 20}
        study = Study(cells=land_use[1985], land_use=land_use, classes=classes, run=run)
        times.append(cpu_seconds(lambda s=study: s.run(**ONE_THREAD), 2))
    print_heading("Plum Island, 20 runs", "2 open classes", "20", "Ratio")
    print_row("Seconds", *(f"{t:.1f}" for t in (*times, times[1] / times[0])))


def million_parcels(data):
    print_heading("`run` of `learned` with homes and constraints", "Seconds", "Peak GB")
    for name, across, down in (("98,780 parcels", 1, 11), ("987,800 parcels", 10, 11)):
        with TemporaryDirectory() as folder:
            study = Path(tiled_parcels(data / "easthampton", Path(folder, "tiled"), across, down))
            roads = gpd.read_file(study.with_name("roads.gpkg"))
            ponds, brooks = wetlands_over(roads.total_bounds, roads.crs, 600 * across * down)
            ponds.to_file(study.with_name("ponds.gpkg"))
            brooks.to_file(study.with_name("brooks.gpkg"))
            settings = {
                "model": '{ name = "learned" }',
                "run.runs": 100,
                "demand.homes": 500 * across * down,
                "constraints.ponds": "ponds.gpkg",
                "constraints.brooks": '{ file = "brooks.gpkg", buffer = 30 }',
            }
            options = [
                word for pair in settings.items() for word in ("--set", "{}={}".format(*pair))
            ]
            measure_study(name, "run", study, *options)


def main():
    data, parts = read_arguments(__doc__, [more_runs, homes, open_classes], [million_parcels])
    with using_workers(1):
        for part in parts:
            part(data)


if __name__ == "__main__":
    main()
