"""Titles in scripts that Matplotlib's own font lacks."""

import warnings
from dataclasses import replace

import pypdfium2
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import veduta


@pytest.fixture
def system_font(tmp_path, monkeypatch):
    """The system's only font, which was installed after Matplotlib made its list, has one character."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((1000, 0))
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "mountain"])
    font.setupCharacterMap({ord("山"): "mountain"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "mountain": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "mountain": (1000, 0)})
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Mountain", "styleName": "Regular", "psName": "Mountain"})
    font.setupOS2()
    font.setupPost()
    font.save(path := tmp_path / "mountain.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(path)])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))


@pytest.mark.usefixtures("system_font")
def test_a_plate_takes_the_systems_fonts_and_notes_once_what_they_lack(collection, gallery, tmp_path):
    found = collection.search(gallery.case("book.tif", (60, 120, 260, 300)).query, top=1, method="whitened")

    def plate(title):
        result = replace(found, matches=[replace(found.matches[0], metadata={"title": title})])
        with warnings.catch_warnings(record=True, action="always") as said:
            veduta.write_plate(result, tmp_path / "plate.pdf")
        text = pypdfium2.PdfDocument((tmp_path / "plate.pdf").read_bytes())[0].get_textpage().get_text_range()
        # The garbage of earlier tests may be collected meanwhile, with a warning of its own.
        return text, [str(warning.message) for warning in said if warning.category is not ResourceWarning]

    text, notes = plate("山 мост")
    assert ("山" in text, "мост" in text, notes) == (True, True, [])
    text, (note,) = plate("山 महल")
    assert "山" in text
    assert "No installed font has some characters of the plate (devanagari)" in note
