import numpy as np
import pytest

from parcelca import InputError, Study
from tests.io.reading.street import street
from tests.towns import SAMPLE, raster, squares, town, write_raster


def roles(study):
    return {name: entry.role for name, entry in study.settings.classes.items()}


def runs(study):
    return study.with_settings({"run.runs": 2, "model": "mugica"}).run()


def test_the_sample_towns_layers_give_nearly_its_own_study(parcelca, tmp_path):
    layers = [path for path in SAMPLE.parent.iterdir() if path.suffix not in (".toml", ".md")]
    assert parcelca("init", *layers, "--out", tmp_path)[0] == 0
    drafted, own = (Study.from_file(path) for path in (tmp_path / "study.toml", SAMPLE))
    assert roles(drafted) == roles(own)
    assert drafted.settings.run == own.settings.run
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


def test_one_map_with_awkward_labels_gives_a_study_that_runs(tmp_path):
    kinds = ["Vacant", 'Housing "A"\n#1', "Vacant", "change", "Forêt\\", None]
    layer = street(kind=kinds, zone=["a\nb", *"ccccc"]).drop(columns="use")
    layer.to_file(tmp_path / "lots.gpkg")
    with pytest.raises(InputError, match="Name it with --use; there are 'lot', 'kind'"):
        Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml")
    study = Study.from_layers(tmp_path / "lots.gpkg", save_as=tmp_path / "study.toml", use="kind")
    assert study.settings.demand.gain_ha == {'Housing "A" #1': (0.015, 0.015)}
    assert runs(study).cells["start"].nunique() == 4


def test_a_file_for_each_date_and_several_layers_in_a_file(tmp_path):
    for year, first in ((2005, "vacant"), (2015, "house")):
        layer = street(use=[first, "house", *["vacant"] * 4])
        layer.to_file(tmp_path / "town.gpkg", layer=f"parcels_{year}")
    study = Study.from_layers(tmp_path / "town.gpkg", save_as=tmp_path / "study.toml")
    assert (study.settings.cells.layer, study.settings.train) == ("parcels_2015", (2005, 2015))
    assert runs(study).demand["requested_ha"].max() == pytest.approx(0.4)


def test_a_stray_relabelling_or_demolition_makes_no_role(tmp_path):
    maps, _ = town(shape=(60, 60))
    for code in (2, 4):
        maps[2010].flat[np.flatnonzero(maps[2000] == code)[0]] = 1
    files = [write_raster(tmp_path / f"lu{year}.tif", raster(use)) for year, use in maps.items()]
    study = Study.from_layers(*files, save_as=tmp_path / "study.toml")
    assert [roles(study)[f"class_{n}"] for n in (1, 2, 4)] == ["open", "urban", "fixed"]
