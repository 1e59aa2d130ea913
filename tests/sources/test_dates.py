import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veduta.sources.dates import Dated, date_order, read_date

READINGS = {
    "1850": "1850 | [1850] | 1850. | MDCCCL | M.DCCC.L. | ©1850 | 1850.0 | 1805 [i.e. 1850]"
    " | 18[50] | 1850-XX-XX"
    " | 1850-00-00 | \uff11\uff18\uff15\uff10 | AD 1850 | cop. 1850",
    "1850~": "c. 1850 | [ca. 1850] | circa 1850 | c1850 | ca.1850 | about 1850 | 1850~ | ~1850"
    " | um 1850 | 1850 ca.",
    "1850?": "1850? | [1850?] | 1850 (?) | probably 1850 | [MDCCCL?]",
    "1850%": "ca. 1850? | 1850%",
    "1904-02": "1904-2 | 1904/02 | February 1904 | Feb. 1904 | 1904 Feb. | 02/1904 | 1904-02-XX | 1904-02-00",
    "1904-02-03": "1904/02/03 10:00 | 3.2.1904 | 1904-02-03T10:00:00Z | 1904:02:03 10:00:00"
    " | 19040203 | 3.II.1904"
    " | 1904\u201302\u201303 | 1904-02-03 10:00:00.5+01:00",
    "1904-02-28": "2/28/1904 | 28/2/1904 | 28-Feb-1904 | 28 february 1904 | Feb. 28, 1904 | 1904 February 28"
    " | 28th of February, 1904 | 2/28/1904 1:05 PM | 2.28.1904",
    "1920-10": "Oct 1920 | X.1920 | October, 1920",
    "1920-12": "Dec. 1920 | 1920 Dec",
    "1801/1850": "1801-1850 | 1801/1850 | 1801 \u2013 1850 | between 1801 and 1850"
    " | [between 1801 and 1850] | 1801-50"
    " | from 1801 to 1850 | 1801..1850 | [1801..1850] | MDCCCI-MDCCCL",
    "1801~/1850~": "ca. 1801-1850 | c. 1801-c. 1850 | 1801~/1850~",
    "1855/1856": "1855-56 | 1855/56 | 1855\u20136",
    "1810/1812": "1810\u201312",
    "1899/1900": "1899-00",
    "1850/1859": "185- | [185-] | 1850s | 1850's | the 1850s | 185u | 185X | 185?",
    "1850?/1859?": "[185-?]",
    "1850/1869": "1850s-1860s | 185X/186X",
    "1800/1899": "18uu | 18XX | [18--] | 18?? | 19th century | 19th c. | 19th-century | 19. Jh.",
    "1700/1899": "18th-19th century | 18th century to 19th century",
    "1866/1899": "late 19th century",
    "1800/1849": "first half of the 19th century",
    "1850/1853": "early 1850s",
    "1850/..": "after 1850 | not before 1850 | 1850- | 1850/.. | 1850/ | [1850..] | 1850 or later"
    " | 1850-9999 | post-1850",
    "../1850": "before 1850 | [not after 1850] | ../1850 | /1850 | [..1850] | by 1850",
    "1904-02-28/1905-03-01": "1904-02-28 to 1905-03-01 | 1904-02-28/1905-03-01 | 28.2.1904 - 1.3.1905",
    "1904-05-03/1904-05-05": "3-5 May 1904 | May 3-5, 1904 | 1904 May 3-5",
    "1904-02/1904-03": "Feb-Mar 1904 | 1904-02/1904-03",
    "[1850,1870]": "1850 or 1870 | [1850 or 1870] | 1850; 1870 | 1850, 1870 | {1850,1870} | 1850||1870",
    "[1667,1670..1672]": "[1667,1670..1672]",
    "": " | n.d. | [n.d.] | N.D | undated | s.d. | [s.a.] | unknown | uuuu | ?"
    " | [date of publication not identified]",
}


@pytest.mark.parametrize("edtf", READINGS)
def test_forms(edtf):
    for text in [*READINGS[edtf].split(" | "), edtf]:
        dated = read_date(text)
        assert dated is not None, text
        assert (text, dated.edtf, [span.doubt for span in dated.spans if span.doubt]) == (text, edtf, [])


@pytest.mark.parametrize(
    ("text", "edtf", "doubt"),
    [
        ("1810-12", "1810-12", "a month"),
        ("1855-6", "1855-06", "a month"),
        ("1810-21", "1810/1821", "not as a season"),
        ("1850-21", "1850", "whole year"),
        ("Spring 1850", "1850", "whole year"),
        ("1800s", "1800/1899", "a century"),
        ("01/02/1904", "[1904-01-02,1904-02-01]", "either day"),
        ("1904-02-28 (a Sunday)", "1904-02-28", "nothing more"),
    ],
)
def test_a_second_reading_is_said(text, edtf, doubt):
    dated = read_date(text)
    assert dated.edtf == edtf
    assert doubt in dated.spans[0].doubt


UNCLEAR = (
    "38000 | 4500 | 185 | 28-Feb-04 | 1904-02-30 | 1850-1801 | 1850, printed later | 500 BC | 1500 BC | -1850"
    " | 1850-49 | Edo period | 1,850 | 13/13/1904 | c. | 30 Feb 1904 | 1850; soon | <1850 | >1850"
)


@pytest.mark.parametrize("text", UNCLEAR.split(" | "))
def test_anything_else_is_not_guessed(text):
    assert read_date(text) is None


def test_order():
    dates = [
        "../1840",
        "1850",
        "1850-02-03T10:00:00",
        "1850-03~",
        "1851/..",
        "[1860,1900]",
        "1870/1879",
        None,
    ]
    assert sorted([*dates[3:], *dates[:3]], key=date_order) == dates


WORDS = "1850 1904 18 185 02 28 5 0 - / .. . , ; ? ~ [ ] c. s x may after or to and th century M"


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), " "]), max_size=8).map("".join))
def test_any_cell_reads_back_from_its_edtf(text):
    dated = read_date(text) or Dated()
    assert read_date(dated.edtf).edtf == dated.edtf
