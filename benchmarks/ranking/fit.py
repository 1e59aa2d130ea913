"""Fit the model that ranks, and report its quality by cross-validation over the groups of queries.

usage: python benchmarks/ranking/fit.py SETS STORES WORK [--write]

SETS has a folder for each set, and STORES has NAME.zarr as `veduta index` writes it by default. The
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
from fitting import (
    LISTED,
    Arrays,
    Points,
    Sample,
    fit_kind,
    fit_points,
    fit_probability,
)

import veduta
from veduta.boxes import inside
from veduta.cluster.connection import computing, connect
from veduta.kernels.geometry.poses import project
from veduta.kernels.learn.combination import CONVINCING, chance_of_kind, likeliest
from veduta.options import OPTIONS
from veduta.pipeline.search import coefficients
from veduta.pipeline.search.coefficients import Coefficients, Combination
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.expanding import shares_after
from veduta.pipeline.search.placing import places
from veduta.results.scoring import precision

SETS = "scenes", "pages", "views", "turned", "logos", "motifs", "marks", "watermarks", "rephotos"
SETS += "artworks", "sketches", "mixed"
INTENTS = {"artworks": "kind", "sketches": "sketch"}
"""What each set's queries ask for, if not the same thing."""
FEATURES = {"with_network": "hog,filterbank,ssim,dino", "without": "hog,filterbank,ssim"}
FOLDS = 4
EVERY_INTENT = "same", "kind", "sketch"
EXPANDED = "same_expanded", "kind_expanded"

arrays_of = cache(Arrays)


def fold_of(case: Case) -> int:
    return zlib.crc32(case.group.encode()) % FOLDS


def asked(case: Case) -> str:
    return INTENTS.get(case.origin, "same")


def guess_intents(cases: Sequence[Case]) -> tuple[list[Sample], dict[str, float]]:
    """Return each case with the intents that the other folds guess, and the coefficients from all folds."""
    known = [case for case in cases if case.right or asked(case) != "kind"]

    def without(fold: int | None) -> dict[str, float]:
        kept = [case for case in known if fold_of(case) != fold]
        return fit_kind(kept, [asked(case) == "kind" for case in kept])

    fitted, samples = [without(fold) for fold in range(FOLDS)], []
    for case in cases:
        kind = chance_of_kind(case.signs, fitted[fold_of(case)])
        samples.append(
            Sample(arrays_of(case), {"sketch" if case.is_sketch else "same": 1 - kind, "kind": kind})
        )
    return samples, without(None)


def outside(fold: int | None, samples: Iterable[Sample]) -> list[Sample]:
    return [each for each in samples if fold_of(each.case) != fold]


def expanded(sample: Sample, points: Points) -> Sample:
    """With the columns of expansion, if a search with these points would expand."""
    draft = Coefficients({name: Combination(dict(each), {}) for name, each in points.items()}, {}, {})
    ranking = Ranking(sample.case.table, draft, sample.intents, sample.case.signs, sample.case.images)
    if (shares := shares_after(ranking, OPTIONS["expand"].default)) == sample.intents:
        return sample
    return Sample(
        arrays_of(sample.case.source.expanded(sample.case, ranking)), shares, ranking.leading_scores
    )


def fit_model(samples: Sequence[Sample], first_points: Points, kind: dict[str, float]) -> Coefficients:
    """The samples are as their searches ended, with the columns of expansion or without.

    What is right for a kind would be wrong under another intent, so only an asked kind is judged as one.
    """
    points = {**first_points, **{name: fit_points(samples, name) for name in EXPANDED}}
    probability = fit_probability(
        [s for s in samples if asked(s.case) != "kind" or len(s.intents) == 1], points
    )
    combinations = {name: Combination(dict(points[name]), probability[name]) for name in points}
    return Coefficients(combinations, kind, probability["signs"])


def listed(sample: Sample, fitted: Coefficients) -> list[veduta.Match]:
    table, matches = sample.case.table, []
    ranking = Ranking(table, fitted, sample.intents, sample.case.signs, sample.case.images, sample.unexpanded)
    chances = ranking.probabilities(ranking.leading_scores).tolist()
    for row, chance in zip(ranking.leaders[:LISTED], chances, strict=False):
        box = veduta.Box(0, 0, *(size := table.images[row.image].size))
        if row.image[0] in sample.case.right:
            corners = project(next(places(table, row)).transform, table.outline)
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
            fmean(guesses[case] == asked(case) for case in cases),
        )
        print(f"{source.name:11} {len(cases):7}  " + "  ".join(f"{figure:.3f}" for figure in figures))


def report_domains(lists: dict[Case, list[veduta.Match]], source: Source) -> None:
    """In mixed, a domain is the set that a query came from. The mirrored ones are also given unmirrored."""
    cases = [case for case in lists if case.source is source and case.right]
    scores = {case.query.label: precision(lists[case], case.right)[:2] for case in cases}
    by_domain = defaultdict(list)
    for label, score in scores.items():
        by_domain[source.domains[label]].append(score)
        if source.domains[label] == "mirrored":
            by_domain["unmirrored"].append(scores[label.removesuffix("m").removesuffix("-")])
    for domain, figures in by_domain.items():
        print(f"{source.name}, {domain}: {len(figures)} queries, {np.mean(figures, 0).round(3)}")


def fit_all(cases: Sequence[Case]) -> Coefficients:
    """Report how each fold does under the model of the others, and return the model from all folds."""
    guessed, kind = guess_intents([each for case in cases for each in (case, case.unanswerable)])
    # A query teaches the model that it gets by default, and the one that its user would choose.
    samples = [*guessed, *(Sample(each.arrays, {asked(each.case): 1}) for each in guessed)]
    points = {
        fold: {intent: fit_points(outside(fold, samples), intent) for intent in EVERY_INTENT}
        for fold in (*range(FOLDS), None)
    }
    samples = [expanded(each, points[fold_of(each.case)]) for each in samples]
    models = {fold: fit_model(outside(fold, samples), points[fold], kind) for fold in points}
    judged = samples[: len(guessed)]
    lists = {each.case: listed(each, models[fold_of(each.case)]) for each in judged}
    report(lists, {each.case: likeliest(each.intents) for each in judged})
    for source in dict.fromkeys(case.source for case in cases if case.source.name in ("marks", "mixed")):
        report_domains(lists, source)
    return models[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sets", "stores", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--no-search", action="store_true", help="use only the evidence that WORK has")
    given = parser.parse_args()
    with connect(None, None, processes=False, progress=False) as client, computing():
        fitted = {}
        for variant, features in FEATURES.items():
            cases = []
            for name in SETS[:-1] if variant == "without" else SETS:  # mixed repeats the others' queries
                store = given.stores / f"{'views' if name == 'turned' else name}.zarr"
                source = Source(name, given.sets / name, store, given.work / variant / name, features, client)
                cases += source.cases(search=not given.no_search)
            print(features)
            fitted[variant] = fit_all(cases)
    if given.write:
        rounded = json.loads(msgspec.json.encode(fitted), parse_float=lambda text: round(float(text), 3))
        coefficients.FILE.write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()
