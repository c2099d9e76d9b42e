"""Print the tables of docs/performance.md: wall time on all cores, with the kernels compiled."""

import os
import platform
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import shapely
from libpysal.graph import Graph
from tiled import tiled_grid, tiled_parcels
from yardsticks import data_folder, easthampton_lots, f_seconds, q_seconds, seconds

from parcelca import ParcelSpace, Study
from parcelca.analysis.ensemble import run_ensemble
from parcelca.io.inputs import read_inputs
from parcelca.models import MODELS

# A child's peak counts its parent's memory at the fork, so a small process starts and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "parcelca", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*names):
    print()
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def command(*arguments):
    """Seconds and peak gigabytes of a whole command."""
    with TemporaryDirectory() as out:
        words = [sys.executable, "-c", MEASURE, *map(str, arguments), "--out", out, "--quiet"]
        began = time.perf_counter()
        peak = int(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)
        return time.perf_counter() - began, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def more_runs(path, model, runs):
    """Seconds for so many runs with their scores, once the model is fitted."""
    fitted = Study.from_file(path, {"model": {"name": model}}).fit(progress=False)
    simulation, score = fitted.simulation(), fitted.validation.scores
    simulation.run(0)
    return seconds(lambda: run_ensemble(simulation, runs, 1, score=score), repeats=1)


def shapely_graph(lots, radius):
    a, b = shapely.STRtree(lots).query(lots, predicate="dwithin", distance=radius)
    return shapely.distance(lots[a[a != b]], lots[b[a != b]])


def networkx_costs(roads):
    graph = nx.Graph()
    metres = roads.segment_costs(in_seconds=False).tolist()
    graph.add_weighted_edges_from(zip(*roads.ends.T.tolist(), metres, strict=True))
    return nx.multi_source_dijkstra_path_length(graph, set(roads.targets.tolist()))


def against_libraries(data):
    heading("On Easthampton", "Seconds", "The library's", "Times as fast")
    lots = easthampton_lots(data)
    valid = lots.set_geometry(lots.make_valid())

    def compare(job, ours, theirs, repeats=1):
        own, other = seconds(ours), seconds(theirs, repeats)
        row(job, f"{own:.3g}", f"{other:.3g}", f"{other / own:.0f}")

    for radius in (250, 500):
        compare(
            f"Pairs and distances within {radius} m; shapely's `dwithin` and `distance`",
            lambda r=radius: ParcelSpace(lots).neighbourhood(r),
            lambda r=radius: shapely_graph(lots.geometry.to_numpy(), r),
        )
    compare(
        "Pairs within 250 m; libpysal's fuzzy contiguity, which gives no distances",
        lambda: ParcelSpace(lots).neighbourhood(250),
        lambda: Graph.build_fuzzy_contiguity(valid, buffer=125),  # It buffers both parcels.
    )
    study = Study.from_file(data / "easthampton" / "study.toml")
    roads = read_inputs(study.settings).conditions.roads
    compare(
        "Road distances to the targets; networkx's Dijkstra",
        lambda: roads.cost_to_target(in_seconds=False),
        lambda: networkx_costs(roads),
        repeats=3,
    )


def models(parcels, grid, q, f):
    heading(
        "Model", "1,000 more runs, Easthampton", "One more run, Wuhan", "Whole `run`, Easthampton"
    )
    for model in MODELS:
        thousand, one = more_runs(parcels, model, 1000), more_runs(grid, model, 2) / 2
        whole, _ = command("run", parcels, "--model", model, "--set", "run.runs=10")
        row(f"`{model}`", f"{thousand / q:.2f} Q", f"{one / f:.1f} F", f"{whole / q:.1f} Q")


def commands(data, parcels, grid, q):
    heading("Whole command", "Seconds", "", "Peak GB")

    def measured(job, *arguments, against=None):
        taken, peak = command(*arguments)
        ratio = f"{taken / against:.1f} times a tenth" if against else f"{taken / q:.1f} Q"
        row(job, f"{taken:.1f}", ratio, f"{peak:.2f}")
        return taken

    measured("`run`, Easthampton, `learned`, 100 runs", "run", parcels, "--model", "learned")
    measured("`calibrate`, Easthampton, `mugica`", "calibrate", parcels)
    measured("`sensitivity`, Easthampton, `mugica`", "sensitivity", parcels)
    measured("`compare`, Easthampton, `mugica`, 50 m", "compare", parcels, "--cell-size", 50)
    wuhan = measured("`run`, Wuhan, `acca`, 10 runs", "run", grid)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as apart:

        def tiled(how, name, *shape):
            return apart.submit(how, data / name, Path(folder, f"{name}{shape}"), *shape).result()

        measured("`run`, 53 million cells", "run", tiled(tiled_grid, "wuhan", 2, 5), against=wuhan)
        job = "`run`, 98,780 parcels, `mugica`, 100 runs"
        tenth = measured(job, "run", tiled(tiled_parcels, "easthampton", 1, 11))
        million = tiled(tiled_parcels, "easthampton", 10, 11)
        measured("`run`, 987,800 parcels", "run", million, against=tenth)


def main():
    data = data_folder(__doc__)
    parcels, grid = (data / name / "study.toml" for name in ("easthampton", "wuhan"))
    q, f = q_seconds(data), f_seconds(data)
    print(f"{platform.machine()}, {os.cpu_count()} cores; Q = {q:.2f} s, F = {f:.2f} s")
    against_libraries(data)
    models(parcels, grid, q, f)
    commands(data, parcels, grid, q)


if __name__ == "__main__":
    main()
