"""Random splits of labelled images into training and test sets, for one class against the others."""

from collections.abc import Sequence

import numpy as np

from veduta.errors import InputError, check_choice

PROTOCOLS = {"thirds": None, "graz01": ((100, 50), (50, 25)), "graz02": ((150, 75), (50, 25))}
"""Training and test images of the class that is sought, and then of each other class."""

BACKGROUNDS = frozenset({"none", "background", "backgrounds", "no_bike_no_person"})
"""The Graz protocols never seek a class of this name."""

FEWEST = 3


class Protocol:
    """The splits of some classes, given how many images each has."""

    def __init__(self, name: str, classes: Sequence[str], counts: Sequence[int]) -> None:
        check_choice("protocol", name, tuple(PROTOCOLS))
        self._fixed, self._counts = PROTOCOLS[name], counts
        self.sought = [n for n, c in enumerate(classes) if not (self._fixed and c.lower() in BACKGROUNDS)]
        self.notes = []
        for n, (label, count) in enumerate(zip(classes, counts, strict=True)):
            train, test = self._fixed[n not in self.sought] if self._fixed else (FEWEST - 1, 1)
            if count < test + FEWEST - 1:
                raise InputError(
                    f"The class {label} has {count} images, and the protocol {name} needs "
                    f"at least {test + FEWEST - 1}."
                )
            if count < train + test:
                self.notes.append(f"{label} has {count} images, so {count - test} train, and not {train}.")

    def split(self, labels: np.ndarray, sought: int, seed: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the training images and of the test images."""
        random, training, testing = np.random.default_rng([*seed, sought]), [], []
        for label, count in enumerate(self._counts):
            train, test = self._fixed[label != sought] if self._fixed else (count, count // 3)
            members = random.permutation(np.flatnonzero(labels == label))
            testing.append(members[:test])
            training.append(members[test : test + train])
        return np.concatenate(training), np.concatenate(testing)
