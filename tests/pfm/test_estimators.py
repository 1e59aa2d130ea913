import os
import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from veduta.pfm import ImageSets, PFMClassifier, PFMKernel


def noisy_sets(count, seed, rare=0.5):
    random = np.random.default_rng(seed)
    labels = (random.random(count) < rare).astype(int)
    return np.array([random.dirichlet(np.ones(6) + 0.9 * np.eye(6)[n], 3) for n in labels]), labels


NEGATIVE = {"check_class_weight_classifiers", "check_decision_proba_consistency"}
"""These feed negative values whatever the tags say, and chi2 takes histograms. They pass with rbf."""


@pytest.mark.parametrize(
    ("estimator", "cannot_apply"),
    [
        (PFMKernel(), set()),
        (PFMClassifier(), NEGATIVE),
        (PFMClassifier(feature_kernel="rbf", penalty=1), set()),
    ],
    ids=["kernel", "chi2", "rbf"],
)
def test_every_check_of_scikit_learn_that_can_apply_passes(estimator, cannot_apply):
    outcomes = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {own["check_name"]: own["exception"] for own in outcomes if own["status"] == "failed"}
    assert set(failed) == cannot_apply
    assert all("Negative values" in str(error) for error in failed.values())
    assert sum(own["status"] == "passed" for own in outcomes) > 40


def test_image_sets_says_that_it_takes_no_table():
    """The checks that need data feed tables of numbers, so scikit-learn runs only the others."""
    assert not get_tags(ImageSets()).input_tags.two_d_array
    with pytest.warns(match="Can't test estimator ImageSets which requires input"):
        outcomes = check_estimator(ImageSets(), on_fail=None)
    assert {own["status"] for own in outcomes} == {"passed"}


def test_probabilities_are_calibrated_and_a_weight_favours_its_class():
    (sets, labels), (new, truth) = noisy_sets(200, 0, 0.25), noisy_sets(600, 1, 0.25)
    plain, weighted = (
        PFMClassifier(penalty=1, class_weight=own).fit(sets, labels) for own in (None, "balanced")
    )
    assert plain.predict_proba(new).max(1).mean() == pytest.approx(plain.score(new, truth), abs=0.05)
    assert weighted.predict(new)[truth == 1].mean() > plain.predict(new)[truth == 1].mean() + 0.1


@pytest.mark.usefixtures("small_pictures")
def test_no_seed_gives_a_new_codebook_each_time(classes, client):
    paths = sorted(classes.rglob("*.png"))[::6]
    seeds = None, None, np.random.RandomState(1), np.random.RandomState(1)
    books = [
        ImageSets(words=4, random_state=seed, client=client).fit(paths).codebook_.tobytes() for seed in seeds
    ]
    assert books[0] != books[1]
    assert books[2] == books[3]


@pytest.mark.slow
def test_a_grid_search_in_processes_computes_on_the_client(client):
    def transitions():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_counter)

    def pid(estimator, *data):
        estimator.score(*data)
        return os.getpid()

    before = transitions()
    search = GridSearchCV(
        PFMClassifier(client=client), {"c": [0, 1]}, scoring=pid, cv=2, n_jobs=2, refit=False
    )
    assert os.getpid() not in search.fit(*noisy_sets(20, 0)).cv_results_["split0_test_score"]
    assert transitions() - before > 8 * 4
    saved = pickle.dumps(PFMClassifier(client=client).fit(*noisy_sets(20, 0)))
    assert client.scheduler.address.encode() not in saved
