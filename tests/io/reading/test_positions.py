import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from pyproj import CRS, Transformer
from rasterio.transform import Affine

from parcelca import GridSpace, InputError, ParcelSpace, Raster
from parcelca.space.transfer import Transfer
from tests.io.reading.street import read, street, study_of
from tests.towns import NORTH, WEST, write_raster


def lot_at(x, y, crs, side=30):
    return gpd.GeoDataFrame(geometry=[shapely.box(x, y, x + side, y + side)], crs=crs)


def pixel_at(x, y, crs, side=30):
    return Raster(np.ones((1, 1)), Affine(side, 0, x, 0, -side, y), crs)


BOTH = pytest.mark.parametrize(
    "space", [lambda *at: ParcelSpace(lot_at(*at)), lambda *at: GridSpace(pixel_at(*at))]
)


@BOTH
@pytest.mark.parametrize(
    "place",
    [
        (3, 45, "EPSG:32631", 0.0003),  # Degrees called metres.
        (500, 5000, "EPSG:32631", 0.03),  # Kilometres called metres.
        (WEST, NORTH, "EPSG:4326", 30),  # Metres called degrees.
        (20, 40, "EPSG:4326", 30),  # The same, on a local survey.
        (NORTH, WEST, "EPSG:32631", 30),  # Swapped.
        (30, 114, "EPSG:4326", 0.001),
        (42, -72, "EPSG:4269", 0.001),
        (350_000, 2_950_000, "EPSG:26986", 100),  # Feet called metres.
        (350_000, 2_950_000, CRS("EPSG:26986").to_wkt("WKT1_ESRI"), 100),
    ],
)
def test_cells_that_cannot_be_where_or_as_large_as_they_say_are_refused(space, place):
    with pytest.raises(
        InputError, match=r"cannot be (true|degrees|in its CRS).*Name the right CRS"
    ):
        space(*place)


@BOTH
@pytest.mark.parametrize(
    ("lon", "lat", "crs"),
    [
        (31, 70.4, 25833),
        (15, 51, 25832),
        (-47, -23, 32623),
        (-73.8, 42.7, 26986),
        (-179, -17, 3460),
    ],
    ids=["Vardø", "Görlitz", "south in a northern zone", "Albany", "Lau"],
)
def test_cells_a_little_outside_the_area_of_use_are_read(space, lon, lat, crs):
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    assert space(x, y, crs).areas == pytest.approx([900], rel=0.02)


@pytest.mark.parametrize("kind", ["raster", "cover", "distance_to"])
@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize(
    "place",
    [
        (3, 45.15, "EPSG:32631", 0.01),
        (WEST, NORTH, "EPSG:4326", 300),
        (45.15, 3, "EPSG:4326", 0.01),
        (NORTH, WEST, "EPSG:32631", 300),
        (WEST, NORTH, 'LOCAL_CS["site",UNIT["metre",1]]', 300),
    ],
)
def test_other_layers_that_cannot_be_where_they_say_are_refused(kind, on_grid, place):
    driver = pixel_at(*place) if kind == "raster" else {kind: lot_at(*place)}
    cells = pixel_at(WEST, NORTH, "EPSG:32631") if on_grid else street()
    tables = {"land_use": {2020: cells}, "classes": {"house": {"codes": 1}}} if on_grid else {}
    with pytest.raises(InputError, match=r"drivers\.it: .*CRS"):
        read(cells, drivers={"it": driver}, **tables)


@pytest.mark.parametrize(
    ("crs", "said"),
    [
        ("EPSG:4326", None),
        ("EPSG:2154", None),
        ("EPSG:23031", None),
        ("+proj=tmerc +lon_0=3.1 +ellps=intl", "knows no shift"),
    ],
)
def test_a_missing_datum_shift_is_noted_once(tmp_path, crs, said):
    street().to_crs(crs).to_file(tmp_path / "old.gpkg")
    drivers = {"a": {"cover": "old.gpkg"}, "b": {"distance_to": "old.gpkg"}}
    notes = [note for note in read(street(), tmp_path, drivers=drivers).notes if "PROJ" in note]
    assert len(notes) == (1 if said else 0)
    assert all(note.startswith("old.gpkg") and said in note for note in notes)


@pytest.mark.parametrize(("side", "is_noted"), [(20, True), (100, False)])
def test_a_datum_shift_is_weighed_against_the_width_of_a_lot(side, is_noted):
    # PROJ rates the shift from Gan 1970, in the Maldives, at 44 m.
    lots = lot_at(300_000, 460_000, "EPSG:32643", side).assign(use="house")
    notes = read(lots, drivers={"old": {"distance_to": lots.to_crs("EPSG:4684")}}).notes
    assert any(note.startswith("drivers.old may be misplaced") for note in notes) == is_noted


@pytest.mark.parametrize(("crs", "is_noted"), [("EPSG:6491", False), ("EPSG:4121", True)])
def test_an_unknown_shift_is_harmless_between_datums_that_agree_with_wgs_84(crs, is_noted):
    # NAD83(2011) lies within metres of NAD83. Greece's datum has their ellipsoid, 300 m off.
    lots = lot_at(200_000, 900_000, "EPSG:26986", 20).assign(use="house")
    notes = read(lots, drivers={"it": {"distance_to": lots.to_crs(crs)}}).notes
    assert any("may be misplaced" in note for note in notes) == is_noted


def test_degrees_called_metres_are_refused_even_in_a_town_near_the_origin():
    bristol = lot_at(358_000, 173_000, "EPSG:27700").assign(use="house")
    centre = bristol.to_crs(4326).set_crs(27700, allow_override=True)
    with pytest.raises(InputError, match="Check the file and its CRS"):
        read(bristol, drivers={"far": {"distance_to": centre}})


def test_a_cell_across_the_antimeridian_averages_both_ends_of_a_mercator_world():
    x, y = Transformer.from_crs(4326, 3460, always_xy=True).transform(180, -16.8)
    cells = Raster(np.ones((1, 3)), Affine(100, 0, x - 150, 0, -100, y), "EPSG:3460")
    half, values = np.pi * 6_378_137, np.tile([2.0, *[99] * 62, 4], (64, 1))
    world = Raster(values, Affine(half / 32, 0, -half, 0, -half / 32, half), "EPSG:3857")
    tables = {"land_use": {2020: cells}, "classes": {"house": {"codes": 1}}}
    inputs = read(cells, drivers={"it": world}, demand={"source": "none"}, **tables)
    assert inputs.conditions.drivers["it"] == pytest.approx([4, 3, 2], abs=0.02)


STEP, SIDE = 0.001, 6
TOWN = np.where(np.arange(SIDE**2).reshape(SIDE, SIDE) % 5 == 0, 2, 1).astype(np.uint8)


def wrapped(layer):
    return layer.transform(lambda xy: np.c_[(xy[:, 0] + 180) % 360 - 180, xy[:, 1]])


def degree_grid(values, west):
    return Raster(values, Affine(STEP, 0, west, 0, -STEP, -16.8), "EPSG:4326")


def town_at(lon, on_grid, folder, crs="EPSG:4326"):
    """A synthetic town whose third column of cells lies across `lon`, with all kinds of driver."""
    west = lon - 2.5 * STEP
    row, column = np.divmod(np.arange(SIDE**2), SIDE)
    x, y = west + column * STEP, -16.8 - row * STEP
    lots = wrapped(gpd.GeoSeries(shapely.box(x, y - STEP, x + STEP, y), crs=4326)).to_crs(crs)
    layer = gpd.GeoDataFrame({"use": TOWN.ravel(), "column": column}, geometry=lots)
    # A belt around the world, which counts pixels east of the town's western edge.
    belt = (np.arange(360_000) - round((west + 180) / STEP - 0.5) + 100) % 360_000
    world = degree_grid(np.tile(belt.astype(np.float32), (SIDE, 1)), -180)
    folder.mkdir()
    drivers = {
        "world": write_raster(folder / "world.tif", world),
        "east": degree_grid(column.reshape(SIDE, SIDE) * 1.0, west),
        "west": degree_grid(column.reshape(SIDE, SIDE) * 1.0, west - 360),
        "polygons": {"file": layer, "column": "column"},
        "cover": {"cover": lots.iloc[[2, 9]]},
        "far": {"distance_to": lots.iloc[[5]]},
    }
    cells = degree_grid(TOWN, west) if on_grid else layer.copy()
    return study_of(
        cells,
        land_use={2020: cells if on_grid else {"column": "use"}},
        classes={"vacant": {"codes": 1, "role": "open"}, "house": {"codes": 2, "role": "urban"}},
        drivers=drivers,
        demand={"gain_ha": {"house": 5}},
    )


@pytest.mark.parametrize(
    ("on_grid", "crs"), [(True, 4326), (True, 3857), (False, 4326), (False, 3857), (False, 3460)]
)
def test_a_town_across_the_antimeridian_is_like_one_beside_it(tmp_path, on_grid, crs):
    across, beside = (
        town_at(lon, on_grid, tmp_path / str(lon), crs).run(progress=False) for lon in (180, 179)
    )
    orders = [np.arange(SIDE**2) if on_grid else r.space.cell_of_row for r in (across, beside)]
    assert across.space.areas[orders[0]] == pytest.approx(beside.space.areas[orders[1]], rel=1e-3)
    for name, values in across.inputs.conditions.drivers.items():
        expected = beside.inputs.conditions.drivers[name][orders[1]]
        assert values[orders[0]] == pytest.approx(expected, rel=1e-3, abs=0.01), name
    assert across.cells["freq_change"].sum() == pytest.approx(4, abs=1)
    overlap = Transfer.onto_grid(across.space, 20).overlap
    assert overlap.sum() == pytest.approx(across.space.areas.sum(), rel=0.03)
    across.save(tmp_path / "out")
    if on_grid:
        with rasterio.open(tmp_path / "out" / "frequency.tif") as file:
            assert file.bounds.left < 180 < file.bounds.right
    else:
        saved = gpd.read_file(tmp_path / "out" / "result.gpkg", layer="cells")
        assert saved["freq_change"].to_numpy() == pytest.approx(across.cells["freq_change"])
