"""Bring a store's shards and model up to date with a listing."""

import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from distributed import Client

from veduta import backbones
from veduta.cluster.crash_isolation import IsolatingRun
from veduta.cluster.models import provide
from veduta.cluster.progress import follow, say
from veduta.cluster.workers import check_requirements, submit, worker_threads
from veduta.errors import DamageError, InputError, StoreError
from veduta.images.reader import Shunned
from veduta.pipeline.build.deriving import derive
from veduta.pipeline.build.fitting import fit_model
from veduta.pipeline.build.forecast import forecast
from veduta.pipeline.build.planning import Survey, divide, shard_room
from veduta.pipeline.build.settings import computers
from veduta.pipeline.build.verifying import discard_damage, find_damage
from veduta.pipeline.snapshot.changes import Changes
from veduta.sources.listing import Listing
from veduta.sources.zones import Zones
from veduta.storage.arrays import Group, hold
from veduta.storage.bundles import Bundles
from veduta.storage.files.places import concurrently
from veduta.storage.inventory import shard_arrays
from veduta.storage.manifest import Listed, Loss, Manifest, Settings
from veduta.storage.models import StoredModel
from veduta.storage.shard_writer import ShardWriter
from veduta.storage.shards import Shard, shard_ids
from veduta.tasks.build.extending import extend_shard
from veduta.tasks.build.indexing import Piece, ShardPlan, build_shard, try_piece
from veduta.tasks.requirements import Requirements

_SHARDS_AT_ONCE = 16


@dataclass
class Update:
    """One run, by the store's only writer. It changes nothing that the `old` manifest's readers need."""

    client: Client
    location: str
    old: Manifest
    settings: Settings
    listing: Listing
    zones: Zones
    shard_size: int | None
    max_pixels: int
    progress: bool

    def __post_init__(self) -> None:
        self._features = computers(self.settings)
        self.survey = Survey(self.listing, self.settings, self.zones)
        self._broken: list[Loss] = []
        self._failed: list[Loss] = []
        self._requirements = Requirements.of(self.location, [file.path for file in self.listing.files])

    def take_stock(self) -> None:
        """Keep what is live and whole, and then what other runs removed, or finished but did not publish."""
        check_requirements(self.client, self._requirements)
        if (damaged := discard_damage(self.client, self.location, self.old, self.progress)) and self.progress:
            say(f"Damaged parts to rebuild: {', '.join(damaged)}.")
            if any(path.startswith("hashes/") for path in damaged):
                say("The hash codes are dropped. Run `veduta hash` to build them again.")
        for first in range(0, len(self.old.shards), _SHARDS_AT_ONCE):
            some = self.old.shards[first : first + _SHARDS_AT_ONCE]
            for listed, shard in zip(some, concurrently(self.location, self._opened, some), strict=True):
                with suppress(DamageError):  # its files then wait to be read again
                    self.survey.take(shard, listed)
        self._broken = self.survey.give_up(self.old.unreadable)
        if self.survey.waiting or self.old.format_version == 1:
            self._take_unlisted()

    def _take_unlisted(self) -> None:
        survey, lean = self.survey, self.settings.lean
        others = set(shard_ids(self.location)) - {listed.id for listed in self.old.shards}
        offers, arrays = [], {}
        for shard in (Shard(self.location, id) for id in sorted(others)):
            with suppress(DamageError):
                if not shard.group.is_complete() or shard.is_lean() != lean:
                    continue
                if survey.offers(shard):
                    features = shard.group.attributes()["features"]
                    arrays[shard.group.path] = shard_arrays(
                        Listed.of(shard), features, backbones.names(), lean
                    )
                    offers.append(shard)
                else:
                    survey.keep_spare(shard, range(len(shard.records)))
        unsound = find_damage(self.client, self.location, arrays, self.progress)
        for shard in offers:
            if shard.group.path not in unsound:
                survey.take(shard)

    def _opened(self, listed: Listed) -> Shard:
        """With the tables that a survey reads."""
        shard = Shard(self.location, listed.id)
        tables = [table for table in shard_arrays(listed, (), (), lean=False) if not table.chunk]
        return Shard(self.location, listed.id, hold(self.location, {shard.group.path: tables}))

    def run(self) -> tuple[Manifest, Changes]:
        """After `take_stock`, do what is left, and return the manifest to publish."""
        old, survey = self.old, self.survey
        if survey.waiting or self.settings.networks != old.settings.networks:
            for network in self.settings.networks:
                provide(self.client, network)
        self._extend()
        refit = self._needs_model(len(survey.images) + len(survey.waiting), 0)
        if self.progress and survey.waiting:
            self._forecast(refit)
        # The model comes first, so that most shards are bundled while they are still in memory.
        model, added = old.model, set(self.settings.backbones) - set(old.settings.backbones)
        if refit:
            while sample := survey.unread_sample(self.settings.resolution):
                self._build("Sampling" if len(sample) < len(survey.waiting) else "Indexing", sample, None)
            model = self._fit() if survey.images else None
        bundles = None
        if survey.waiting and survey.images and not added:
            so_far = replace(old, settings=self.settings, shards=tuple(survey.shards), model=model)
            bundles = Bundles.of(self.location, self._derive(so_far, set()))
        while survey.waiting:
            self._build("Indexing", list(survey.waiting.values()), bundles)
        changes = Changes.between(survey.before, survey.images.values())
        new = self._manifest(changes)
        if refit or self._needs_model(new.images, new.added_since):
            new = replace(new, model=self._fit(), fitted_on=new.images, added_since=0)
        return self._derive(new, added), changes

    def _forecast(self, refit: bool) -> None:
        waiting = self.survey.waiting
        size = forecast(list(waiting.values()), self._features, len(worker_threads(self.client)), refit)
        files = len({stamp for stamp, _ in waiting})
        say(f"Files to read: {files:,}. They will take {size}.")

    def _manifest(self, changes: Changes) -> Manifest:
        """The old one with this run's shards and losses."""
        lost = [loss.skipped for loss in (*self._broken, *self._failed)]
        if not self.survey.images:
            raise InputError("No image could be read. The first, {}: {}.".format(*min(lost)))
        passed_over = Counter(name.rpartition("/")[2] for name in self.listing.passed_over)
        return replace(
            self.old,
            settings=self.settings,
            shards=tuple(self.survey.shards),
            skipped=tuple(sorted(self.listing.skipped + lost)),
            unreadable=tuple(sorted(self._broken, key=lambda loss: (loss.stamp, loss.page))),
            unread=tuple(self.listing.unread.items()),
            passed_over=tuple(passed_over.most_common()),
            added_since=self.old.added_since + len(changes.new) + len(changes.edited),
        )

    @property
    def is_settled(self) -> bool:
        """Whether another run on the same files would have nothing to try again."""
        return not self._failed

    def _derive(self, manifest: Manifest, added: set[str]) -> Manifest:
        return derive(self.client, self.location, manifest, self.survey.images, self.progress, added)

    def _needs_model(self, images: int, added: int) -> bool:
        """Whether there is none for these features, or the collection has doubled, halved or turned over."""
        old = self.old
        fresh = old.fitted_on / 2 < images < old.fitted_on * 2 and added < old.fitted_on
        has_features = old.settings.grid_features == self.settings.grid_features
        fitting = has_features and self.settings.accepts(old.settings.detail)
        return not (fresh and fitting and StoredModel(self.location, str(old.model)).group.is_complete())

    def _fit(self) -> str:
        return fit_model(self.client, self.location, self.settings, self.survey.images)

    def _build(self, title: str, pieces: Sequence[Piece], bundles: Bundles | None) -> None:
        """Give each piece a turn. The pages of a long book, and what a full shard leaves, wait again."""
        resolution, survey = self.settings.resolution, self.survey
        parts = divide(pieces, resolution, self.shard_size, len(worker_threads(self.client)))
        ids, room = [uuid.uuid4().hex[:16] for _ in parts], shard_room(resolution, self.shard_size)
        common = ShardPlan(self.location, self._features, self.max_pixels, room, self.settings, bundles)

        def plan(n: int, part: Sequence[Piece]) -> tuple[ShardPlan]:
            stored, zones = survey.stored_like(part), survey.zones_of(part)
            return (replace(common, id=ids[n], pieces=part, stored=stored, zones=zones),)

        run = IsolatingRun(
            self.client,
            self._requirements,
            build_shard,
            plan,
            partial(try_piece, common),
            lambda piece: replace(piece, file=replace(piece.file, path=Shunned())),
        )
        for id, part, outcome in zip(ids, parts, run.run(title, parts, self.progress), strict=True):
            shard = Shard(self.location, id)
            if outcome.images and not shard.group.is_complete():
                raise StoreError(
                    f"A worker wrote to {self.location}, but its work is not there. "
                    "The driver and every worker must share that folder, and not have copies of it."
                )
            survey.take(shard)
            self._broken += survey.give_up(outcome.broken)
            self._failed += survey.give_up(outcome.failed)
            for piece in part:
                survey.waiting.pop((piece.file.stamp, piece.page), None)
            survey.waiting |= {(piece.file.stamp, piece.page): piece for piece in outcome.left}

    def disown_dropped(self) -> None:
        """Keep the patches of a dropped backbone from passing for those of a later revision of its model."""
        dropped = set(self.old.settings.backbones) - set(self.settings.backbones)
        for shard in (Shard(self.location, id) for id in shard_ids(self.location) if dropped):
            if stale := dropped & shard.group.attributes().get("features", {}).keys():
                ShardWriter(shard).extend(dict.fromkeys(stale, ""), ())

    def _extend(self) -> None:
        """Add to each shard that is kept the features that it lacks."""
        files, tasks = {file.name: file for file in self.listing.files}, []
        groups = [Shard(self.location, listed.id).group for listed in self.survey.shards]
        for listed, facts in zip(
            self.survey.shards, concurrently(self.location, Group.attributes, groups), strict=True
        ):
            if (lacking := self._features.without(facts["features"])).versions:
                names = {row: self.survey.images[listed.id, row].name for row in listed.live_images}
                if unseen := sorted(set(names.values()) - files.keys()):
                    raise InputError(
                        f"To add a feature, every image must be read again, and {unseen[0]} cannot be."
                    )
                by_row = {row: files[name] for row, name in names.items()}
                tasks.append((listed.id, by_row, lacking))
        sizes = {
            submit(self.client, self._requirements, extend_shard, self.location, *task): len(task[1])
            for task in tasks
        }
        follow(self.client, "Adding features", sizes, self.progress)
