"""Where a project's reports go: a folder, or an object store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tieout import storage
from tieout.places import LocalPlace, Place, StorePlace, place
from tieout.project.file import Project

Written = Path | StorePlace
"""A file as a caller gets it. As text, a store's is its address without any credential."""


def reports_of(project: Project) -> Place:
    return place(project.file.reports.path, project.root)


def written(file: Place) -> Written:
    return file.path if isinstance(file, LocalPlace) else file


@contextmanager
def turn_in(project: Project, name: str = "") -> Iterator[Place]:
    """The reports, or a folder among them. Runs take turns, and read the ledger in their turn, so
    the last to write knows the most. A store has no locks, so the ledger's folder holds them."""
    folder = reports_of(project) / name if name else reports_of(project)
    local = (
        folder.path if isinstance(folder, LocalPlace) else project.ledger.folder / "turns" / name
    )
    with storage.turn(local / ".lock"):
        yield folder
