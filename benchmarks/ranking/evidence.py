"""Run the searches that the ranking is fitted on, and keep their tables of candidates on disk."""

import pickle
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from distributed import Client

import veduta
from veduta.kernels.features.drawings import is_sketch
from veduta.pipeline.query.planning import plan_of
from veduta.pipeline.query.queries import read_query
from veduta.pipeline.search import answers, stages
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.combining import Ranking, signs_of
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.expanding import expand
from veduta.pipeline.search.passes import run_together
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.sources import tables


@dataclass(frozen=True, eq=False)
class Case:
    """One query of a set, perhaps with its right images taken out of the collection."""

    source: "Source"
    query: veduta.Query
    right: dict[str, list[veduta.Box]]
    is_sketch: bool
    images: int
    table: Candidates

    @cached_property
    def signs(self) -> dict[str, float]:
        return signs_of(self.table)

    @property
    def origin(self) -> str:
        """The set that a query of `mixed` came from."""
        return self.query.label.partition("_")[0] if self.source.name == "mixed" else self.source.name

    @property
    def group(self) -> str:
        """It is the same in every set that has this scene or class."""
        return self.query.label.removeprefix(f"{self.origin}_").rsplit("-", 1)[0]

    @cached_property
    def unanswerable(self) -> "Case":
        columns = {
            column: {row: found for row, found in cells.items() if row.image[0] not in self.right}
            for column, cells in self.table.columns.items()
        }
        table = replace(self.table, columns=columns)
        return replace(self, right={}, images=self.images - len(self.right), table=table)


@dataclass(eq=False)
class Source:
    """A set with its store, of which some `features` are searched."""

    name: str
    folder: Path
    store: Path
    work: Path
    features: str
    client: Client
    _expanded: dict[Case, Case] = field(default_factory=dict)

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus([Snapshot(str(self.store), preload=True)])

    @cached_property
    def share(self) -> float:
        """The weight of one case. A set counts by the root of its number of queries, searched or not."""
        return len(self.truth) ** 0.5 / len(list(self.work.glob("*.table")))

    def cases(self, search: bool) -> Iterator[Case]:
        """Yield the queries that have been searched. With `search`, the others are searched first."""
        for query in veduta.read_queries(self.folder / "queries.csv")[0]:
            file = self.work / f"{query.label}.table"
            if search and not file.exists():
                self._search(query, file)
            if file.exists():
                right = {Path(image).name: boxes for image, boxes in self.truth[query.label].items()}
                is_sketch, images, table = pickle.loads(file.read_bytes())
                yield Case(self, query, right, is_sketch, images, table)

    def expanded(self, case: Case, ranking: Ranking) -> Case:
        """The case with the columns that expansion added, after the first ranking that it was given."""
        if case in self._expanded:
            return self._expanded[case]
        variant = "" if case.right else ".unanswerable"
        if not (file := self.work / f"{case.query.label}{variant}.expanded").exists():
            table, context = deepcopy(case.table), self._context(case.query)
            trained = pickle.loads((self.work / f"{case.query.label}.trained").read_bytes())
            context = replace(context, query=replace(context.query, trained=trained))
            if not case.right:
                context = replace(context, corpus=self.corpus.without(self._right_places(case)))
            views = [replace(context, query=posed) for posed in context.query.turned(False, (0,))]
            run_together(self.client, [expand(views, replace(ranking, table=table))])
            file.write_bytes(pickle.dumps(table))
        return self._expanded.setdefault(case, replace(case, table=pickle.loads(file.read_bytes())))

    def _right_places(self, case: Case) -> list:
        names = self.truth[case.query.label]
        return [find_image(self.corpus, Path(name).name) for name in names]

    @cached_property
    def truth(self) -> dict:
        return tables.read_truth(self.folder / "truth.csv")

    @cached_property
    def domains(self) -> dict[str, str]:
        return {row.name: row.domain for row in tables.read_queries(self.folder / "queries.csv")[0]}

    @cached_property
    def _plan(self) -> Plan:
        return plan_of({"features": self.features}, self.corpus)

    def _context(self, query: veduta.Query) -> Context:
        view = read_query(query)
        steered = SteeredQuery(query.label, view, sketch=is_sketch(view.crop))
        return Context(self.client, self.corpus, self._plan, steered)

    def _search(self, query: veduta.Query, file: Path) -> None:
        context = self._context(query)
        ((views, ranking),) = run_together(self.client, [stages.gather_evidence(context)])
        self.work.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".trained").write_bytes(pickle.dumps(tuple(map(answers.trained, views))))
        file.write_bytes(pickle.dumps((context.query.sketch, self.corpus.images, ranking.table)))
