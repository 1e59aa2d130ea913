"""A store remembers which of its folder's files it takes, until a flag changes that."""

import os
import shlex
from dataclasses import replace
from itertools import pairwise

from veduta.errors import DamageError
from veduta.pipeline.build.planning import live_images
from veduta.sources.patterns import Patterns, plain_patterns
from veduta.storage.choices import Choice
from veduta.storage.manifest import Manifest
from veduta.text import plain_path


def remembered(location: str, manifest: Manifest | None, if_whole: bool = False) -> Choice:
    """A choice that is damaged stops the run, unless the user gives it up."""
    if manifest is None:
        return Choice()
    try:
        return (
            Choice.read(location, manifest.choice)
            if manifest.choice
            else _of_first_format(location, manifest)
        )
    except DamageError:
        if if_whole:
            return Choice()
        raise


def _of_first_format(location: str, manifest: Manifest) -> Choice:
    """Format 1 has the last run's flags after its folder. For a list, the store's images stand in."""
    given = list(pairwise(manifest.source[1:]))[::2]
    include, exclude, lists = (
        [value for flag, value in given if flag == wanted] for wanted in ("--include", "--exclude", "--files")
    )
    names = {plain_path(image.name) for image in live_images(location, manifest).values()} if lists else set()
    return Choice(plain_patterns(include), plain_patterns(exclude), tuple(sorted(names)))


def changed(choice: Choice, include: Patterns, exclude: Patterns, files: tuple[str, ...] | None) -> Choice:
    """Each of the three that is given replaces its own part of the choice, and leaves the others."""
    if include is not None:
        choice = replace(choice, include=plain_patterns(include))
    if exclude is not None:
        choice = replace(choice, exclude=plain_patterns(exclude))
    return choice if files is None else replace(choice, files=files)


def flags(choice: Choice) -> list[str]:
    words = [word for pattern in choice.include for word in ("--include", pattern)]
    words += [word for pattern in choice.exclude for word in ("--exclude", pattern)]
    return [*words, "--files", "LIST"] if choice.files else words


def notes(before: Choice, now: Choice) -> list[str]:
    """Say which choice was made, unless the store has always taken every file."""
    described, earlier = (shlex.join(flags(choice)) or "all files" for choice in (now, before))
    if before == Choice():
        return []
    if now == before:
        return [f"Files are chosen as before: {described}. To forget that choice, give --all-files."]
    return [f"Files are now chosen by: {described}. That replaces: {earlier}."]


def source(old: Manifest, new: Manifest, folder: str) -> tuple[str, ...]:
    """A run that changes nothing writes nothing, so the old folder is kept while it is as good."""
    if old.source and old.shards == new.shards and os.path.isdir(old.source[0]):  # noqa: PTH112
        return old.source[:1]
    return (folder,)
