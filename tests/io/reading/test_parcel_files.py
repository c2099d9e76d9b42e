import json
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from parcelca import InputError, Study
from tests.io.reading.street import CLASSES, USES, WIDTHS, read, street, study_of, uses
from tests.towns import SAMPLE, parcels


def is_the_street(inputs, tolerance=2e-3):
    """UTM's own scale is 0.04% off, and other CRSs may order the lots another way."""
    by_size = np.argsort(inputs.space.areas)
    assert inputs.space.areas[by_size] == pytest.approx(WIDTHS * 100, tolerance)
    return [uses(inputs)[at] for at in by_size] == USES


@pytest.mark.parametrize(
    "suffix", ["gpkg", "shp", "geojson", "parquet", "gdb", "gml", "fgb", "kml"]
)
def test_each_format_is_read_and_nothing_is_written_beside_it(tmp_path, suffix):
    path = tmp_path / f"lots.{suffix}"
    driver = {"gdb": "OpenFileGDB"}.get(suffix)
    street().to_parquet(path) if suffix == "parquet" else street().to_file(path, driver=driver)
    before = set(tmp_path.iterdir())
    assert is_the_street(read(path.name, tmp_path))
    assert set(tmp_path.iterdir()) == before


def test_a_zipped_folder_from_a_mac_is_read(tmp_path):
    street().to_file(tmp_path / "lots.shp")
    with zipfile.ZipFile(tmp_path / "town.ZIP", "w") as archive:
        for part in tmp_path.glob("lots.*"):
            archive.write(part, f"export 2020/{part.name}")
            archive.writestr(f"__MACOSX/export 2020/._{part.name}", "junk")
    assert is_the_street(read("town.ZIP", tmp_path))


def test_a_cadastral_gml_without_its_schema_gives_outlines_and_not_reference_points(tmp_path):
    def member(outline, use):
        ring = " ".join(map(str, shapely.get_coordinates(outline).ravel()))
        return f"""<gml:featureMember><cp:CadastralParcel><cp:geometry>
        <gml:Polygon srsName="EPSG:32631"><gml:exterior><gml:LinearRing><gml:posList>{ring}
        </gml:posList></gml:LinearRing></gml:exterior></gml:Polygon></cp:geometry>
        <cp:use>{use}</cp:use><cp:referencePoint><gml:Point srsName="EPSG:32631">
        <gml:pos>{outline.centroid.x} {outline.centroid.y}</gml:pos></gml:Point></cp:referencePoint>
        </cp:CadastralParcel></gml:featureMember>"""

    (tmp_path / "lots.gml").write_text(
        '<gml:FeatureCollection xmlns:gml="http://www.opengis.net/gml/3.2" '
        'xmlns:cp="urn:x-inspire:specification:gmlas:CadastralParcels:3.0">'
        f"{''.join(map(member, street().geometry, USES, strict=True))}</gml:FeatureCollection>",
        encoding="utf-8",
    )
    assert is_the_street(read("lots.gml", tmp_path))


@pytest.mark.parametrize("name", ["town.gpkg", "town.zip"])
def test_several_layers_are_listed_until_one_is_named(tmp_path, name):
    (tmp_path / "shapes").mkdir()
    for layer, rows in (("lots", 6), ("trees", 2)):
        street()[:rows].to_file(tmp_path / "town.gpkg", layer=layer)
        street()[:rows].to_file(tmp_path / "shapes" / f"{layer}.shp")
    shutil.make_archive(tmp_path / "town", "zip", tmp_path / "shapes")
    with pytest.raises(InputError, match="the layers 'lots', 'trees'"):
        read(name, tmp_path)
    assert is_the_street(read({"file": name, "layer": "lots"}, tmp_path))


@pytest.mark.parametrize(
    "suffix", ["gpkg", "shp", "geojson", "parquet", "zip", "gml", "tif", "dwg"]
)
@pytest.mark.parametrize(
    "content", [b"", b"<html>404</html>", b"SQLite format 3\0" + b"\xff" * 200]
)
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    (tmp_path / f"lots.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"cells \(lots.{suffix}\): it cannot be read"):
        read(f"lots.{suffix}", tmp_path)


def test_a_shapefile_without_its_table_says_so(tmp_path):
    street().to_file(tmp_path / "lots.shp")
    (tmp_path / "lots.dbf").unlink()
    with pytest.raises(InputError, match=r"lacks its '\.dbf'"):
        read("lots.shp", tmp_path)


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +datum=WGS84 +units=us-ft"]
)
def test_work_is_in_true_metres_and_results_are_in_the_inputs_crs(tmp_path, crs):
    street().to_crs(crs).to_file(tmp_path / "lots.gpkg")
    well = parcels([shapely.Point(-1000, -50)]).to_crs("EPSG:2154")
    inputs = read("lots.gpkg", tmp_path, drivers={"to_well": {"distance_to": well}})
    assert is_the_street(inputs)
    assert inputs.conditions.drivers["to_well"].min() == pytest.approx(1000, 1e-3)
    assert inputs.space.to_map(inputs.space.areas).crs == gpd.read_file(tmp_path / "lots.gpkg").crs


def test_geojson_in_metres_without_a_crs_is_not_taken_for_degrees(tmp_path):
    collection = json.loads(street().to_json())
    del collection["crs"]
    (tmp_path / "lots.geojson").write_text(json.dumps(collection), encoding="utf-8-sig")
    with pytest.raises(InputError, match="no CRS"):
        read("lots.geojson", tmp_path)
    assert is_the_street(read("lots.geojson", tmp_path, crs="EPSG:32631"))


def test_a_feature_that_gdal_would_skip_is_not_lost_in_silence(tmp_path):
    (tmp_path / "lots.json").write_text(street().to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="only 5 of its 6 features"):
        read("lots.json", tmp_path)


def test_the_json_of_a_map_server_is_read(tmp_path):
    features = [
        {"attributes": {"use": use}, "geometry": {"rings": [list(lot.reverse().exterior.coords)]}}
        for use, lot in zip(USES, street().geometry, strict=True)
    ]
    head = {"geometryType": "esriGeometryPolygon", "spatialReference": {"wkid": 32631}}
    fields = [{"name": "use", "type": "esriFieldTypeString"}]
    (tmp_path / "lots.json").write_text(json.dumps(head | {"fields": fields, "features": features}))
    assert is_the_street(read("lots.json", tmp_path))


def test_a_stray_parcel_at_the_origin_does_not_distort_the_rest():
    layer = street().to_crs("EPSG:4326")
    stray = layer[:1].set_geometry([shapely.box(0, -60, 1e-4, -59.9999)], crs=layer.crs)
    space = read(pd.concat([layer, stray])).space
    far = space.distances(*(np.flatnonzero(space.areas.round(-3) == a) for a in (2000, 7000)))
    assert far == pytest.approx([180], 1e-3)


def test_odd_geometries_are_mended_or_set_aside_and_every_row_is_in_the_result(tmp_path):
    shapes = {
        "bow tie": shapely.Polygon([(0, 0), (40, 40), (40, 0), (0, 40)]),
        "two parts": shapely.box(50, 0, 60, 10) | shapely.box(70, 0, 80, 10),
        "3D": shapely.force_3d(shapely.box(90, 0, 100, 30), 12),
        "holed": shapely.box(110, 0, 140, 30) - shapely.box(120, 10, 130, 20),
        "sliver": shapely.box(140, 0, 140.001, 1000),
        "flat": shapely.Polygon([(0, 50), (10, 50), (20, 50)]),
        "empty": shapely.Polygon(),
        "null": None,
        "point": shapely.Point(0, 0),
    }
    parcels(shapes.values(), lot=list(shapes), use=["house"] + ["vacant"] * 8).to_file(
        tmp_path / "lots.gpkg"
    )
    result = study_of({"file": "lots.gpkg", "id": "lot"}, tmp_path).run()
    assert sorted(result.space.areas.round()) == [1, 200, 300, 800, 800]
    assert "Invalid polygons repaired: 2." in result.notes
    assert "Rows without a polygon set aside: 4." in result.notes
    written = gpd.read_file(result.save(tmp_path, report=False) / "result.gpkg", layer="cells")
    assert list(written["lot"]) == list(shapes)
    assert list(written["freq_change"]) == [0, 1, 1, 1, 1, 0, 0, 0, 0]


def test_stacked_copies_count_once_and_each_row_gets_the_result():
    units = street().iloc[[2, 2]].assign(lot=["a", "b"])
    units = units.set_geometry([shape.reverse() for shape in units.geometry], crs=units.crs)
    plain, stacked = (study_of(layer).run() for layer in (street(), pd.concat([street(), units])))
    assert list(stacked.cells["freq_change"]) == list(
        plain.cells["freq_change"].iloc[[*range(6), 2, 2]]
    )
    assert "Stacked copies of a plot counted once: 2." in stacked.notes


@pytest.mark.parametrize("house", ["house", "zzz"])
def test_a_stack_of_land_and_a_unit_is_built_on_whatever_the_names(house):
    layer = pd.concat([street()[:1], street()[:1].assign(use=house)])
    classes = {"vacant": {"role": "open"}, house: {"role": "urban"}}
    assert uses(read(layer, classes=classes, demand={"source": "none"})) == [house]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("lot", pd.array(["007", "007", None, "7", "=1+1", "1e3"], "str")),
        ("lot", pd.array([1, 1, None, 4, 5, 10**12], "Int64")),
        ("fid", pd.array(["a", "a", "b", "c", "d", "e"], "str")),
        ("geom", pd.array([9, 9, 7, 6, 5, 4], "Int64")),
        ("Start", pd.array([9, 9, 7, 6, 5, 4], "Int64")),
    ],
)
def test_ids_stay_as_they_are_whatever_their_column_is_called(tmp_path, name, ids):
    street(owner="Private Person", **{name: ids}).to_file(tmp_path / "lots.geojson")
    result = study_of({"file": "lots.geojson", "id": name}, tmp_path).run()
    out = result.save(tmp_path / "out", report=False)
    written = gpd.read_file(out / "result.gpkg", layer="cells", use_arrow=True).iloc[:, 0]
    assert result.cells.iloc[:, 0].astype("string").array.equals(ids.astype("string"))
    assert written.astype(ids.dtype).array.equals(ids)
    assert not any(b"Private" in path.read_bytes() for path in out.iterdir())


def test_the_row_numbers_of_a_geopackage_can_be_the_id(tmp_path):
    street(fid=[3, 4, 8, 9, 10, 20]).to_file(tmp_path / "lots.gpkg")
    space = read({"file": "lots.gpkg", "id": "fid"}, tmp_path).space
    assert list(space.named_cells()[0]) == [3, 4, 8, 9, 10, 20]


def test_neighbours_need_no_shared_vertex_and_isolates_and_overlaps_are_counted():
    lots = [(0, 0, 20, 30), (20.001, 10, 40, 20), (39.999, -5, 60, 35), (75, 0, 95, 30)]
    lots += [(900, 0, 920, 30), (80, 5, 90, 15)]
    layer = parcels([shapely.box(*lot) for lot in lots], use=USES)
    touching = read(layer).space.neighbourhood(0).to_networkx()
    assert {tuple(sorted(edge)) for edge in touching.edges} == {(0, 1), (1, 2), (3, 5)}
    scarcity, *notes = study_of(layer).check().notes
    assert scarcity.startswith("The demand asks for 0.40 ha, and only 0.15 ha are open to it.")
    assert notes == [
        "Parcels trimmed by the land of smaller ones on top: 1.",
        "Parcels with no neighbour within 100 m: 1.",
    ]


def test_a_road_of_30_000_vertices_touches_every_lot():
    x = np.linspace(0, 270, 30_000)
    road = shapely.Polygon([*zip(x, 0.02 * (np.arange(len(x)) % 2), strict=True), (270, 9), (0, 9)])
    layer = pd.concat([street(), parcels([road], use=["forêt"])], ignore_index=True)
    assert set(read(layer).space.neighbourhood(0).to_networkx()[6]) == set(range(6))


def test_a_date_with_other_boundaries_is_matched_by_largest_overlap():
    # The third lot runs from 50 to 90 m. The house holds its centre, and the smaller part of it.
    house = shapely.box(62, -100, 78, 0)
    older = parcels([house, shapely.box(0, -100, 270, 0) - house], USE=["house", "vacant"])
    land_use = {2010: {"file": older, "column": "USE"}, 2020: {"column": "use"}}
    assert uses(read(street(), land_use=land_use), 2010) == ["vacant"] * 6


@pytest.mark.parametrize(
    "labels",
    [
        [" VACANT", "House ", "vacant\xa0", "FORET", "house", "Vacant"],
        [1, 2, 1, 3, 2, 1],
        [1.0, 2.0, 1.0, 3.0, 2.0, 1.0],
        ["01", "2.0", " 01", 3, 2.0, "vacant"],
    ],
)
def test_spellings_of_a_label_are_one_class(labels):
    classes = {name: c | {"codes": [name, at + 1]} for at, (name, c) in enumerate(CLASSES.items())}
    assert uses(read(street(use=labels), classes=classes)) == USES


def test_an_unlisted_label_is_named_with_its_count_and_a_blank_one_is_set_aside():
    with pytest.raises(InputError, match=r"'hause' \(2 cells\).*'pond'.*Did you mean 'house'"):
        read(street(use=["hause", "hause", "pond", *USES[3:]]))
    inputs = read(street(use=[" ", None, *USES[2:]]))
    assert uses(inputs)[2:] == USES[2:]
    assert "Cells without a class in 2020, set aside for that year: 2." in inputs.notes


def test_a_legacy_encoding_is_taken_from_the_study(tmp_path):
    street(use=[use.replace("forêt", "лес") for use in USES]).to_file(
        tmp_path / "lots.shp", encoding="cp1251"
    )
    (tmp_path / "lots.cpg").unlink()
    classes = CLASSES | {"forêt": {"role": "fixed", "codes": ["лес"]}}
    with pytest.raises(InputError, match="encoding"):
        read("lots.shp", tmp_path, classes=classes)
    assert is_the_street(
        read({"file": "lots.shp", "encoding": "cp1251"}, tmp_path, classes=classes)
    )
    with pytest.raises(InputError, match="encoding"):
        read({"file": "lots.shp", "encoding": "klingon"}, tmp_path, classes=classes)


def test_past_maps_come_from_a_year_built():
    layer = street(use=["house"] * 4 + ["forêt", "vacant"], built=[1990, 2005, 2015, 0, 2015, 2015])
    dated = {"column": "use", "year_built": "built"}
    inputs = read(layer, land_use=dict.fromkeys((2000, 2005, 2020), dated))
    assert uses(inputs, 2000) == ["house", "vacant", "vacant", "house", "forêt", "vacant"]
    assert uses(inputs, 2005) == ["house", "house", "vacant", "house", "forêt", "vacant"]
    assert uses(inputs, 2020) == list(layer["use"])
    assert inputs.notes == ["Rows without a year in 'built', which keep today's use: 1."]
    with pytest.raises(InputError, match='before = "vacant"'):
        read(layer, land_use={2020: dated}, classes={})
    with pytest.raises(InputError, match="'lot' holds no year"):
        read(layer, land_use={2020: dated | {"year_built": "lot"}})


def test_columns_of_sentinels_lists_and_numbers_as_text_make_drivers():
    layer = street(tax=[1, 2, -9999, np.inf, 3, None], tags=[[1], [1], [2], None, [2], [2]])
    drivers = read(layer, drivers={c: {"column": c} for c in ("tax", "tags")}).conditions.drivers
    assert list(drivers["tax"]) == [1, 2, 2, 2, 3, 2]
    assert list(drivers["tags"]) == ["[1]", "[1]", "[2]", "(none)", "[2]", "[2]"]
    boxes = shapely.box(np.arange(50), 0, np.arange(1, 51), 1)
    layer = parcels(boxes, use="vacant", tax=["N/A", *(f"{n}.5" for n in range(49))])
    assert read(layer, drivers={"tax": {"column": "tax"}}).conditions.drivers["tax"][2] == 1.5


def test_the_sample_town_saved_carelessly_gives_the_clean_result(tmp_path):
    clean = Study.from_file(SAMPLE, {"model": "mugica", "run.runs": 30})
    layer = gpd.read_file(SAMPLE.parent / "parcels.gpkg")
    messy = pd.concat([layer, layer[::7]]).to_crs("EPSG:4326").sample(frac=1, random_state=0)
    messy["use"] = messy["use"].mask(np.arange(len(messy)) % 3 == 0, lambda u: u.str.upper())
    (tmp_path / "shapes").mkdir()
    messy.to_file(tmp_path / "shapes" / "parcels.shp")
    archive = shutil.make_archive(tmp_path / "parcels", "zip", tmp_path / "shapes")
    results = clean.run(), clean.with_settings({"cells.file": archive}).run()
    one, other = (r.cells.groupby("parcel_id")["freq_change"].mean() for r in results)
    assert one.corr(other) > 0.97
    assert list(results[1].demand["allocated_ha"]) == pytest.approx(
        list(results[0].demand["allocated_ha"]), 0.01
    )
