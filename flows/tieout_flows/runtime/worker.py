"""What a Dask worker does. It needs the project file, but neither Prefect nor the ledger."""

import threading
from importlib.metadata import version

from tieout.books import great_expectations_gate
from tieout.close.prepare import PreparedClose
from tieout.close.request import Request
from tieout.close.run import prepare_period
from tieout.ledger.standing import Posted
from tieout.open_project import OpenProject
from tieout.storage.durable import sha256
from tieout_transforms.problems import UsageError

_thread_state = threading.local()
"""A thread's project, so that it parses shared files once in a backfill."""


def project_fingerprint(project: OpenProject) -> tuple[str, str]:
    """Returns the version and a hash of the project, on which a worker and its parent must
    agree."""
    settings = project.file.model_dump_json(exclude={"schedule", "notify"})
    # Only a hash travels, since the file may hold a login.
    whole = f"{settings} {project.calendar} {project.addresses}"
    return version("tieout"), sha256(whole.encode())


def prepare(
    path: str, backfill: str, agreed: tuple[str, str], request: Request, posted: Posted
) -> PreparedClose:
    """Prepares one period's close on a worker, after checking that it has the same project."""
    if getattr(_thread_state, "backfill", None) != backfill:
        try:
            project = OpenProject.load(path)
        except UsageError as error:
            raise UsageError(
                f"A Dask worker cannot load the project, which it must see at {path}: {error}"
            ) from None
        if project_fingerprint(project) != agreed:
            raise UsageError(
                f"A Dask worker has Tieout {version('tieout')} against {agreed[0]} here, or sees "
                f"another project file at {path}, or other values of its variables. Make both "
                "the same, and run again."
            )
        _thread_state.project, _thread_state.backfill = project, backfill
    return prepare_period(_thread_state.project, request, posted, gate=great_expectations_gate())
