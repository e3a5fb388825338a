"""The record that a close keeps about itself: its settings, its checks and the files that it
read."""

import json
import platform
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, NamedTuple, Self

import pandas as pd
from pydantic import BaseModel, TypeAdapter

from tieout.ledger.earlier_formats import upgraded_record
from tieout.ledger.entries import FORMAT
from tieout_expectations.checks import Check
from tieout_transforms.config.guarantees import StackGuarantee
from tieout_transforms.config.stack import Stack
from tieout_transforms.inputs.file_records import FileRecord, InputSettings
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.problems import Note, Problem

_SEVERITY_ORDER = {"failed": 0, "warned": 1, "not_run": 2, "acknowledged": 3, "passed": 4}


@dataclass(frozen=True)
class FirstSite:
    """How a stack's first site reads the model's output."""

    structural: bool
    """Whether the model's figures are what its first site builds."""
    reads: str | None
    """What `amount` means, as in `Site.reads`. It is None if an old posting did not record it."""

    @classmethod
    def of(cls, stack: Stack) -> Self:
        return cls(any(site.guarantee == "structural" for site in stack.sites), stack.reads)


class RecordedSite(BaseModel, defer_build=True):
    site: str
    non_negative: object = False


class RecordedStack(BaseModel, defer_build=True):
    """A posting's stack, as far as it can be read without its sites' code, which may be gone."""

    total: Literal["known", "predicted"]
    rounding: Literal["largest_remainder", "half_up", "half_even"]
    sites: list[RecordedSite]
    driver: str | dict[str, Decimal] | None = None
    price: Decimal | None = None
    true_up: str | None = None
    markup: str = "off"


@dataclass(frozen=True)
class Record:
    """A close's settings, checks and input files.

    A field that a later format added has a default.
    """

    period: str
    settings: Mapping[str, Any]
    """The settings as plain data, so that reading a posting never needs a site's code."""
    holdings: Mapping[str, StackGuarantee]
    """Each stack's guarantee."""
    checks: tuple[Check, ...]
    notes: tuple[Note, ...]
    accepted: tuple[str, ...]
    """Pools that were let past `max_adjustment`."""
    files: Mapping[str, Mapping[str, str]]
    """By input, the SHA-256 of each file read."""
    versions: Mapping[str, str]
    first_sites: Mapping[str, FirstSite] = field(default_factory=dict)
    """Each stack's first site."""
    unread: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By input, the headers of the columns that were not read."""
    input_settings: InputSettings = field(default_factory=dict)
    files_read: tuple[FileRecord, ...] = ()
    """What became of each file's rows."""

    @property
    def dimensions(self) -> list[str]:
        return list(self.settings["dimensions"])

    @property
    def entity_dimension(self) -> str | None:
        return (self.settings.get("entities") or {}).get("dimension")

    def without(self, pools: Collection[str]) -> Self:
        """Returns the record without what it says about some pools."""
        gone = frozenset(pools)

        def standing(problems: tuple[Problem, ...]) -> tuple[Problem, ...]:
            return tuple(each for each in problems if not gone.issuperset(each.concerns or [""]))

        def remaining(check: Check) -> Check:
            problems, known = standing(check.problems), standing(check.acknowledged)
            failures = check.failures - (len(check.problems) - len(problems))
            outcome = check.outcome
            if not failures and outcome != "not_run":
                outcome = "acknowledged" if known else "passed"
            return Check(check.name, check.rule, outcome, failures, problems, known)

        return replace(
            self,
            checks=tuple(map(remaining, self.checks)),
            notes=tuple(note for note in self.notes if note.pool not in gone),
            accepted=tuple(pool for pool in self.accepted if pool not in gone),
        )

    def stack(self, name: str) -> RecordedStack:
        return RecordedStack.model_validate(self.settings["stacks"][name])

    def to_json(self) -> bytes:
        return _parser().dump_json(self, indent=1)

    @staticmethod
    def from_json(content: bytes, format: int) -> "Record":
        """Parses the record of an entry that has this ledger format."""
        if format < FORMAT:
            return _parser().validate_python(upgraded_record(json.loads(content)))
        return _parser().validate_json(content)


class ClosedPools(NamedTuple):
    """Some pools of one close, whether or not it was posted."""

    record: Record
    read: Callable[..., Inputs]
    """Gives the close's inputs that are named, or more."""
    pools: pd.DataFrame
    """Each one's `pool` and `stack`."""


@cache
def _parser() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def checks_of(records: Iterable[Record]) -> list[Check]:
    """Merges several postings' checks into one for each rule, the most severe first."""
    merged: dict[str, Check] = {}
    for check in (check for record in records for check in record.checks):
        if other := merged.get(check.name):
            # A warning about a whole file is made again by each posting that reads the file.
            told = other.problems + check.problems
            problems = tuple(dict.fromkeys(told))
            check = replace(
                min(other, check, key=lambda each: _SEVERITY_ORDER[each.outcome]),
                failures=other.failures + check.failures - (len(told) - len(problems)),
                problems=problems,
                acknowledged=tuple(dict.fromkeys(other.acknowledged + check.acknowledged)),
            )
        merged[check.name] = check
    return sorted(merged.values(), key=lambda check: _SEVERITY_ORDER[check.outcome])


@cache
def versions() -> dict[str, str]:
    """Returns the version of everything that could affect a result."""
    names = (
        "tieout",
        "numpy",
        "scipy",
        "highspy",
        "osqp",
        "pandas",
        "pyarrow",
        "great-expectations",
    )
    return {name: version(name) for name in names} | {"python": platform.python_version()}
