"""A query as one network sees it, which that backbone's cues share."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from distributed import Client
from PIL import ImageOps

from veduta import backbones
from veduta.kernels.deep.detector import Detector, Style, parts
from veduta.pipeline.search.steering import Mark, SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.storage.manifest import Network
from veduta.tasks.search.describing import describe_query
from veduta.tasks.search.hits import Spot

PATCHES = 256


class Description:
    """The network starts on the query at once, and works while the grid features train."""

    def __init__(self, client: Client, corpus: Corpus, network: Network, query: SteeredQuery) -> None:
        self.client, self.corpus, self.network, self.query = client, corpus, network, query
        self.name, self.backbone = network.feature, backbones.find(network.feature)
        self.background, self.calibration = corpus.deep(self.name), corpus.calibration(self.name)
        self.embeddings = corpus.embeddings(self.name)
        views = () if query.trained else (query.view, *query.examples)
        styles = [[crop, ImageOps.invert(crop.convert("L"))] for crop in (view.crop() for view in views)]
        if styles and query.sketch:
            styles[0][1] = query.view.shaded().crop()
        self._styles = [client.submit(describe_query, network, own, PATCHES, pure=False) for own in styles]

    @cached_property
    def styles(self) -> list[list[Style]]:
        """The query and each example: plain, and as a grey negative, which keeps shapes and drops tones.

        A sketch is shaded instead.
        """
        styles, self._styles = self.client.gather(self._styles), []
        return styles

    @cached_property
    def detector(self) -> Detector:
        query, deep = self.query, self.background
        if query.trained:
            return replace(Detector(**query.trained[0].state[self.name]), mean=deep.mean, centre=deep.centre)
        right, wrong = (
            [self.stored(m) for m in query.marks if m.right is v and m.view] for v in (True, False)
        )
        return deep.detector(self.styles, query.view.aspect, right, wrong, query.view.kept)

    def stored(self, match: Mark | Spot) -> Style:
        """An image's mean vector, and the patches in a box that lies inside it."""
        shard = self.corpus.shard(match.shard)
        embedding, (_, *size) = shard.embedding(self.name, match.row), shard.frames[match.row]
        scale = np.divide(embedding.patches.shape[1::-1], size)
        (left, top), ends = (scale * match.box[:2]).astype(int), np.add(match.box[:2], match.box[2:]) * scale
        right, bottom = np.ceil(ends).astype(int)
        return parts(embedding.vectors).mean(0) / 2, embedding.patches[top:bottom, left:right]
