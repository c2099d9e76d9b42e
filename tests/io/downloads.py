"""Synthetic cadastres in the layouts in which agencies publish theirs."""

import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from tests.towns import parcels

TEXTS = {
    "A1": "Single Family Dwelling",
    "B1": "Retail Store",
    "C1": "Vacant Residential Land",
    "C2": "Undevelopable Residential Land",
    "D1": "Cropland (not classified as Open Space)",
    "X1": "Vacant, Municipal",
    "X2": "Cemetery",
    "Z9": "Miscellaneous",
}


def lots_and_roll(seed=0, blocks=6):
    """Blocks of 2 by 20 lots between streets that are gaps. Shops stand in the first block only."""
    rng = np.random.default_rng(seed)
    block, side, along = np.indices((blocks, 2, 20)).reshape(3, -1)
    x, y = 25.0 * along + 1000 * seed, -100.0 * block - 40 * side
    keys = [f"{b + 1}-{s * 20 + a + 1}" for b, s, a in zip(block, side, along, strict=True)]
    code = rng.choice(list(TEXTS), len(x), p=[0.5, 0, 0.2, 0.06, 0.06, 0.06, 0.06, 0.06])
    code[:12] = "B1"
    is_built = np.isin(code, ["A1", "B1"])
    year = np.where(is_built, 1975 + np.arange(len(x)) * 7 % 50, 0)
    roll = pd.DataFrame({"key": keys, "code": code, "year": year, "homes": 1 * (code == "A1")})
    zone = np.where(block == 0, "centre", "outskirts")
    return parcels(shapely.box(x, y - 40, x + 25, y), key=keys, zone=zone), roll


def zip_of(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text.encode("latin-1"))
    return path


def _collection(features):
    members = "".join(f"<gml:featureMember>{one}</gml:featureMember>\n" for one in features)
    spaces = "".join(f' xmlns:{n}="urn:{n}"' for n in ("cp", "base", "bu-core2d", "bu-ext2d"))
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!--Catastro sintético-->\n'
        f'<gml:FeatureCollection xmlns:gml="http://www.opengis.net/gml/3.2"{spaces}>\n'
        f"{members}</gml:FeatureCollection>"
    )


def _nested(path, text):
    for tag in reversed(path.split("/")):
        text = f"<{tag}>{text}</{tag}>"
    return text


def _surface(polygon):
    corners = " ".join(f"{n:.2f}" for n in shapely.get_coordinates(polygon).ravel())
    ring = _nested("gml:patches/gml:PolygonPatch/gml:exterior/gml:LinearRing/gml:posList", corners)
    return f'<gml:Surface srsName="urn:ogc:def:crs:EPSG::25830">{ring}</gml:Surface>'


def _feature(kind, local_id, *members):
    prefix = "cp" if kind.startswith("cp") else "bu-core2d"
    own = _nested(f"{prefix}:inspireId/base:Identifier/base:localId", local_id)
    return f'<{kind} gml:id="ES.{prefix}.{local_id}">{own}{"".join(members)}</{kind}>'


def _footprint(polygon):
    path = "bu-ext2d:geometry/bu-core2d:BuildingGeometry/bu-core2d:geometry"
    return _nested(path, _surface(polygon))


def inspire_zips(folder, seed=0, blocks=6):
    """The two zips of Spain's Catastro, and each parcel's true use and year."""
    lots, roll = lots_and_roll(seed, blocks)
    shapes = gpd.GeoSeries([*lots.geometry, shapely.box(0, 2, 600, 10)])
    shapes[:-1] = shapes[:-1].translate(-lots.total_bounds[0], -lots.total_bounds[3])
    shapes = shapes.translate(440_000 + 1000 * seed, 4_470_000)
    uses = {"A1": "1_residential", "B1": "4_2_retail", "D1": "2_agriculture"}
    use = roll["code"].map(uses | {"X1": "4_3_publicServices", "X2": ""})
    truth = pd.DataFrame({"use": use, "year": roll["year"].replace(0, 1950)}, shapes.index)
    truth["reference"] = [f"{n:07}VK4{seed}97S" for n in truth.index]
    plots, buildings, parts = [], [], []
    for shape, (use, year, reference) in zip(shapes, truth.to_numpy(), strict=True):
        plots.append(
            _feature(
                "cp:CadastralParcel",
                reference,
                f'<cp:areaValue uom="m2">{shape.area:.0f}</cp:areaValue>',
                _nested("cp:beginLifespanVersion", "2016-08-24T00:00:00"),
                _nested("cp:geometry", _surface(shape)),
                _nested("cp:label", reference[5:7]),
                _nested("cp:nationalCadastralReference", reference),
                '<cp:referencePoint><gml:Point srsName="urn:ogc:def:crs:EPSG::25830"><gml:pos>'
                f"{shape.centroid.x} {shape.centroid.y}</gml:pos></gml:Point></cp:referencePoint>",
            )
        )
        if pd.isna(use):
            continue
        footprint, date = _footprint(shape.buffer(-7)), f"{year:.0f}-01-01T00:00:00"
        dates = _nested("bu-core2d:beginning", date) + _nested("bu-core2d:end", date)
        key = "bu-core2d:externalReference/bu-core2d:ExternalReference/bu-core2d:reference"
        buildings.append(
            _feature(
                "bu-ext2d:Building",
                reference,
                _nested("bu-core2d:beginLifespanVersion", "2016-08-24T00:00:00"),
                _nested("bu-core2d:conditionOfConstruction", "functional"),
                _nested("bu-core2d:dateOfConstruction/bu-core2d:DateOfEvent", dates),
                _nested(key, reference),
                footprint,
                _nested("bu-ext2d:currentUse", use),
                _nested("bu-ext2d:numberOfBuildingUnits", 3),
                _nested("bu-ext2d:numberOfDwellings", 2 * (use == "1_residential")),
            )
        )
        floors = _nested("bu-ext2d:numberOfFloorsAboveGround", 2)
        for n in (1, 2, 3):
            parts.append(
                _feature("bu-ext2d:BuildingPart", f"{reference}_part{n}", footprint, floors)
            )
    block = _nested("cp:geometry", _surface(shapes[:40].union_all().envelope))
    cp, bu = (f"A.ES.SDGC.{theme}.2890{seed}" for theme in ("CP", "BU"))
    of_parcels = {
        f"{cp}.cadastralparcel.gml": _collection(plots),
        f"{cp}.cadastralzoning.gml": _collection([_feature("cp:CadastralZoning", "1", block)]),
        f"{cp}.MD.xml": "<MD_Metadata/>",
    }
    of_buildings = {
        f"{bu}.building.gml": _collection(buildings),
        f"{bu}.buildingpart.gml": _collection(parts),
        f"{bu}.otherconstruction.gml": _collection([]),
    }
    files = [zip_of(folder / f"{cp}.zip", of_parcels), zip_of(folder / f"{bu}.zip", of_buildings)]
    return files, truth
