"""The types of the flows' parameters, from which Prefect's UI builds and checks its forms."""

from typing import Annotated

from pydantic import Field

from tieout_transforms import periods

Folder = Annotated[str, Field(min_length=1, description="The folder that holds tieout.toml.")]
Month = Annotated[
    str, Field(pattern=f"^{periods.PATTERN}$", description="A month, such as 2026-11.")
]
Workers = Annotated[int, Field(ge=1, description="Processes of a local Dask cluster.")]
