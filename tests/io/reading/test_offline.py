"""A study from someone else opens no URL. Every URL here is that of the test's own server."""

import json
import subprocess
import sys
import urllib.request
import zipfile

import numpy as np
import pyogrio
import pytest

from parcelca import InputError
from tests.io.reading.street import USES, read, street, uses
from tests.towns import raster, write_raster

# In a process of its own, since GDAL may hold the interpreter while it waits for an answer.
SERVER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    asked = []
    def do_GET(self):
        self.send_response(200 if self.path == "/asked" else 404)
        self.end_headers()
        if self.path != "/asked":
            return self.asked.append(self.path)
        self.wfile.write(" ".join(self.asked).encode())
        self.asked.clear()
    do_HEAD = do_GET
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
VECTOR_VRT = """<OGRVRTDataSource xmlns:gml="http://www.opengis.net/gml"><OGRVRTLayer name="kml">
<SrcDataSource>{url}/lots.geojson</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"""
WFS = "<OGRWFSDataSource><URL>{url}/wfs</URL></OGRWFSDataSource>"
RASTER_VRT = """<VRTDataset rasterXSize="3" rasterYSize="1">
<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>
<VRTRasterBand dataType="Byte" band="1">
<SimpleSource><SourceFilename>{url}/dem.tif</SourceFilename></SimpleSource>
</VRTRasterBand></VRTDataset>"""


@pytest.fixture(scope="module")
def server():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER], **pipes) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.terminate()


def asked(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{server}/asked") as answer:
        return answer.read().decode()


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    assert asked(server) == ""


def test_gdal_left_to_itself_does_reach_the_server(url, tmp_path):
    (tmp_path / "lots.gpkg").write_text(WFS.format(url=url))
    with pytest.raises(pyogrio.errors.DataSourceError):
        pyogrio.list_layers(tmp_path / "lots.gpkg")
    assert "/wfs" in asked(url)


@pytest.mark.parametrize("name", ["{}/a.geojson", "/vsicurl/{}/a.tif", "zip+{}/a.zip", "WFS:{}"])
def test_a_url_is_no_file_name(url, tmp_path, name):
    with pytest.raises(InputError, match=r"opens no URL|does not exist"):
        read(name.format(url), tmp_path)


@pytest.mark.parametrize("suffix", ["vrt", "gpkg", "shp", "geojson", "gml", "kml", "tif", "zip"])
@pytest.mark.parametrize("content", [VECTOR_VRT, WFS, RASTER_VRT], ids=["vrt", "wfs", "raster"])
def test_a_file_that_points_to_a_url_is_refused_whatever_its_name(url, tmp_path, suffix, content):
    path, content = tmp_path / f"lots.{suffix}", content.format(url=url)
    path.write_text(content)
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("lots.gpkg", content)
    with pytest.raises(InputError, match="cannot be read"):
        read(path)


def test_a_rasters_mask_file_points_to_no_url(url, tmp_path):
    path = write_raster(tmp_path / "dem.tif", raster(np.ones((1, 3)), 100))
    (tmp_path / "dem.tif.msk").write_text(RASTER_VRT.format(url=url))
    with pytest.raises(InputError, match="is no GeoTIFF"):
        read(street(), drivers={"height": path})


def test_a_link_to_a_crs_is_not_followed(url, tmp_path):
    link = {"crs": {"type": "link", "properties": {"href": f"{url}/crs", "type": "proj4"}}}
    (tmp_path / "lots.geojson").write_text(json.dumps(json.loads(street().to_json()) | link))
    with pytest.raises(InputError, match="its CRS is a link"):
        read(tmp_path / "lots.geojson")


@pytest.mark.parametrize("has_schema", [False, True])
def test_a_gml_is_read_without_fetching_its_schema(url, tmp_path, has_schema):
    gml, schema = tmp_path / "lots.gml", tmp_path / "lots.xsd"
    street().to_file(gml)
    query = "SERVICE=WFS&amp;VERSION=1.1.0&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=ogr:lots"
    remote = f"{url}/wfs?{query}"
    gml.write_bytes(gml.read_bytes().replace(b"lots.xsd", remote.encode()))
    include = f'<xs:include schemaLocation="{url}/more.xsd"/><xs:import'
    schema.write_text(schema.read_text().replace("<xs:import", include, 1))
    if not has_schema:
        schema.unlink()
    assert uses(read(gml)) == USES
