"""Turn words into a query: read them, take their best images, and box the thing that those share."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from distributed import Client

from veduta import backbones
from veduta.boxes import inside
from veduta.cluster.connection import computing
from veduta.errors import InputError
from veduta.kernels.deep.patches import tiles, unit
from veduta.kernels.deep.sharing import shared_boxes
from veduta.kernels.learn.exemplar import Frame
from veduta.pipeline.query.queries import Query
from veduta.pipeline.search.cues.words import WordsCue
from veduta.pipeline.search.passes import run_together
from veduta.pipeline.search.plan import TYPICAL_IMAGES, Plan
from veduta.pipeline.search.steering import Mark, Words
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import with_close_ups
from veduta.pipeline.snapshot.summary import index_command
from veduta.storage.manifest import Network
from veduta.storage.shards import Place
from veduta.tasks.search.describing import read_words
from veduta.tasks.search.hits import Hit
from veduta.text import encodable

MOST_CHARACTERS = 1000
"""The network has its own limit, of fewer words than that."""

LEAST_SEED_SHARE = 0.7
"""The detector learns from the images that have this share of the best cosine."""


def reader(corpus: Corpus, plan: Plan) -> Network:
    """Return the network that reads words, or say how to get one."""
    for network in corpus.settings.networks:
        if backbones.find(network.feature).reads:
            if network not in plan.networks:
                raise InputError(f"Words need the feature {network.feature}, which this search leaves out.")
            return network
    store = corpus.lacking("siglip")
    command = index_command(store.location, store.manifest.source)
    raise InputError(f"Words need the feature siglip. `{command} --features siglip` adds it.")


def dispensed(queries: list[Query], plan: Plan) -> tuple[list[Query], Plan]:
    """Where words cannot be read, a batch's pictures do without them. A column `text` may be mere remarks."""
    readable = any(backbones.find(network.feature).reads for network in plan.networks)
    if readable or not any(query.image is not None and query.text for query in queries):
        return queries, plan
    note = "The text beside a picture was left out, because words need the feature siglip."
    plain = [query if query.image is None else replace(query, text=None) for query in queries]
    return plain, plan.with_notes(note)


def checked(text: object) -> str:
    if not isinstance(text, str) or not (words := " ".join(encodable(text).split())):
        raise InputError(f"The text is the words to look for, such as 'a man on a horse', not {text!r}.")
    if len(words) > MOST_CHARACTERS:
        raise InputError(f"The text has {len(words):,} characters, and the limit is {MOST_CHARACTERS:,}.")
    return words


def read(client: Client, network: Network, text: str, alone: bool) -> Words:
    with computing():
        vector, fitting_cosine = client.submit(read_words, network, text, pure=False).result()
    return Words(network.feature, unit(vector), alone, fitting_cosine)


def illustrate(
    client: Client, corpus: Corpus, plan: Plan, words: Words, marks: Sequence[Mark]
) -> tuple[View, tuple[Mark, ...]]:
    """Return the best image, to stand in for a picture, and the marks with the next ones added as right.

    They come from the whole collection, since what the filters leave may not have the thing at all.
    """
    given, cue = {mark.place: mark for mark in marks}, WordsCue(words, corpus.whole)
    with computing():
        (ranked,) = run_together(client, [cue.propose(plan)])
    images = dict[Place, Hit]()
    for hit in ranked:
        images.setdefault(corpus.image_of(*hit.place), hit)
    best = [hit for image, hit in images.items() if image not in given or given[image].right] or ranked
    least = LEAST_SEED_SHARE * best[0].score
    seeds = [best[0], *(hit for hit in best[1:TYPICAL_IMAGES] if hit.score >= least)]
    first, *others = _boxed(corpus, seeds, plan.networks[0].feature, words.backbone)
    assert first.view
    others = [mark for mark in others if mark.place not in given]
    return first.view, (*marks, *others)


def _boxed(corpus: Corpus, seeds: Sequence[Hit], backbone: str, reading: str) -> list[Mark]:
    """Look with the patches of one backbone inside the tiles that the one that is `reading` chose."""
    pictures, places, marks = [], [], []
    for hit in seeds:
        shard = corpus.shard(hit.shard)
        patches, (*grid, vectors) = shard.patches(backbone, hit.row), shard.grids(reading)[hit.row].tolist()
        down, across = tiles((grid[0], grid[1]), math.isqrt(math.prod(grid) // (vectors - 1)))[hit.part]
        edges = np.array([[down.start, across.start], [down.stop, across.stop]]) * patches.shape[:2] / grid
        (top, left), (bottom, right) = np.floor(edges[0]).astype(int), np.ceil(edges[1]).astype(int)
        pictures.append(patches[top:bottom, left:right])
        region = shard.boxes[hit.row]
        scale = np.divide(region[2:], patches.shape[1::-1])
        places.append((region[:2] / scale + (left, top), scale))
    boxes = shared_boxes(pictures, corpus.deep(backbone).whiten)
    for hit, (corner, scale), (down, across) in zip(seeds, places, boxes, strict=True):
        (left, top), (right, bottom) = (
            np.add([[across.start, down.start], [across.stop, down.stop]], corner) * scale
        )
        image = corpus.image_of(*hit.place)
        box = inside(left, top, right, bottom, hit.size)
        picture = with_close_ups(corpus.shard(hit.shard), image[1])
        marks.append(Mark(*image, True, box, View(picture, Frame.fit(picture.to_true(box)))))
    return marks
