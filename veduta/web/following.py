"""Follow the store while no request comes, and clear the project of the images that leave it."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi.concurrency import run_in_threadpool

import veduta
from veduta.web import documents
from veduta.web.gallery import Gallery
from veduta.web.project import Project

LOOK_SECONDS = 2.0


@asynccontextmanager
async def following(gallery: Gallery, *projects: Project) -> AsyncIterator[None]:
    """For as long as the server runs. It keeps `compact` from nothing, and repeats what that cuts short."""

    async def look() -> None:
        cleared = None
        while True:
            with suppress(veduta.VedutaError, OSError, MemoryError):  # a request would report it
                await run_in_threadpool(gallery.refresh)
                if cleared != (state := gallery.listing.state):
                    for project in projects:
                        await run_in_threadpool(clear_project, gallery, project)
                    cleared = state
            await asyncio.sleep(LOOK_SECONDS)

    gallery.collection.release()
    task = asyncio.create_task(look())
    try:
        yield
    finally:
        task.cancel()


def clear_project(gallery: Gallery, project: Project) -> None:
    """Drop what an image that has left may have put into the project."""
    keys = set(gallery.listing.keys)
    if not (before := project.known_images()) or before - keys:
        drop_illustrated(project)
    project.know_images(keys)
    project.delete_unused_files()


def drop_illustrated(project: Project) -> None:
    """A search by words alone takes an image of the collection for its picture, and does not say which.

    Its result is dropped, and the page searches again.
    """
    for row in (row for id in project.searched() for row in project.documents("queries", id)):
        ranking = json.loads(project.result(row.id, "ranking.json") or "null")
        if ranking and "text" in ranking["provenance"].get("query", {}):
            query = documents.Query(**row.body)
            if not query.sheets or ranking["question"] != query.question:
                project.drop_result(row.id)
