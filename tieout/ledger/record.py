"""What a close keeps about itself, besides its tables."""

import platform
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, Self

from pydantic import BaseModel, TypeAdapter

from tieout_expectations.checks import Check
from tieout_transforms.config.guarantees import StackGuarantee
from tieout_transforms.config.stack import Stack
from tieout_transforms.inputs.file_records import FileRecord, InputSettings
from tieout_transforms.problems import Note, Problem

_GRAVITY = {"failed": 0, "warned": 1, "not_run": 2, "acknowledged": 3, "passed": 4}
_BUILT_IN = {"shares": "shares", "softmax": "logits", "null_space": "particular"}


@dataclass(frozen=True)
class FirstSite:
    """How a stack takes up the model's output."""

    structural: bool
    """Whether the model's figures are what its first site builds."""
    reads: str | None
    """As `Site.reads`. None for a user's structural site in ledger format 1, which did not say."""

    @classmethod
    def of(cls, stack: Stack) -> Self:
        return cls(any(site.guarantee == "structural" for site in stack.sites), stack.reads)

    @classmethod
    def of_format_one(cls, holding: StackGuarantee) -> Self:
        if (
            holding.guarantee != "structural"
            and "first builds the lines" not in holding.explanation
        ):
            return cls(False, "money")
        return cls(True, _BUILT_IN.get(holding.sites[0].partition(" (")[0]))


class KeptSite(BaseModel, defer_build=True):
    site: str
    non_negative: object = False


class KeptStack(BaseModel, defer_build=True):
    """What can be known of a posting's stack without its sites' code, which may be gone."""

    total: Literal["known", "predicted"]
    rounding: Literal["largest_remainder", "half_up", "half_even"]
    sites: list[KeptSite]


@dataclass(frozen=True)
class Record:
    """A field that a later format added has a default, so that earlier records still read."""

    period: str
    settings: Mapping[str, Any]
    """As plain data, so that reading a posting never needs a site's code."""
    holdings: Mapping[str, StackGuarantee]
    """By stack."""
    checks: tuple[Check, ...]
    notes: tuple[Note, ...]
    accepted: tuple[str, ...]
    """Pools that were let past `max_adjustment`."""
    files: Mapping[str, Mapping[str, str]]
    """By input, the SHA-256 of each file read."""
    versions: Mapping[str, str]
    first_sites: Mapping[str, FirstSite] = field(default_factory=dict)
    """By stack."""
    unread: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By input, the headers of the columns that were not read."""
    input_settings: InputSettings = field(default_factory=dict)
    files_read: tuple[FileRecord, ...] = ()
    """What became of each file's rows."""

    @property
    def dimensions(self) -> list[str]:
        return list(self.settings["dimensions"])

    def without(self, pools: Collection[str]) -> Self:
        """What it says of its other pools."""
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

    def stack(self, name: str) -> KeptStack:
        return KeptStack.model_validate(self.settings["stacks"][name])

    def first_site(self, stack: str) -> FirstSite:
        return self.first_sites.get(stack) or FirstSite.of_format_one(self.holdings[stack])

    def to_json(self) -> bytes:
        return _parser().dump_json(self, indent=1)

    @staticmethod
    def from_json(content: bytes) -> "Record":
        record = _parser().validate_json(content)
        return replace(record, checks=tuple(map(_with_codes, record.checks)))


def _with_codes(check: Check) -> Check:
    """Gives the check's name to the problems of ledger formats 1 and 2, which have no codes."""
    code = check.name.partition(":")[0]
    return replace(
        check,
        problems=tuple(each.with_default_code(code) for each in check.problems),
        acknowledged=tuple(each.with_default_code(code) for each in check.acknowledged),
    )


@cache
def _parser() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def checks_of(records: Iterable[Record]) -> list[Check]:
    """One check a rule, the gravest first, whichever postings it was made for."""
    merged: dict[str, Check] = {}
    for check in (check for record in records for check in record.checks):
        if other := merged.get(check.name):
            # A warning about a whole file is made again by each posting that reads the file.
            told = other.problems + check.problems
            problems = tuple(dict.fromkeys(told))
            check = replace(
                min(other, check, key=lambda each: _GRAVITY[each.outcome]),
                failures=other.failures + check.failures - (len(told) - len(problems)),
                problems=problems,
                acknowledged=tuple(dict.fromkeys(other.acknowledged + check.acknowledged)),
            )
        merged[check.name] = check
    return sorted(merged.values(), key=lambda check: _GRAVITY[check.outcome])


@cache
def versions() -> dict[str, str]:
    """Everything whose version could bear on a result."""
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
