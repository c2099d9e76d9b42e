import numpy as np
import pytest
from shapely import LineString, Point

from parcelca import InputError
from tests.io.reading.street import read, street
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
    assert inputs.notes == ["Roads without a speed, given the median 56 km/h: 1."]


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
