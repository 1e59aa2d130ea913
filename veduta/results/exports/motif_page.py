"""Motifs as one self-contained HTML page."""

from typing import Any

from veduta.results.exports.aligning import aligned_thumbnail, difference
from veduta.results.files import Target, jpeg
from veduta.results.motifs import Motif, Motifs
from veduta.results.rendering import write_page

SHOWN = 24
"""Impressions of a motif that get a picture. They are spread evenly from its first to its last."""
_SIDE = 360


def write_motif_page(motifs: Motifs, path: Target) -> None:
    years = [year for motif in motifs for match in motif.matches for year in match.years]
    span = (min(years), max(years)) if years else None
    write_page("motifs.html.jinja", path, motifs=motifs, entries=map(_entry, motifs), span=span)


def _entry(motif: Motif) -> dict[str, Any]:
    """The earliest and the latest impressions are compared, or the best two if they have no dates."""
    matches, count = motif.matches, min(len(motif.matches), SHOWN)
    shown = [round(n * (len(matches) - 1) / max(count - 1, 1)) for n in range(count)]
    crops = {n: aligned_thumbnail(motif, n, _SIDE) for n in shown}
    last = max((n for n in shown if matches[n].date), default=0) or shown[:2][-1]
    return {
        "motif": motif,
        "shown": [(n + 1, matches[n], jpeg(crop, 80)) for n, crop in crops.items()],
        "others": [match for n, match in enumerate(matches) if n not in crops],
        "difference": (last + 1, jpeg(difference(crops[0], crops[last]))),
        "years": sorted({years for match in matches if (years := match.years)}),
    }
