"""Fit the model that ranks, and report its quality by cross-validation over the groups of queries.

usage: python benchmarks/ranking/fit.py SETS STORES WORK [--write]

SETS has a folder for each set, and STORES has NAME.zarr with the features hog, filterbank, ssim and dino. The
set `turned` uses the store of `views`. WORK keeps each search's evidence, so a second run takes minutes.
Delete it when a cue changes. `--write` replaces the package's coefficients with those fitted on all groups.
"""

import argparse
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import msgspec
import numpy as np
from evidence import Case, Source
from fitting import LISTED, PLAIN_PLACING, Arrays, fit_combination, fit_kind, fit_placing, fit_points

import veduta
from veduta.boxes import inside
from veduta.cluster.connection import connect
from veduta.kernels.geometry.poses import project
from veduta.kernels.learn.combination import CONVINCING
from veduta.pipeline.search import coefficients, intents
from veduta.pipeline.search.coefficients import Coefficients, Combination, ForIntent
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.placing import places
from veduta.results.scoring import precision

SETS = "scenes", "pages", "views", "turned", "logos", "motifs", "marks", "watermarks", "rephotos"
SETS += "artworks", "sketches", "mixed"
INTENTS = {"artworks": "kind", "sketches": "sketch"}
"""What each set's queries ask for, if not the same thing."""
FOLDS = 4
FAMILY_POWER = 0.4
"""Expansion is meant for queries with many right images, so those count for more in its weights."""
FEWEST_WITH_SEVERAL = 20
"""An intent expands only if so many of its queries have several right images to learn that from."""

arrays_of = cache(Arrays)


def fold_of(case: Case) -> int:
    return zlib.crc32(case.group.encode()) % FOLDS


def guess_intents(cases: Sequence[Case]) -> tuple[dict[Case, str], dict[str, float]]:
    """Return each case's intent as the other folds guess it, and the coefficients from all folds."""
    known = [case for case in cases if case.source.has_network]

    def without(fold: int | None) -> dict[str, float]:
        kept = [case for case in known if fold_of(case) != fold]
        return fit_kind(kept, [INTENTS.get(case.origin) == "kind" for case in kept])

    fitted = [without(fold) for fold in range(FOLDS)]
    guesses = {case: "sketch" if case.is_sketch else "same" for case in cases}
    guesses |= {case: "kind" for case in known if intents.is_kind(case.table, fitted[fold_of(case)])}
    return guesses, without(None)


def fit_intent(cases: Sequence[Case], intent: str) -> tuple[dict[Case, list[veduta.Match]], ForIntent]:
    """Return what each case lists under the model of the other folds, and the model from all folds."""

    def kept(fold: int | None, some: Iterable[Case]) -> list[Arrays]:
        """What is right for a query that asks for a kind would be wrong under another intent."""
        taught = (case for case in some if intent == "kind" or INTENTS.get(case.origin) != "kind")
        return [arrays_of(case) for case in taught if fold_of(case) != fold]

    points = {fold: fit_points(kept(fold, cases)) for fold in (*range(FOLDS), None)}
    expanded = {case: case for case in cases}
    if sum(len(each.case.right) > 1 for each in kept(None, cases)) >= FEWEST_WITH_SEVERAL:
        for case in cases:
            draft = Combination(points[fold_of(case)], {})
            expanded[case] = case.source.expanded(case, ForIntent(draft, draft, PLAIN_PLACING), intent)
    models = {}
    for fold, first_points in points.items():
        last = kept(fold, expanded.values())
        first = fit_combination([each for each in last if not each.case.table.is_expanded], first_points)
        more = [each for each in last if each.case.table.is_expanded]
        second = fit_combination(more, fit_points(more, FAMILY_POWER), first_points) if more else None
        boxed = [each for each in last if each.case.right and each.case.source.name != "turned"]
        models[fold] = ForIntent(first, second, fit_placing(boxed, first_points))
    return {case: listed(expanded[case], models[fold_of(case)]) for case in cases}, models[None]


def listed(case: Case, model: ForIntent) -> list[veduta.Match]:
    ranking, table, matches = Ranking(case.table, model, case.images), case.table, []
    chances = ranking.probabilities(ranking.leading_scores).tolist()
    for row, chance in zip(ranking.leaders[:LISTED], chances, strict=False):
        corners = project(next(places(table, row, model.placing)).transform, table.outline)
        size = table.images[row.image].size
        box = inside(*corners.min(0), *corners.max(0), size)
        matches.append(veduta.Match(row.image[0], box, ranking.scores[row], size, probability=chance))
    return matches


def report(lists: dict[Case, list[veduta.Match]], guesses: dict[Case, str]) -> None:
    print("set         queries  map    located  right  found  error  refused  guessed")
    for source in dict.fromkeys(case.source for case in lists):
        cases = [case for case in lists if case.source is source and case.right]
        scores = [precision(lists[case], case.right) for case in cases]
        judged = [[(m.probability, m.image in case.right) for m in lists[case]] for case in cases]
        called = [right for each in judged for chance, right in each if chance >= CONVINCING]
        found = [[chance >= CONVINCING for chance, right in each if right] for each in judged]
        bands = defaultdict(list)
        for chance, right in (pair for each in judged for pair in each):
            bands[min(int(5 * chance), 4)].append(chance - right)
        refused = [
            not matches or matches[0].probability < CONVINCING
            for case, matches in lists.items()
            if case.source is source and not case.right
        ]
        figures = (
            fmean(score.map for score in scores),
            fmean(score.located for score in scores),
            fmean(called or [np.nan]),
            fmean(map(fmean, filter(None, found))),
            max((abs(fmean(gaps)) for gaps in bands.values() if len(gaps) >= 20), default=np.nan),
            fmean(refused),
            fmean(guesses[case] == INTENTS.get(case.origin, "same") for case in cases),
        )
        print(f"{source.name:11} {len(cases):7}  " + "  ".join(f"{figure:.3f}" for figure in figures))


def fit_all(cases: Sequence[Case]) -> Coefficients:
    guesses, kind = guess_intents(cases)
    pairs = {case: (case, case.unanswerable) for case in cases}
    guesses |= {twin: guesses[case] for case, (_, twin) in pairs.items()}
    models: dict[bool, dict[str, ForIntent]] = {True: {}, False: {}}
    for has_network in dict.fromkeys(case.source.has_network for case in cases):
        lists = {}
        for intent in ("same", "kind", "sketch"):
            # A query teaches the model that it gets by default, and the one that its user would choose.
            chosen = [
                each
                for case in cases
                if case.source.has_network == has_network
                and intent in (guesses[case], INTENTS.get(case.origin, "same"))
                for each in pairs[case]
            ]
            found, models[has_network][intent] = fit_intent(chosen, intent)
            lists |= {case: matches for case, matches in found.items() if guesses[case] == intent}
        print("With dino" if has_network else "Classical")
        report({each: lists[each] for pair in pairs.values() for each in pair if each in lists}, guesses)
    return Coefficients(models[True], models[False], kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sets", "stores", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--no-search", action="store_true", help="use only the evidence that WORK has")
    given = parser.parse_args()
    with connect(None, None, processes=False, progress=False) as client:
        cases = []
        for has_network, name in ((has_network, name) for has_network in (True, False) for name in SETS):
            store = given.stores / f"{'views' if name == 'turned' else name}.zarr"
            work = given.work / (name if has_network else f"{name}-classical")
            source = Source(name, given.sets / name, store, work, has_network, client)
            cases += source.cases(search=not given.no_search)
        fitted = fit_all(cases)
    if given.write:
        rounded = json.loads(msgspec.json.encode(fitted), parse_float=lambda text: round(float(text), 3))
        coefficients.FILE.write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()
