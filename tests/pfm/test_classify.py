import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import veduta
from veduta.kernels.pfm import grids, machines
from veduta.kernels.pfm.protocols import Protocol
from veduta.kernels.pfm.recipes import Recipe
from veduta.pfm import ImageSets, PFMClassifier, PFMKernel

pytestmark = pytest.mark.usefixtures("small_pictures")


def labelled_sets(names, count, seed):
    """Sets of unequal size. Those of a class share one feature, somewhere among others that are noise."""
    rng, sets = np.random.default_rng(seed), []
    for n in range(count):
        sets.append(rng.dirichlet(np.ones(10), rng.integers(3, 6)))
        sets[-1][rng.integers(3)] = np.eye(10)[n % len(names)]
    return sets, np.resize(names, count)


@pytest.mark.parametrize("names", [["b", "a"], [7, 3, 5]])
def test_the_classifier_tells_classes_apart(names):
    (sets, labels), (new, truth) = labelled_sets(names, 36, 0), labelled_sets(names, 12, 1)
    fitted = pickle.loads(pickle.dumps(PFMClassifier(0.01).fit(sets, labels)))
    assert fitted.predict(new).tolist() == truth.tolist()
    assert fitted.decision_function(new).shape == ((12,) if len(names) == 2 else (12, 3))


def test_the_classifier_is_an_svm_on_the_kernel_whose_training_block_alone_is_shifted():
    (sets, labels), (new, _) = labelled_sets([0, 1], 40, 0), labelled_sets([0, 1], 6, 1)
    kernel, plain = PFMKernel(0, constraint="none"), veduta.pfm.gram(sets, c=0, constraint="none")
    shifted = kernel.fit_transform(sets)
    assert kernel.shift_ == pytest.approx(-np.linalg.eigvalsh(plain)[0])
    assert kernel.shift_ > 0.01
    assert shifted == pytest.approx(kernel.transform(sets) + kernel.shift_ * np.eye(40))
    expected = SVC(C=1e4, kernel="precomputed").fit(shifted, labels).decision_function(kernel.transform(new))
    found = PFMClassifier(0, constraint="none").fit(sets, labels).decision_function(new)
    assert found == pytest.approx(expected)


def test_a_grid_search_over_a_pipeline_shares_its_client(client):
    pipeline = make_pipeline(PFMKernel(client=client), SVC(kernel="precomputed", C=100))
    search = GridSearchCV(pipeline, {"pfmkernel__c": [0.01], "pfmkernel__gamma": [1, 2]}, cv=2)
    search.fit(*labelled_sets([0, 1], 24, 0))
    assert search.best_score_ == 1
    assert search.best_estimator_[0].client is client
    assert pickle.loads(pickle.dumps(search.best_estimator_))[0].client is None


def test_a_pipeline_from_images(classes, client):
    paths = sorted(classes.rglob("*.png"))
    labels = [path.parent.name for path in paths]
    pipeline = make_pipeline(ImageSets(words=12, client=client), PFMClassifier()).fit(paths[::2], labels[::2])
    assert pipeline.predict([np.asarray(Image.open(path)) for path in paths[1::2]]).tolist() == labels[1::2]
    with pytest.raises(veduta.InputError, match=r"absent\.png: the file does not exist"):
        pipeline.predict([paths[0], "absent.png"])


@pytest.mark.parametrize("lowest", [-3.0, -1e-3, 0.0, 0.5])
def test_the_iterative_shift_is_enough_and_little_more(monkeypatch, lowest):
    monkeypatch.setattr(machines, "DENSE", 0)
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(300, 300)))[0]
    gram = basis * np.r_[lowest, 0.5 + np.geomspace(1e-3, 1e3, 299)] @ basis.T
    assert -1e-9 <= machines.eigenvalue_shift(gram) - max(-lowest, 0) < 1e-4 * gram.diagonal().mean()


def test_accuracy_at_the_equal_error_rate():
    positive, rates = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool), np.array([0.1, 0.5])
    accuracy, curve = machines.roc(-np.arange(8.0), positive, rates)
    assert (accuracy, curve.tolist()) == (0.75, [0.75, 1])
    assert machines.roc(np.zeros(8), positive, rates)[0] == 0.5


def test_the_graz_protocols():
    names, counts = ["bike", "cars", "none", "person"], [355, 420, 368, 213]
    labels = np.repeat(range(4), counts)
    for name, sought, training, testing in [
        ("graz02", 0, [150, 50, 50, 50], [75, 25, 25, 25]),
        ("graz02", 3, [50, 50, 50, 138], [25, 25, 25, 75]),
        ("graz01", 3, [50, 50, 50, 100], [25, 25, 25, 50]),
    ]:
        protocol = Protocol(name, names, counts)
        train, test = protocol.split(labels, sought, [0, 1])
        assert (np.bincount(labels[train]).tolist(), np.bincount(labels[test]).tolist()) == (
            training,
            testing,
        )
        assert not set(train) & set(test)
        assert protocol.sought == [0, 1, 3]
    assert Protocol("graz02", names, counts).notes == ["person has 213 images, so 138 train, and not 150."]


def test_train_and_predict(classes, remote, tmp_path, snapshot):
    folder, model = shutil.copytree(classes, tmp_path / "train"), tmp_path / "model.zarr"
    (new := tmp_path / "new").mkdir()
    for name in ("=leaves", "lying", "standing"):
        (folder / name / "2.png").rename(new / f"{name}.png")
    for path in (new / "bad.png", folder / "lying/bad.png", folder / "loose.png"):
        path.write_bytes(b"")
    run = remote("classify", "train", folder, model, "--words", 12, "--c", "inf")
    assert "=leaves (5), lying (5), standing (5)" in run.out
    assert "Skipped loose.png: it is in no class's folder" in run.err
    run = remote("classify", "predict", model, new)
    rows = [(row["image"], row["class"]) for row in csv.DictReader(io.StringIO(run.out))]
    assert rows == [("./=leaves.png", "'=leaves"), ("lying.png", "lying"), ("standing.png", "standing")]
    assert "Skipped bad.png" in run.err
    assert (
        json.loads(remote("classify", "predict", model, new / "lying.png", "--json").out)[0]["class"]
        == "lying"
    )

    before = snapshot(model)
    remote("classify", "train", folder, model).refused("already holds")
    assert snapshot(model) == before
    remote("classify", "predict", folder, new).refused("something other")
    remote("classify", "predict", model, new / "bad.png").refused("bad.png", "empty")
    (model / "sets/c/0/0/0").unlink()
    remote("classify", "predict", model, new).refused("damaged")


def test_evaluate_is_seeded_and_writes_a_report(classes, remote, tmp_path):
    folder = shutil.copytree(classes, tmp_path / "images")
    (folder / "lying").rename(folder / "<b>lying")
    line = "classify", "evaluate", folder, "--words", 12, "--splits", 2, "--c", "0.1,inf", "--json"
    found = json.loads(remote(*line, "--html", tmp_path / "report.html").out)
    assert {method: figures["accuracy"] for method, figures in found["methods"].items()} == dict.fromkeys(
        ["PFM1", "PFM2", "PFM3"], 1
    )
    assert "codebook saw the test images" in found["notes"][0]
    assert json.loads(remote(*line).out) == found
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<polyline"), "<b>lying" in page, "&lt;b&gt;lying" in page) == (18, False, True)


def test_folders_that_cannot_be_classified(classes, remote, tmp_path):
    remote("classify", "train", classes / "lying", tmp_path / "m.zarr").refused("two or more classes")
    remote("classify", "evaluate", classes, "--protocol", "graz02").refused("has 6 images", "at least 77")
    remote("classify", "predict", tmp_path / "m.zarr", classes).refused("no classifier")


def test_the_picture_of_a_match_joins_the_cells_that_moved(run, scene, tmp_path, monkeypatch):
    from veduta.pfm import pictures

    rows, columns = np.mgrid[:120, :160]
    tiles = [
        np.sin((rows * np.sin(a) + columns * np.cos(a)) / 3) * 90 + 128 for a in np.arange(4) * np.pi / 4
    ]
    for name, (a, b, c, d) in {"a.png": tiles, "b.png": tiles[::-1]}.items():
        Image.fromarray(np.block([[a, b], [c, d]]).astype(np.uint8)).save(tmp_path / name)
    draw, drawn = pictures.draw, []
    monkeypatch.setattr(pictures, "draw", lambda *given: drawn.append(given[1]) or draw(*given))
    assert run("match", tmp_path / "a.png", tmp_path / "b.png", tmp_path / "m.png", "--grid", 2).status == 0
    assert drawn[0].argmax(1).tolist() == [3, 2, 1, 0]
    assert Image.open(tmp_path / "m.png").width > 1280
    run("match", tmp_path / "a.png", tmp_path / "b.png", tmp_path / "a.png").refused("also reads")


def test_files_of_a_kind_that_is_not_read_are_reported(classes, client, tmp_path):
    folder = shutil.copytree(classes, tmp_path / "classes")
    (folder / "lying/scan.psd").write_bytes(b"8BPS")
    done = veduta.pfm.train(folder, tmp_path / "model.zarr", words=12, c=1, client=client)
    assert list(done.skipped) == [("Photoshop files", "this kind is not read (1 found)")]


def test_the_moving_grid_is_that_of_sift_and_fixed_grids_see_the_layout(scene):
    recipe, picture = Recipe.named("sift", words=20), scene(0)
    codebook = recipe.descriptors(picture)[1][::30][:20]
    shares = np.stack([grids.counting(recipe).histograms(picture, codebook)] * 2)
    # A strip at the edge has fewer patches, and here counts as much as the others.
    assert grids.MOVING.sets(shares)[0] == pytest.approx(recipe.histograms(picture, codebook), abs=0.02)
    shares[1] = shares[0, ::-1]  # the same cells, turned by half
    moving, *fixed = (veduta.pfm.gram(grid.sets(shares), c=0) for grid in (grids.MOVING, *grids.FIXED))
    assert moving[0, 1] == pytest.approx(moving[0, 0])
    assert all(own[0, 1] < 0.995 * own[0, 0] for own in fixed)


def test_the_default_tells_classes_apart_that_differ_only_in_layout(classes, client, tmp_path):
    for n in range(6):
        halves = [
            np.asarray(Image.open(classes / name / f"{n}.png").convert("L")) for name in ("lying", "=leaves")
        ]
        for name, parts in {"above": halves, "below": halves[::-1]}.items():
            (folder := tmp_path / ("train" if n < 4 else "test") / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.vstack(parts)).save(folder / f"{n}.png")
    done = veduta.pfm.train(tmp_path / "train", tmp_path / "model.zarr", words=12, c=np.inf, client=client)
    found = veduta.pfm.predict(tmp_path / "model.zarr", tmp_path / "test", client=client)
    assert (done.weights in grids.WEIGHTS, found.labels) == (True, ["above"] * 2 + ["below"] * 2)


def test_a_classifier_of_format_2_gives_its_scores(classes, client, tmp_path, monkeypatch):
    monkeypatch.undo()  # it was made at the usual area
    shutil.unpack_archive(Path(__file__).with_name("classifier-2.zip"), tmp_path)
    found = veduta.pfm.predict(tmp_path, [classes / "lying/0.png", classes / "=leaves/0.png"], client=client)
    assert found.scores == pytest.approx(np.array([[-1.019, 1.0, -1.0], [1.0, -1.0, -1.049]]), abs=0.05)
