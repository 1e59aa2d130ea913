"""The demo's pages as a study: indexed with a catalogue of printers and places, and discovered."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import veduta
from veduta.samples import pages

BOLD = "<b>x</b>"
CATALOGUE = f"""image,title,printer,date,credit,price,latitude,longitude
page-1820.jpg,{BOLD},{BOLD},c. 1820,The Town Library,secret-price,52.4,16.9
page-1826.jpg,Almanac,=Rigaud,1826,The Town Library,secret-price,,
page-1831.jpg,Sermons,=Rigaud,1831,The Town Library,secret-price,,
page-1838.jpg,Ballads,Łódź Press,1838,The Town Library,secret-price,52.4003,16.9
page-1845.jpg,Primer,łódź press,1845,The Town Library,secret-price,,
page-1861.jpg,Songs,[s.n.],1861,The Town Library,secret-price,,
"""
ASTRONAUTS = ["page-1820.jpg", "page-1838.jpg", "page-1861.jpg"]
CAMERAS = ["page-1826.jpg", "page-1845.jpg"]


@pytest.fixture(scope="session")
def _discovered_pages(tmp_path_factory, client):
    pages.write_pages(root := tmp_path_factory.mktemp("study"))
    (root / "catalogue.csv").write_text(CATALOGUE)
    veduta.index(
        root / "pages", root / "pages.zarr", metadata=root / "catalogue.csv", features="hog", client=client
    )
    with veduta.open(root / "pages.zarr", client=client) as collection:
        collection.discover()
    return root


@pytest.fixture
def study(_discovered_pages, tmp_path):
    """Motif 1 is the astronaut, and motif 2 the camera. A test may change all of it."""
    root = Path(shutil.copytree(_discovered_pages, tmp_path / "study"))
    return SimpleNamespace(
        root=root, folder=root / "pages", store=root / "pages.zarr", project=root / "pages.veduta"
    )
