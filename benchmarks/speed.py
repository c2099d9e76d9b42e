"""Print the table of docs/performance.md. Wall time on all cores, with kernels compiled."""

import os
import platform

import shapely
from yardsticks import data_folder, easthampton_lots, f_seconds, q_seconds, seconds

from parcelca import ParcelSpace, Study
from parcelca.analysis.ensemble import run_ensemble
from parcelca.study.demand import requested_change
from parcelca.study.inputs import read_inputs
from parcelca.study.pipeline import evidence_of, simulation_of, validation_of


def more_runs(data, name, model, runs):
    """Seconds for so many runs with their scores, once the model is fitted."""
    study = Study.from_file(data / name / "study.toml", {"model": {"name": model}})
    settings = study.settings
    inputs = read_inputs(settings, study.folder)
    request = requested_change(settings, inputs, [])
    fit = settings.model.fit(evidence_of(settings, inputs, request))
    simulation = simulation_of(settings, inputs, fit.rule(inputs.conditions), request)
    score = validation_of(settings, inputs).scores
    return seconds(lambda: run_ensemble(simulation, runs, 1, score=score), repeats=2)


def shapely_graph(lots, radius):
    a, b = shapely.STRtree(lots).query(lots, predicate="dwithin", distance=radius)
    return shapely.distance(lots[a[a != b]], lots[b[a != b]])


def main():
    data = data_folder(__doc__)
    q, f = q_seconds(data), f_seconds(data)
    print(f"{platform.machine()}, {os.cpu_count()} cores; Q = {q:.2f} s, F = {f:.2f} s\n")
    print("| Job | Seconds | Against the yardstick |\n|---|--:|--:|")
    lots = easthampton_lots(data)
    ours = seconds(lambda: ParcelSpace(lots).neighbourhood(250))
    theirs = seconds(lambda: shapely_graph(lots.geometry.to_numpy(), 250), repeats=1)
    print(f"| Neighbour graph, Easthampton, 250 m | {ours:.2f} | {theirs / ours:.0f}x shapely |")
    for model in ("mugica", "acca"):
        taken = more_runs(data, "easthampton", model, 1000)
        print(f"| 1,000 more `{model}` runs, Easthampton | {taken:.2f} | {taken / q:.2f} Q |")
    taken = more_runs(data, "wuhan", "acca", 1)
    print(f"| One more `acca` run, Wuhan | {taken:.2f} | {taken / f:.1f} F |")


if __name__ == "__main__":
    main()
