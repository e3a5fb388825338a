"""The flows' parameters: their types, from which Prefect's UI builds and checks its forms, and
the values that a deployment may be given."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from tieout_transforms.config import calendar
from tieout_transforms.problems import UsageError

Folder = Annotated[str, Field(min_length=1, description="The folder that holds tieout.toml.")]
Month = Annotated[
    str,
    Field(pattern=f"^{calendar.PATTERN}$", description="A month, such as 2026-11, or 2026-P11."),
]
FollowUp = Annotated[
    bool, Field(description="Do only what has become due since the last run, and do not wait.")
]
Workers = Annotated[int, Field(ge=1, description="Processes of a local Dask cluster.")]

DEPLOYED_PROJECT = "TIEOUT_DEPLOYED_PROJECT"
"""The variable that gives a deployment's runs their project's folder, out of parameters' reach."""


def own_folder(given: str) -> str:
    """The project that a run belongs to, whichever it was given."""
    return os.environ.get(DEPLOYED_PROJECT, given)


def check_deployed(project: str, dask: str | None = None) -> None:
    """Another project's sites, or another Dask scheduler's answers, would run as this user."""
    if (own := os.environ.get(DEPLOYED_PROJECT)) is None:
        return
    if Path(project) != Path(own):
        raise UsageError(f"This deployment runs only {own}. Leave `project` as it is.")
    if dask and dask != os.environ.get("DASK_SCHEDULER_ADDRESS"):
        raise UsageError(
            "A deployment joins only the Dask scheduler that DASK_SCHEDULER_ADDRESS names where "
            "it is served. Set that variable, or leave `dask` empty."
        )
