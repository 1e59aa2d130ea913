"""The page's routes for the motifs of the last discovery."""

from functools import cache
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from starlette.exceptions import HTTPException

from veduta.results.exports.aligning import aligned_thumbnail
from veduta.results.files import jpeg
from veduta.web.exports import Export, Exports, as_jpeg
from veduta.web.gallery import Gallery
from veduta.web.listing import Json, image_id

Count = Annotated[int, Path(ge=0, le=10**6)]

MOTIFS, IMPRESSIONS = 20, 60
"""Motifs on a page, and how many matches each shows."""


def motif_routes(gallery: Gallery, exports: Exports) -> APIRouter:
    routes, motifs = APIRouter(prefix="/motifs"), cache(lambda: gallery.collection.motifs())

    @routes.get("")
    def list_motifs(offset: Annotated[int, Query(ge=0)] = 0) -> Json:
        """The first page reads the last discovery again."""
        if not offset:
            motifs.cache_clear()
        listed = []
        for motif in motifs()[offset : offset + MOTIFS]:
            shown, matches = motif.to_dict(), motif.matches[:IMPRESSIONS]
            named = [
                own | {"id": image_id(m.image, m.page)}
                for own, m in zip(shown["matches"], matches, strict=False)
            ]
            listed.append(
                shown | {"images": len(motif.matches), "matches": list(map(gallery.listing.current, named))}
            )
        return {"total": len(motifs()), "size": MOTIFS, "motifs": listed, "notes": motifs().notes}

    @routes.get("/{number}/{index}.jpg")
    def get_impression(number: Count, index: Count) -> Response:
        if not 0 < number <= len(motifs()) or index >= len(motifs()[number - 1].matches):
            raise HTTPException(404, "The last discovery has no such motif. Open Motifs again.")
        return as_jpeg(jpeg(aligned_thumbnail(motifs()[number - 1], index), 92))

    @routes.get("/{name}")
    def export_motifs(name: Export) -> Response:
        return exports.file(motifs(), name)

    return routes
