import numpy as np
import pandas as pd
import pytest
from shapely import LineString, Point

from parcelca import InputError
from parcelca.io.reading.roads import speeds_kmh
from tests.io.reading.street import read, street, study_of
from tests.towns import parcels

MAIN = LineString([(0, 10), (100, 10), (300, 10)])


def with_roads(folder, shapes, speeds=None):
    roads = parcels(shapes, maxspeed=speeds or ["36"] * len(shapes))
    roads.to_crs("EPSG:4326").to_file(folder / "roads.geojson")
    table = {"file": "roads.geojson", "speed": "maxspeed", "targets": parcels([Point(0, 10)])}
    return read(street(), folder, roads=table)


def farthest(inputs, *, in_seconds=False):
    costs = inputs.conditions.roads.cost_to_target(in_seconds=in_seconds)
    return costs[np.isfinite(costs)].max()


def test_an_openstreetmap_export_is_read(tmp_path):
    shapes = [MAIN, Point(100, 10), LineString([(300, 10), (400, 10)]), None]
    inputs = with_roads(tmp_path, shapes, ["35 mph", None, "signals", None])
    assert farthest(inputs, in_seconds=True) == pytest.approx(400 / (35 * 0.44704), 1e-4)
    assert inputs.notes == [
        "Rows of roads without a line, left out: 2.",
        "Roads without a speed, given the median 56 km/h: 1.",
    ]


@pytest.mark.parametrize(
    ("tags", "kmh"),
    [
        (["none", "DE:motorway"], 130),
        (["walk", "DE:living_street", "AT:walk"], 5),
        (["DE:zone30", "DE:zone:30", "de:30", "zone30", "BE-BRU:urban", "30 km/h", "30|50"], 30),
        (["DE:urban", "RO:urban", " 50,0", "['50', '70']", "FR:urban;FR:rural"], 50),
        (["RU:urban"], 60),
        (["FR:rural"], 80),
        (["RU:rural"], 90),
        (["DE:rural"], 100),
        (["10 knots"], 18.52),
        (["GB:zone20", "20mph"], 32.18688),
        (["GB:nsl_single"], 96.56064),
        (["signals", "variable", "None", "", "0", "-1", "999", "DE:moon", "#N/A", None], np.nan),
    ],
)
def test_openstreetmaps_ways_to_write_a_speed(tags, kmh):
    assert speeds_kmh(pd.Series(tags)) == pytest.approx([kmh] * len(tags), nan_ok=True)


def test_a_column_named_for_miles_holds_miles():
    speeds = speeds_kmh(pd.Series([25, "40 km/h"], name="SPEED_MPH"))
    assert speeds == pytest.approx([40.2336, 40])


def test_targets_without_a_place_are_counted():
    roads = {"file": parcels([MAIN]), "targets": parcels([Point(0, 10), None, Point()])}
    notes = read(street(), roads=roads).notes
    assert notes == ["Rows of roads.targets without a geometry, left out: 2."]


@pytest.mark.parametrize(
    ("side_road", "metres"),
    [
        ([(100, -40), (100, 10), (100, 510)], 600),  # They meet at an inner vertex of both.
        ([(150, 11.5), (150, 510)], 650),  # It nearly meets.
        ([(150, -40), (150, 510)], 300),  # A bridge.
    ],
)
def test_lines_join_where_they_meet_but_not_where_they_cross(tmp_path, side_road, metres):
    assert farthest(with_roads(tmp_path, [MAIN, LineString(side_road)])) == pytest.approx(metres)


def test_cells_on_a_piece_that_reaches_no_target_are_counted(tmp_path):
    inputs = with_roads(tmp_path, [MAIN, LineString([(210, -101), (260, -101)])])
    assert "reaches no target, served by the nearest that does: 1." in inputs.notes[0]


def test_roads_must_be_lines_of_the_same_place(tmp_path):
    with pytest.raises(InputError, match="must be centrelines"):
        with_roads(tmp_path, [MAIN.buffer(5)])
    with pytest.raises(InputError, match=r"roads \(roads.geojson\).*Check the file and its CRS"):
        with_roads(tmp_path, [LineString([(0, -3e6), (9, -3e6)])])


@pytest.mark.parametrize(
    ("added", "metres"),
    [
        ([(200, 60), (200, -490)], 200 + 500),  # It crosses.
        ([(200, 90), (200, 590)], 200 + 80 + 500),  # It ends near the road.
        ([(200, 120), (200, 620)], 300),  # It is too far to join.
        ([(100, 10), (900, 10)], 900),  # It lies on the road in part.
    ],
)
def test_an_added_road_joins_those_that_it_crosses_or_ends_near(added, metres):
    roads = {"file": parcels([MAIN]), "speed": 36, "targets": parcels([Point(0, 10)])}
    inputs = read(street(), roads=roads | {"add": parcels([LineString(added)])})
    assert farthest(inputs) == pytest.approx(metres)
    assert farthest(inputs, in_seconds=True) == pytest.approx(metres / 10)
    assert any("join no way" in note for note in inputs.notes) == (metres == 300)


def test_what_a_scenario_adds_counts_as_if_the_study_had_it():
    main, lane = (
        parcels([LineString([(0, 1), (50, 1)])]),
        parcels([LineString([(200, -101), (270, -101)])]),
    )
    tables = {
        "roads": {"file": main, "targets": parcels([Point(0, 1)])},
        "drivers": {"to_road": {"distance_to": main}},
        "homes": {"zones": {"*": {"per_ha": 10}}},
    }
    more = {"add": lane, "add_targets": parcels([Point(50, 1)])}
    study = study_of(street(), **tables, scenarios={"lane": {"roads": more}})
    base = study.run(progress=False)
    added = base.scenarios["lane"]
    assert added.inputs.conditions.drivers["to_road"][[0, -1]].tolist() == [1, 1]
    assert base.inputs.conditions.drivers["to_road"][-1] > 150
    assert len(added.inputs.conditions.roads.targets) == 2
    assert [case.cells["capacity"].iloc[-1] for case in (base, added)] == [0, 7]
