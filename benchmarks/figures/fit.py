"""Fit the finder of figures, and report its quality by cross-validation over books and groups.

usage: python benchmarks/figures/fit.py DATA WORK [--write]

DATA has a folder for each test set. WORK keeps the network's view of each image. It also gets marks.csv, for
`veduta index --zones`: the held-out figures of marks, with the doubtful ones. `--write` replaces the
package's finder with the one that is fitted on all the sets.
"""

import argparse
import pickle
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from examples import Example, examples_in
from veduta import backbones
from veduta.boxes import Box, Zone
from veduta.kernels.deep.patches import GLANCE, SPREAD
from veduta.kernels.features.pyramid import RESOLUTION, level_sizes
from veduta.kernels.figures.finder import KINDS, LEAST_SCORE, Finder, Proposed, page_traits, proposed_on
from veduta.kernels.figures.proposals import areas, overlaps, shared_areas
from veduta.results.exports.spreadsheet import write_rows
from veduta.tasks.build.figures import FINDER_FILE

FOLDS = 5
PAGE_PENALTY, PROBE_PENALTY, PERCEPTRON_PENALTY = 3e-3, 1e-3, 1e-4
PAGE_WEIGHT = 4
"""A page that is taken for a picture loses all its figures."""
PLAIN_PATCH_SHARE = 0.2
"""Of the patches that show no figure, this share is learned from."""
PATCH_WEIGHTS = np.array([4, 1, 1, 3, 3])
"""Of no figure, and of each kind."""
ORIGIN_WEIGHTS = {"marks": 1, "motifs": 1, "albums": 0.25}
PERCEPTRONS, HIDDEN_UNITS = 2, 24
POOR_OVERLAP, GOOD_OVERLAP = 0.35, 0.75
"""A box's score is taught to rise from 0 to 1 between these overlaps with a true figure."""

Views = dict[str, tuple[np.ndarray, np.ndarray | None]]
"""Each example's vector, and its patches if it is a page with zones."""


def views_of(examples: Sequence[Example], file: Path) -> Views:
    views, network = pickle.loads(file.read_bytes()) if file.exists() else {}, backbones.choose("dino")
    for each in (each for each in examples if each.name not in views):
        net, image = backbones.load(network), each.image
        grids = [net.grid(image.size, GLANCE)]
        if each.is_page and (each.complete or each.zones):
            grids.append(net.level_grid(level_sizes(image.size, RESOLUTION)[0]))
        (vector, _), *whole = net.run([net.pixels(image, grid) for grid in grids])
        views[each.name] = vector, whole[0][1] if whole else None
    file.write_bytes(pickle.dumps(views))
    return views


def edges_of(example: Example) -> np.ndarray:
    """Left, top, right and bottom of each zone, in shares of the sides."""
    boxes = np.array([zone.box for zone in example.zones]).reshape(-1, 4)
    return np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]] / np.tile(example.image.size, 2)


def is_known(example: Example, boxes: np.ndarray) -> np.ndarray:
    """Whether the truth is known of each box. A figure that has no zone may stand beside one that has."""
    if example.complete:
        return np.ones(len(boxes), bool)
    zones = edges_of(example)
    inside, level = (
        shared_areas(boxes[:, None], each).sum(1) / areas(boxes)
        for each in (zones, zones * [0, 1, 0, 1] + [0, 0, 1, 0])
    )
    return (level < 0.3) | (inside > 0.7)


def linear(values: np.ndarray, truth: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """Fit a logistic model to a network's vectors, and return it as an affine map."""
    mean = values.mean(0, dtype=np.float32)
    model = LogisticRegression(C=1 / (2 * penalty), max_iter=80)
    model.fit((values - mean) / np.float32(SPREAD), truth, weights / weights.sum())
    slopes = model.coef_.T / SPREAD
    return np.vstack([slopes, model.intercept_ - mean @ slopes]).squeeze()


def fit_page(examples: Sequence[Example], views: Views) -> np.ndarray:
    is_page = np.array([each.is_page for each in examples])
    traits = np.array([page_traits(each.image, views[each.name][0]) for each in examples])
    return linear(traits, is_page, np.where(is_page, PAGE_WEIGHT, 1), PAGE_PENALTY)


def fit_probe(pages: Sequence[Example], views: Views) -> np.ndarray:
    """A patch teaches each class by the share of it that the class covers."""
    random, values, classes, weights = np.random.default_rng(0), [], [], []
    for page in pages:
        patches = views[page.name][1]
        y, x = np.indices(patches.shape[:2]).reshape(2, -1)
        squares = np.c_[x, y, x + 1, y + 1] / np.tile(patches.shape[1::-1], 2)
        shares = np.zeros((len(squares), 1 + len(KINDS)))
        for zone, edges in zip(page.zones, edges_of(page), strict=True):
            shares[:, 1 + KINDS.index(zone.kind)] += shared_areas(squares, edges) / areas(squares)
        shares[:, 0] = (1 - shares.sum(1)).clip(0)
        is_plain = shares[:, 0] == 1
        is_drawn = random.random(len(squares)) < PLAIN_PATCH_SHARE
        is_rare = ~is_plain & (page.origin != "albums")
        weight = np.where(is_plain, PATCH_WEIGHTS[0], 1 + shares[:, 1:] @ (PATCH_WEIGHTS[1:] - 1))
        rows, kinds = np.nonzero(shares * ((is_drawn | is_rare) & is_known(page, squares))[:, None] > 0.01)
        values.append(patches.reshape(len(squares), -1)[rows])
        classes.append(kinds)
        weights.append(
            (weight[rows] * shares[rows, kinds]) * np.where(is_plain[rows], ORIGIN_WEIGHTS[page.origin], 1)
        )
    return linear(*map(np.concatenate, (values, classes, weights)), PROBE_PENALTY)


def fit_perceptron(pages: Sequence[Example], proposed: dict[str, Proposed]) -> tuple[np.ndarray, np.ndarray]:
    """Several are fitted from different seeds, and joined into one that gives the mean of their logits."""
    traits, targets, weights = [], [], []
    for page in pages:
        boxes = proposed[page.name].boxes
        overlap = np.c_[overlaps(boxes[:, None], edges_of(page)), np.zeros(len(boxes))]
        best, known = overlap.max(1), is_known(page, boxes)
        rivals = (overlap > POOR_OVERLAP).sum(0)[overlap.argmax(1)].clip(1)  # boxes on the same figure
        traits.append(proposed[page.name].traits[known])
        targets.append(((best - POOR_OVERLAP) / (GOOD_OVERLAP - POOR_OVERLAP)).clip(0, 1)[known])
        weight = np.where(best > POOR_OVERLAP, 3 / np.sqrt(rivals), 1)
        weights.append(ORIGIN_WEIGHTS[page.origin] * weight[known])
    values, target, weight = map(np.concatenate, (traits, targets, weights))
    scaler, shares = StandardScaler().fit(values), np.c_[1 - target, target]
    rows, is_figure = shares.nonzero()
    weight, hidden, outputs = weight[rows] * shares[rows, is_figure], [], []
    for seed in range(PERCEPTRONS):
        penalty = 2 * PERCEPTRON_PENALTY * weight.sum()
        model = MLPClassifier((HIDDEN_UNITS,), solver="lbfgs", alpha=penalty, random_state=seed)
        model.fit(scaler.transform(values[rows]).astype(np.float32), is_figure, weight)
        slopes = model.coefs_[0] / scaler.scale_[:, None]
        hidden.append(np.vstack([slopes, model.intercepts_[0] - scaler.mean_ @ slopes]))
        outputs.append(np.r_[model.coefs_[1].ravel(), model.intercepts_[1]] / PERCEPTRONS)
    return np.hstack(hidden), np.r_[np.ravel(np.array(outputs)[:, :-1]), np.array(outputs)[:, -1].sum()]


def paired(found: Sequence[Zone], true: Sequence[Zone]) -> list[tuple[Zone, Zone]]:
    """Each is paired once, the best overlaps first."""
    pairs = []
    for one, other in sorted(
        ((a, b) for a in found for b in true), key=lambda p: -p[0].box.overlap(p[1].box)
    ):
        if one.box.overlap(other.box) >= 0.5 and not any(one is a or other is b for a, b in pairs):
            pairs.append((one, other))
    return pairs


def report(examples: Sequence[Example], taken_for_pages: set[str], found: dict[str, list[Zone]]) -> None:
    """The figures of motifs are not all known, so its precision says nothing."""
    for origin in dict.fromkeys(each.origin for each in examples):
        here = [each for each in examples if each.origin == origin]
        print(f"{origin}: {sum(each.name in taken_for_pages for each in here)} of {len(here)} count as pages")
        if true := Counter(zone.kind for each in here for zone in each.zones):
            pairs = [pair for each in here for pair in paired(found.get(each.name, []), each.zones)]
            precision = len(pairs) / sum(len(found.get(each.name, [])) for each in here)
            print(f"  precision {precision:.3f}, recall {len(pairs) / true.total():.3f}")
            print(f"  right kind {fmean(one.kind == other.kind for one, other in pairs):.3f}")
            for kind, count in true.items():
                print(f"  {kind}: {sum(zone.kind == kind for _, zone in pairs)} of {count}")


def fit_all(examples: Sequence[Example], views: Views) -> tuple[Finder, dict[str, list[Zone]]]:
    """Return the finder of all examples, and each page's figures by the finder of the other folds.

    A perceptron learns from the boxes of probes that did not see their pages, as it will meet them in use.
    """
    folds = GroupKFold(FOLDS).split(examples, groups=[each.group for each in examples])
    held_out = [[examples[n] for n in numbers] for _, numbers in folds]
    others = [[each for other in held_out if other is not fold for each in other] for fold in held_out]

    def zoned(some: Sequence[Example]) -> list[Example]:
        return [each for each in some if views[each.name][1] is not None]

    probes, proposed = [fit_probe(zoned(rest), views) for rest in others], {}
    for fold, probe in zip(held_out, probes, strict=True):
        proposed |= {each.name: proposed_on(each.image, views[each.name][1], probe) for each in zoned(fold)}
    taken_for_pages, found = set(), {}
    for fold, rest, probe in zip(held_out, others, probes, strict=True):
        finder = Finder(fit_page(rest, views), probe, *fit_perceptron(zoned(rest), proposed))
        chances = {each.name: finder.page_chance(each.image, views[each.name][0]) for each in fold}
        taken_for_pages |= {name for name, chance in chances.items() if chance >= 0.5}
        for each in zoned(fold):
            whole = [Zone(Box(0, 0, *each.image.size), "picture", 1)]
            is_page = each.name in taken_for_pages
            found[each.name] = finder.choose(proposed[each.name], each.image.size) if is_page else whole
    listed = {name: [zone for zone in zones if zone.score >= LEAST_SCORE] for name, zones in found.items()}
    report(examples, taken_for_pages, listed)
    doubtful = [(each, found[each.name]) for each in examples if each.origin == "marks"]
    print(
        "marks, with the doubtful figures:",
        sum(len(zones) for _, zones in doubtful),
        "boxes, of which",
        end=" ",
    )
    print(sum(len(paired(zones, each.zones)) for each, zones in doubtful), "are true")
    pages = zoned(examples)
    return Finder(fit_page(examples, views), fit_probe(pages, views), *fit_perceptron(pages, proposed)), found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is part of the penalty
    given.work.mkdir(exist_ok=True)
    examples = list(examples_in(given.data))
    finder, found = fit_all(examples, views_of(examples, given.work / "views.pickle"))
    rows = [["image", "x", "y", "width", "height", "kind"]]
    for name in (each.name for each in examples if each.origin == "marks"):
        rows += [[name, *zone.box, zone.kind] for zone in found[name]] or [[name]]
    write_rows(rows, given.work / "marks.csv")
    if given.write:
        arrays = {name: array.astype(np.float32) for name, array in vars(finder).items()}
        np.savez(FINDER_FILE, signature=backbones.load(backbones.choose("dino")).signature, **arrays)


if __name__ == "__main__":
    main()
