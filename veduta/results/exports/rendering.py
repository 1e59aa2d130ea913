"""Fill a page's template, with every value escaped."""

import base64
import os
from typing import Any

from veduta.results.files import write_file
from veduta.text import printable


def write_page(template: str, path: str | os.PathLike[str], **values: Any) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veduta.results.exports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable, data_uri=_data_uri)
    write_file(path, environment.get_template(template).render(values).encode())


def _data_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
