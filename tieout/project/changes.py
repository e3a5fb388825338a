"""`[[changes]]` in the project file: settings that apply from a period on."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, model_validator

from tieout_transforms.options import Options, Period

CHANGEABLE = ("inputs", "drivers", "pools", "stacks", "cascade", "accounts")
"""The tables that a change may have."""
_FIXED = {
    "currency": "the year's figures are added up in it",
    "dimensions": "each period's lines are compared with the year's others",
    "ledger": "one ledger holds every period",
    "calendar": "it lists every period",
    "general_ledger": "it describes the file that `match` is given",
}


class Change(Options):
    """One entry of `[[changes]]`."""

    since: Period = Field(alias="from")
    """The first period in which the change applies."""
    inputs: dict[str, Any] = Field(default={})
    """Changes to `[inputs]`."""
    drivers: dict[str, Any] = Field(default={})
    """Changes to `[drivers]`."""
    pools: dict[str, Any] = Field(default={})
    """Changes to `[pools]`."""
    stacks: dict[str, Any] = Field(default={})
    """Changes to `[stacks]`."""
    cascade: dict[str, Any] | Literal[False] = Field(default={})
    """Changes to `[cascade]`, or `false` to end the cascade."""
    accounts: dict[str, Any] = Field(default={})
    """Changes to `[accounts]`."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_fixed_settings(cls, given: Any) -> Any:
        if isinstance(given, dict):
            inputs = given["inputs"] if isinstance(given.get("inputs"), dict) else {}
            for name in (each for each in _FIXED if each in given or each in inputs):
                raise ValueError(f"`{name}` cannot change by date, since {_FIXED[name]}; remove it")
        return given


def versions_of(given: Mapping[str, Any], changes: Sequence[Change]) -> dict[str, dict[str, Any]]:
    """Returns the project file's contents from each period on in which they change.

    Changes apply in the order of their periods, and then in the file's.
    """
    versions, current = dict[str, dict[str, Any]](), dict(given)
    for change in sorted(changes, key=lambda each: each.since):
        tables = change.model_dump(include=set(CHANGEABLE), exclude_unset=True)
        versions[change.since] = current = _merged(_with_paths_as_tables(current), tables)
    return versions


def _with_paths_as_tables(given: dict[str, Any]) -> dict[str, Any]:
    """Writes each input that is a bare path as a table, so that a change can add settings to it."""
    return given | {
        table: {
            name: {"path": each} if isinstance(each, str) else each
            for name, each in given[table].items()
        }
        for table in ("inputs", "drivers")
        if table in given
    }


def _merged(table: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    """Merges tables key by key. Other values replace, and `false` removes what is no boolean."""
    merged = dict(table)
    for key, value in change.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            merged[key] = _merged(table[key], value)
        elif value is False and not isinstance(table.get(key, False), bool):
            del merged[key]
        else:
            merged[key] = value
    return merged
