import json
import re
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.ndimage import convolve
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from parcelca import GridSpace, InputError, Study
from parcelca.cli import app
from parcelca.engine.inputs import Rule
from parcelca.experiments.search import design_of
from parcelca.experiments.trials import JOURNAL, CrossValidation
from parcelca.experiments.versions import model_with
from parcelca.factors.regression import Suitability
from parcelca.models import MODELS
from parcelca.models.model import Binding
from parcelca.models.mugica import Mugica
from tests import towns

MUGICA = {"name": "mugica"}
GRID = {"space": {"radius": [0, 60, 120], "curves": ["A", "D"]}, "runs": 2, "folds": 2}
OPTUNA = GRID | {
    "method": "optuna",
    "trials": 14,
    "space": {"radius": {"low": 0, "high": 150}, "alpha": {"low": 0.1, "high": 1.0}},
    "folds": 1,
}
searches = pytest.mark.parametrize("table", [GRID, OPTUNA], ids=["grid", "optuna"])


def study(table=GRID, maps=None, slope=None, **changes):
    return towns.grid_study(maps, slope, **{"model": MUGICA, "calibrate": table} | changes)


def planted(radius, shape=(44, 44)):
    """Each year the fields with the greatest share of houses within `radius` are built on."""
    rng = np.random.default_rng(3)
    gap = (abs(np.mgrid[-9:10, -9:10]) - 1).clip(0) * 50
    near = (np.hypot(*gap) <= radius) * 1.0
    near[9, 9] = 0
    built = rng.random(shape) < 0.15
    maps = {2000: built + towns.FIELD}
    for _ in range(4):
        share = convolve(built * 1.0, near, mode="constant")
        share /= convolve(np.ones(shape), near, mode="constant")
        built.flat[np.argsort(-share * ~built, axis=None)[:30]] = True
    return maps | {2004: built + towns.FIELD}


@pytest.mark.parametrize("radius", [50, 150])
def test_a_planted_radius_is_found(radius):
    run = {"train": [2000, 2004], "simulate": [2000, 2004]}
    found = study({"runs": 2}, planted(radius), run=run).calibrate()
    assert found.best.settings.model.radius == radius
    assert found.metrics["later"] is None


@searches
def test_later_maps_change_no_trial(table):
    maps, slope = towns.town()
    scrambled = np.random.default_rng(0).permutation(maps[2020].ravel()).reshape(slope.shape)
    scrambled[:6] = towns.WORKS  # So that the totals differ too.
    honest = study(table, maps, slope).calibrate()
    other = study(table, maps | {2020: scrambled}, slope).calibrate()
    assert_frame_equal(honest.table, other.table)
    assert honest.best.settings.model == other.best.settings.model
    assert honest.metrics["later"]["winner"]["fom"] != other.metrics["later"]["winner"]["fom"]


def test_the_later_score_is_that_of_running_the_winner():
    found = study().calibrate()
    later = found.metrics["later"]
    assert later["winner"] == found.best.run().metrics
    assert later["uncalibrated"] == study().run().metrics
    assert found.table.loc[found.table["best"], "fom"].item() == found.table["fom"].max()


def test_a_trial_without_folds_is_a_run_over_the_training_years():
    found = study(GRID | {"folds": 1}).calibrate()
    alone = found.best.with_settings({"run.simulate": [2000, 2010], "run.runs": 2}).run()
    assert found.metrics["score"]["fom"] == pytest.approx(alone.runs["fom"].mean())


def test_a_forecast_is_tried_on_the_map_after_training():
    run = {"train": [2000, 2010], "simulate": [2020, 2040], "runs": 4, "seed": 1}
    found = study(run=run, demand={"gain_ha": {"houses": 5}}).calibrate()
    assert found.metrics["later"] == study().calibrate().metrics["later"]


def test_folds_give_no_reward_for_memorising(monkeypatch):
    def memorise(self, fit, evidence, outlook):
        seen = np.eye(evidence.scheme.size)[evidence.training.after] + 1e-6
        return Binding(Rule(lambda cells: seen[cells]))

    monkeypatch.setattr(Mugica, "bind", memorise)
    table = {"space": {"radius": [0]}, "runs": 1}
    assert study(table | {"folds": 1}).calibrate().table["fom"].item() > 0.99
    assert study(table).calibrate().table["fom"].item() < 0.1


@pytest.fixture
def scored(monkeypatch):
    """Counts the trials that are run, and interrupts the search at `limit`."""

    class Counter:
        count, limit = 0, None

    score = CrossValidation.score

    def counting(self, trial):
        if Counter.count == Counter.limit:
            Counter.count, Counter.limit = 0, None
            raise KeyboardInterrupt
        Counter.count += 1
        return score(self, trial)

    monkeypatch.setattr(CrossValidation, "score", counting)
    return Counter


def interrupt(search, folder, scored, after=5):
    scored.count, scored.limit = 0, after
    with pytest.raises(KeyboardInterrupt):
        search.calibrate(resume=folder, workers=1)


@searches
def test_an_interrupted_search_resumes_to_the_same_result(table, tmp_path, scored):
    whole = study(table).calibrate(workers=3)
    interrupt(study(table), tmp_path, scored)
    with (tmp_path / JOURNAL).open("a") as file:
        file.write('\n["cut short", {"fom": [0.')
    resumed = study(table).calibrate(resume=tmp_path, workers=1)
    assert scored.count == len(whole.table) - 5
    assert_frame_equal(resumed.table, whole.table, check_exact=True)
    assert_frame_equal(resumed.runs, whole.runs, check_exact=True)
    resumed.save(tmp_path, report=False)
    assert not (tmp_path / JOURNAL).exists()


@pytest.mark.parametrize("change", ["seed", "model", "runs", "folds", "driver", "map", "zoning"])
def test_the_record_of_another_search_is_not_used(change, tmp_path, scored):
    maps, slope = towns.town()
    other = {
        "seed": study().with_settings({"run.seed": 2}),
        "model": study().with_settings({"model.alpha": 0.9}),
        "runs": study(GRID | {"runs": 3}),
        "folds": study(GRID | {"folds": 1}),
        "driver": study(GRID, maps, -slope),
        "map": study(GRID, maps | {2010: maps[2020]}, slope),
        "zoning": study(zoning={"file": towns.raster((slope > 1) * 1), "protected": [1]}),
    }[change]
    interrupt(study(), tmp_path, scored)
    other.calibrate(resume=tmp_path, workers=1)
    assert scored.count == 6


@pytest.mark.parametrize("key", ["constraints.marsh", "homes.existing"])
def test_the_record_is_not_used_under_other_constraints_or_homes(key, tmp_path, scored):
    slope = towns.town()[1]
    base = study(homes={"class": "houses"})
    one, other = (base.with_settings({key: towns.raster((slope > s) * 1)}) for s in (0, 1))
    interrupt(one, tmp_path, scored)
    other.calibrate(resume=tmp_path, workers=1)
    assert scored.count == 6


def test_the_mugica_design_on_the_command_line(tmp_path):
    out, few = tmp_path / "deep" / "out", ["--set", "calibrate.runs=2", "--set", "run.runs=2"]
    few += ["--set", "zoning.protected_development.residential=0.2", "--set", "title=<b>$x^$"]
    arguments = ["calibrate", str(towns.SAMPLE), "--model", "mugica", "--out", str(out), *few]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    trials = pd.read_csv(out / "trials.csv")
    plain, random = trials[:224], trials[224:]
    assert plain[["curves", "accessibility", "radius"]].drop_duplicates().shape == (224, 3)
    assert (plain["disturbance"] == "off").all()
    assert random["alpha"].tolist() == pytest.approx(np.arange(1, 11) / 10)
    first = plain.loc[plain["gsa"].idxmax(), ["curves", "accessibility", "radius"]]
    assert (random[first.index] == first).all(axis=None)
    assert trials.index[trials["best"]].tolist() == [random["gsa"].idxmax()]

    # Without randomness no protected land is developed either.
    sample = Study.from_file(towns.SAMPLE, {"model": {**MUGICA, "disturbance": "off"}})
    settings = {f"model.{key}": value for key, value in json.loads(first.to_json()).items()}
    alone = sample.with_settings(settings | {"run.simulate": [2000, 2010], "run.runs": 1}).run()
    assert alone.runs["gsa"].item() == pytest.approx(plain["gsa"].max())

    later = json.loads((out / "calibration.json").read_text())["later"]
    assert Study.from_file(out / "best.toml").run().metrics["fom"] == later["winner"]["fom"]
    page = (out / "report.html").read_text()
    assert page.count("data:image/svg") == 2
    assert "<b>" not in page
    best_rule = max(rule["fom"] for rule in later["winner"]["baselines"].values())
    how = "beats" if later["winner"]["fom"] > best_rule else "does not beat"
    assert re.search(rf"It {how} the best simple rule, [a-z ]+ \({best_rule:.3f}\)", page)
    assert f"(curves = {first['curves']}, the best)" in page
    assert "growth simulation accuracy (GSA), is the share" in page
    with pytest.raises(InputError, match="would replace the calibration"):
        again = ["run", str(out / "best.toml"), "--out", str(out)]
        CliRunner().invoke(app, again, catch_exceptions=False)


def test_versions_share_one_graph_and_one_regression(monkeypatch):
    calls = []

    def count(owner, name):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(name) or work(*a, **k))

    count(GridSpace, "neighbourhood")
    count(Suitability, "fit")
    run = {"train": [2000, 2010], "simulate": [2000, 2010]}
    maps, slope = towns.town()
    del maps[2020]
    study(GRID | {"folds": 1}, maps, slope, run=run).calibrate(workers=2)
    assert sorted(calls) == ["fit", "neighbourhood", "neighbourhood"]  # One tells the patches.


def test_settings_that_cannot_go_together_are_recorded_and_passed_over():
    space = {"schedule": ["synchronous", "acca"], "alpha": [0.5], "weights": {"houses": [1, 2]}}
    model = {"name": "acca", "learner": "logistic"}
    found = study({"space": space, "runs": 1}, model=model).calibrate()
    assert found.table["refused"].notna().tolist() == [True, True, False, False]
    assert found.best.settings.model.schedule == "acca"
    assert found.best.settings.model.weights.keys() == {"houses"}
    assert len(found.plot().axes) == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"space": {"radios": [1]}}, "Did you mean 'radius'"),
        ({"space": {"radius": [10, -1]}}, "greater than or equal to 0"),
        ({"space": {"radius": []}}, "at least 1 item"),
        ({"space": {"radius": {"low": 0, "high": 9}}}, "list the values of 'radius'"),
        ({"space": {"name": ["acca"]}}, "--model"),
        ({"space": {"synchrony": [0.5]}}, "no version could be scored"),
    ],
)
def test_a_bad_search_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        study(table).calibrate()


def test_calibration_needs_observed_change():
    maps, slope = towns.town()
    with pytest.raises(InputError, match="nothing changed from 2000 to 2010"):
        study(GRID, maps | {2000: maps[2010]}, slope).calibrate()
    del maps[2000]
    with pytest.raises(InputError, match="two maps"):
        study(GRID, maps, slope, run={"simulate": [2010, 2020]}).calibrate()


def test_optuna_is_quiet_and_says_how_to_install_it(capfd, monkeypatch):
    found = study(OPTUNA).calibrate(progress=False)
    assert capfd.readouterr() == ("", "")
    assert found.table["radius"].between(0, 150).all()
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=r"pip install .\.\[optuna\]"):
        study(OPTUNA).calibrate()


def test_data_given_in_python_stays_out_of_best_toml(tmp_path):
    study().calibrate().save(tmp_path, report=False)
    text = (tmp_path / "best.toml").read_text()
    assert text.startswith("# Data that was given in Python")
    assert 'file = "<Raster>"' in text


@pytest.mark.parametrize("name", [name for name in MODELS if name != "mugica"])
def test_every_default_search_is_of_settings_that_the_model_takes(name):
    settings = towns.grid_study(model={"name": name}).settings
    (stage,) = design_of(settings, []).stages
    for key, values in stage.space.items():
        assert len({str(model_with(settings, {key: value})) for value in values}) == len(values) > 1


def test_estimators_of_one_kind_are_different_versions(tmp_path):
    trees = [DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in (1, 6)]
    table = {"space": {"learner": trees}, "runs": 1, "folds": 1}
    found = study(table, model={"name": "learned"}).calibrate()
    assert found.table["fom"].nunique() == 2
    saved = json.loads((found.save(tmp_path, report=False) / "calibration.json").read_text())
    assert saved["settings"]["learner"] in map(repr, trees)
