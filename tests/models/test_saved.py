"""Saved models: at home, in another town, and as files that are not what they should be."""

import io
import json
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

from parcelca import InputError
from parcelca.models import MODELS
from tests.towns import CLASSES, FIELD, SAMPLE, grid_study, parcel_study, town, town_parcels

FORMAT_1 = Path(__file__).with_name("format_1")
"""Fits of `home`, on a synthetic town, as the first release with saved models wrote them."""
SMALL = {"learned": {"learner": "forest"}, "classifier": {"generations": 10, "population": 20}}


def lots_of(seed, shape=(24, 24)):
    lots = town_parcels(*town(seed, shape))
    return lots.assign(
        zone=np.where(lots["slope"] > 0.5, "R1", "R2"), apn=[f"lot-{n}" for n in lots.index]
    )


def home(model, seed=0, shape=(24, 24), **tables):
    drivers = {"slope": {"column": "slope"}, "zone": {"column": "zone"}, "size": {"shape": "area"}}
    model = {"name": model, **SMALL.get(model, {})} if isinstance(model, str) else model
    study = parcel_study(lots_of(seed, shape), **{"drivers": drivers, "model": model} | tables)
    return study.with_settings({"cells.id": "apn"})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return cache(lambda model: home(model).fit().model.save(folder / f"{model}.parcelca"))


def elsewhere(path, **changes):
    """Another town, whose map of 2000 the study lacks."""
    study = home({"file": path}, seed=4, shape=(36, 40), run={"simulate": [2010, 2020], "runs": 8})
    return study.with_settings(
        {"land_use": {y: {"column": f"use_{y}"} for y in (2010, 2020)}} | changes
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_gives_the_identical_result_at_home(model, saved, monkeypatch):
    fresh, path = home(model).run(), saved(model)
    monkeypatch.setattr(MODELS[model], "fit", None)
    again = home({"file": path}).run()
    pd.testing.assert_frame_equal(again.cells, fresh.cells, check_exact=True)
    assert (again.metrics, again.notes) == (fresh.metrics, fresh.notes)
    assert {n: t.to_csv() for n, t in again.tables.items()} == {
        n: t.to_csv() for n, t in fresh.tables.items()
    }
    assert path.as_posix() in again.inputs.checksums


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_serves_a_town_with_one_map(model, saved):
    metrics = elsewhere(saved(model)).run().metrics
    assert metrics["validation"] == "out_of_time"
    assert metrics["fom"] > 2 * metrics["baselines"]["random"]["fom"]


@pytest.mark.parametrize("model", MODELS)
def test_the_order_of_classes_and_drivers_does_not_matter(model, saved):
    usual = elsewhere(saved(model))
    tables = {
        name: dict(reversed(usual.settings.tables[name].items())) for name in ("classes", "drivers")
    }
    scores = []
    for study in (usual, usual.with_settings(tables)):
        fitted = study.fit()
        scheme, rule = fitted.inputs.scheme, fitted.bind(fitted.inputs.conditions, []).rule
        fields = np.flatnonzero(fitted.inputs.start == scheme.number("field"))
        scores.append(rule.score(fields)[:, [scheme.number(name) for name in ("houses", "works")]])
        assert study.run().metrics["fom"] > 0.15
    np.testing.assert_array_equal(*scores)


def test_zone_names_of_one_town_mean_nothing_in_another(saved):
    def frequencies(**changes):
        swapped = lots_of(4, (36, 40)).replace({"zone": {"R1": "R2", "R2": "R1"}})
        studies = (
            elsewhere(saved("learned"), **changes | more) for more in ({}, {"cells.file": swapped})
        )
        return [study.run() for study in studies]

    one, other = frequencies()
    assert one.cells["freq_change"].equals(other.cells["freq_change"])
    assert any("another place: 'zone'" in note for note in one.notes)
    one, other = frequencies(**{"model.shared_categories": ["zone"]})
    assert not one.cells["freq_change"].equals(other.cells["freq_change"])


def test_what_is_missing_or_far_outside_is_said(saved):
    classes = {("farm" if name == "field" else name): entry for name, entry in CLASSES.items()}
    notes = (
        elsewhere(saved("mugica"), classes=classes, drivers={"tax": {"column": "slope"}})
        .check()
        .notes
    )
    for said in (
        "no open class 'farm', and takes it for 'field'",
        "lacks the model's driver 'slope'",
        "without 'tax'",
    ):
        assert sum(said in note for note in notes) == 1
    assert not any("'size'" in note for note in notes)  # It is measured from the parcels.
    steep = {"drivers.slope": lots_of(4, (36, 40))["slope"] + 100}
    assert any(
        "'slope' is far outside" in n for n in elsewhere(saved("mugica"), **steep).run().notes
    )


def test_a_model_that_cannot_serve_is_refused(saved):
    with pytest.raises(InputError, match="no dynamic class 'lake'"):
        elsewhere(saved("acca"), **{"classes.lake.role": "dynamic"}).run()
    with pytest.raises(InputError, match="which a grid lacks"):
        grid_study(model={"file": saved("learned")}).run()
    with pytest.raises(InputError, match="'significance' would need a new fit"):
        home({"file": saved("mugica"), "significance": 0.5})
    with pytest.raises(InputError, match="holds a fit of 'mugica'"):
        home({"file": saved("mugica"), "name": "acca"})
    with pytest.raises(InputError, match="cannot be fitted again"):
        home({"file": saved("mugica")}).calibrate()


def test_a_fit_on_later_years_is_not_called_out_of_time(saved):
    study = home({"file": saved("mugica")}, run={"simulate": [2000, 2010], "runs": 2})
    assert study.run().metrics["validation"] == "in_sample"


def test_a_forest_of_the_users_is_saved_and_another_learner_is_refused(tmp_path):
    fitted = home({"learner": RandomForestClassifier(5)}).fit()
    again = home({"file": fitted.model.save(tmp_path / "forest.parcelca")}).run()
    assert again.cells.equals(fitted.run().cells)
    with pytest.raises(InputError, match="cannot be saved"):
        home({"learner": GaussianNB()}).fit().model.save(tmp_path / "other.parcelca")
    assert [path.name for path in tmp_path.iterdir()] == ["forest.parcelca"]


@pytest.mark.parametrize("model", MODELS)
def test_the_file_holds_no_id_and_nothing_by_cell(model, saved):
    with zipfile.ZipFile(saved(model)) as archive:
        assert b"lot-" not in archive.read("model.json")
        arrays = [np.load(archive.open(n)) for n in archive.namelist() if n != "model.json"]
    assert arrays
    assert not any(24 * 24 in array.shape for array in arrays)


def rewritten(source, target, manifest=lambda content: content, array=lambda values: values):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        new.writestr("model.json", json.dumps(manifest(json.loads(old.read("model.json")))))
        for name in set(old.namelist()) - {"model.json"}:
            np.save(stream := io.BytesIO(), array(np.load(old.open(name))))
            new.writestr(name, stream.getvalue())
    return target


def test_a_file_that_is_no_model_of_this_release_gets_a_clear_error(saved, tmp_path, monkeypatch):
    def refusal(path):
        with pytest.raises(InputError) as error:
            home({"file": path}).run()
        assert path.name in str(error.value)
        return str(error.value)

    good, bad = saved("learned"), tmp_path / "bad.parcelca"
    assert "cannot be read" in refusal(bad)
    for content in (b"", good.read_bytes()[:-100], b"title = 'a study'"):
        bad.write_bytes(content)
        assert "cut short, damaged or no parcelca model" in refusal(bad)
    assert "no parcelca model" in refusal(rewritten(good, bad, lambda _: {"weights": []}))
    assert "Upgrade parcelca" in refusal(rewritten(good, bad, lambda m: m | {"format_version": 2}))
    for array in (
        lambda a: a.astype(object),
        lambda a: a[:1],
        lambda a: 2 * a if a.dtype == np.int32 else a,
    ):
        assert "damaged" in refusal(rewritten(good, bad, array=array))
    monkeypatch.setattr("parcelca.models.archive.MOST_BYTES", 10_000)
    assert "too large" in refusal(good)


@given(model=st.sampled_from(list(MODELS)), seed=st.integers(0, 10**6))
def test_a_model_with_one_value_changed_runs_or_is_refused(saved, tmp_path_factory, model, seed):
    rng = np.random.default_rng(seed)

    def damaged(node, depth=0):
        if not isinstance(node, dict | list) or not node or rng.random() < 0.1 * depth:
            return [None, -1, 10**6, "text", [], {}][rng.integers(6)]
        keys = list(node) if isinstance(node, dict) else range(len(node))
        key = (
            keys[rng.integers(len(keys))] if depth else rng.choice(["fit", "signature", "settings"])
        )
        node[key] = damaged(node[key], depth + 1)
        return node

    path = rewritten(saved(model), tmp_path_factory.mktemp("damaged") / "bad.parcelca", damaged)
    try:
        assert (
            home(
                {"file": path},
                run={"simulate": [2010, 2012], "runs": 1},
                demand={"gain_ha": {"houses": 2}},
            )
            .run()
            .cells["freq_change"]
            .sum()
            == 8
        )
    except InputError as error:
        assert "model" in str(error) or "drivers" in str(error)


def test_the_command_saves_a_model_and_replaces_no_other_file(parcelca, tmp_path):
    path, common = tmp_path / "town.parcelca", (SAMPLE, "--set", "run.runs=2", "--quiet")
    for _ in range(2):
        assert parcelca("fit", *common, "--model", "acca", "--out", path)[0] == 0
    for name, model in (
        ("saved", ("--set", f"model={{file='{path}'}}")),
        ("fresh", ("--model", "acca")),
    ):
        assert parcelca("run", *common, *model, "--no-report", "--out", tmp_path / name)[0] == 0
    saved, fresh = (tmp_path / name / "parcels.csv" for name in ("saved", "fresh"))
    status, _, errors = parcelca("fit", *common, "--out", saved)
    assert status == 2 and "is no model" in errors
    assert saved.read_text() == fresh.read_text()


@pytest.mark.parametrize("model", MODELS)
def test_files_of_format_1_open_and_score_as_they_did(model):
    fitted = home({"file": FORMAT_1 / f"{model}.parcelca"}).fit()
    rule = fitted.bind(fitted.inputs.conditions, []).rule
    expected = json.loads((FORMAT_1 / "scores.json").read_text())[model]
    fields = np.flatnonzero(lots_of(0)["use_2010"] == FIELD)[::40]
    np.testing.assert_allclose(rule.score(fields)[:, 1], expected, rtol=1e-3)
    metrics = fitted.run().metrics
    assert metrics["fom"] > 2 * metrics["baselines"]["random"]["fom"]
