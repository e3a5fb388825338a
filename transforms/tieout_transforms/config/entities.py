"""`[entities]`: the dimension that names a line's legal entity, and each entity's currency."""

from pydantic import Field, field_validator

from tieout_transforms.options import Options


class Entities(Options):
    dimension: str
    currencies: dict[str, str] = Field(min_length=1)
    """By entity, the currency that its books are kept in."""

    @field_validator("currencies")
    @classmethod
    def _capitals(cls, given: dict[str, str]) -> dict[str, str]:
        return {entity: code.strip().upper() for entity, code in given.items()}
