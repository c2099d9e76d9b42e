import hashlib
from pathlib import Path

import pytest

from parcelca.config.sources import Source
from parcelca.io.reading import files as module
from parcelca.io.reading.files import Files
from tests.io.reading.street import street


@pytest.mark.parametrize(
    ("name", "parts", "others"),
    [
        ("a.tif", "a.tfw a.tif.aux.xml a.tif.msk", "a.prj a.tif.ovr ab.tfw"),
        ("a.asc", "a.prj", "a.shp"),
        ("a.bil", "a.hdr a.prj a.blw", "a.tfw"),
        ("a.rst", "a.rdc", ""),
        ("A.SHP", "A.SHX A.DBF A.prj", "A.qml"),
        ("a.b.shp", "a.b.shx a.b.dbf", "a.dbf"),
        ("a.tab", "a.dat a.map a.id", ""),
        ("a.gml", "a.xsd", ""),
        ("a.gpkg", "a.gpkg-wal", "a.gpkg-shm"),
    ],
)
def test_checksums_cover_a_files_sidecars_and_nothing_else(tmp_path, name, parts, others):
    for part in f"{name} {parts} {others}".split():
        (tmp_path / part).write_text(part)
    files = Files(tmp_path, None)
    files.path(Path(name))
    expected = {part: hashlib.sha256(part.encode()).hexdigest() for part in [name, *parts.split()]}
    assert files.checksums() == expected


def test_checksums_cover_the_folders_in_a_folder(tmp_path):
    (tmp_path / "town" / "2020").mkdir(parents=True)
    street().to_file(tmp_path / "town" / "2020" / "lots.gpkg")
    files = Files(tmp_path, None)
    files.layer(Source(file="town"))
    assert list(files.checksums()) == ["town/2020/lots.gpkg"]


def test_a_layer_is_read_again_only_when_one_of_its_parts_has_changed(tmp_path):
    street().to_file(tmp_path / "lots.shp")
    street(use="a longer label" * 9).to_file(tmp_path / "other.shp")
    files, source = Files(tmp_path, None), Source(file="lots.shp")
    assert files.layer(source) is files.layer(source)
    (tmp_path / "other.dbf").replace(tmp_path / "lots.dbf")
    assert set(files.layer(source)["use"]) == {"a longer label" * 9}


def test_a_file_is_hashed_again_only_when_it_has_changed(tmp_path, monkeypatch):
    hashed, checksum = [], module.checksum
    monkeypatch.setattr(module, "checksum", lambda path: hashed.append(path) or checksum(path))
    files, path = Files(tmp_path, None), tmp_path / "demand.csv"

    def opened():
        files.path(Path(path.name))
        return files.checksums()

    path.write_text("1")
    first = opened()
    assert (opened(), len(hashed)) == (first, 1)
    path.write_text("22")
    assert (second := opened()) != first
    files.path(Path(path.name))
    path.unlink()
    assert files.checksums() == second
