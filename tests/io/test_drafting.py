import numpy as np
import pytest
import shapely

from parcelca import InputError, Study
from tests.io.reading.street import USES, street
from tests.towns import SAMPLE, parcels, raster, squares, town, write_raster


def roles(study):
    return {name: entry.role for name, entry in study.settings.classes.items()}


def runs(study):
    return study.with_settings({"run.runs": 2, "model": "mugica"}).run()


def test_the_sample_towns_layers_give_nearly_its_own_study(parcelca, tmp_path):
    layers = [
        path for path in SAMPLE.parent.iterdir() if path.suffix not in (".toml", ".md", ".zip")
    ]
    assert parcelca("init", *layers, "--out", tmp_path)[0] == 0
    drafted, own = (Study.from_file(path) for path in (tmp_path / "study.toml", SAMPLE))
    assert roles(drafted) == roles(own)
    assert drafted.settings.run == own.settings.run.model_copy(update={"train": None})
    assert drafted.settings.train == own.settings.train
    assert drafted.settings.cells.id == "parcel_id"
    assert drafted.settings.roads.speed == "speed_kmh"
    assert drafted.settings.zoning.column == "zone"
    assert drafted.check().problems == []
    status, _, errors = parcelca("init", *layers, "--out", tmp_path)
    assert (status, "exists, and is left as it is" in errors) == (2, True)


def test_rasters_get_roles_from_the_training_years_alone(tmp_path):
    maps, slope = town()
    maps[2020][maps[2020] == 4] = 2
    files = [write_raster(tmp_path / f"lu{year}.tif", raster(use)) for year, use in maps.items()]
    files += [write_raster(tmp_path / f"{n}.tif", raster(slope)) for n in ("slope", "pop_2020")]
    study = Study.from_layers(*files, save_as=tmp_path / "study.toml")
    assert [roles(study)[f"class_{n}"] for n in (1, 2, 3, 4)] == ["open", "urban", "urban", "fixed"]
    assert list(study.settings.drivers) == ["slope"]
    assert study.settings.cells.file.as_posix() == "lu2020.tif"
    assert runs(study).metrics["validation"] == "out_of_time"


def test_an_assessors_codes_and_year_built_give_a_forecast(tmp_path):
    rng = np.random.default_rng(0)
    code = rng.integers(100, 130, 400)
    built = np.where(code < 115, rng.integers(1960, 2025, 400), 0)
    layer = squares((20, 20), USE_CODE=code, YR_BLT=built, OWNER_ID=np.arange(400))
    layer.to_file(tmp_path / "lots.shp")
    study = Study.from_layers(tmp_path / "lots.shp", save_as=tmp_path / "study.toml", until=2034)
    assert roles(study) == {"built": "urban", "vacant": "open"}
    assert sorted(study.settings.classes["built"].codes) == list(range(100, 115))
    assert (study.settings.train, study.settings.cells.id) == ((2014, 2024), None)
    assert runs(study).demand["allocated_ha"].max() == pytest.approx((built > 2014).sum() / 4)


def test_of_undescribed_empty_codes_only_those_like_built_lots_are_open(tmp_path):
    code = np.repeat([11, 52, 90, 52], [30, 9, 4, 1])
    width = np.repeat([20, 20, 300, 300], [30, 9, 4, 1])
    shapes = shapely.box(width.cumsum() - width, 0, width.cumsum(), 40)
    built = np.where(code == 11, 1980 + np.arange(44), 0)
    parcels(shapes, use=code, year_built=built).to_file(tmp_path / "lots.gpkg")
    study = Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml", until=2030)
    assert roles(study) == {"class_52": "open", "class_11": "urban", "class_90": "fixed"}
    assert (tmp_path / "study.toml").read_text().count("CHECK") == 2
    assert study.settings.homes is None


def test_one_map_with_awkward_labels_gives_a_study_that_runs(tmp_path):
    kinds = ["Vacant", 'Housing "A"\n#1', "Vacant", "change", "Forêt\\", None]
    layer = street(kind=kinds, zone=["a\nb", *"ccccc"]).drop(columns="use")
    layer.to_file(tmp_path / "lots.gpkg")
    with pytest.raises(InputError, match="Name it with --use; there are 'lot', 'kind'"):
        Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml")
    study = Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml", use="kind")
    assert (study.settings.homes.land_class, study.settings.demand.homes) == (
        'Housing "A" #1',
        (1, 1),
    )
    assert runs(study).cells["start"].nunique() == 4


def test_a_file_for_each_date_and_several_layers_in_a_file(tmp_path):
    for year, first in ((2005, "vacant"), (2015, "house")):
        layer = street(use=[first, "house", *["vacant"] * 4])
        layer.to_file(tmp_path / "town.gpkg", layer=f"parcels_{year}")
    study = Study.from_layers(tmp_path / "town.gpkg", save_as=tmp_path / "study.toml")
    assert (study.settings.cells.layer, study.settings.train) == ("parcels_2015", (2005, 2015))
    assert runs(study).demand["requested_homes"].max() == 2


def test_a_stray_relabelling_or_demolition_makes_no_role(tmp_path):
    maps, _ = town(shape=(60, 60))
    for code in (2, 4):
        maps[2010].flat[np.flatnonzero(maps[2000] == code)[0]] = 1
    files = [write_raster(tmp_path / f"lu{year}.tif", raster(use)) for year, use in maps.items()]
    study = Study.from_layers(*files, save_as=tmp_path / "study.toml")
    assert [roles(study)[f"class_{n}"] for n in (1, 2, 4)] == ["open", "urban", "fixed"]


@pytest.mark.parametrize(("until", "year"), [(None, "2010"), (2040, "2020")])
def test_only_the_latest_layers_up_to_the_start_are_used(tmp_path, until, year):
    lots, zones = street(), {f"zone_{y}": [*"aaabbb"] for y in (2030, 2020, 2000, 2010)}
    layers = {"lots": street(**zones, **{f"use_{y}": USES for y in (2000, 2010, 2020)})}
    for y in (2030, 2020, 2000, 2010):
        layers |= {f"roads_{y}": lots.boundary, f"shops_{y}0131": lots.centroid}
    layers |= {"built_2005_2025": lots.geometry[:2], "permits_2005-25": lots.centroid}
    for name, layer in layers.items():
        layer.to_file(tmp_path / f"{name}.gpkg")
    files = [tmp_path / f"{name}.gpkg" for name in layers]
    study = Study.from_layers(*files, save_as=tmp_path / "study.toml", until=until).settings
    used = study.roads.file.stem, study.roads.targets.file.stem, study.zoning.column
    assert used == (f"roads_{year}", f"shops_{year}0131", f"zone_{year}")
    assert list(study.drivers)[:-2] == [f"to_{used[0]}", f"to_{used[1]}", used[2]]


def test_a_hindcast_runs_on_the_lot_lines_and_zones_of_its_start(tmp_path):
    for year in (2000, 2010, 2020):
        street(zone=[*"aaabbb"]).to_file(tmp_path / f"lots_{year}.gpkg")
    study = Study.from_layers(*tmp_path.iterdir(), save_as=tmp_path / "study.toml").settings
    assert (study.cells.file.stem, study.zoning.file) == ("lots_2010", None)


def test_a_column_of_many_dates_is_found_as_the_year_built(tmp_path):
    built = (np.arange(1200) * 12 * 86_400_000).astype(float)  # Milliseconds from 1970 to 2009.
    squares((30, 40), use=np.where(built > 0, "house", "vacant"), year_built=built).to_file(
        tmp_path / "lots.gpkg"
    )
    study = Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml")
    assert list(study.settings.land_use) == [1989, 1999, 2009]


def test_buildings_from_after_the_start_decide_no_role(tmp_path):
    built = np.array([0, 0, 2020, 2020, 2020, 1950, 2005, 2020])
    layer = squares((1, 8), use=np.array([*"AAAAABBC"]), year_built=built)
    layer.to_file(tmp_path / "lots.gpkg")
    study = Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml")
    assert roles(study) == {"A": "open", "B": "urban", "C": "urban"}


def test_street_names_are_drafted_and_addresses_only_offered(tmp_path):
    addresses = np.array([f"{n} Mill Lane" for n in range(100)])
    uses = np.resize(["vacant", "residential"], 100)
    lots = squares((10, 10), use_2020=uses, OWN_ADDR=addresses, SITE_ADDR=addresses)
    lines = [shapely.LineString([(0, -y), (500, -y)]) for y in (100, 200, 300)]
    names = ["Mill Lane", "High Street", None]
    streets = parcels(lines, ROAD_ID=[1, 2, 3], highway=["minor", "main", "lane"], Street=names)
    files = tmp_path / "lots.gpkg", tmp_path / "roads.gpkg"
    lots.to_file(files[0])
    streets.to_file(files[1])
    study = Study.from_layers(*files, save_as=(path := tmp_path / "study.toml"))
    assert (study.settings.basemap.streets.column, study.settings.basemap.address) == ("Street", [])
    path.write_text(path.read_text().replace("# address", "address"))
    offered = Study.from_file(path)
    assert (offered.settings.basemap.address, offered.check().problems) == (["SITE_ADDR"], [])
    streets.drop(columns="Street").to_file(files[1])
    unnamed = Study.from_layers(*files, save_as=tmp_path / "unnamed.toml")
    assert unnamed.settings.basemap.streets is None
