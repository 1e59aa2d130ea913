"""What PDFium does not tell of a PDF: the sizes of masks, the unit of length, and the embedded files."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pikepdf

from veduta.images.bands import Size
from veduta.images.decoders import damage_ignored

MaskSizes = dict[Size, Size]
"""For the size of a picture that has a mask, the size of that mask."""


@dataclass
class Structure:
    """Pages count from 0. A `user_unit` is the length of a page's unit in points."""

    mask_sizes: dict[int, MaskSizes] = field(default_factory=dict)
    user_units: dict[int, float] = field(default_factory=dict)
    embedded_files: list[str] = field(default_factory=list)


def read_structure(path: Path) -> Structure:
    """The result is kept, since each page of a book asks for it. Damage costs only what follows it."""
    status = path.stat()
    return _read(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(32)
def _read(path: Path, version: tuple[int, ...]) -> Structure:
    structure = Structure()
    with path.open("rb") as file, damage_ignored(), pikepdf.open(file) as pdf:
        attached: list[Any] = [attachment.obj for attachment in pdf.attachments.values()]
        seen: dict[tuple[int, int], MaskSizes] = {}
        for number, page in enumerate(pdf.pages):
            with damage_ignored():
                structure.user_units[number] = float(page.obj.get("/UserUnit", 1))
                masks = structure.mask_sizes[number] = _mask_sizes(page.obj.get("/Resources"), seen)
                for annotation in filter(None, page.obj.get("/Annots", ())):
                    if "/EF" in annotation.get("/FS", {}):
                        attached.append(annotation["/FS"])
                    look = annotation.get("/AP", {}).get("/N", {})
                    masks = structure.mask_sizes[number] = masks | _mask_sizes(look.get("/Resources"), seen)
        names = {str(spec.get("/UF") or spec.get("/F") or "one without a name") for spec in attached}
        structure.embedded_files = sorted(names)
    return structure


def _mask_sizes(resources: Any, seen: dict[tuple[int, int], MaskSizes]) -> MaskSizes:
    """Look through resources and the forms among them. Pages share them, and a form may hold itself."""
    if resources is None:
        return {}
    if resources.objgen in seen:
        return seen[resources.objgen]
    sizes: MaskSizes = {}
    if resources.is_indirect:
        seen[resources.objgen] = sizes
    for _, drawn in resources.get("/XObject", {}).items():
        if not isinstance(drawn, pikepdf.Stream):
            continue
        if isinstance(mask := drawn.get("/SMask", drawn.get("/Mask")), pikepdf.Stream):
            size = _size(drawn)
            sizes[size] = max(_size(mask), sizes.get(size, (0, 0)))
        elif "/Resources" in drawn:
            if drawn.objgen not in seen:
                seen[drawn.objgen] = {}
                seen[drawn.objgen] = _mask_sizes(drawn["/Resources"], seen)
            sizes |= seen[drawn.objgen]
    return sizes


def _size(picture: Any) -> Size:
    return int(picture["/Width"]), int(picture["/Height"])
