"""Stop a run that takes more than a few images away, which is more often a slip than a wish."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from veduta.errors import InputError
from veduta.pipeline.snapshot.changes import Changes
from veduta.storage.lineages import Lineage
from veduta.storage.shards import ImageRecord

UNASKED_SHARE = 0.05
"""This share of a collection, or a single image, may leave without a yes."""


@dataclass
class RemovalGuard:
    """Watches over a store that has so many `images`. It asks once at most, and not if it is `allowed`."""

    images: int
    confirm: Callable[[str], bool] | None
    allowed: bool

    def is_large(self, removed: int) -> bool:
        return removed > max(UNASKED_SHARE * self.images, 1)

    def check(self, removed: int) -> None:
        if self.allowed or not self.is_large(removed):
            return
        loss = f"This would remove {removed:,} of the store's {self.images:,} images."
        if self.confirm is None:
            raise InputError(
                f"{loss} Stopped, so the collection is as it was. If the folder and the choice of files are "
                "right, and every drive is mounted, run this again with --yes."
            )
        if not self.confirm(f"{loss} Go on?"):
            raise InputError("Stopped, so the collection is as it was.")
        self.allowed = True


def count_removed(
    lineage: Lineage, before: Collection[ImageRecord], after: Collection[ImageRecord], changes: Changes
) -> int:
    """How many pictures have left: with their files, or from a book.

    A picture whose place another has taken is an edit, unless that befell most, as with a wrong folder.
    """
    then, now = (Counter(lineage.picture(record.id) for record in records) for records in (before, after))
    edited = set(changes.edited)
    replaced = sum(record.name in edited and lineage.picture(record.id) not in then for record in after)
    left = (then - now).total()
    return left if 2 * replaced > len(before) else max(left - replaced, 0)
