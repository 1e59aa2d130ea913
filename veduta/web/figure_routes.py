"""The page's routes for the figures of the collection."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Response

import veduta
from veduta.results.exports.contact_sheet import MOST_SHOWN
from veduta.text import encodable
from veduta.web.exports import Exports
from veduta.web.gallery import Gallery
from veduta.web.json_bodies import as_json
from veduta.web.listing import image_key

FIGURES_A_PAGE = 60

FigureExport = Literal["results.csv", "coco.json", "annotations.json", "crops.zip", "results.html"]
Text = Annotated[str, Query(max_length=200)]


class _Choice(NamedTuple):
    kind: str
    text: str
    date: str


def _choice(kind: Text = "", text: Text = "", date: Text = "") -> _Choice:
    return _Choice(kind, text, date.strip())


def figure_routes(gallery: Gallery, exports: Exports) -> APIRouter:
    routes = APIRouter(prefix="/figures")

    @lru_cache(2)
    def of_dates(date: str) -> veduta.Figures:
        return gallery.on_latest(lambda: gallery.collection.figures(date=date or None))

    gallery.on_change.append(of_dates.cache_clear)

    def chosen(choice: _Choice) -> veduta.Figures:
        """The server cuts crops only from the folder that it was given."""
        listing, every = gallery.listing, of_dates(choice.date)
        named = set(listing.with_words(choice.text))
        figures = every.where(lambda figure: listing.lookup(image_key(figure)) in named)
        return replace(figures.where(lambda figure: choice.kind in ("", figure.kind)), folder=None)

    @routes.get("")
    def list_figures(
        choice: Annotated[_Choice, Depends(_choice)], offset: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        figures, counts = chosen(choice), Counter(figure.kind for figure in chosen(choice._replace(kind="")))
        shown = [
            gallery.listing.shown(gallery.listing.number(image_key(figure)))
            | figure.box._asdict()
            | {"kind": encodable(figure.kind)}
            for figure in figures[offset : offset + FIGURES_A_PAGE]
        ]
        about = {"total": len(figures), "size": FIGURES_A_PAGE, "kinds": sorted(counts.items())}
        return as_json(about | {"figures": shown, "notes": figures.notes})

    def export(choice: _Choice, name: FigureExport) -> Response:
        if len(figures := chosen(choice)) > MOST_SHOWN and name == "crops.zip":
            raise veduta.InputError(
                f"The page cuts up to {MOST_SHOWN:,} crops. Choose fewer, or run `veduta figures --crops`."
            )
        return exports.file(figures, name)

    @routes.get("/{name}")
    async def export_figures(name: FigureExport, choice: Annotated[_Choice, Depends(_choice)]) -> Response:
        return await gallery.decoder.in_thread(export, choice, name)

    return routes
