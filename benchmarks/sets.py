"""A retrieval set, with its queries split into those that settings were chosen on and those held out."""

from pathlib import Path

import veduta
from veduta.sources import tables


def spaced(tables: list[Path], count: int) -> list[veduta.Query]:
    """Some queries that are spread evenly over some files."""
    every = [query for path in tables for query in veduta.read_queries(path)[0]]
    return [every[n * len(every) // count] for n in range(count)]


def group_of(query: str) -> str:
    """Queries whose names differ only after the last hyphen share a scene or a class."""
    return query.rsplit("-", 1)[0]


class RetrievalSet:
    def __init__(self, folder: Path, every: int = 1, words: bool = False) -> None:
        """With `words`, each group has one query, which is its name."""
        queries = veduta.read_queries(folder / "queries.csv")[0]
        self.queries, self.groups = queries[::every], sorted({group_of(query.label) for query in queries})
        if words:
            names = {group_of(query.label).replace("-", " "): query.label for query in queries}
            self.queries = [veduta.Query(None, name=name, text=text) for text, name in names.items()]
        self.truth = {
            query: {image.removeprefix("collection/"): boxes for image, boxes in images.items()}
            for query, images in tables.read_truth(folder / "truth.csv").items()
        }

    def is_held_out(self, query: str) -> bool:
        return self.groups.index(group_of(query)) % 2 == 1
