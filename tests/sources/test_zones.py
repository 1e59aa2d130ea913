"""The user's own figures, as tables and as layout files."""

import pandas as pd
import pytest

from veduta import InputError
from veduta.sources.zones import read_zones

IMAGES = ["one/f1.jpg", "two/f1.jpg", "two/Étude.v2.tif", "book.pdf"]
SIZE = 1000, 1400

ALTO = """<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">
<Description><sourceImageInformation><fileName>f1.jpg</fileName></sourceImageInformation></Description>
<Tags><OtherTag ID="BT1" LABEL="MainZone"/><OtherTag ID="BT2" LABEL="DropCapitalZone"/>
<OtherTag ID="BT3" LABEL="GraphicZone:ornamentation"/><OtherTag ID="BT4" LABEL="StampZone"/></Tags>
<Layout><Page WIDTH="2000" HEIGHT="2800"><PrintSpace>
<TextBlock HPOS="0" VPOS="0" WIDTH="900" HEIGHT="900" TAGREFS="BT1"/>
<TextBlock HPOS="20.0" VPOS="40" WIDTH="200" HEIGHT="160" TAGREFS="BT2"/>
<TextBlock TAGREFS="BT3"><Shape><Polygon POINTS="100 400 700 400 700 500 100 500"/></Shape></TextBlock>
<TextBlock HPOS="1800" VPOS="600" WIDTH="300" HEIGHT="300" TAGREFS="BT4"/>
<Illustration HPOS="200" VPOS="1000" WIDTH="800" HEIGHT="600"/>
<GraphicalElement HPOS="0" VPOS="2000" WIDTH="900" HEIGHT="4"/>
</PrintSpace></Page></Layout></alto>"""
PAGE = """<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15">
<Page imageFilename="f1.jpg" imageWidth="1000" imageHeight="1400">
<TextRegion type="paragraph"><Coords points="0,0 450,0 450,450"/></TextRegion>
<TextRegion type="drop-capital"><Coords points="10,20 110,20 110,100 10,100"/></TextRegion>
<TextRegion custom="readingOrder {index:1;} structure {type:GraphicZone:decoration;}">
<Coords><Point x="50" y="200"/><Point x="350" y="250"/></Coords></TextRegion>
<GraphicRegion type="stamp"><Coords points="900,300 1050,450"/></GraphicRegion>
<ImageRegion><Coords points="100,500 500,800"/></ImageRegion>
<SeparatorRegion><Coords points="0,1000 450,1002"/></SeparatorRegion>
</Page></PcGts>"""
FIGURES = [
    ((10, 20, 100, 80), "initial"),
    ((50, 200, 300, 50), "ornament"),
    ((900, 300, 100, 150), "stamp"),
    ((100, 500, 400, 300), "picture"),
]


def read(given):
    zones, _ = read_zones(given, IMAGES)
    return {
        (name, page): [(zone.box, zone.kind) for zone in zoning.on(SIZE)]
        for name, pages in zones.items()
        for page, zoning in pages.items()
    }


def written(folder, name, text, encoding="utf-8"):
    (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding)
    return file


@pytest.mark.parametrize("text", [ALTO, PAGE])
def test_a_layout_file_gives_its_figures_to_the_image_of_its_folder(tmp_path, text):
    written(tmp_path, "two/page/f1.xml", text)
    written(tmp_path, "two/METS.xml", "<mets/>")
    assert read(tmp_path) == {("two/f1.jpg", 1): FIGURES}


def test_an_export_may_have_both_formats(tmp_path):
    written(tmp_path, "two/page/f1.xml", PAGE)
    written(tmp_path, "two/alto/f1.xml", ALTO)
    assert read(tmp_path) == {("two/f1.jpg", 1): FIGURES}


def test_a_layout_of_another_shape_is_not_stretched_over_the_image(tmp_path):
    zones, _ = read_zones(written(tmp_path, "one/f1.xml", ALTO), IMAGES)
    assert zones["one/f1.jpg"][1].on((1400, 1000)) is None


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("image,x,y,width,height,kind\ntwo/Étude.v2.tif,10,20,100,80,initial", "utf-8"),
        ("Image;Label;Left;Top;W;H\r\nétude.v2;DropCapitalZone;10,0;20;100;80\r\n", "utf-8-sig"),
        (
            "image\tx\ty\twidth\theight\ttype\nC:\\scans\\two\\Étude.v2.jpg\t10\t20\t100\t80\tinitial",
            "utf-8",
        ),
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text, encoding):
    assert read(written(tmp_path, "z.csv", text, encoding)) == {("two/Étude.v2.tif", 1): FIGURES[:1]}


def test_pages_empty_rows_and_the_users_own_kinds():
    rows = [
        ("book.pdf", 3, 1, 2, 30, 40, "portrait"),
        ("book.pdf#4", None, 1, 2, 30, 40, None),
        ("one/f1.jpg", *[None] * 6),
    ]
    assert read(pd.DataFrame(rows, columns=["image", "page", "x", "y", "width", "height", "kind"])) == {
        ("book.pdf", 3): [((1, 2, 30, 40), "portrait")],
        ("book.pdf", 4): [((1, 2, 30, 40), "picture")],
        ("one/f1.jpg", 1): [],
    }


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("z.csv", "image,x,y,width,height\nf1.jpg,1,2,30,40", "may be one/f1.jpg or two/f1.jpg"),
        ("z.csv", "image,x,y,width,height\nthree/Étude.v2.tif,1,2,30,40", "No zone names an image"),
        ("z.csv", "image,x,y,width,height\nbook.pdf,1,2,30,", "line 2: the box lacks height"),
        ("z.csv", "image,x,y,width,height\nbook.pdf,0.1,0.2,0.3,0.4", "pixels"),
        ("z.csv", "image,x,y,width,height,page\nbook.pdf,1,2,30,40,iv", "line 2: the page is 'iv'"),
        ("z.csv", "image,x1,y1,x2,y2\nbook.pdf,1,2,30,40", "has no column x"),
        ("z.xml", ALTO[:300], "Cannot read the zones"),
        ("z.xml", ALTO.replace('"20.0"', '"nan"'), "Cannot read the zones"),
        ("z.xml", "<mets/>", "no ALTO or PAGE file"),
    ],
)
def test_what_cannot_be_understood_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(written(tmp_path, name, text))
