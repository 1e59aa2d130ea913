"""Search a store, and damage one."""

import veduta


def matches(store, client, query):
    with veduta.open(store, client=client) as collection:
        return collection.search(query, top=100).matches


def chunk(store, array):
    """The largest data file of an array that a pattern names."""
    files = [path for folder in store.glob(array) for path in folder.rglob("*") if path.is_file()]
    return max((path for path in files if path.name != "zarr.json"), key=lambda path: path.stat().st_size)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "flipped bit": flip,
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
}
