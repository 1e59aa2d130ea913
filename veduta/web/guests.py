"""A project as guests have it: they see what it holds, and their own searches lie elsewhere."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from starlette.exceptions import HTTPException

from veduta.web.project import Project, Row

REFUSAL = "As a guest you can search and look, but you cannot change the project."


class GuestProject(Project):
    """Whatever is written goes into a temporary `folder`. No guest's search is listed for another."""

    is_guest = True

    def __init__(self, folder: Path, shown: Project) -> None:
        super().__init__(folder)
        self._shown, self.motif_folder = shown, shown.folder

    def documents(self, kind: str, id: str | None = None) -> list[Row]:
        return self._shown.documents(kind, id) or (super().documents(kind, id) if id else [])

    def write(self, kind: str, id: str, revision: int, body: str) -> int:
        if kind != "queries" or self._shown.documents(kind, id):
            raise HTTPException(403, REFUSAL)
        return super().write(kind, id, revision, body)

    def delete(self, kind: str, id: str, revision: int) -> None:
        raise HTTPException(403, REFUSAL)

    def keep_result(self, id: str, parts: Mapping[str, bytes]) -> None:
        """An update may have outdated one of the project's searches, which a guest then runs again."""
        with self._database(writing=True) as database:
            database.executemany(
                "REPLACE INTO results VALUES (?, ?, ?)", [(id, *part) for part in parts.items()]
            )

    def result(self, id: str, name: str) -> bytes | None:
        """Of the project's result and the guests', the later."""
        rankings = {
            project: json.loads(kept)
            for project in (self._shown, self)
            if (kept := Project.result(project, id, "ranking.json"))
        }
        if not (rankings and self.documents("queries", id)):
            return None
        return Project.result(max(rankings, key=lambda project: rankings[project]["searched"]), id, name)

    def file(self, name: str) -> Path:
        return super().file(name) if (self.folder / "files" / name).is_file() else self._shown.file(name)

    def arrivals(self, versions: Iterable[str]) -> dict[str, int]:
        return self._shown.arrivals(versions)
