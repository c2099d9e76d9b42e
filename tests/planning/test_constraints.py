import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from parcelca import ParcelSpace
from parcelca.models import MODELS
from parcelca.space.cover import Cover, covered_together
from tests.planning.streets import Lot, indicator, run, street, street_study
from tests.towns import NORTH, WEST, grid_study, parcel_study, parcels, raster, squares, town

MARSH = shapely.Point(700, -600).buffer(330)
BROOK = shapely.LineString([(0, -100), (900, -800), (2000, -730)])
PARK = shapely.box(810, -1300, 1420, -680)
SLOPES = np.random.default_rng(0).uniform(0, 30, (45, 50))
CONSTRAINTS = {
    "marsh": parcels([MARSH, MARSH.centroid.buffer(100)]),
    "brook": {"file": parcels([BROOK]), "buffer": "100 ft"},
}
ZONING = {
    "file": parcels([shapely.box(0, -1800, 2000, 0), PARK], name=["town", "park"]),
    "column": "name",
    "protected": ["park"],
}
CLOSED = shapely.union_all([MARSH, BROOK.buffer(30.48, quad_segs=16), PARK])
CELLS = squares((36, 40)).translate(-WEST, -NORTH).to_numpy()


def hectares(shapes):
    return shapely.area(shapes) / 1e4


@pytest.mark.parametrize("study", [parcel_study, grid_study])
def test_overlapping_constraints_and_protection_leave_what_shapely_does(study):
    steep = {"file": raster(SLOPES, 40), "above": 25}
    tables = {"constraints": CONSTRAINTS | {"steep": steep}, "zoning": ZONING, "model": "acca"}
    found = run(study(**tables)).cells["buildable_ha"]
    pixels = squares(SLOPES.shape, 40).translate(-WEST, -NORTH)[SLOPES.ravel() > 25]
    left = shapely.difference(CELLS, shapely.union_all([CLOSED, *pixels]))
    assert np.allclose(found, hectares(left), atol=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_land_under_several_layers_counts_once(seed):
    rng, space = np.random.default_rng(seed), ParcelSpace(squares((4, 5)))
    centres = shapely.points(rng.uniform([WEST, NORTH - 200], [WEST + 250, NORTH], (3, 4, 2)))
    layers = shapely.buffer(centres, rng.uniform(5, 70, (3, 4)))
    shares = covered_together(space, [Cover.of_polygons(space, layer) for layer in layers])
    under = shapely.intersection(space.polygons, shapely.union_all(layers))
    assert shares == pytest.approx(shapely.area(under) / 2500, abs=2e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("study", [parcel_study, grid_study])
def test_only_buildable_land_meets_the_demand(study, model):
    flood = shapely.box(333, -1111, 1234, -222)
    indicators = {"flood": {"cover": parcels([flood])}}
    tables = {"constraints": CONSTRAINTS, "zoning": ZONING, "indicators": indicators}
    result = run(study(**tables, model=model, demand={"gain_ha": {"houses": 120}}))
    cells, left = result.cells, shapely.difference(CELLS, CLOSED)
    assert cells["freq_change"] @ hectares(left) == pytest.approx(120, rel=0.01)
    assert not cells["freq_change"][shapely.is_empty(left)].any()
    assert cells["freq_change"][(hectares(left) > 0.03) & (hectares(left) < 0.12)].any()
    in_flood = cells["freq_change"] @ hectares(shapely.intersection(left, flood))
    assert indicator(result, "flood", "ha")["mean"] == pytest.approx(in_flood, abs=1e-3)


def test_a_parcel_that_is_mostly_protected_gives_its_rest_in_the_zone_of_that():
    zones = [shapely.box(0, 0, 300, 30), shapely.box(0, 30, 300, 100)]
    zoning = {"file": parcels(zones, name=["A", "P"]), "column": "name", "protected": ["P"]}
    layer = street(Lot(50, 30, "houses"), Lot(100, 100))
    study = street_study(layer, zoning=zoning, demand={"gain_ha": {"houses": 0.3}})
    result = run(study.with_settings({"zoning.only.houses": ["A"]}))
    assert result.cells.loc[1, ["freq_change", "buildable_ha"]].tolist() == pytest.approx([1, 0.3])
    assert result.districts.set_index("district")["mean_ha"]["A"] == pytest.approx(0.3)


def test_a_hindcast_asks_for_buildable_hectares_and_scores_whole_parcels():
    strips = parcels([shapely.box(x, -1800, x + 20, 0) for x in range(0, 2000, 50)])
    whole, netted = (run(parcel_study(model="acca", constraints=c)) for c in ({}, {"wet": strips}))
    asked = [
        result.demand.set_index("class")["requested_ha"]["houses"] for result in (whole, netted)
    ]
    assert asked[1] == pytest.approx(0.6 * asked[0])
    assert netted.metrics["agreement_ha"] == pytest.approx(whole.metrics["agreement_ha"])


def test_a_constraint_can_come_and_go_in_later_years():
    maps, _ = town()
    west, east = (parcels([shapely.box(x, -1800, x + 1025, 0)]) for x in (0, 975))
    changes = {2016: {"constraints": {"west": False, "east": east}}}
    tables = {"constraints": {"west": west}, "changes": changes, "model": "acca"}
    study = parcel_study(**tables, demand={"gain_ha": {"houses": 150}})
    result = run(study.with_settings({"run.runs": 1}))
    cells = result.cells[result.cells["freq_change"] > 0]
    column, is_late = cells["pixel"] % maps[2000].shape[1], cells["year"] >= 2016
    assert (column[is_late] <= 19).all() and (column[~is_late] >= 20).all()
    assert cells["freq_change"] @ cells["buildable_ha"] == pytest.approx(150, rel=0.01)


def test_a_scenario_and_a_what_if_add_change_and_lift_constraints_alike():
    changes = {"marsh": False, "brook": {"buffer": 100}, "park": parcels([PARK])}
    tables = {"constraints": CONSTRAINTS, "demand": {"gain_ha": {"houses": 40}}}
    fitted = parcel_study(**tables, scenarios={"other": {"constraints": changes}}).fit()
    keys = {"constraints.marsh": False, "constraints.brook.buffer": 100, "scenarios": {}}
    what_if = fitted.run(keys | {"constraints.park": changes["park"]}, progress=False)
    scenario = fitted.run(progress=False).scenarios["other"]
    left = shapely.difference(CELLS, BROOK.buffer(100, quad_segs=16) | PARK)
    assert np.allclose(scenario.cells["buildable_ha"], hectares(left), atol=1e-6)
    assert scenario.cells["freq_change"].equals(what_if.cells["freq_change"])


def test_an_indicator_counts_what_is_built_on_protected_land():
    zoning = {"column": "zone", "protected": ["B"], "protected_development": {"houses": 0.9}}
    study = street_study(
        street(Lot(20, 50, "houses"), Lot(100, 100), Lot(100, 100, zone="B")),
        zoning=zoning,
        demand={"gain_ha": {"houses": 2}},
        indicators={"front": {"cover": parcels([shapely.box(0, 0, 300, 25)])}},
    )
    assert indicator(run(study), "front", "ha")["mean"] == pytest.approx(0.5)


def test_without_an_urban_class_all_change_is_counted_and_not_called_building(tmp_path):
    classes = {name: {"role": "dynamic"} for name in ("field", "houses", "works")}
    study = street_study(
        street(Lot(20, 50, "houses"), Lot(20, 50, "works"), *[Lot(100, 100)] * 2),
        classes=classes | {"road": {"role": "ignored"}},
        demand={"gain_ha": {"houses": 1, "works": 1}},
        scenarios={"homes": {"homes": {"class": "houses"}}},
    )
    result = run(study)
    changed = result.indicators.query("indicator == 'hectares_changed'")
    assert changed["mean"].tolist() == pytest.approx([2, 2])
    page = (result.save(tmp_path) / "report.html").read_text()
    assert "Hectares changed" in page and "Hectares built" not in page
