"""Recall of the exact miner's hardest negatives against the time of one warm mining pass.

usage: python benchmarks/mining.py STORE QUERIES.csv [--queries N] [--workers N]

Run `veduta hash STORE` first. Each query's template is trained on one round of exact mining, with its
likely matches kept out, as in a search. A negative counts as found only if it is the very same window.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
from distributed import Client

import veduta
from veduta.cluster.connection import computing, connect
from veduta.kernels.learn.learner import Learner
from veduta.options import OPTIONS
from veduta.pipeline.query.planning import plan_of
from veduta.pipeline.query.queries import read_query
from veduta.pipeline.search.hash_miner import HashMiner
from veduta.pipeline.search.miners import CascadeMiner, ExactMiner
from veduta.pipeline.search.passes import Steps, run_together
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.training import FIRST_NEGATIVES
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.tasks.search.grid_scan import GridRequest, Window, cells_of
from veduta.tasks.search.hits import rows_of

NEGATIVES_AN_IMAGE = 3
HARDEST = 100
SHARES = 0.01, 0.05, 0.2
RADII = 2, 4, 6


class RandomMiner(ExactMiner):
    """Scans a seeded share of the images."""

    def __init__(self, corpus: Corpus, plan: Plan, share: float, seed: int) -> None:
        super().__init__(corpus, plan)
        rng = np.random.default_rng(seed)
        self._only = {
            shard.id: np.flatnonzero(rng.random(shard.images) < share).tolist()
            for shard in corpus.stores[0].manifest.shards
        }

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Window]]:
        return super()._scan(purpose, replace(request, only=self._only))


def hash_miner(corpus: Corpus, plan: Plan, radius: int) -> HashMiner:
    miner = HashMiner(corpus, plan)
    miner.RADIUS = radius
    return miner


def measure(client: Client, corpus: Corpus, query: veduta.Query, seed: int) -> dict[str, tuple[float, float]]:
    """Return each miner's recall and seconds."""
    view, features = read_query(query), corpus.settings.grid_features
    spaces = [corpus.space(name, view.frame.shape, False) for name in features]
    learner = Learner(spaces, view.positives(corpus.computers(features)), OPTIONS["c"].default, fuse=True)
    exact = ExactMiner(corpus, plan := plan_of({}, corpus))
    [likely] = run_together(client, [exact.rank(learner, OPTIONS["keep_out"].default)])

    spared = rows_of(window.place for window in likely)

    def mine(miner: ExactMiner, count: int = HARDEST) -> list[Window]:
        run_together(client, [miner.start(learner)])
        return run_together(client, [miner.mine(learner, count, NEGATIVES_AN_IMAGE, spared)])[0]

    if not (negatives := mine(exact, FIRST_NEGATIVES)):
        raise veduta.InputError("The store has too few images to mine.")
    learner.add_negatives(cells_of(negatives, learner.shape))
    miners = {
        **{f"random, {s:.0%} of the images": partial(RandomMiner, share=s, seed=seed) for s in SHARES},
        **{f"hash, radius {radius}": partial(hash_miner, radius=radius) for radius in RADII},
        "codes": CascadeMiner,
        "exact": ExactMiner,
    }
    found, seconds = {}, {}
    for name, make in miners.items():
        mine(make(corpus, plan))
        miner = make(corpus, plan)  # a new one, so that no pool of candidates is reused
        began = time.perf_counter()
        hits = mine(miner)
        seconds[name], found[name] = time.perf_counter() - began, {hit.key for hit in hits}
    return {name: (len(found[name] & found["exact"]) / len(found["exact"]), seconds[name]) for name in miners}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("table", metavar="QUERIES.csv")
    parser.add_argument("--queries", type=int, default=5, metavar="N", help="how many, spread over the file")
    parser.add_argument("--workers", type=int, metavar="N", help="threads; by default one a core")
    arguments = parser.parse_args()
    corpus, (queries, _) = Corpus([Snapshot(arguments.store)]), veduta.read_queries(arguments.table)
    HashMiner(corpus, plan_of({}, corpus))  # a store without hash codes fails before the long part
    queries = queries[:: max(len(queries) // arguments.queries, 1)][: arguments.queries]
    with connect(None, arguments.workers) as client, computing():
        runs = [measure(client, corpus, query, seed) for seed, query in enumerate(queries)]
    print(f"{peers.machine()}\n{corpus.images:,} images; means of {len(runs)} queries\n")
    print(f"| Miner | Recall of the {HARDEST} hardest | Seconds a pass |\n|---|---:|---:|")
    for name in runs[0]:
        recall, seconds = np.mean([run[name] for run in runs], 0)
        print(f"| {name} | {recall:.3f} | {seconds:.3f} |")


if __name__ == "__main__":
    try:
        main()
    except veduta.VedutaError as error:
        sys.exit(f"Error: {error}")
