"""The command that serves a store to browsers."""

import socket
from typing import Annotated

from typer import Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.output import tell


@on_cluster
def serve(
    store: flags.Store,
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="VEDUTA_TOKEN", help="What every client must present.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name by which clients call this server.")
    ] = None,
    folder: flags.Folder = None,
    image_url: flags.ImageUrl = None,
    max_upload: Annotated[int, Option(metavar="MB", min=1, help="The largest request.")] = 50,
    max_queries: Annotated[int, Option(metavar="N", min=1, help="Queries at once, running or waiting.")] = 16,
    *,
    client: "veduta.Cluster",
) -> None:
    """Search a store from a browser, or through a JSON API."""
    try:
        from veduta.web import server
        from veduta.web.app import create_app
        from veduta.web.guard import Rules
    except ImportError as error:
        raise veduta.InputError(f"`veduta serve` needs Veduta's extra `web`: {error}.") from error

    names = [host, socket.gethostname()] if token else []
    rules = Rules(token, [*names, *(allow_host or ())], max_upload * 10**6, max_queries)
    with (
        server.listen(host, port, token) as listener,
        veduta.open(store, client=client, progress=True) as collection,
    ):
        if folder:
            collection.picture(*collection.images()[0][:2], folder)
        tell("Reading the store.")
        server.warm(collection)
        app = create_app(collection, rules, folder, image_url)
        print(f"Serving on {server.address_of(listener)}{'?token=YOUR-TOKEN' * bool(token)}", flush=True)
        server.run(app, listener)
