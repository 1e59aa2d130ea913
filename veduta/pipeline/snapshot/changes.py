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
        left = (name for name in old if old[name] != now.get(name))
        for name in sorted(left, key=lambda name: (name in now, name), reverse=True):
            gone[old[name]].append(name)
        arrived = sorted(name for name in now if now[name] != old.get(name))
        renamed = {name: gone[now[name]].pop() for name in arrived if gone[now[name]]}
        new = tuple(name for name in arrived if name not in renamed and name not in old)
        edited = tuple(name for name in arrived if name not in renamed and name in old)
        removed = tuple(sorted(name for names in gone.values() for name in names if name not in now))
        return cls(new, edited, renamed, removed, len(now) - len(arrived))

    def __str__(self) -> str:
        return (
            f"{len(self.new):,} new, {len(self.edited):,} edited, {len(self.renamed):,} renamed, "
            f"{len(self.removed):,} removed, {self.unchanged:,} unchanged"
        )
