"""Where a project's reports go: a folder, or an object store."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tieout.open_project import OpenProject
from tieout.storage import (
    LocalPath,
    StoragePath,
    StorePath,
    durable,
    storage_path,
    without_credentials,
)
from tieout_transforms.problems import UsageError

Written = Path | StorePath
"""A written file, as callers get it.

As text, a store's file is its address without any credential.
"""


_OWNER = ".project"


def reports_of(project: OpenProject) -> StoragePath:
    """Returns the folder of the project's reports.

    It refuses a default folder that another project file uses, so that development cannot replace
    production's reports.
    """
    options, own = project.file.reports, _owner(project)
    folder = storage_path(options.path, project.root)
    if "path" not in options.model_fields_set:
        if not project.ledger.folder.place.is_local:
            raise UsageError(
                f"{project.path}: the ledger is in an object store, and reports in the project's "
                "folder would vanish with the machine. Say where they go, as with "
                f'path = "{project.ledger.folder.place.parent / "reports"}" under [reports].'
            )
        with suppress(FileNotFoundError, NotADirectoryError):
            file, _, ledger = (folder / _OWNER).read_bytes().decode().partition("\n")
            if file != own[0] and ledger != own[1] and (project.root / file).is_file():
                raise UsageError(
                    f"{folder} has the reports of {file}, which has another ledger. Give {own[0]} "
                    f'its own, as with path = "reports-{Path(own[0]).stem}" under [reports].'
                )
    return folder


def note_owner(project: OpenProject, folder: StoragePath) -> None:
    if folder.is_local:
        (folder / _OWNER).replace("\n".join(_owner(project)))


def _owner(project: OpenProject) -> tuple[str, str]:
    return project.path.name, without_credentials(project.file.ledger.path)


def written(file: StoragePath) -> Written:
    return file.path if isinstance(file, LocalPath) else file


@contextmanager
def locked_reports(project: OpenProject, name: str = "") -> Iterator[StoragePath]:
    """Locks the reports, or one folder among them, and yields that folder.

    Runs read the ledger while they hold the lock, so the last to write knows the most. For reports
    in a store, the lock is in the ledger's folder.
    """
    folder = reports_of(project) / name if name else reports_of(project)
    lock: AbstractContextManager[None]
    if isinstance(folder, LocalPath):
        lock = durable.file_lock(folder.path / ".lock")
    else:
        lock = project.ledger.folder.lock(f"turns/{name}/.lock")
    with lock:
        yield folder


def can_lock_reports(project: OpenProject) -> bool:
    """Returns whether there is a disk on which `locked_reports` can keep runs apart."""
    return reports_of(project).is_local or project.ledger.folder.place.is_local
