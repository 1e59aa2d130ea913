"""Which canvases a document gives, what they say, and where it may lead."""

import json

import pytest
from library import canvas, library, manifest, quick_library  # noqa: F401

import veduta
from veduta.errors import ImageError
from veduta.sources import open_source
from veduta.sources.iiif import addresses
from veduta.sources.iiif import library as listing_module


def listing(iiif, document, path="/top"):
    iiif.documents[path] = document
    return open_source(iiif.base + path).listing()


def seeds(found):
    return [int(file.name.rpartition("/")[2]) for file in found.files]


def test_nested_paged_and_cyclic_collections_of_both_versions(iiif):
    base = iiif.base
    apart = {"@id": f"{base}/sequence"}
    iiif.documents |= {
        "/one": manifest([canvas(base, 1, 2), canvas(base, 1, 2)]),
        "/two": manifest([canvas(base, 2)]),
        "/volumes": {"@type": "sc:Manifest", "sequences": [{"canvases": [canvas(base, 4, 2)]}, apart]},
        "/sequence": {"canvases": [canvas(base, 5, 2)]},
        "/paged": {"@type": "sc:Collection", "first": f"{base}/page1"},
        "/page1": {"@type": "sc:Collection", "manifests": [{"@id": f"{base}/one"}], "next": f"{base}/page2"},
        "/page2": {"@type": "sc:Collection", "members": [{"@id": "volumes"}, {"@id": f"{base}/top"}]},
    }
    items = [
        {"id": f"{base}/paged"},
        {"id": f"{base}/two"},
        manifest([canvas(base, 3)]),
        {"id": f"{base}/gone"},
    ]
    found = listing(iiif, {"type": "Collection", "items": items})
    assert seeds(found) == [1, 2, 3, 4, 5]
    assert (found.skipped, found.partial) == ([(f"{base}/gone", "it is missing (HTTP 404)")], True)
    assert len(iiif.asked) == len(set(iiif.asked))
    assert all(agent.startswith(f"Veduta/{veduta.__version__}") for _, agent in iiif.asked)


def test_a_text_file_lists_addresses_and_files_as_people_type_them(iiif, tmp_path):
    iiif.documents["/one"] = manifest([canvas(iiif.base, 1)])
    (tmp_path / "my book.json").write_text(json.dumps(manifest([canvas(iiif.base, 2)])), "utf-8-sig")
    (tmp_path / "list.txt").write_text(f'# books\r\n {iiif.base}/one \r\n\r\n"my book.json"', "utf-8-sig")
    assert seeds(open_source(tmp_path / "list.txt").listing()) == [1, 2]
    (tmp_path / "scans.json").mkdir()
    assert open_source(tmp_path / "scans.json").listing().files == []


def test_labels_dates_rights_and_links_become_facts(iiif):
    about = {
        "metadata": [
            {
                "label": [{"@value": "Awdur", "@language": "cy"}, {"@value": "Author", "@language": "en"}],
                "value": "<b>A &amp; B</b>",
            },
            {"label": "Date digitised", "value": "2015"},
            {"label": "Date of origin", "value": ["ca. 1875"]},
            {"label": "Title", "value": "The long title"},
        ],
        "related": [
            {"@id": "https://example.org/a.pdf", "format": "application/pdf"},
            "https://example.org/a",
        ],
        "attribution": "A library",
        "license": "https://example.org/licence",
    }
    facts = listing(iiif, manifest([canvas(iiif.base, 1, 2)], **about)).facts.facts(f"{iiif.base}/canvas/1")
    assert (
        facts.items()
        >= {
            "title": "A book, f. 1",
            "library's title": "The long title",
            "Author": "A & B",
            "date": "ca. 1875",
            "link": "https://example.org/a",
            "attribution": "A library",
            "rights": "https://example.org/licence",
        }.items()
    )


def facts_with(iiif, *pairs):
    metadata = [{"label": label, "value": value} for label, value in pairs]
    found = listing(iiif, manifest([canvas(iiif.base, 1)], metadata=metadata))
    return found.facts.facts(found.files[0].name)


def test_a_repeated_label_keeps_all_its_values(iiif):
    pairs = ("Author", "Ames"), ("Date", "unclear"), ("author", "Bell"), ("Author", "Ames"), ("Date", "1850")
    facts = facts_with(iiif, *pairs)
    assert (facts["Author"], facts["date"], facts["library's date"]) == (
        "Ames; Bell",
        "1850",
        "unclear; 1850",
    )


@pytest.mark.parametrize(
    ("label", "value", "date"),
    [
        ("Publication/creation", "1850", "1850"),
        ("Publication/creation", "London : J. Smith, [ca. 1850].", "[ca. 1850]"),
        ("Erscheinungsjahr", "1850", "1850"),
        ("Created / Published", "Paris, 1801-1850", "1801-1850"),
        ("Digitalisierungsjahr", "2015", None),
        ("Shelfmark", "1850", None),
    ],
)
def test_the_date_is_found_under_the_labels_of_libraries(iiif, label, value, date):
    assert facts_with(iiif, (label, value)).get("date") == date


@pytest.mark.parametrize(
    ("motivation", "count"), [("", 1), (None, 1), ([], 1), ("sc:Painting", 1), ("tagging", 0)]
)
def test_an_image_without_a_motivation_is_painted(iiif, motivation, count):
    described = canvas(iiif.base, 1, 2)
    described["images"][0]["motivation"] = motivation
    assert len(listing(iiif, manifest([described])).files) == count


def test_an_address_that_cannot_be_parsed_costs_only_itself(iiif):
    odd = canvas(iiif.base, 1)
    odd["items"][0]["items"][0]["body"] = {"id": "http://[odd", "type": "Image"}
    items = [{"id": "http://[odd"}, manifest([odd, canvas(iiif.base, 2)])]
    found = listing(iiif, {"type": "Collection", "items": items})
    assert (seeds(found), [name for name, _ in found.skipped]) == ([1, 2], ["http://[odd"])
    with pytest.raises(ImageError, match="no http or https address"), found.files[0].local():
        pass


def test_a_canvas_keeps_the_version_that_stores_have(iiif):
    (file,) = listing(iiif, manifest([canvas("https://example.org", 1)])).files
    assert file.stamp == ("https://example.org/canvas/1", 2764800, 3649088423)


def test_what_the_store_lacks_is_read_first_and_names_do_not_depend_on_that(iiif):
    for n in range(3):
        described = canvas(iiif.base, n) | {"id": "urn:page"}
        iiif.documents[f"/{n}"] = manifest([described], id=f"{iiif.base}/{n}")
    whole = listing(iiif, {"type": "Collection", "items": [{"id": f"{n}"} for n in range(3)]})
    source = open_source(f"{iiif.base}/top")
    iiif.fault = lambda request: request.path == "/2" and (500,)
    stored = source.listing().facts
    iiif.fault = lambda request: None
    iiif.asked.clear()
    assert source.listing(stored).files == whole.files
    assert [path for path, _ in iiif.asked] == ["/top", "/2", "/0", "/1"]
    iiif.fault = lambda request: request.path == "/0" and (500,)
    assert source.listing(whole.facts).files == whole.files[1:]


def test_what_is_no_picture_is_skipped_with_its_reason_and_one_id_may_be_used_twice(iiif):
    base = iiif.base
    sound = {"id": "s", "type": "Canvas", "items": [{"items": [{"body": {"id": "a.mp3", "type": "Sound"}}]}]}
    twin = canvas(base, 2) | {"id": f"{base}/canvas/1"}
    found = listing(iiif, manifest([canvas(base, 1), twin, sound, {"id": "e", "type": "Canvas", "items": 7}]))
    assert [file.name for file in found.files] == [f"{base}/canvas/1", f"{base}/canvas/1 (2)"]
    assert found.skipped == [("e", "the canvas has no image"), ("s", "it is sound, and no picture")]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, b"<!doctype html>"), "web page"),
        ((200, b'{"type": "Manifest"'), "not valid JSON"),
        ((200, b"[1]"), "neither a IIIF manifest"),
        ((401,), "behind a login"),
        ((503,), "server fails"),
        ((302, b"", {"Location": "/top"}), "redirects more than"),
        ((200, b"{}", {"Content-Length": 10**9}), "over the limit of 50 MB"),
        ((429, b"", {"Retry-After": 7200}), "wait of 7,200 seconds"),
    ],
)
def test_a_document_that_cannot_be_used_says_why(iiif, reply, cause):
    iiif.fault = lambda request: reply
    with pytest.raises(veduta.InputError, match=cause):
        listing(iiif, {})


def test_depth_and_number_have_limits(iiif, monkeypatch):
    iiif.documents |= {f"/{n}": {"type": "Collection", "items": [{"id": f"{n + 1}"}]} for n in range(1, 30)}
    top = {"type": "Collection", "items": [{"id": "1"}]}
    assert listing(iiif, top).skipped == [(f"{iiif.base}/11", "it lies more than 10 collections deep")]
    monkeypatch.setattr(listing_module, "MOST_DOCUMENTS", 5)
    with pytest.raises(veduta.InputError, match="more than 5 documents"):
        listing(iiif, top)


def test_a_public_document_cannot_lead_to_a_file_or_a_private_address(iiif, monkeypatch, tmp_path):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    (file := tmp_path / "a.json").write_text(json.dumps(manifest([canvas(iiif.base, 1)])))
    with library("127.0.0.2") as private:
        private.documents["/secret"] = manifest([canvas(private.base, 2)])
        iiif.fault = lambda request: (
            request.path == "/hop" and (302, b"", {"Location": f"{private.base}/secret"})
        )
        leads = f"{private.base}/secret", f"{iiif.base}/hop", file.as_uri(), str(file)
        items = [*({"id": lead} for lead in leads), manifest([canvas(private.base, 3)])]
        found = listing(iiif, {"type": "Collection", "items": items})
        assert (seeds(found), len(found.skipped)) == ([3], 4)
        with pytest.raises(ImageError, match="private address"), found.files[0].local():
            pass
        assert private.asked == []
        assert seeds(open_source(f"{private.base}/secret").listing()) == [2]
