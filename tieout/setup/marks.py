"""Settings as plain data, in which some values are still left for the user to give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Settings = dict[str, Any]


@dataclass(frozen=True)
class Mark:
    """Stands for a value that the user has not given. No project closes while it has one."""

    wanted: str
    """What to write in its place."""
    meanwhile: Mapping[str, Any] = field(default_factory=dict)
    """Settings of the same table, with which the files can be read for further questions. They
    are never written to the project."""


def merged(settings: Mapping[str, Any], more: Mapping[str, Any]) -> Settings:
    """Merges two sets of settings. Lists and tables are joined, and any other value is replaced."""
    result = dict(settings)
    for key, value in more.items():
        known = result.get(key)
        if isinstance(known, list) and isinstance(value, list):
            value = [*known, *(each for each in value if each not in known)]
        elif isinstance(known, dict) and isinstance(value, dict):
            value = merged(known, value)
        result[key] = value
    return result


def for_trial(settings: Mapping[str, Any]) -> Settings:
    """Returns the settings with each mark replaced by its temporary settings."""
    result = {
        key: for_trial(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if not isinstance(value, Mark)
    }
    for mark in (each for each in settings.values() if isinstance(each, Mark)):
        result = merged(result, mark.meanwhile)
    return result


def has_marks(settings: object) -> bool:
    if isinstance(settings, dict):
        return any(map(has_marks, settings.values()))
    return isinstance(settings, Mark)


def add_question(settings: Settings, wanted: str, meanwhile: Mapping[str, Any]) -> None:
    """Marks a question whose answers are different settings, under a key of its own."""
    number = 1 + sum(key.startswith("question_") for key in settings)
    settings[f"question_{number}"] = Mark(wanted, meanwhile)
