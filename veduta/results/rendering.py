"""Fill a page's template, with every value escaped."""

import base64
import hashlib
from functools import cache
from importlib import resources
from typing import Any

from PIL import Image

from veduta.results.files import Target, jpeg, write_file
from veduta.text import printable


def write_page(template: str, path: Target, **values: Any) -> None:
    write_file(path, render(template, **values).encode())


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def content_hash(text: str) -> str:
    """What lets one script or style run under a page's Content Security Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def card(picture: Image.Image, label: str, about: str) -> tuple[bytes, str, str]:
    """A small JPEG, with the two lines that stand under it."""
    (picture := picture.convert("RGB")).thumbnail((240, 240))
    return jpeg(picture, 80), label, about


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veduta.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable, data_uri=data_uri, content_hash=content_hash)
    environment.globals.update(asset=_asset)
    return environment


@cache
def _asset(name: str) -> str:
    """A script or a style of the package, to go inside a page."""
    return (resources.files("veduta.results") / "templates" / name).read_text("utf-8")


def data_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
