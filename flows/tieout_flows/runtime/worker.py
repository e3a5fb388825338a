"""What a Dask worker does. It needs the project file, but neither Prefect nor the ledger."""

import threading
from importlib.metadata import version

from tieout.books import gate
from tieout.close.prepare import Close
from tieout.close.request import Request
from tieout.close.run import prepare_period
from tieout.ledger.standing import Posted
from tieout.project.file import Project
from tieout.storage import sha256
from tieout_transforms.problems import UsageError

_kept = threading.local()
"""A thread's project, so that it parses shared files once in a backfill."""


def terms(project: Project) -> tuple[str, str]:
    """Returns what a worker and its parent must agree on to give the same lines."""
    settings = project.file.model_dump_json(exclude={"schedule", "notify"})
    # Only a hash travels, since the file may hold a login.
    whole = f"{settings} {project.calendar} {project.addresses}"
    return version("tieout"), sha256(whole.encode())


def prepare(
    path: str, backfill: str, agreed: tuple[str, str], request: Request, posted: Posted
) -> Close:
    if getattr(_kept, "backfill", None) != backfill:
        try:
            project = Project.load(path)
        except UsageError as error:
            raise UsageError(
                f"A Dask worker cannot load the project, which it must see at {path}: {error}"
            ) from None
        if terms(project) != agreed:
            raise UsageError(
                f"A Dask worker has Tieout {version('tieout')} against {agreed[0]} here, or sees "
                f"another project file at {path}, or other values of its variables. Make both "
                "the same, and run again."
            )
        _kept.project, _kept.backfill = project, backfill
    return prepare_period(_kept.project, request, posted, gate=gate())
