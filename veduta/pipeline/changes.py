"""How a collection differs from the one before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from veduta.storage.shards import ImageRecord


@dataclass(frozen=True)
class Changes:
    """Files by what happened to them. `renamed` gives the old name of each new one."""

    new: tuple[str, ...]
    edited: tuple[str, ...]
    renamed: dict[str, str]
    removed: tuple[str, ...]
    unchanged: int

    @classmethod
    def between(cls, before: Iterable[ImageRecord], after: Iterable[ImageRecord]) -> Changes:
        old, now = ({record.name: record.digest for record in records} for records in (before, after))
        gone = defaultdict(list)
        for name in sorted(old.keys() - now.keys(), reverse=True):
            gone[old[name]].append(name)
        arrived = sorted(now.keys() - old.keys())
        renamed = {name: gone[now[name]].pop() for name in arrived if gone[now[name]]}
        edited = tuple(name for name in sorted(old.keys() & now.keys()) if old[name] != now[name])
        new = tuple(name for name in arrived if name not in renamed)
        removed = tuple(sorted(name for names in gone.values() for name in names))
        return cls(new, edited, renamed, removed, len(now) - len(arrived) - len(edited))

    def __str__(self) -> str:
        return (
            f"{len(self.new):,} new, {len(self.edited):,} edited, {len(self.renamed):,} renamed, "
            f"{len(self.removed):,} removed, {self.unchanged:,} unchanged"
        )
