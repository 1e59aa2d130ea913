"""How well PFM classifies a folder of images, and the report on it."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from veduta.results.rendering import write_page

METHODS = {"PFM1": "both", "PFM2": "x", "PFM3": "none"}
FALSE_RATES = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Trials:
    """One class against the rest, over the splits.

    Attributes:
        accuracies: For each split, the test accuracy at the equal error rate.
        chosen: For each split, the C that cross-validation chose on its training images.
        by_c: The mean accuracy at each fixed C.
        roc: The mean true positive rate at false positive rates from 0 to 1 in steps of 0.01.
    """

    accuracies: np.ndarray
    chosen: np.ndarray
    by_c: np.ndarray
    roc: np.ndarray


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`trials[method][name]` has the figures of a class under "PFM1", "PFM2" or "PFM3"."""

    protocol: str
    descriptor: str
    cs: tuple[float, ...]
    classes: dict[str, int]
    trials: dict[str, dict[str, Trials]]
    notes: list[str]
    skipped: list[tuple[str, str]]

    def accuracy(self, method: str = "PFM1") -> float:
        """The mean over classes and splits."""
        return float(np.mean([trials.accuracies for trials in self.trials[method].values()]))

    def to_dict(self) -> dict[str, Any]:
        """All but the ROC curves, in types that `json.dumps` takes. Values of C are text, for `inf`."""
        return {
            "protocol": self.protocol,
            "descriptor": self.descriptor,
            "images": self.classes,
            "methods": {
                method: {
                    "accuracy": self.accuracy(method),
                    "classes": {name: self._figures(trials) for name, trials in classes.items()},
                }
                for method, classes in self.trials.items()
            },
            "notes": self.notes,
            "skipped": [{"image": name, "reason": reason} for name, reason in self.skipped],
        }

    def _figures(self, trials: Trials) -> dict[str, Any]:
        return {
            "accuracy": float(trials.accuracies.mean()),
            "deviation": float(trials.accuracies.std()),
            "splits": len(trials.accuracies),
            "chosen_c": dict(Counter(f"{c:g}" for c in trials.chosen).most_common()),
            "accuracy_by_c": {f"{c:g}": float(value) for c, value in zip(self.cs, trials.by_c, strict=True)},
        }

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write one page with the accuracies, the ROC curves, and accuracy against C."""
        by_c = np.array([[trials.by_c for trials in classes.values()] for classes in self.trials.values()])
        low, high = int(by_c.min() * 50) * 2, min(int(by_c.max() * 50) * 2 + 2, 100)
        write_page(
            "classification.html.jinja", path, report=self, figures=self.to_dict(), span=(min(low, 96), high)
        )
