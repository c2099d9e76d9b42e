import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint as Point
from rasterio.transform import Affine

from parcelca import InputError, Raster
from tests.io.reading.street import read, street, uses
from tests.towns import CRS, NORTH, WEST, raster, write_raster

USE = np.array([[1, 1, 2], [1, 2, 2]], np.uint8)
NAMES = ["vacant", "vacant", "house", "vacant", "house", "house"]
HEIGHT = np.array([[0, 10, 20], [30, 40, 50]], np.float32)


def read_grid(folder=".", use=None, codes=(1, 2), **changes):
    use = raster(USE, 100) if use is None else use
    classes = {"vacant": {"codes": codes[0]}, "house": {"codes": codes[1]}}
    return read(use, folder, **{"land_use": {2020: use}, "classes": classes} | changes)


def driver(source, folder="."):
    return list(read_grid(folder, drivers={"it": source}).conditions.drivers["it"])


def test_a_finer_and_wider_raster_gives_means_for_numbers_and_the_nearest_for_classes(tmp_path):
    fine = np.pad(np.kron(HEIGHT, np.ones((3, 3), np.float32)), 3, constant_values=77)
    fine[3, 3] = 9
    where = Affine(100 / 3, 0, WEST - 100, 0, -100 / 3, NORTH + 100)
    write_raster(tmp_path / "fine.tif", Raster(fine, where, CRS))
    assert driver("fine.tif", tmp_path) == pytest.approx([1, 10, 20, 30, 40, 50], abs=1e-3)
    classes = driver({"file": "fine.tif", "categorical": True}, tmp_path)
    assert classes == ["0", "10", "20", "30", "40", "50"]


def test_a_raster_in_another_crs_is_aligned(tmp_path):
    # The same projection, in feet and without the false easting.
    crs = "+proj=tmerc +lon_0=3 +k=0.9996 +datum=WGS84 +units=ft"
    where = Affine(*np.array([100, 0, 0, 0, -100, NORTH]) / 0.3048)
    write_raster(tmp_path / "feet.tif", Raster(HEIGHT, where, crs))
    assert driver("feet.tif", tmp_path) == pytest.approx(HEIGHT.ravel(), abs=0.01)


def test_a_raster_without_a_crs_is_used_only_on_the_cells_own_grid(tmp_path):
    for size in (100, 50):
        write_raster(tmp_path / f"{size}.tif", Raster(HEIGHT, raster(HEIGHT, size).transform, None))
    assert driver("100.tif", tmp_path) == list(HEIGHT.ravel())
    with pytest.raises(InputError, match="no CRS, and its grid is not that of the cells"):
        driver("50.tif", tmp_path)


@pytest.mark.parametrize(
    ("gap", "dtype", "declared"),
    [
        (np.nan, "float32", None),
        (-1, "int16", -1),
        (-9999, "int16", None),
        (-9999, "float32", -32768),
        (-32768, "int16", None),
        (-3.4e38, "float32", None),
        (np.finfo("float32").min, "float32", None),
        (np.finfo("float64").min, "float64", None),
        (65535, "uint16", None),
        (255, "uint8", None),
        (7, "uint8", "mask"),
        (7, "float32", "study"),
    ],
)
def test_all_kinds_of_no_data_are_alike_and_0_is_a_value(tmp_path, gap, dtype, declared):
    values = HEIGHT.astype(dtype)
    values[0, 1] = gap
    write_raster(
        tmp_path / "it.tif", raster(values, 100), None if isinstance(declared, str) else declared
    )
    if declared == "mask":
        with rasterio.open(tmp_path / "it.tif", "r+") as file:
            file.write_mask(values != gap)
    source = {"file": "it.tif"} | ({"nodata": gap} if declared == "study" else {})
    assert driver(source, tmp_path) == [0, 30, 20, 30, 40, 50]


def test_a_guessed_sentinel_is_told_and_can_be_kept():
    values = raster(np.where(HEIGHT == 10, -9999, HEIGHT), 100)
    assert "Taken for no-data in a raster: -9999." in read_grid(drivers={"it": values}).notes
    assert driver({"file": values, "nodata": []})[1] == -9999
    assert driver(raster(np.where(HEIGHT > 10, 255, 0), 100))[-1] == 255


def test_masks_that_differ_by_date_cost_only_that_date():
    earlier = raster(np.where(HEIGHT == 0, -9999, USE.astype(int)), 100)
    inputs = read_grid(land_use={2010: earlier, 2020: raster(USE, 100)})
    assert uses(inputs) == NAMES
    assert uses(inputs, 2010)[1:] == NAMES[1:]
    assert inputs.maps[2010][0] == inputs.scheme.unknown


@pytest.mark.parametrize("codes", [(0, 255), (65535, 300), (9999, -1), ("farm", "town")])
def test_any_codes_give_the_same_map(codes):
    assert uses(read_grid(use=raster(np.array(codes)[USE - 1], 100), codes=codes)) == NAMES


def test_a_class_of_one_date_only_joins_the_legend():
    land_use = {
        2010: raster(np.where(HEIGHT == 0, 700, USE.astype(int)), 100),
        2020: raster(USE, 100),
    }
    inputs = read_grid(land_use=land_use, classes={}, demand={"source": "none"})
    assert uses(inputs, 2010) == ["700", "1", "2", "1", "2", "2"]


def test_cells_that_are_oblong_or_in_degrees_have_true_areas_and_distances():
    oblong = read_grid(use=Raster(USE, Affine(10, 0, WEST, 0, -40, NORTH), CRS)).space
    assert set(oblong.areas) == {400}
    space = read_grid(use=Raster(USE, Affine(0.001, 0, 3, 0, -0.001, 60.001), "EPSG:4326")).space
    # A thousandth of a degree at 60 degrees north is 55.8 m across and 111.4 m down.
    assert space.areas == pytest.approx([55.8 * 111.4] * 6, 1e-3)
    assert space.distances(np.array([0]), np.array([2])) == pytest.approx([55.8], 1e-3)


@pytest.mark.parametrize(("side", "classes"), [(5, {}), (20, None), (120, None), (120, {})])
def test_a_continuous_raster_is_no_land_use(side, classes):
    heights = raster(np.random.default_rng(0).random((side, side)))
    with pytest.raises(InputError, match=f"{side**2:,} different values"):
        read_grid(use=heights, **{} if classes is None else {"classes": classes})


def test_parcels_smaller_than_a_pixel_take_its_value():
    inputs = read(street(), drivers={"it": raster(np.array([[3.0, 8.0]]), 140)})
    assert list(inputs.conditions.drivers["it"]) == [3, 3, 3, 3, 8, 8]


@pytest.mark.parametrize("kind", ["file", "cover", "distance_to"])
def test_a_driver_of_another_place_is_refused_with_both_extents(kind):
    layer = street().set_geometry(street().translate(0, -2_000_000))
    values = Raster(HEIGHT, Affine(100, 0, WEST, 0, -100, 3_000_000), CRS)
    with pytest.raises(InputError, match=r"to 3000000 and the cells span x 500000 to 500300, y 49"):
        driver({kind: values if kind == "file" else layer})


def test_one_of_several_bands_must_be_chosen(tmp_path):
    where = {"crs": CRS, "transform": raster(USE, 100).transform, "dtype": "float32"}
    with rasterio.open(tmp_path / "two.tif", "w", "GTiff", 3, 2, 2, **where) as file:
        file.write(np.array([-HEIGHT, HEIGHT]))
    with pytest.raises(InputError, match="it has 2 bands"):
        driver("two.tif", tmp_path)
    assert driver({"file": "two.tif", "band": 2}, tmp_path) == list(HEIGHT.ravel())


def packed(path, values, scale, offset, nodata=None):
    write_raster(path, raster(values, 100), nodata)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [scale], [offset]
    return path


@pytest.mark.parametrize("declared", [-32768, None])
def test_packed_numbers_are_unpacked_after_their_gaps_are_found(tmp_path, declared):
    stored = np.array([[0, -32768, 200], [300, 400, 500]], np.int16)
    path = packed(tmp_path / "it.tif", stored, 0.1, -5, declared)
    assert driver(path) == pytest.approx([-5, 25, 15, 25, 35, 45])
    on_lots = read(street(), drivers={"it": path}).conditions.drivers["it"]
    assert on_lots[[0, 5]] == pytest.approx([-5, 15])


def test_packed_codes_are_unpacked(tmp_path):
    path = packed(tmp_path / "use.tif", USE * 10 + 20, 0.1, -2)
    assert uses(read_grid(use=path)) == NAMES


def test_a_listed_code_that_the_file_calls_no_data_must_be_settled(tmp_path):
    path = write_raster(tmp_path / "use.tif", raster(USE - 1, 100), 0)
    with pytest.raises(InputError, match=r"a class lists 0, which the file calls no-data.*= \[\]"):
        read_grid(use=path, codes=(0, 1))
    for nodata in ([], 9):
        assert uses(read_grid(use={"file": path, "nodata": nodata}, codes=(0, 1))) == NAMES
    assert uses(read_grid(use={"file": path, "nodata": 0}, codes=(0, 1))) == ["house"] * 3
    classes = {"sea": {"codes": 0, "role": "ignored"}, "house": {"codes": 1}}
    notes = read_grid(use=path, classes=classes, demand={"source": "none"}).notes
    assert "use.tif calls 0 no-data" in notes[0]


def test_a_listed_code_is_never_guessed_to_be_no_data():
    use = raster(np.where(USE == 1, -9999, 2), 100)
    assert uses(read_grid(use=use, codes=(-9999, 2))) == NAMES


def test_stated_no_data_replaces_the_files_value_but_not_its_mask(tmp_path):
    path = write_raster(tmp_path / "it.tif", raster(HEIGHT, 100), 0)
    assert driver({"file": path, "nodata": 50}) == [0, 10, 20, 30, 40, 20]
    with rasterio.open(path, "r+") as file:
        file.write_mask(HEIGHT != 50)
    assert driver({"file": path, "nodata": []}) == [0, 10, 20, 30, 40, 20]


TURNED = {
    "upright": (HEIGHT, Affine(100, 0, WEST, 0, -100, NORTH)),
    "south first": (HEIGHT[::-1], Affine(100, 0, WEST, 0, 100, NORTH - 200)),
    "east first": (HEIGHT[:, ::-1], Affine(-100, 0, WEST + 300, 0, -100, NORTH)),
    "transposed": (HEIGHT.T, Affine(0, 100, WEST, -100, 0, NORTH)),
    "a quarter turn": (HEIGHT[::-1].T, Affine(0, 100, WEST, 100, 0, NORTH - 200)),
}


@pytest.mark.parametrize("how", TURNED)
def test_flipped_and_turned_pixels_keep_their_place(how):
    turned = Raster(*TURNED[how], CRS)
    assert driver(turned) == driver(Raster(*TURNED[how], None)) == list(HEIGHT.ravel())
    on_lots = read(street(), drivers={"it": turned}).conditions.drivers["it"]
    assert on_lots == pytest.approx([0, 0, 0, 8, 10, 20])
    cells = Raster(turned.values // 30 + 1, turned.transform, CRS)
    inputs = read_grid(use=cells, drivers={"it": raster(HEIGHT, 100)})
    assert list(inputs.conditions.drivers["it"]) == list(HEIGHT.ravel())
    assert uses(inputs) == ["vacant"] * 3 + ["house"] * 3


def test_a_raster_without_a_crs_may_miss_the_grid_by_a_little_and_reach_beyond_it():
    def shifted(metres, margin=0):
        corner = Affine(100, 0, WEST + metres - 100 * margin, 0, -100, NORTH + 100 * margin)
        return Raster(np.pad(HEIGHT, margin), corner, None)

    assert driver(shifted(2)) == driver(shifted(-2, margin=1)) == list(HEIGHT.ravel())
    with pytest.raises(InputError, match="its grid is not that of the cells"):
        driver(shifted(50))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    "transform", [Affine.identity(), Affine(1, 0, 0, 0, -1, 0), Affine(1, 0, 0, 0, -1, 2)]
)
def test_a_raster_whose_coordinates_count_its_pixels_is_refused(tmp_path, transform):
    path = write_raster(tmp_path / "it.tif", Raster(USE, transform, None))
    for tables in ({"use": path, "crs": CRS}, {"drivers": {"it": path}}):
        with pytest.raises(InputError, match="does not say where it lies"):
            read_grid(**tables)


def test_control_points_place_a_raster_if_they_lie_on_a_regular_grid(tmp_path):
    def tied(bend):
        corners = [(0, 0, 0), (0, 3, 0), (2, 0, 0), (2, 3, bend)]
        points = [Point(r, c, WEST + 100 * c + off, NORTH - 100 * r) for r, c, off in corners]
        where = {"gcps": points, "crs": CRS, "dtype": "float32"}
        with rasterio.open(tmp_path / "it.tif", "w", "GTiff", 3, 2, 1, **where) as file:
            file.write(HEIGHT, 1)
        return tmp_path / "it.tif"

    assert driver(tied(0)) == list(HEIGHT.ravel())
    with pytest.raises(InputError, match="control points lie on no regular grid"):
        driver(tied(150))
