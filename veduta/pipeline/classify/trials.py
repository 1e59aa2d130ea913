"""Train and test a classifier of one class on many random splits."""

from collections.abc import Sequence

import dask
import numpy as np

from veduta.kernels.pfm import grids, machines
from veduta.kernels.pfm.protocols import Protocol
from veduta.results.evaluation import FALSE_RATES, Trials


def run_trials(
    grams: np.ndarray,
    fixed: list[np.ndarray],
    cs: Sequence[float],
    labels: np.ndarray,
    protocol: Protocol,
    splits: int,
    seed: int,
) -> list[Trials]:
    """Return the trials of each class that is sought. `grams` has a matrix for each value of C.

    The matrices of any `fixed` grids are added to each, with the weights that the training images choose.

    The SVMs are small and the matrices large, so this runs on the driver's threads.
    """
    found = []
    for sought in protocol.sought:
        trial = dask.delayed(lambda split, sought=sought: _trial(grams, fixed, labels == sought, *split))
        runs = [trial(protocol.split(labels, sought, [seed, n])) for n in range(splits)]
        accuracies, chosen, curves = map(
            np.array, zip(*dask.compute(*runs, scheduler="threads"), strict=True)
        )
        best = accuracies[np.arange(splits), chosen]
        found.append(Trials(best, np.array(cs)[chosen], accuracies.mean(0), curves.mean(0)))
    return found


def _trial(
    grams: np.ndarray, fixed: list[np.ndarray], positive: np.ndarray, train: np.ndarray, test: np.ndarray
) -> tuple[list[float], int, np.ndarray]:
    """Return the test accuracy at each C, the C that the training images prefer, and its ROC curve."""
    labels, outcomes, merits = positive[train].astype(int), [], []
    known, new = np.ix_(train, train), np.ix_(test, train)
    learned, tested = [gram[known] for gram in fixed], [gram[new] for gram in fixed]
    weights = grids.best_layout(grams[0][known], learned, labels)
    for gram in grams:
        merits.append(
            machines.cross_validate(block := grids.summed(gram[known], learned, weights), labels)[0]
        )
        scores = machines.Machine.fit(block, labels).scores(grids.summed(gram[new], tested, weights))[:, 1]
        outcomes.append(machines.roc(scores, positive[test], FALSE_RATES))
    chosen = int(np.argmax(merits))
    return [accuracy for accuracy, _ in outcomes], chosen, outcomes[chosen][1]
