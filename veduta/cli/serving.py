"""The command that serves a store to browsers."""

import socket
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, get_app_dir

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.output import tell
from veduta.paths import user_path
from veduta.results.projects import project_folder

if TYPE_CHECKING:
    from veduta.web.project import Project

_SAMPLED_IMAGES = 20


@on_cluster
def serve(
    store: flags.Store,
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            envvar="VEDUTA_TOKEN",
            help="What every client must present. By default a new one, in the printed address.",
        ),
    ] = None,
    guest_token: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            envvar="VEDUTA_GUEST_TOKEN",
            help="What lets a client search and look, but not change the project. By default a new one.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name by which clients call this server.")
    ] = None,
    folder: flags.Folder = None,
    image_url: flags.ImageUrl = None,
    max_upload: Annotated[int, Option(metavar="MB", min=1, help="The largest request.")] = 50,
    max_queries: Annotated[int, Option(metavar="N", min=1, help="Queries at once, running or waiting.")] = 16,
    max_memory: Annotated[
        int, Option(metavar="MB", min=100, help="For decoding pictures, all together.")
    ] = 1000,
    project: flags.Project = None,
    tiles: flags.Tiles = None,
    *,
    client: "veduta.Cluster",
) -> None:
    """Search a store from a browser, or through a JSON API."""
    from veduta.results.exports.maps import tile_host
    from veduta.web import server, tokens
    from veduta.web.app import create_app
    from veduta.web.rules import Rules

    server.share_heap()
    names = [host, socket.gethostname(), *(allow_host or ())]
    rules = Rules(
        hosts=names, upload_bytes=max_upload * 10**6, queries=max_queries, picture_bytes=max_memory * 10**6
    )
    if token is not None:
        rules = replace(rules, token=token.strip())
    if guest_token is not None:
        rules = replace(rules, guest_token=guest_token.strip())
    tile_host(tiles)
    with (
        server.listen(host, port) as listener,
        veduta.open(store, client=client, progress=True) as collection,
    ):
        if folder:
            check_folder(collection, folder)
        kept = _project(project, store)
        tell("Reading the store.")
        server.warm(collection)
        if token is None:  # the token is new in each run, and the browsers that had the last one stay let in
            key = tokens.lasting_key(Path(get_app_dir("veduta"), "cookie-key"))
            rules = replace(
                rules, cookie_key=f"{key} {store if '://' in store else user_path(store).resolve()}"
            )
        app = create_app(collection, rules, folder, image_url, kept, tiles)
        shown = rules.token if token is None else "YOUR-TOKEN"
        print(f"Serving on {server.address_of(listener)}?token={shown}", flush=True)
        if guest_token is None and token is None:
            tell(f"Guests can search and look at {server.address_of(listener)}?token={rules.guest_token}")
        server.run(app, listener)


def check_folder(collection: "veduta.Collection", folder: str) -> None:
    """Refuse a folder that has none of a sample of the images. Some may have moved."""
    images, failures = collection.images(), []
    for image, page, _ in images[:: max(len(images) // _SAMPLED_IMAGES, 1)]:
        try:
            collection.picture(image, page, folder, pixels=1)
        except veduta.InputError as error:
            failures.append(error)
        else:
            return
    raise failures[0]


def _project(folder: Path | None, store: str) -> "Project | None":
    """A store on a read-only drive is still served."""
    from veduta.web.project import Project

    try:
        project = Project(project_folder(store, folder))
    except veduta.StoreError as error:
        if folder:
            raise
        tell(f"{error} Until then, work is lost when the server stops.")
        return None
    tell(f"Your work is kept in {project.folder}.")
    return project
