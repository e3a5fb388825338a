"""The flows' parameter types, from which Prefect's UI builds its forms, and the checks on them."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from tieout_transforms import calendar
from tieout_transforms.problems import UsageError

_Period = Annotated[str, Field(pattern=f"^{calendar.PATTERN}$")]
_Pools = tuple[str, ...]
_AS_IN = "such as 2026-11, or 2026-P11"

ProjectPath = Annotated[
    str,
    Field(min_length=1, description="The project's folder or file. Leave it as it is filled in."),
]
Month = Annotated[_Period, Field(description=f"The month to close, {_AS_IN}.")]
First = Annotated[_Period, Field(description=f"The first month to close, {_AS_IN}.")]
Last = Annotated[_Period, Field(description=f"The last month to close, {_AS_IN}.")]
Restate = Annotated[
    bool, Field(description="Reverse and rebook the posted pools that have changed.")
]
Reason = Annotated[
    str, Field(description="Why, for the record. A restatement or an exception needs one.")
]
Only = Annotated[_Pools, Field(description="Close only these pools. * and ? are wildcards.")]
Excepted = Annotated[_Pools, Field(description="Leave these pools for later.")]
Accept = Annotated[_Pools, Field(description="Let these pools past max_adjustment once.")]
BookIn = Annotated[_Period | None, Field(description="Date the posting in this open period.")]
Approved = Annotated[
    str | None, Field(description="Post only what the preview with this id showed.")
]
AllowClosed = Annotated[
    bool, Field(description="With book_in: post to units that have closed by then.")
]
Preview = Annotated[bool, Field(description="Log what would change, and post nothing.")]
Workers = Annotated[
    PositiveInt | None, Field(description="Prepare months on a local Dask cluster of this many.")
]
Scheduler = Annotated[
    str | None, Field(description="Prepare months on the workers of this Dask scheduler.")
]
FollowUp = Annotated[
    bool, Field(description="Do only what has become due since the last run, and do not wait.")
]

DEPLOYED_PROJECT = "TIEOUT_DEPLOYED_PROJECT"
"""The variable that fixes a deployment's project, so that no parameter can change it."""


def own_project(given: str) -> str:
    """Returns the deployment's project if this is a deployed run, and otherwise the project that
    was given."""
    return os.environ.get(DEPLOYED_PROJECT, given)


def check_deployed(project: str, dask: str | None = None) -> None:
    """Refuses a deployed run that names another project or Dask scheduler.

    Either would let whoever starts a run execute code as this user.
    """
    if (own := os.environ.get(DEPLOYED_PROJECT)) is None:
        return
    if Path(project) != Path(own):
        raise UsageError(f"This deployment runs only {own}. Leave `project` as it is.")
    if dask and dask != os.environ.get("DASK_SCHEDULER_ADDRESS"):
        raise UsageError(
            "A deployment joins only the Dask scheduler that DASK_SCHEDULER_ADDRESS names where "
            "it is served. Set that variable, or leave `dask` empty."
        )
