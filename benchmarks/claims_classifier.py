"""Whether learnt rules reproduce a town as they did Rome, and how fast they run."""

import time

from yardsticks import data_folder, f_seconds, q_seconds

from parcelca import Study
from parcelca.study.demand import requested_change
from parcelca.study.inputs import read_inputs
from parcelca.study.pipeline import evidence_of, simulation_of


def study_of(data, name, changes):
    changes = {"model": {"name": "classifier"}} | changes
    return Study.from_file(data / name / "study.toml", changes)


def claims(data, name):
    study = study_of(data, name, {})
    metrics = study.run(progress=False).metrics
    random = metrics["baselines"]["random"]["fom"]
    print(f"{name}, out of time: fom {metrics['fom']:.3f}, random {random:.3f}")
    # As in the paper: the training period again, and the rules alone decide how much changes.
    again = {"run.simulate": list(study.settings.train), "demand": {"source": "none"}}
    for selection, runs in (("highest", 1), ("roulette", 50)):
        changes = again | {"model.selection": selection, "run.runs": runs}
        result = study_of(data, name, changes).run(progress=False)
        cells = result.cells[result.cells["start"].isin(result.tables["rules"]["from"])]
        start, observed, simulated = (cells[c] for c in ("start", "observed", "simulated"))
        hectares = result.metrics["agreement_ha"]
        both = hectares["hit"] + hectares["wrong_hit"]
        print(
            f"  in-sample, {selection}: {(simulated != observed).mean():.1%} of cells wrong, "
            f"{(start != observed).mean():.1%} if nothing changes; fom {result.metrics['fom']:.3f};"
            f" {both + hectares['false_alarm']:.0f} ha change, really {both + hectares['miss']:.0f}"
        )
    rules = result.tables["rules"]
    print(f"  {len(rules)} rules, the strongest: {rules['rule'][0]}")


def speed(data, name, runs):
    """CPU seconds of the fit and of one more run."""
    study = study_of(data, name, {})
    settings, inputs = study.settings, read_inputs(study.settings, study.folder)
    request = requested_change(settings, inputs, [])
    began = time.process_time()
    fit = settings.model.fit(evidence_of(settings, inputs, request))
    fitted = time.process_time()
    simulation = simulation_of(settings, inputs, fit.rule(inputs.conditions), request)
    ready = time.process_time()
    for number in range(runs):
        simulation.run(1, number)
    return fitted - began, (time.process_time() - ready) / runs


if __name__ == "__main__":
    data = data_folder(__doc__)
    for name in ("easthampton", "plum_island"):
        claims(data, name)
    fit, run = speed(data, "easthampton", 200)
    print(f"easthampton: fit {fit:.1f} s, 1,000 runs {1000 * run / q_seconds(data):.2f} Q of CPU")
    fit, run = speed(data, "wuhan", 1)
    print(f"wuhan: fit {fit:.1f} s, a run {run / f_seconds(data):.1f} F of CPU")
