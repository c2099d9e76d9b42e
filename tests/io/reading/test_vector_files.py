"""A layer is read exactly and whole, or refused."""

import json
import shutil
import zipfile

import pandas as pd
import pyarrow.parquet
import pytest

from parcelca import InputError
from parcelca.io.reading.vector_files import SeveralLayersError, read_layer
from tests.io.reading.street import read, street

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:pyogrio")


def layer_of(path, layer=None):
    return read_layer(path, layer, None)


def values(column):
    return [None if pd.isna(value) else value for value in column.tolist()]


def save(layer, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":  # As other programs write it, without pandas' own types.
        layer.to_parquet(path)
        table = pyarrow.parquet.read_table(path)
        geo = {b"geo": table.schema.metadata[b"geo"]}
        pyarrow.parquet.write_table(table.replace_schema_metadata(geo), path)
    elif path.suffix == ".gdb":
        layer.to_file(path, driver="OpenFileGDB", TARGET_ARCGIS_VERSION="ARCGIS_PRO_3_2_OR_LATER")
    else:
        layer.to_file(path, driver={".kml": "KML"}.get(path.suffix))
    return path


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "parquet", "gdb", "gml", "fgb"])
@pytest.mark.parametrize("first", [2**53, 250_170_000_000_000_001, 2**63 - 9])
def test_long_integers_beside_a_null_keep_every_digit(tmp_path, suffix, first):
    ids = [first, first + 1, None, first + 2, first + 3, 7]
    layer = street(apn=pd.array(ids, "Int64"), huge=[1e20, 0.5, None, 1, 2, 3])
    found = layer_of(save(layer, tmp_path / f"lots.{suffix}")).sort_values("lot")
    assert values(found["apn"]) == ids
    assert values(found["huge"]) == [1e20, 0.5, None, 1, 2, 3]


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "parquet", "gml", "fgb"])
def test_booleans_and_dates_beside_a_null_are_read_as_without_it(tmp_path, suffix):
    wet = pd.array([True, False, None, True, False, True], "boolean")
    sold = pd.to_datetime(["2001-02-03", "1650-01-01", None, *["1999-12-31"] * 3])
    found = layer_of(save(street(wet=wet, sold=sold), tmp_path / f"lots.{suffix}"))
    found = found.sort_values("lot")[:3]
    assert (found["wet"].dtype, values(found["wet"])) == ("boolean", [True, False, None])
    assert [str(value)[:4] for value in values(found["sold"])] == ["2001", "1650", "None"]


@pytest.mark.parametrize("suffix", ["shp", "geojson"])
def test_long_integers_are_exact_in_a_legacy_encoding_too(tmp_path, suffix):
    ids, path = [2**60 + 1, *[None] * 5], tmp_path / f"lots.{suffix}"
    street(apn=pd.array(ids, "Int64")).to_file(path, encoding="cp1252")
    found = read_layer(path, None, "cp1252")
    assert (values(found["apn"]), found["use"][3]) == (ids, "forêt")


def test_ids_that_look_like_dates_or_numbers_stay_text(tmp_path):
    ids = [f"0012-03-0{n + 1}" for n in range(6)]
    assert list(layer_of(save(street(lot=ids), tmp_path / "a.geojson"))["lot"]) == ids
    save(street(), tmp_path / "b.gml").with_suffix(".xsd").unlink()
    assert list(layer_of(tmp_path / "b.gml")["lot"]) == list(street()["lot"])


@pytest.mark.parametrize("drop", [True, False])
def test_the_index_of_a_parquet_file_is_a_column(tmp_path, drop):
    street().set_index("lot", drop=drop).to_parquet(tmp_path / "lots.parquet")
    assert list(layer_of(tmp_path / "lots.parquet")["lot"]) == list(street()["lot"])


def reply(tmp_path, members):
    (tmp_path / "query.json").write_text(json.dumps(json.loads(street().to_json()) | members))
    return tmp_path / "query.json"


def link(rel):
    return {"links": [{"rel": "self", "href": "items"}, {"rel": rel, "href": "items?offset=6"}]}


@pytest.mark.parametrize(
    ("members", "of"),
    [
        ({"exceededTransferLimit": True}, "its"),
        ({"properties": {"exceededTransferLimit": True}}, "its"),
        ({"numberMatched": 4000, "numberReturned": 6}, "4,000"),
        ({"totalFeatures": 7}, "7"),
        ({"numberReturned": 9}, "9"),
        ({"numberMatched": "unknown"} | link("next"), "its"),
        (link("prev"), "its"),
    ],
)
def test_one_page_of_a_servers_reply_is_refused(tmp_path, members, of):
    with pytest.raises(InputError, match=f"download is incomplete.* only 6 of {of} features"):
        layer_of(reply(tmp_path, members))


@pytest.mark.parametrize(
    "members",
    [
        {"exceededTransferLimit": False, "properties": None, "next": None},
        {"totalFeatures": "unknown", "numberReturned": 6} | link("alternate"),
        {"numberMatched": 6, "numberReturned": 2} | link("next"),  # Pages put together.
    ],
)
def test_a_whole_reply_is_read(tmp_path, members):
    assert len(layer_of(reply(tmp_path, members))) == 6


def test_a_cut_reply_in_esris_json_is_refused(tmp_path):
    members = {"geometryType": "esriGeometryPoint", "exceededTransferLimit": True, "fields": []}
    members["features"] = [{"attributes": {}, "geometry": {"x": 1, "y": 2}}]
    (tmp_path / "query.json").write_text(json.dumps(members))
    with pytest.raises(InputError, match="download is incomplete"):
        layer_of(tmp_path / "query.json")


def test_a_wfs_reply_must_hold_all_that_matched(tmp_path):
    path = save(street(), tmp_path / "lots.gml")
    gml = path.read_bytes()

    def read_with(attributes):
        path.write_bytes(gml.replace(b"FeatureCollection", b"FeatureCollection " + attributes, 1))
        return layer_of(path)

    assert len(read_with(b'numberMatched="6" numberReturned="6"')) == 6
    assert len(read_with(b'numberMatched="unknown" numberReturned="0"')) == 6
    for page in (b'numberMatched="60" numberReturned="6"', b"numberMatched='unknown' next='p2'"):
        with pytest.raises(InputError, match="download is incomplete"):
            read_with(page)


@pytest.mark.parametrize(
    "cut", ["shp.shp", "shp.shx", "shp.dbf", "gml.gml", "kml.kml", "fgb.fgb", "geojson.geojson"]
)
@pytest.mark.parametrize("lost", [30, 45])
def test_a_file_that_is_cut_short_is_refused(tmp_path, cut, lost):
    suffix, part = cut.split(".")
    path = save(street(), tmp_path / f"lots.{suffix}")
    path.with_suffix(".xsd").unlink(missing_ok=True)
    part = path.with_suffix(f".{part}")
    part.write_bytes(part.read_bytes()[:-lost])
    with pytest.raises(InputError, match="incomplete"):
        layer_of(path)


@pytest.mark.parametrize(("shapes", "rows"), [(6, 4), (4, 6)])
def test_parts_of_different_shapefiles_are_refused(tmp_path, shapes, rows):
    path = save(street()[:shapes], tmp_path / "lots.shp")
    save(street()[:rows], tmp_path / "old.shp").with_suffix(".dbf").replace(tmp_path / "lots.dbf")
    with pytest.raises(InputError, match=f"lists {shapes} shapes and the .dbf {rows} rows"):
        layer_of(path)


@pytest.mark.parametrize("is_zipped", [True, False])
def test_every_layer_of_a_folder_has_a_name_that_chooses_it(tmp_path, is_zipped):
    town = tmp_path / "town"
    rows = {"a/lots.shp": 1, "b/lots.geojson": 2, "b/lots.shp": 3, "b/query.json": 4, "c.shp": 5}
    for name, count in rows.items():
        save(street()[:count], town / name)
    shutil.make_archive(town / "more", "zip", save(street(), tmp_path / "more/lots.shp").parent)
    (town / "c.shp.xml").write_text("<metadata/>")
    (town / "about.json").write_text('{"features": 6}')
    if is_zipped:
        shutil.make_archive(town, "zip", town)
        town = town.with_suffix(".zip")
    with pytest.raises(SeveralLayersError) as several:
        layer_of(town, "lots")
    assert several.value.names == ["a/lots", "b/lots.geojson", "b/lots.shp", "query", "c", "more"]
    assert [len(layer_of(town, name)) for name in several.value.names] == [1, 2, 3, 4, 5, 6]
    assert len(layer_of(town, r"a\lots.shp")) == 1


def test_a_layer_of_a_database_in_a_folder_is_chosen_by_its_path(tmp_path):
    street().to_file(tmp_path / "lots.gpkg", layer="lots")
    street()[:2].to_file(tmp_path / "lots.gpkg", layer="trees")
    assert [len(layer_of(tmp_path, name)) for name in ("lots", "trees")] == [6, 2]
    save(street(), tmp_path / "roads.shp")
    with pytest.raises(InputError, match="the layers 'lots/lots', 'lots/trees'"):
        layer_of(tmp_path, "lots")
    assert len(layer_of(tmp_path, "lots/trees")) == 2


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_two_entries_of_one_name_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "town.zip", "w") as archive:
        for rows in (6, 2):
            archive.writestr("lots.geojson", street()[:rows].to_json())
    with pytest.raises(InputError, match=r"'lots\.geojson' twice"):
        layer_of(tmp_path / "town.zip")


@pytest.mark.parametrize("suffix", ["shp", "gml", "geojson", "gdb"])
def test_a_path_may_hold_the_marks_of_a_uri(tmp_path, suffix):
    save(street(), tmp_path / "plain" / f"lots.{suffix}").parent.rename(tmp_path / "new!; final")
    assert len(layer_of(tmp_path / "new!; final" / f"lots.{suffix}")) == 6


@pytest.mark.parametrize("first", [2**63, 2**64 - 9, 10**22])
def test_ids_too_long_for_any_integer_are_refused(tmp_path, first):
    collection = json.loads(street().to_json())
    for n, feature in enumerate(collection["features"]):
        feature["properties"]["lot"] = first + n
    (tmp_path / "lots.geojson").write_text(json.dumps(collection))
    with pytest.raises(InputError, match=r"too many digits.*store it as text"):
        read({"file": "lots.geojson", "id": "lot"}, tmp_path)


def test_a_shapefiles_ids_of_twenty_digits_are_refused(tmp_path):
    street(apn=1e19).to_file(tmp_path / "lots.shp")
    with pytest.raises(InputError, match=r"the id 'apn'.*store it as text"):
        read({"file": "lots.shp", "id": "apn"}, tmp_path)
