"""The value types of settings, and the base class of every table in the project file."""

import difflib
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from tieout_transforms import calendar
from tieout_transforms.problems import UsageError, join_names


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Returns the message for a name that does not exist, suggesting the nearest one that does."""
    spellings = {each.lower(): each for each in known}
    nearest = [spellings[each] for each in difflib.get_close_matches(name.lower(), spellings, 1)]
    choices = (
        f"the choices are {join_names(list(spellings.values()), 20)}"
        if spellings
        else "there are none"
    )
    advice = f"did you mean {nearest[0]!r}?" if nearest else choices
    return f"unknown {kind} {name!r}; {advice}"


class Options(BaseModel):
    """A table of the project file."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", serialize_by_alias=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if strangers := isinstance(given, dict) and [key for key in given if key not in known]:
            raise ValueError("; ".join(unknown_name("key", str(key), known) for key in strangers))
        return given


def _percentage(given: Any) -> str:
    if given == "off":
        return "off"
    found = re.fullmatch(r"([0-9]{1,6}(\.[0-9]{1,7})?)\s*%", str(given))
    if not found:
        raise ValueError(f'{given!r} is not a percentage; write "5%", or "off"')
    return f"{Decimal(found[1]).normalize():f}%"


def parts_per_billion(percentage: str) -> int | None:
    """Returns a percentage in parts per billion, or None for "off"."""
    return None if percentage == "off" else int(Decimal(percentage[:-1]) * 10**7)


def checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(f'{name!r} is not a time zone; write one like "Europe/London"') from None
    return name


def _encoding(name: str) -> str:
    try:
        "a,1".encode(name, "ignore")
    except (LookupError, ValueError):
        usual = '"utf-8", "utf-8-sig", "cp1252" and "utf-16"'
        raise ValueError(f"{name!r} is not an encoding; the usual ones are {usual}") from None
    return name


Encoding = Annotated[str, AfterValidator(_encoding)]
Zone = Annotated[str, AfterValidator(checked_zone)]
Period = Annotated[str, AfterValidator(calendar.checked_period)]
Percentage = Annotated[str, BeforeValidator(_percentage)]
Number = Annotated[
    Decimal,
    Field(ge=0, le=10**18, allow_inf_nan=False),
    # One spelling for each value, so that "1.0" and "1.00" are the same setting.
    PlainSerializer(lambda value: f"{value.normalize():f}", return_type=str),
]
Positive = Annotated[Number, Field(gt=0)]
Key = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
ONE_OR_MANY = BeforeValidator(lambda given: (given,) if isinstance(given, str | dict) else given)
"""Lets a setting that takes a list be given a single value without brackets."""
Patterns = Annotated[tuple[Key, ...], ONE_OR_MANY]
