"""How a collection differs from the one before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
        left = sorted((n for n in old if old[n] != now.get(n)), key=lambda name: (name in now, name))
        arrived = {name: now[name] for name in sorted(now) if now[name] != old.get(name)}
        renamed = pair_names([(name, old[name]) for name in left], arrived)
        new = tuple(name for name in arrived if name not in renamed and name not in old)
        edited = tuple(name for name in arrived if name not in renamed and name in old)
        removed = tuple(sorted(set(left) - set(edited) - set(renamed.values())))
        return cls(new, edited, renamed, removed, len(now) - len(arrived))

    def __str__(self) -> str:
        return (
            f"{len(self.new):,} new, {len(self.edited):,} edited, {len(self.renamed):,} renamed, "
            f"{len(self.removed):,} removed, {self.unchanged:,} unchanged"
        )


def pair_names(left: Sequence[tuple[str, str]], arrived: Mapping[str, str]) -> dict[str, str]:
    """Give each name that `arrived` with a digest the name of one (name, digest) that `left`, if any fits.

    Among copies, the same path goes first, then the same file name, and then the order of `left`.
    """
    pairs: dict[str, str] = {}
    for likeness in (lambda name: name, lambda name: name.rpartition("/")[2], lambda name: ""):
        if len(pairs) in (len(left), len(arrived)):
            break
        taken, free = {(old, arrived[new]) for new, old in pairs.items()}, defaultdict(list)
        for name, digest in reversed(left):
            if (name, digest) not in taken:
                free[digest, likeness(name)].append(name)
        for name in sorted(arrived.keys() - pairs.keys()):
            if names := free.get((arrived[name], likeness(name))):
                pairs[name] = names.pop()
    return dict(sorted(pairs.items()))
