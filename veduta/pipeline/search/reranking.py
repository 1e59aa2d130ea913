"""Second looks at a cue's best spots, by the name that the option `rerank` gives."""

from dataclasses import replace

from veduta.kernels.pfm import parts
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.grid import GridCue
from veduta.tasks.search.grid_scan import cells_of
from veduta.tasks.search.hits import best_hits


def by_parts(cue: Cue, evidence: Evidence) -> Evidence:
    """Add to the windows that have their cells what they gain when the template's parts may move."""
    if not isinstance(cue, GridCue) or not (cut := [spot for spot in evidence.spots if spot.cells]):
        return evidence
    gains = parts.gains(cue.weights, cells_of(cut, cue.learner.shape) - cue.learner.mean)
    raised = [spot._replace(score=spot.score + gain) for spot, gain in zip(cut, gains.tolist(), strict=True)]
    spots = raised + [spot for spot in evidence.spots if not spot.cells]
    return replace(evidence, spots=best_hits(spots, len(spots)))


RERANKERS = {"none": lambda cue, evidence: evidence, "pfm": by_parts}
