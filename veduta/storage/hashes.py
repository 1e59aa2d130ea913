"""Hash functions and the codes of windows, under `hashes/MODEL/SHAPE` and `hashes/MODEL/SHAPE/SHARD`."""

from collections.abc import Iterable

from veduta.kernels.hashing.hasher import Hasher
from veduta.storage import schema
from veduta.storage.arrays import Group

Shape = tuple[int, int]
"""A window's rows and columns of cells."""

FUNCTIONS = schema.HASH_FILTERS, schema.HASH_SHIFTS, schema.HASH_PROBES, schema.HASH_SLOPES


def shape_name(shape: Shape) -> str:
    """Width, then height, as in a box."""
    return f"{shape[1]}x{shape[0]}"


def parse_shape(name: str) -> Shape:
    """The inverse of `shape_name`. Anything else raises ValueError."""
    columns, rows = name.split("x")
    return int(rows), int(columns)


class StoredHashes:
    """Reads and writes what is hashed under one model."""

    def __init__(self, location: str, model: str) -> None:
        self.location, self.model, self._path = location, model, f"hashes/{model}"

    def functions(self, shape: Shape) -> Group:
        return Group(self.location, f"{self._path}/{shape_name(shape)}")

    def codes(self, shape: Shape, shard: str) -> Group:
        return Group(self.location, f"{self.functions(shape).path}/{shard}")

    def write_hasher(self, hasher: Hasher) -> None:
        group = self.functions(hasher.shape)
        for variable in FUNCTIONS:
            group.add(variable, getattr(hasher, variable.name))
        group.complete()

    def hasher(self, shape: Shape) -> Hasher:
        group = self.functions(shape)
        return Hasher(**{variable.name: group.read(variable) for variable in FUNCTIONS})

    def published(self) -> dict[Shape, set[str]]:
        """The shards that have codes for each shape, in one read."""
        shapes = Group(self.location, self._path).attributes().get("shapes", {})
        return {parse_shape(name): set(shards) for name, shards in shapes.items()}

    def publish(self, shape: Shape, shards: Iterable[str]) -> None:
        """Let searches use these shards' codes, which are complete."""
        shapes = self.published()
        shapes.setdefault(shape, set()).update(shards)
        Group(self.location, self._path).complete(
            shapes={shape_name(known): sorted(ids) for known, ids in shapes.items()}
        )
