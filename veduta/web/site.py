"""Write the pages of a static site, and replace an earlier one."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from PIL import Image

import veduta
from veduta.results.exports.aligning import aligned
from veduta.results.exports.annotations import BASE_URL
from veduta.results.exports.link_files import write_link_page
from veduta.results.files import check_outside_stores, jpeg
from veduta.results.rendering import card, write_page
from veduta.results.result import Found

LIST_OF_FILES = ".veduta-site"
"""What the last run wrote. Only those files are replaced or deleted."""
CROP_SIDE_PIXELS = 900
HOME = "../../index.html"


class Entry(NamedTuple):
    """A page of the site, as the first page lists it."""

    folder: str
    title: str
    about: str
    picture: bytes | None


@dataclass
class Site:
    """`picture` reads a match's image. `base_url` is where the site will be served."""

    root: Path
    picture: Callable[[veduta.Match], Image.Image]
    base_url: str | None
    sections: dict[str, list[Entry]] = field(default_factory=dict)

    def folder(self, name: str) -> Path:
        (path := self.root / name).mkdir(parents=True, exist_ok=True)
        return path

    def add_matches(
        self,
        section: str,
        name: str,
        found: Found,
        files: dict[str, str],
        notes: Sequence[str] = (),
        query: Image.Image | None = None,
    ) -> None:
        """`files` labels the other pages in the folder `name`. `notes` has one for each match, or none."""
        folder, cards, cover = self.folder(name), [], query
        base = f"{(self.base_url or BASE_URL).rstrip('/')}/{name}/"
        veduta.write_manifest(found, folder / "manifest.json", base)
        for match, note in zip(found.matches, notes or [""] * len(found.matches), strict=True):
            (crop := aligned(self.picture(match), match, found.box)).thumbnail((CROP_SIDE_PIXELS,) * 2)
            anchor = (
                "at-" + hashlib.sha256(ascii((match.image, match.page, match.box)).encode()).hexdigest()[:10]
            )
            (folder / f"{anchor}.jpg").write_bytes(jpeg(crop))
            cards.append((anchor, match, f"{anchor}.jpg", note))
            cover = cover or crop
        heading, remarks = (found.title, []) if isinstance(found, veduta.Motif) else (found.name, found.notes)
        files = files | {"manifest.json": "IIIF manifest with annotations"}
        content = {"heading": heading, "remarks": remarks, "files": files, "cards": cards}
        write_page(
            "site_entry.html.jinja", folder / "index.html", **content, query=query and jpeg(query), home=HOME
        )
        about = "1 picture" if len(cards) == 1 else f"{len(cards):,} pictures"
        self.sections.setdefault(section, []).append(
            Entry(name, heading, about, card(cover, "", "")[0] if cover else None)
        )

    def add_links(self, links: veduta.Links) -> None:
        name = "links/" + hashlib.sha256(ascii(links.by).encode()).hexdigest()[:10]
        write_link_page(links, self.folder(name) / "index.html", HOME)
        veduta.write_csv(links, self.folder(name) / "links.csv")
        veduta.write_graphml(links, self.folder(name) / "links.graphml")
        self.sections.setdefault("Links", []).append(
            Entry(name, f"By {links.by}", f"{len(links):,} links", None)
        )

    def finish(self, title: str) -> None:
        about = {"title": title, "sections": self.sections, "version": veduta.__version__}
        write_page("site.html.jinja", self.root / "index.html", **about, home=None)


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then replace the site in `out`. A failure leaves that whole."""
    check_outside_stores(out / "index.html")
    is_empty = not out.exists() or (out.is_dir() and all(path.name.startswith(".") for path in out.iterdir()))
    if not (is_empty or (out / LIST_OF_FILES).is_file()):
        raise veduta.InputError(f"{out} holds something that is no site of Veduta's. Name a new folder.")
    if not out.parent.is_dir():
        raise veduta.InputError(f"Cannot write {out}: the folder {out.parent} does not exist.")
    with TemporaryDirectory(prefix=".veduta-", dir=out if out.exists() else out.parent) as draft:
        yield Path(draft)
        new = {path.relative_to(draft).as_posix() for path in Path(draft).rglob("*") if path.is_file()}
        out.mkdir(exist_ok=True)
        old = set((out / LIST_OF_FILES).read_text().splitlines()) if (out / LIST_OF_FILES).exists() else set()
        (out / LIST_OF_FILES).write_text("\n".join(sorted(old | new)))
        for name in sorted(new):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            Path(draft, name).replace(out / name)
    for path in (out / name for name in old - new):
        if path.resolve().is_relative_to(out.resolve()):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs(path.parent)
    (out / LIST_OF_FILES).write_text("\n".join(sorted(new)))
