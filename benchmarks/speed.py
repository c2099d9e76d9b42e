"""Print the tables of docs/performance.md, in CPU seconds on one thread.

Run it twice after installing: the first time also compiles the kernels.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import shapely
from common import (
    DOWNLOADS,
    cpu_seconds,
    easthampton_lots,
    print_heading,
    print_library_jobs,
    print_row,
    read_arguments,
    time_pairs_job,
)
from libpysal.graph import Graph
from tiled import tiled_grid, tiled_parcels

from parcelca import ParcelSpace, Study
from parcelca.analysis.ensemble import run_ensemble
from parcelca.io.loading import read_inputs
from parcelca.models import MODELS
from parcelca.runtime.threads import using_workers
from parcelca.workshop.gestures import Pick, Sketch
from parcelca.workshop.ideas import Grow, RunUntil
from parcelca.workshop.session import Step, open_workshop
from parcelca.workshop.views import Asked, describe_view

# A child's peak counts its parent's memory at the fork, so a small process starts and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "parcelca", *sys.argv[1:]], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
ONE_THREAD = {"workers": 1, "progress": False}


def measure_command(job, *arguments):
    words = [sys.executable, "-c", MEASURE, *map(str, arguments), "--quiet"]
    taken, peak = map(float, subprocess.check_output(words).split())
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    print_row(job, f"{taken:.1f}", f"{gigabytes:.2f}")


def measure_study(job, *arguments):
    with TemporaryDirectory() as out:
        measure_command(job, *arguments, "--out", out, "--workers", 1)


def shapely_graph(lots, radius):
    a, b = shapely.STRtree(lots).query(lots, predicate="dwithin", distance=radius)
    return shapely.distance(lots[a[a != b]], lots[b[a != b]])


def networkx_costs(roads):
    graph = nx.Graph()
    metres = roads.segment_costs(in_seconds=False).tolist()
    graph.add_weighted_edges_from(zip(*roads.ends.T.tolist(), metres, strict=True))
    return nx.multi_source_dijkstra_path_length(graph, set(roads.targets.tolist()))


def libraries(data):
    print_heading("On Easthampton", "Seconds", "The library's", "Times as fast")
    lots = easthampton_lots(data)
    valid = lots.set_geometry(lots.make_valid())

    def compare(job, ours, theirs, repeats=1):
        own, other = cpu_seconds(ours, 3), cpu_seconds(theirs, repeats)
        print_row(job, f"{own:.3g}", f"{other:.3g}", f"{other / own:.0f}")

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


def fit_and_runs(path, model, runs):
    """Seconds to read and fit, and for so many more runs with their scores."""
    began = time.process_time()
    fitted = Study.from_file(path, {"model": {"name": model}}).fit(**ONE_THREAD)
    fit = time.process_time() - began
    simulation, score = fitted.simulation(), fitted.validation.scores
    simulation.run(0)
    more = cpu_seconds(lambda: run_ensemble(simulation, runs, 1, score=score))
    return f"{fit:.1f}", f"{more:.2f}"


def models(data):
    parcels, grid = (data / name / "study.toml" for name in ("easthampton", "plum_island"))
    print_heading("Model", "Easthampton: fit", "100 runs", "Plum Island: fit", "10 runs")
    for model in MODELS:
        print_row(f"`{model}`", *fit_and_runs(parcels, model, 100), *fit_and_runs(grid, model, 10))


def what_ifs(data):
    base = {"model": {"name": "learned"}, "run.runs": 20}
    study = Study.from_file(data / "easthampton" / "study.toml", base)
    fitted = study.fit(**ONE_THREAD)
    fitted.run(**ONE_THREAD)
    changes = {
        "Another demand": {"demand.gain_ha.residential": 150},
        "A later last year": {"run.simulate": [2000, 2020]},
        "A protected zone": {"zoning": {"column": "zoning", "protected": ["R80"]}},
        "A cost of conversion": {"model.cost": {"vacant": {"productive": 0.5}}},
    }
    print_heading("What-if", "`Study.run`", "`fitted.run`")
    for name, change in changes.items():
        fresh = cpu_seconds(lambda c=change: study.with_settings(c).run(**ONE_THREAD))
        # `Study.run` works out the scores, and `fitted.run` only when they are asked for.
        again = cpu_seconds(lambda c=change: fitted.run(c, **ONE_THREAD).metrics)
        print_row(name, f"{fresh:.1f}", f"{again:.1f}")


def edits_in(study, path, data):
    """From an edit to all that the page is sent, in seconds and in multiples of shapely's job."""

    def in_both_units(seconds):
        return f"{seconds:.2f} ({seconds / time_pairs_job(data):.2f})"

    with TemporaryDirectory() as out, open_workshop(study, path, Path(out), 1) as session:
        width, height = session.geometry.size
        shares = (0.2, 0.1), (0.6, 0.1), (0.6, 0.4), (0.2, 0.4)
        points = [(x * width, y * height) for x, y in shares]
        likeliest = session.finished()[1][0].result.columns["freq_change"].argmax()

        def sketch(**purpose):
            return Sketch(do="sketch", idea=1, purpose=purpose, points=points)

        edits = {
            "Protect an area": sketch(kind="protect"),
            "Protect a parcel": Pick(do="pick", idea=1, cell=likeliest),
            "Give an area a zone": sketch(kind="zone", zone="R5")
            if study.settings.zoning
            else None,
            "Give an area a density": sketch(kind="density", per_ha=20, redevelop=True),
            "Draw a road": sketch(kind="road"),
            "Place a centre": sketch(kind="centre") if study.settings.roads else None,
            "Half as much demand again": Grow(do="grow", idea=1, growth=1.5),
            "Five more years": RunUntil(do="until", year=study.settings.run.simulate[1] + 5),
        }
        for name, edit in edits.items():
            if edit:
                times = time_edit(session, edit)
                print_row(name, *map(in_both_units, times))
        area = {"constraints.drawn": session.geometry.frame.from_page([shapely.Polygon(points)])}
        # The first call also explains the model, which the workshop leaves out.
        for name in ("The first `fitted.run`, with that protected area", "A second one"):
            seconds = cpu_seconds(lambda: session.runner.fitted.run(area, **ONE_THREAD))
            print_row(name, "", in_both_units(seconds))


def time_edit(session, edit):
    """Until the first map, and until the last."""
    began, times, runner = time.process_time(), [], session.runner
    session.act(edit)
    for runs in (runner.steps[0], runner.steps[-1]):
        with runner.changed:
            runner.changed.wait_for(
                partial(runner.is_finished, session.history.board.case(1), runs)
            )
            json.dumps(describe_view(session, Asked()))
        times.append(time.process_time() - began)
    session.act(Step(do="undo"))
    session.finished()
    return times


def workshop(data):
    print_heading("Easthampton's zip", "First map", "100 runs")
    with TemporaryDirectory() as folder:
        path = Path(folder, "study.toml")
        study = Study.from_layers(data / DOWNLOADS["Easthampton"], save_as=path, until=2044)
        edits_in(study, path, data)


def large_workshop(data):
    print_heading("98,780 parcels", "First map", "100 runs")
    forecast = {"simulate": [2020, 2040], "test": False}
    changes = {"model": {"name": "learned"}, "run": forecast, "demand": {"source": "trend"}}
    with TemporaryDirectory() as folder:
        path = Path(tiled_parcels(data / "easthampton", Path(folder, "tiled"), 1, 11))
        edits_in(Study.from_file(path, changes | {"homes": {}}), path, data)


def download(data):
    print_heading("From Easthampton's zip", "Seconds", "Peak GB")
    with TemporaryDirectory() as folder:
        study, file = Path(folder, "study.toml"), data / DOWNLOADS["Easthampton"]
        measure_command("`init --until 2045`", "init", file, "--until", 2045, "--out", study)
        measure_study("`run`", "run", study)


def commands(data):
    parcels, grid = (data / name / "study.toml" for name in ("easthampton", "wuhan"))
    print_heading("Whole command", "Seconds", "Peak GB")
    measure_study("`calibrate`, Easthampton, `mugica`", "calibrate", parcels)
    measure_study("`sensitivity`, Easthampton, `mugica`", "sensitivity", parcels)
    measure_study("`compare`, Easthampton, `mugica`, 50 m", "compare", parcels, "--cell-size", 50)
    measure_study("`run`, Wuhan, `acca`, 10 runs", "run", grid)
    measure_tiled("`run`, 98,780 parcels, `mugica`, 100 runs", tiled_parcels, parcels, 1, 11)


def large(data):
    parcels, grid = (data / name / "study.toml" for name in ("easthampton", "wuhan"))
    print_heading("Whole command", "Seconds", "Peak GB")
    measure_tiled("`run`, 53 million cells, `acca`, 10 runs", tiled_grid, grid, 2, 5)
    measure_tiled("`run`, 987,800 parcels, `mugica`, 100 runs", tiled_parcels, parcels, 10, 11)


def measure_tiled(job, tile, study, across, down):
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as apart:
        tiled = apart.submit(tile, study.parent, Path(folder, "tiled"), across, down).result()
        measure_study(job, "run", tiled)


def main():
    usual = [download, what_ifs, workshop, models, commands, libraries]
    data, parts = read_arguments(__doc__, usual, on_request=[large, large_workshop])
    print_library_jobs(data)
    with using_workers(1):
        for part in parts:
            part(data)


if __name__ == "__main__":
    main()
