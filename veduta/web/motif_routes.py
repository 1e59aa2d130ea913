"""The page's routes for the motifs of the last discovery."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated
from urllib.parse import urlencode

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import FiniteFloat

import veduta
from veduta.boxes import inside
from veduta.results.exports.aligning import aligned
from veduta.results.files import jpeg
from veduta.web.exports import Export, Exports, as_jpeg
from veduta.web.gallery import Gallery
from veduta.web.json_bodies import as_json
from veduta.web.listing import Json, image_key

MOTIFS_A_PAGE = 20
SHOWN_IMPRESSIONS = 60

Side = Annotated[int, Query(ge=1, le=10**6)]


def motif_routes(gallery: Gallery, exports: Exports) -> APIRouter:
    routes = APIRouter(prefix="/motifs")
    motifs_in = lru_cache(1)(lambda state: gallery.on_latest(gallery.collection.motifs))

    @routes.get("")
    def list_motifs(offset: Annotated[int, Query(ge=0)] = 0) -> Response:
        """The first page reads the last discovery again."""
        if not offset:
            motifs_in.cache_clear()
        motifs = motifs_in(gallery.listing.state)
        listed = [_shown(gallery, motif) for motif in motifs[offset : offset + MOTIFS_A_PAGE]]
        return as_json({"total": len(motifs), "size": MOTIFS_A_PAGE, "motifs": listed, "notes": motifs.notes})

    @routes.get("/impressions/{key}")
    def get_impression(
        key: str,
        width: Side,
        height: Side,
        transform: Annotated[list[FiniteFloat], Query(min_length=9, max_length=9)],
    ) -> Response:
        """What lies under a motif's frame. The address says it all, since another discovery may renumber."""
        whole = (listing := gallery.listing).images.whole(listing.number(key))
        now = listing.transform(key, whole.image_size) @ np.reshape(transform, (3, 3))
        corners = np.array([(0, 0, 1), (width, 0, 1), (width, height, 1), (0, height, 1)]) @ now.T
        if not (corners[:, 2] * now[2, 2] > 0).all():
            raise veduta.InputError("This is no address of an impression. Open Motifs again.")
        points = corners[:, :2] / corners[:, 2:]
        (left, top), (right, bottom) = points.min(0), points.max(0)
        match = replace(whole, box=inside(left, top, right, bottom, whole.image_size), transform=now)
        return as_jpeg(jpeg(aligned(gallery.picture(key), match, veduta.Box(0, 0, width, height)), 92))

    @routes.get("/{name}")
    async def export_motifs(name: Export) -> Response:
        return await gallery.decoder.in_thread(lambda: exports.file(motifs_in(gallery.listing.state), name))

    return routes


def _shown(gallery: Gallery, motif: veduta.Motif) -> Json:
    shown, matches = motif.to_dict(), []
    for match, fields in zip(motif.matches[:SHOWN_IMPRESSIONS], shown["matches"], strict=False):
        frame = {"width": motif.box.width, "height": motif.box.height}
        query = urlencode(frame | {"transform": np.ravel(match.transform or ()).tolist()}, doseq=True)
        key = image_key(match)
        matches.append(
            gallery.listing.current(fields | {"key": key, "crop": f"page/motifs/impressions/{key}?{query}"})
        )
    return shown | {"impressions": len(motif.matches), "matches": matches}
