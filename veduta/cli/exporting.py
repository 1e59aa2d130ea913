"""The flags that write matches to files, which `search`, `figures` and `discover` share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from typer import Option

import veduta
from veduta.cli import flags
from veduta.cli.output import check_targets
from veduta.results.files import check_outside_stores


@dataclass(frozen=True)
class Exports:
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the results as CSV.")]
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the results as one web page.")]
    coco: Annotated[Path | None, Option(metavar="FILE", help="Write them as COCO JSON.")]
    detections: Annotated[Path | None, Option(metavar="FILE", help="Write them as a COCO list of results.")]
    annotations: Annotated[Path | None, Option(metavar="FILE", help="Write them as IIIF annotations.")]
    manifest: Annotated[Path | None, Option(metavar="FILE", help="Write a IIIF manifest of the matches.")]
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The folder from which those two will be served.")
    ]
    image_url: flags.ImageUrl
    plate: Annotated[Path | None, Option(metavar="FILE", help="Write the first as a figure: .png or .pdf.")]
    plate_ranks: Annotated[
        str | None,
        Option(metavar="N,N,...", help="The matches of the plate. By default the convincing ones."),
    ]
    crops: Annotated[Path | None, Option(metavar="DIR|FILE.zip", help="Write each match as a JPEG.")]
    aligned: Annotated[bool, Option("--aligned", help="Warp each crop back to one frame.")]
    folder: flags.Folder
    geojson: Annotated[Path | None, Option(metavar="FILE", help="Write the places as GeoJSON.")]
    map: Annotated[Path | None, Option(metavar="FILE", help="Write the places as a web page with a map.")]
    tiles: flags.Tiles
    then_and_now: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page that lays the query over its matches.")
    ]

    @property
    def files(self) -> list[Path]:
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def check(self, *others: Path | None, inputs: tuple[Path | None, ...] = ()) -> None:
        from veduta.results.exports.maps import tile_host
        from veduta.results.exports.plate import is_plate, plate_kind

        if self.plate:
            plate_kind(self.plate)
        self._ranks()
        if self.tiles:
            tile_host(self.tiles)
        ours = [
            self.crops and self.crops.is_dir() and self.crops,
            self.plate and is_plate(self.plate) and self.plate,
        ]
        files = [path for path in self.files if not any(path is written for written in ours)]
        check_targets(*files, *others, inputs=inputs)
        if self.crops:
            check_outside_stores(self.crops / "crops")

    def _ranks(self) -> list[int] | None:
        if self.plate_ranks is None:
            return None
        ranks = self.plate_ranks.replace(",", " ").split()
        if not (self.plate and ranks and all(map(str.isdecimal, ranks))):
            raise veduta.InputError("--plate-ranks goes with --plate, and takes ranks such as 1,2,5.")
        return list(map(int, ranks))

    def write(self, results: Any) -> None:
        for path, writer in (self.csv, "write_csv"), (self.html, "write_html"), (self.coco, "write_coco"):
            if path:
                getattr(veduta, writer)(results, path)
        if self.annotations:
            veduta.write_annotations(results, self.annotations, self.image_url, self.base_url)
        if self.detections:
            veduta.write_coco(results, self.detections, detections=True)
        if self.manifest and results:
            veduta.write_manifest(results, self.manifest, self.base_url)
        if self.plate and results:
            veduta.write_plate(results[0], self.plate, self._ranks(), self.folder)
        if self.geojson:
            veduta.write_geojson(results, self.geojson)
        if self.map:
            veduta.write_map(results, self.map, self.tiles)
        if self.then_and_now and results:
            veduta.write_then_and_now(results[0], self.then_and_now, self.folder)
        if self.crops:
            veduta.write_crops(results, self.crops, self.folder, aligned=self.aligned)


def with_exports_but(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command those flags, less some, in place of its argument `exports`."""
    every = get_type_hints(Exports, include_extras=True)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            exports = Exports(*(given.pop(name, None) for name in every))
            command(**given, exports=exports)

        return flags.extend(
            run, {name: flag for name, flag in every.items() if name not in left_out}, "exports"
        )

    return decorate


with_exports = with_exports_but()
OF_SEARCHES = "geojson", "map", "tiles", "then_and_now"
