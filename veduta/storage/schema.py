"""Every array of a store, declared once. `{feature}` stands for a feature's name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

FORMAT_VERSION = 2

IMAGE_FIELDS = ("page", "width", "height", "file_size", "modified", "level_end", "thumbnail_end")
CLOSE_UP_FIELDS = ("image", "x", "y", "width", "height", "level_end", "thumbnail_end")
FIGURE_FIELDS = ("image", "x", "y", "width", "height", "thousandths")
LEVEL_FIELDS = ("first_cell", "rows", "columns", "width", "height")

_CELLS_A_CHUNK = 16384  # about two images, so that one image can be read without its shard


@dataclass(frozen=True)
class Variable:
    """A stored array. It is one file, checksummed in pieces of `chunk` rows, or whole."""

    name: str
    dimensions: tuple[str, ...]
    dtype: str
    meaning: str
    chunk: int | None = None

    @property
    def file(self) -> str:
        """Where Zarr puts the one file, within the array's folder."""
        return "c" + "/0" * len(self.dimensions)

    def typed(self, values: Any) -> np.ndarray:
        return np.asarray(values, np.dtypes.StringDType() if self.dtype == "str" else self.dtype)

    def of(self, feature: str) -> Variable:
        """The array that this declares for one feature."""
        dimensions = tuple(name.format(feature=feature) for name in self.dimensions)
        return replace(self, name=self.name.format(feature=feature), dimensions=dimensions)


NAMES = Variable("name", ("image",), "str", "Path within the indexed folder")
DIGESTS = Variable("digest", ("image",), "str", "SHA-256 of the file")
IMAGES = Variable("images", ("image", "image_field"), "int64", "Columns: " + ", ".join(IMAGE_FIELDS))
LEVELS = Variable("levels", ("level", "level_field"), "int64", "Columns: " + ", ".join(LEVEL_FIELDS))
THUMBNAILS = Variable("thumbnails", ("byte",), "uint8", "One JPEG a row, end to end", 1 << 15)
DATES = Variable("date", ("image",), "str", "From EXIF, as ISO 8601, or empty")
POSITIONS = Variable(
    "position", ("image", "coordinate"), "float64", "From EXIF: latitude and longitude, or NaN"
)
FINGERPRINTS = Variable("fingerprint", ("image", "pixel"), "uint8", "The picture in grey at 16 x 16 pixels")
TABLES = NAMES, DIGESTS, IMAGES, LEVELS, THUMBNAILS, DATES, POSITIONS, FINGERPRINTS
CLOSE_UPS = Variable(
    "close_ups", ("close_up", "close_up_field"), "int64", "Columns: " + ", ".join(CLOSE_UP_FIELDS)
)
FIGURES = Variable("figures", ("figure", "figure_field"), "int64", "Columns: " + ", ".join(FIGURE_FIELDS))
FIGURE_KINDS = Variable("figure_kind", ("figure",), "str", "Such as picture, ornament, initial or stamp")
CELLS = Variable(
    "{feature}",
    ("cell", "{feature}_channel"),
    "uint8",
    "All levels end to end, each row by row",
    _CELLS_A_CHUNK,
)
PATCHES = Variable(
    "{feature}", ("patch", "{feature}_channel"), "int8", "All images end to end, each row by row", 1024
)
VECTORS = Variable(
    "{feature}_vectors", ("vector", "{feature}_channel"), "int8", "Of each image in small, and of its tiles"
)
GRIDS = Variable("{feature}_grids", ("shard_row", "grid_field"), "int64", "Columns: rows, columns, vectors")
PACKED = Variable("{feature}_packed", ("{feature}_byte",), "uint8", "In a lean store", 1 << 14)
RESERVED_NAMES = {"cell", "patch", "vector", "x", "y"}.union(
    *((table.name, *table.dimensions) for table in (*TABLES, FIGURES))
)
"""A feature of such a name would collide with a shard's own arrays or dimensions."""

MEAN = Variable("{feature}_mean", ("{feature}_channel",), "float32", "The mean cell")
COVARIANCE = Variable(
    "{feature}_covariance",
    ("dy", "dx", "{feature}_channel", "{feature}_other"),
    "float32",
    "Covariance of the cell at an offset with the cell at none; the middle entry is offset 0",
)
PROJECTION = Variable("projection", ("channel", "code"), "int8", "The direction of each value of a code")
GAINS = Variable("gains", ("code",), "float32", "The factor from a projection to code units")
DECODER = Variable("decoder", ("channel", "code"), "float32", "The least-squares map from a code to its cell")

PATCH_MEAN = Variable("mean", ("{feature}_channel",), "float32", "The mean patch")
PATCH_COVARIANCE = Variable(
    "covariance", ("{feature}_channel", "{feature}_other"), "float32", "Of the patches"
)
CENTRE = Variable("centre", ("{feature}_channel",), "float32", "The mean class token")

COARSE = Variable("coarse", ("coarse_cell", "code"), "uint8", "The codes pooled 2 x 2, in format 1")
TABLES_BUNDLE = Variable(
    "tables", ("tables_byte",), "uint8", "A copy of the shard's small arrays, and the layouts of the others"
)
SCANS_BUNDLE = Variable(
    "scans", ("scans_byte",), "uint8", "The coarse cells, and then the inverted files", 1 << 15
)

LISTED_NAMES = Variable("name", ("image",), "str", "Path within the indexed folder, or empty if it has left")
LISTED_PATHS = Variable("paths", ("byte",), "uint8", "The names in one text, for filters by pattern")
LISTED_FRAMES = Variable("frame", ("image", "frame_field"), "int32", "Columns: page, width, height")
LISTED_IDS = Variable("id", ("image",), "int64", "The version, from the file's digest and the page")
LISTED_RECORDS = Variable("record", ("image",), "str", "JSON: date, position, and row of the catalogue", 1024)
LISTED_POSITIONS = Variable("position", ("image", "coordinate"), "float64", "Latitude and longitude, or NaN")
LISTED_DATES = Variable(
    "dates", ("span", "span_field"), "int32", "Columns: image, first day and last day, as YYYYMMDD"
)
LISTED_TEXTS = Variable(
    "texts", ("text",), "str", "Each column's distinct cells, folded for filters", 1 << 16
)
LISTED_CELLS = Variable("cells", ("column", "image"), "int32", "Which of its column's texts an image has", 1)
IMAGE_TABLE = (
    LISTED_NAMES,
    LISTED_PATHS,
    LISTED_FRAMES,
    LISTED_IDS,
    LISTED_RECORDS,
    LISTED_POSITIONS,
    LISTED_DATES,
    LISTED_TEXTS,
    LISTED_CELLS,
)

CATALOGUE_KEYS = Variable("image", ("image",), "str", "An image's path, or a key that names none")
CATALOGUE_COLUMNS = Variable("column", ("column",), "str", "The headers of the user's table")
CATALOGUE = Variable("cells", ("image", "column"), "str", "The user's table")

INCLUDED = Variable(
    "include", ("included",), "str", "A file must fit one of these patterns, if there are any"
)
EXCLUDED = Variable("exclude", ("excluded",), "str", "A file must fit none of these patterns")
CHOSEN_FILES = Variable("files", ("file",), "str", "A file must have one of these paths, if there are any")

OFTEN_EMPTY = {INCLUDED, EXCLUDED, CHOSEN_FILES, LISTED_DATES, LISTED_TEXTS, LISTED_CELLS}
"""An empty array has no file besides its zarr.json."""

VERSIONS = Variable("id", ("version",), "int64", "Of a later version, from its file's digest and its page")
VERSION_PICTURES = Variable("picture", ("version",), "int64", "The id of the picture's first version")
VERSION_TRANSFORMS = Variable(
    "transform", ("version", "to_axis", "from_axis"), "float64", "From the first version's pixels to its own"
)

_FACTORS = "bit", "factor"
_WINDOW = *_FACTORS, "row", "column", "code"
HASH_FILTERS = Variable("filters", _WINDOW, "int8", "The weights of a window's codes in each factor of a bit")
HASH_SHIFTS = Variable("shifts", _FACTORS, "int32", "What the constant of a window adds to each factor")
HASH_PROBES = Variable("probes", _WINDOW, "float32", "The weights of a hyperplane's normal in each factor")
HASH_SLOPES = Variable("slopes", _FACTORS, "float32", "The weight of a hyperplane's bias in each factor")
HASHES = Variable("hashes", ("cell",), "uint32", "The hash code of the window whose middle is each cell")

KEYPOINT_ENDS = Variable("ends", ("bound",), "int64", "0, and then where each image's keypoints end")
KEYPOINT_PLACES = Variable("places", ("keypoint", "axis"), "float32", "x and y, as shares of the sides", 1024)
KEYPOINT_DESCRIPTORS = Variable("descriptors", ("keypoint", "bin"), "uint8", "SIFT", 2048)
WORD_CENTRES = Variable("centres", ("word", "component"), "float32", "The words of an inverted file")
WORD_PLANES = Variable("planes", ("component", "bit"), "float32", "The normal of each bit of a signature")
POSTING_STARTS = Variable("starts", ("word_bound",), "int64", "Where each word's entries start")
POSTING_ROWS = Variable("rows", ("entry",), "int32", "The image of each entry")
POSTING_SIGNATURES = Variable("signatures", ("entry",), "uint64", "Its Hamming signature")
POSTINGS = POSTING_STARTS, POSTING_ROWS, POSTING_SIGNATURES

SEARCHED = Variable("searched", ("image",), "int64", "The ids of the images that were searched")
PAIR_IDS = Variable("id", ("pair", "end"), "int64", "Of each image, from its file's digest and its page")
PAIR_SCORES = Variable(
    "score", ("pair",), "float64", "1 is just enough for a match, and copies have infinity"
)
PAIR_BOXES = Variable(
    "box", ("pair", "end", "box_field"), "int64", "x, y, width and height in original pixels"
)
PAIR_TRANSFORMS = Variable(
    "transform", ("pair", "to_axis", "from_axis"), "float64", "From the first image's pixels to the second's"
)
PAIR_KINDS = Variable("kind", ("pair",), "str", "What matched: keypoints, lines, a backbone, or a whole copy")
PAIR_NAMES = Variable("image", ("pair", "end"), "str", "Path within the indexed folder")
PAIR_PAGES = Variable("page", ("pair", "end"), "int64", "From 1, or 0 in a file without pages")

MEMBER_MOTIFS = Variable("motif", ("member",), "int64", "From 1, or from -1 downward for a set of copies")
MEMBER_IDS = Variable("id", ("member",), "int64", "Of the image, as in the pairs")
MEMBER_SCORES = Variable("score", ("member",), "float64", "That of its best pair")
MEMBER_FRAMES = Variable("frame", ("member", "axis"), "int64", "The width and height of the motif's frame")
MEMBER_TRANSFORMS = Variable(
    "transform", ("member", "to_axis", "from_axis"), "float64", "From the frame's pixels to the image's"
)
