"""Parts of a store that are held in memory, so that reading them costs no request."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import numpy as np

from veduta.storage.files.chunks import ChunkFile

_Encoded = tuple[str, list[int], list[str], memoryview]
"""An array's type and shape, and its texts or else its bytes."""


@dataclass
class Held:
    """By path in the store: whole `arrays`, groups' `attributes`, and the `layouts` of larger arrays."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    layouts: dict[str, ChunkFile] = field(default_factory=dict)

    def to_bytes(self) -> np.ndarray:
        arrays = {path: _encoded(values) for path, values in self.arrays.items()}
        return np.frombuffer(msgspec.msgpack.encode((arrays, self.attributes, self.layouts)), np.uint8)

    @classmethod
    def from_bytes(cls, content: np.ndarray) -> Self:
        form = tuple[dict[str, _Encoded], dict[str, dict[str, Any]], dict[str, ChunkFile]]
        arrays, attributes, layouts = msgspec.msgpack.decode(content.data, type=form)
        return cls({path: _decoded(*encoded) for path, encoded in arrays.items()}, attributes, layouts)


def _encoded(values: np.ndarray) -> _Encoded:
    if values.dtype.kind == "T":
        return "str", [*values.shape], values.ravel().tolist(), memoryview(b"")
    return values.dtype.str, [*values.shape], [], memoryview(values.tobytes())


def _decoded(dtype: str, shape: list[int], texts: list[str], content: memoryview) -> np.ndarray:
    if dtype == "str":
        return np.array(texts, np.dtypes.StringDType()).reshape(shape)
    return np.frombuffer(content, dtype).reshape(shape).copy()
