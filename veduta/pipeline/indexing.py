"""Plan, learn the model from a sample, write shards and codes, publish."""

from __future__ import annotations

import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from distributed import Client

from veduta.errors import InputError, check_count
from veduta.pipeline.cluster import computing, connect, worker_threads
from veduta.pipeline.fitting import fit_deep, fit_model
from veduta.pipeline.planning import Survey, divide
from veduta.pipeline.progress import follow, say
from veduta.pipeline.settings import computers, settle
from veduta.pipeline.summary import Info, summarise
from veduta.storage.folder import ImageFile, Listing, list_images
from veduta.storage.images import MAX_PIXELS
from veduta.storage.manifest import Manifest, Settings, is_vacant, locate, publish, read_manifest
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard, shard_ids
from veduta.tasks.coding import encode_shard
from veduta.tasks.extending import extend_shard
from veduta.tasks.indexing import Features, ShardPlan, build_shard


def index(
    folder: str | os.PathLike[str],
    store: str | os.PathLike[str],
    *,
    features: str | Sequence[str] | None = None,
    resolution: int | None = None,
    dino_model: str | os.PathLike[str] | None = None,
    shard_size: int | None = None,
    max_pixels: int = MAX_PIXELS,
    client: Client | str | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Info:
    """Create a store from the images under a folder, bring it up to date, or resume a run that was cut short.

    A file that cannot be read is skipped, and named in the summary that is returned.

    Args:
        folder: Where the images are.
        store: The Zarr store to write.
        features: Which to compute. By default the store's own, or hog, filterbank and ssim. Any that the
            store lacks are added to it.
        resolution: The long side, in pixels, of the finest level of a 4:3 image; other shapes get
            the same area. By default the store's own, or 400.
        dino_model: For the feature dino, a DINOv2 model's name on the Hugging Face Hub, or its folder.
        shard_size: Files in a shard at most. It never changes a result.
        max_pixels: A larger image is skipped.
        client: A Dask client or a scheduler's address. By default a cluster is started here.
        workers: How many processes that cluster has. By default one a core.
        progress: Show the dashboard's link and progress bars on standard error.
    """
    location = locate(store)
    check_count("max_pixels", max_pixels, 1, 10**12)
    if shard_size is not None:
        check_count("shard_size", shard_size, 1, 10_000)
    old = None if is_vacant(location) else read_manifest(location)
    if old and not old.model and not shard_ids(location):
        old = None  # nothing was ever stored, so its settings do not bind
    settings = settle(old.settings if old else None, features, resolution, dino_model)
    wanted = computers(settings)
    listing = _list(Path(folder).expanduser())
    with connect(client, workers, processes=True, progress=progress) as dask, computing():
        if old is None:
            publish(location, old := Manifest(settings))
        survey, live = Survey(listing, max_pixels), {shard.id: shard for shard in old.shards}
        for id in dict.fromkeys([*live, *shard_ids(location)]):
            survey.take(Shard(location, id), live.get(id))
        _extend(dask, location, survey, listing, wanted, settings.resolution, progress)
        lost = list(listing.skipped)

        def build(title: str, files: Sequence[ImageFile], model: str | None) -> None:
            parts = divide(files, settings.resolution, shard_size, len(worker_threads(dask)))
            plans = [
                ShardPlan(location, uuid.uuid4().hex[:16], wanted, settings.resolution, max_pixels, p, model)
                for p in parts
            ]
            lost.extend(_build(dask, title, plans, progress))
            for plan in plans:
                survey.take(Shard(location, plan.id))
            survey.give_up(files)

        # The model comes first, so that most cells get their codes while they are still in memory.
        model = old.model
        if refit := _needs_model(location, old, settings, len(survey.images) + len(survey.waiting)):
            while sample := survey.unread_sample(settings.resolution):
                build("Sampling" if len(sample) < len(survey.waiting) else "Indexing", sample, None)
            model = fit_model(dask, location, settings, survey.images) if survey.images else None
        build("Indexing", list(survey.waiting.values()), model)
        if not survey.images:
            raise InputError(
                f"No image under {folder} could be read. The first, {min(lost)[0]}: {min(lost)[1]}."
            )
        skipped, unread = tuple(sorted(lost + survey.lost_pages)), tuple(listing.unread.items())
        new = replace(old, settings=settings, shards=tuple(survey.shards), skipped=skipped, unread=unread)
        if refit or _needs_model(location, old, settings, new.images):
            new = replace(new, model=fit_model(dask, location, settings, survey.images), fitted_on=new.images)
        if wanted.model:
            fit_deep(dask, location, str(new.model), settings.resolution, survey.images)
        _encode(dask, location, new, progress)
        publish(location, new)
    if progress and old.model:
        kept = sum(id in live and row not in live[id].removed for id, row in survey.images)
        say(f"Images added: {new.images - kept:,}, removed: {old.images - kept:,}, unchanged: {kept:,}.")
    return summarise(new)


def _needs_model(location: str, old: Manifest, settings: Settings, images: int) -> bool:
    """Whether there is none for these features, or the collection has since doubled or halved."""
    fresh = (
        old.fitted_on / 2 < images < old.fitted_on * 2
        and old.settings.grid_features == settings.grid_features
    )
    return not (fresh and StoredModel(location, str(old.model)).group.is_complete())


def _list(folder: Path) -> Listing:
    listing = list_images(folder)
    if not listing.files:
        others = "".join(f" {count} {kind} files are not read." for kind, count in listing.unread.items())
        raise InputError(f"There are no images under {folder}, so nothing was changed.{others}")
    return listing


def _build(client: Client, title: str, plans: Sequence[ShardPlan], progress: bool) -> list[tuple[str, str]]:
    """Write the shards, and return the files that could not be read."""
    sizes = {
        client.submit(build_shard, plan, key=f"build_shard-{plan.id}"): len(plan.files) for plan in plans
    }
    return [file for lost in follow(client, title, sizes, progress) for file in lost]


def _extend(
    client: Client,
    location: str,
    survey: Survey,
    listing: Listing,
    wanted: Features,
    resolution: int,
    progress: bool,
) -> None:
    """Add to each shard that is kept the features that it lacks."""
    paths, tasks = {file.name: file.path for file in listing.files}, []
    for listed in survey.shards:
        facts = Shard(location, listed.id).group.attributes()
        if (lacking := wanted.without(facts["features"])).versions:
            names = {
                n: survey.images[listed.id, n].name for n in set(range(listed.images)) - {*listed.removed}
            }
            if unseen := sorted(set(names.values()) - paths.keys()):
                raise InputError(
                    f"To add a feature, every image must be read again, and {unseen[0]} cannot be."
                )
            files = {row: paths[name] for row, name in names.items()}
            tasks.append((listed.id, files, lacking, resolution, facts["max_pixels"]))
    sizes = {client.submit(extend_shard, location, *task, pure=False): len(task[1]) for task in tasks}
    follow(client, "Adding features", sizes, progress)


def _encode(client: Client, location: str, manifest: Manifest, progress: bool) -> None:
    """Write the codes of each shard that lacks them under the manifest's model."""
    model, features = str(manifest.model), manifest.settings.grid_features
    sizes = {
        client.submit(encode_shard, location, model, shard.id, features, pure=False): shard.images
        for shard in manifest.shards
        if not Shard(location, shard.id).code_group(model).is_complete()
    }
    follow(client, "Encoding", sizes, progress)
