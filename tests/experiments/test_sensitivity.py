import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from typer.testing import CliRunner

from parcelca import InputError, Study
from parcelca.cli import app
from tests import towns

MUGICA = {"name": "mugica", "radius": 60}
ACCA = {"name": "acca", "learner": "logistic"}


def study(*experiments, model=MUGICA, make=towns.grid_study, **table):
    table = {"experiments": list(experiments) or None, "seeds": 3, "runs": 2} | table
    return make(model=model, sensitivity=table)


def rows(found):
    return found.table.set_index("variant")


@pytest.mark.parametrize("model", [MUGICA, ACCA], ids=["mugica", "acca"])
def test_dropping_the_one_real_driver_ranks_it_first(model):
    rng, shape = np.random.default_rng(1), (40, 40)
    drivers = {name: rng.normal(size=shape) for name in ("a", "b", "real", "c")}
    pull = drivers["real"] + 0.2 * rng.normal(size=shape)
    shares = {2000: 0.8, 2010: 0.7, 2020: 0.6}
    maps = {year: (pull > np.quantile(pull, q)) + towns.FIELD for year, q in shares.items()}
    found = towns.grid_study(
        maps,
        drivers={name: towns.raster(values) for name, values in drivers.items()},
        model=model,
        sensitivity={"experiments": ["drivers"], "seeds": 3, "runs": 2},
    ).sensitivity()
    dropped = found.table[found.table["experiment"] == "drivers"]
    assert dropped[["variant", "rank"]].iloc[0].tolist() == ["real", 1]
    assert dropped["fom_change_high"].iloc[0] < dropped["fom_change_low"].iloc[1:].min()


@pytest.mark.parametrize(
    ("experiment", "variant", "settings"),
    [
        ("drivers", "slope", {"drivers": {}}),
        ("neighbourhood", "5 x 5 cells", {"model.window": "moore", "model.window_size": 5}),
        (
            "schedule",
            "ACA, alpha 0.5",
            {"model.schedule": "alpha_asynchronous", "model.alpha": 0.5},
        ),
        ("selection", "ACCA, highest", {"model.selection": "highest"}),
    ],
)
def test_a_variant_is_the_study_run_with_that_setting(experiment, variant, settings):
    original = study(experiment, model=ACCA, alphas=[0.5])
    seeds = original.sensitivity().seeds.set_index(["variant", "seed"])
    free = {"model.compete_freely": experiment in ("schedule", "selection")}
    alone = original.with_settings(
        settings | free | {"run.seed": 2, "model.seed": 2, "run.runs": 2}
    ).run()
    assert seeds.loc[(variant, 2), "fom"] == pytest.approx(alone.runs["fom"].mean())


def test_intervals_are_those_of_scipys_paired_test():
    found = study("surface").sensitivity()
    by_seed = found.seeds.pivot(index="seed", columns="variant", values="fom")
    expected = stats.ttest_rel(by_seed["normal"], by_seed["fitted"]).confidence_interval()
    noise = rows(found).loc["normal"]
    assert (noise["fom_change_low"], noise["fom_change_high"]) == pytest.approx(tuple(expected))
    assert noise["fom_change"] < 0


def test_the_studys_own_cell_size_changes_nothing_and_a_hopeless_one_is_left_out():
    found = study("cell_size", make=towns.parcel_study, cell_sizes=[50, 200, 9_000]).sensitivity()
    table = rows(found)
    assert table.loc["50 m", "fom_change"] == pytest.approx(0, abs=1e-9)
    assert table.loc["200 m", "fom_change"] < 0
    assert "9000 m" not in table.index
    assert any("'9000 m'" in note and "smaller cells" in note for note in found.notes)


def test_workers_do_not_change_the_table():
    one, many = (study(alphas=[0.5]).sensitivity(workers=workers) for workers in (1, 3))
    assert_frame_equal(one.table, many.table, check_exact=True)
    assert len(one.plot().axes) == 12


def test_without_a_later_map_the_scores_are_marked_in_sample(capsys):
    maps, slope = towns.town()
    del maps[2020]
    forecast = {"model": MUGICA, "demand": {"gain_ha": {"houses": 5}}}
    table = {"experiments": ["drivers"], "seeds": 2}
    towns.grid_study(maps, slope, sensitivity=table, **forecast).sensitivity().summary()
    assert "in-sample on 2000 to 2010" in capsys.readouterr().out
    del maps[2000]
    with pytest.raises(InputError, match="two maps"):
        towns.grid_study(maps, slope, run={"simulate": [2010, 2020]}, **forecast).sensitivity()


def test_a_model_that_cannot_run_is_refused():
    with pytest.raises(InputError, match="no chance of being active"):
        study("drivers", model=MUGICA | {"synchrony": 0.5}).sensitivity()


def test_the_command_keeps_names_as_text(tmp_path):
    name = "@<i>$a^$"
    sets = [f'drivers."{name}".shape=area', "sensitivity.seeds=2", "sensitivity.runs=1"]
    sets += ['sensitivity.experiments=["drivers", "cell_size"]', "sensitivity.cell_sizes=[100]"]
    arguments = ["sensitivity", str(towns.SAMPLE), "--model", "mugica", "--out", str(tmp_path)]
    arguments += [f"--set={setting}" for setting in sets]
    assert CliRunner().invoke(app, [*arguments, "--quiet"], catch_exceptions=False).output == ""
    table = pd.read_csv(tmp_path / "sensitivity.csv")
    drivers = {*Study.from_file(towns.SAMPLE).settings.drivers, f"'{name}"}
    assert set(table["variant"]) == {"as in the study", "100 m", *drivers}
    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/svg") == 2
    assert "<i>" not in page
