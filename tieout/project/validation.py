"""Checks settings against their model, and says in a sentence what is wrong with each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tieout_transforms.problems import UsageError

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str | int, ...]

FILL_IN = "FILL IN:"
"""How a value begins that `init --from` has left for the user to give."""

_KINDS = {
    "string": "text in quotation marks",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "finite": "a number",
    "bool": "true or false",
    "tuple": "a list in square brackets",
    "list": "a list in square brackets",
    "dict": "a table",
    "model": "a table",
}
"""What a setting must be, by the first word of pydantic's name for a wrong type."""
_LIMITS = {
    "greater_than": "more than {gt}",
    "greater_than_equal": "{ge} or more",
    "less_than": "less than {lt}",
    "less_than_equal": "{le} or less",
    "literal_error": "{expected}",
    "enum": "{expected}",
    "string_too_short": "text that is not empty",
    "string_pattern_mismatch": "text that fits the regular expression {pattern}",
    "too_short": "at least one entry",
}


def validated(model: type[Model], given: Any, place: str) -> Model:
    """Builds a model from plain data.

    Raises `UsageError`, with a line for each key that is wrong.
    """
    if marks := [f"{place}: {_dotted_key(key)}: {text}" for key, text in left_to_fill_in(given)]:
        raise UsageError("\n".join(marks))
    try:
        return model.model_validate(given)
    except ValidationError as error:
        by_key = defaultdict[Key, list[ErrorDetails]](list)
        for each in error.errors(include_input=False):
            by_key[_key_of(each, given)].append(each)
    # Where a value may be of several kinds, the one that got furthest says what is wrong.
    deepest = [
        key
        for key in by_key
        if not any(other != key and other[: len(key)] == key for other in by_key)
        or not all(map(_expected_value, by_key[key]))
    ]
    lines = (filter(None, [place, _dotted_key(key), _sentence(by_key[key])]) for key in deepest)
    raise UsageError("\n".join(map(": ".join, lines)))


def left_to_fill_in(given: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Yields the key and the text of each value that is still marked with `FILL_IN`."""
    if isinstance(given, str) and given.startswith(FILL_IN):
        yield key, given
    elif isinstance(given, dict | list):
        for part, value in given.items() if isinstance(given, dict) else enumerate(given):
            yield from left_to_fill_in(value, (*key, part))


def _key_of(error: ErrorDetails, given: Any) -> Key:
    """Returns the part of an error's location that the user wrote. pydantic adds the names of the
    types that it tried, and a position where one value stands for a list of one."""
    key: list[str | int] = []
    for part in error["loc"]:
        in_table = isinstance(given, dict) and part in given
        in_list = isinstance(given, list | tuple) and isinstance(part, int) and part < len(given)
        if in_table or in_list:
            key, given = [*key, part], given[part]
    if error["type"] == "missing":
        key.append(error["loc"][-1])
    return tuple(key)


def _dotted_key(key: Key) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key)[1:]


def _sentence(errors: Sequence[ErrorDetails]) -> str:
    if any(each["type"] == "missing" for each in errors):
        return "it is missing; add it"
    own = [
        each["msg"].removeprefix("Value error, ") for each in errors if not _expected_value(each)
    ]
    return "; ".join(dict.fromkeys(own)) or (
        f"write {', or '.join(dict.fromkeys(filter(None, map(_expected_value, errors))))}"
    )


def _expected_value(error: ErrorDetails) -> str | None:
    """Returns what the value should be, or None if the error has a sentence of its own."""
    kind = error["type"]
    if kind in _LIMITS:
        wanted = _LIMITS[kind].format(**error.get("ctx", {}))
        return re.sub("'([^']*)'", lambda quoted: json.dumps(quoted[1]), wanted)
    is_wrong_type = kind.endswith(("_type", "_parsing", "_from_float", "_number"))
    return _KINDS.get(kind.partition("_")[0]) if is_wrong_type else None
