"""`[entities]`: the dimension that names a line's legal entity, and each entity's currency."""

from pydantic import Field, field_validator

from tieout_transforms.options import Options


class Entities(Options):
    dimension: str
    """The dimension that names the legal entity."""
    currencies: dict[str, str] = Field(min_length=1)
    """The currency that each entity's books are kept in."""

    @field_validator("currencies")
    @classmethod
    def _capitals(cls, given: dict[str, str]) -> dict[str, str]:
        return {entity: code.strip().upper() for entity, code in given.items()}
