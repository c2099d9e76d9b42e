"""What holds for any small town, any class scheme and any demand, under every model."""

import copy
import tomllib
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import shapely
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from parcelca import InputError, Study
from parcelca.models import MODELS
from tests.io.reading.street import USES, street
from tests.towns import parcels, raster, write_raster

NAMES = list("abcde")
OTHER_NAMES = ["zone 9", "Ünbuilt", "=x", "a", "0"]
OTHER_CODES = np.array([700, 0, 255, 3, 1])
ROLES = st.sampled_from(["dynamic", "open", "urban", "fixed", "ignored"])


@st.composite
def towns(draw):
    """Class 0 gives land and class 1 takes it, so that something can happen."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.integers(1, 9)), draw(st.integers(4, 9))
    roles = [draw(st.sampled_from(["dynamic", role])) for role in ("open", "urban")]
    roles += draw(st.lists(ROLES, max_size=3))
    before = rng.integers(len(roles), size=shape) * (rng.random(shape) < 0.6)
    is_new = rng.random(shape) < draw(st.sampled_from([0.3, 0.1, 0]))
    takers = [k for k, role in enumerate(roles) if role == "urban" or k == 1]
    shares = st.sampled_from([0.1, 0.3, 0, 2])
    return {
        "roles": roles,
        "maps": (before, np.where(is_new, rng.choice(takers, shape), before)),
        "edges": [np.cumsum(rng.uniform(10, 90, size + 1)) for size in shape],
        "on_parcels": draw(st.booleans()),
        "driver": rng.normal(size=shape) * draw(st.sampled_from([1, 1e9, 0])),
        "zone": np.append([0, 1, 2], rng.integers(3, size=before.size - 3)).reshape(shape),
        "gain_ha": {k: draw(shares) * before.size / 4 for k in takers},
    }


def study_of(town, model, names, codes):
    layers = {"2000": codes[town["maps"][0]], "2010": codes[town["maps"][1]]}
    layers |= {name: town[name] for name in ("driver", "zone")}
    if town["on_parcels"]:
        y, x = np.meshgrid(*town["edges"], indexing="ij")
        boxes = shapely.box(x[:-1, :-1], -y[1:, 1:], x[1:, 1:], -y[:-1, :-1]).ravel()
        cells = parcels(boxes, **{name: values.ravel() for name, values in layers.items()})
        sources = {name: {"column": name} for name in layers}
    else:
        sources = {name: {"file": raster(values)} for name, values in layers.items()}
        cells = sources["2010"]
    return Study(
        cells=cells,
        land_use={year: sources[str(year)] for year in (2000, 2010)},
        classes={
            names[k]: {"role": role, "codes": int(codes[k])} for k, role in enumerate(town["roles"])
        },
        drivers={"it": sources["driver"]},
        zoning=sources["zone"] | {"protected": [0], "only": {names[1]: [1]}},
        model={"name": model},
        demand={"gain_ha": {names[k]: ha for k, ha in town["gain_ha"].items()}},
        run={"simulate": [2010, 2017], "runs": 3},
    )


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=8)
@given(town=towns())
def test_area_constraints_frequencies_and_names(model, town):
    result = study_of(town, model, NAMES, np.arange(1, 6)).run()
    cells, roles, zone = result.cells, np.array(town["roles"]), town["zone"].ravel()
    hectares = cells.area.to_numpy() / 1e4 if town["on_parcels"] else np.full(len(cells), 0.25)
    start, end = town["maps"][1].ravel(), pd.Index(NAMES).get_indexer(cells["simulated"])
    frequency = cells[[f"freq_{name}" for name in NAMES[: len(roles)]]].to_numpy()
    assert ((frequency >= 0) & (frequency <= 1)).all()
    assert frequency.sum(axis=1) == pytest.approx(1)
    assert cells["freq_change"].to_numpy() == pytest.approx(1 - frequency[range(len(start)), start])

    may_change = np.isin(roles[start], ["dynamic", "open"]) & (zone != 0)
    allowed = np.outer(may_change, np.isin(roles, ["dynamic", "urban"]))
    allowed[:, 1] &= zone == 1
    allowed[range(len(start)), start] = True
    assert not frequency[~allowed].any()
    assert allowed[range(len(end)), end].all()

    gained = np.bincount(end, hectares, len(roles)) - np.bincount(start, hectares, len(roles))
    allocated = result.demand.groupby("class")["allocated_ha"].sum()
    for k, asked in town["gain_ha"].items():
        assert gained[k] == pytest.approx(allocated.get(NAMES[k], 0), abs=1e-3)
        assert gained[k] <= asked + hectares.max()

    renamed = study_of(town, model, OTHER_NAMES, OTHER_CODES).run().cells
    assert list(pd.Index(OTHER_NAMES).get_indexer(renamed["simulated"])) == list(end)
    assert (renamed[[f"freq_{n}" for n in OTHER_NAMES[: len(roles)]]].to_numpy() == frequency).all()


STUDY = """
title = "Street"
crs = "EPSG:32631"
cells = { file = "lots.gpkg", id = "lot", split_above_ha = 0.5 }
classes = { vacant.role = "open", house = { role = "urban", codes = ["house"] }, "forêt" = {} }
roads = { file = "roads.gpkg", speed = 30, targets = "roads.gpkg" }
zoning = { column = "zone", protected = ["b"], only.house = ["a"] }
model = { name = "mugica", radius = 100, weights.house = 1 }
demand = { gain_ha.house = 0.4 }
run = { train = [2010, 2020], simulate = [2020, 2025], runs = 2, seed = 1 }
scenarios.more = { demand.file = "demand.csv", changes.2023.zoning.protected = [] }
[land_use]
2010 = { column = "use", year_built = "built", before = "vacant" }
2020 = { column = "use" }
[drivers]
height = { file = "height.tif", band = 1, nodata = -1, categorical = false }
zone = { file = "lots.gpkg", layer = "lots", column = "zone", encoding = "utf-8" }
near = { distance_to = "roads.gpkg", crs = "EPSG:32631" }
size = { shape = "area" }
"""
DEMAND = "year,class,gain_ha\n2023,house,0.2\n2025,house,0.4\n"
ODD_VALUES = [
    *("", " ", ".", "use", "built", "house", "geometry", "x" * 300, "\0", "EPSG:4326", "EPSG:4978"),
    *("lots.gpkg", "roads.gpkg", "height.tif", "demand.csv", 0, 1, -1, 2020, 2**62, 1e-9, 1e300),
    *(float("nan"), True, [], [[]], [2025, 2020], ["a", 1], {}, {"file": 1}, {"house": {}}),
]


def keys_of(table, above=()):
    for key, value in table.items():
        yield *above, key
        if isinstance(value, dict):
            yield from keys_of(value, (*above, key))


def mutated(tables, key, change):
    tables = inner = copy.deepcopy(tables)
    with suppress(KeyError, TypeError, AttributeError, IndexError):  # An earlier change took it.
        for name in key[:-1]:
            inner = inner[name]
        value = inner.pop(key[-1])
        if change == "misspelt":
            inner[f"{key[-1]}s"] = value
        elif change != "dropped":
            inner[key[-1]] = change
    return tables


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street")
    street(zone=list("aaaaab"), built=[0, 2015, 0, 0, 1990, 0]).to_file(folder / "lots.gpkg")
    parcels([shapely.LineString([(0, 5), (270, 5)])]).to_file(folder / "roads.gpkg")
    write_raster(folder / "height.tif", raster(np.arange(12.0).reshape(2, 6)))
    return folder


def outcome_of(folder, tables, demand=DEMAND):
    (folder / "study.toml").write_text(tomli_w.dumps(tables), encoding="utf-8")
    (folder / "demand.csv").write_text(demand, encoding="utf-8")
    try:
        return Study.from_file(folder / "study.toml").run().cells
    except InputError as error:
        return error


def is_result_or_clear_error(outcome):
    if isinstance(outcome, InputError):
        return all(len(problem.split()) > 3 for problem in outcome.problems)
    return len(outcome) and outcome["freq_change"].between(0, 1).all()


def test_the_study_runs_before_it_is_mutated(folder):
    assert list(outcome_of(folder, tomllib.loads(STUDY))["start"]) == USES


CHANGES = st.tuples(
    st.sampled_from(list(keys_of(tomllib.loads(STUDY)))),
    st.sampled_from(["dropped", "misspelt", *ODD_VALUES]),
)


@settings(max_examples=120)
@given(st.lists(CHANGES, min_size=1, max_size=2))
def test_a_mutated_study_ends_in_a_result_or_a_clear_error(folder, changes):
    tables = tomllib.loads(STUDY)
    for key, change in changes:
        tables = mutated(tables, key, change)
    assert is_result_or_clear_error(outcome_of(folder, tables))


@settings(max_examples=25)
@given(st.integers(0, len(DEMAND)), st.integers(0, 6), st.text(',;"\n\0-.e09 h', max_size=3))
def test_a_mutated_demand_table_ends_in_a_result_or_a_clear_error(folder, at, length, typed):
    demand = DEMAND[:at] + typed + DEMAND[at + length :]
    assert is_result_or_clear_error(outcome_of(folder, tomllib.loads(STUDY), demand))
