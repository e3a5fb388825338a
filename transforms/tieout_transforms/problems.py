"""What went wrong, as a value: a close collects problems and reports them together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Problem:
    """One fault, in words that give its place, its figures and the remedy."""

    message: str
    pool: str | None = None
    """The only pool that it concerns. A run that leaves the pool out is not stopped by it."""
    pools: tuple[str, ...] = ()
    """For one cause in several pools, all of them."""
    code: str = ""
    """A name for its kind, which stays the same when the wording changes. A check gives its own
    name to the problems that have none."""
    count: int = 1
    """How many rows or pools it stands for."""

    @property
    def concerns(self) -> tuple[str, ...]:
        return (self.pool,) if self.pool else self.pools

    def or_coded(self, code: str) -> "Problem":
        """The same problem, with this code if it has none."""
        return self if self.code else replace(self, code=code)


def problems_from(messages: Iterable[str], code: str) -> list[Problem]:
    """A problem for each message, all of one kind."""
    return [Problem(message, code=code) for message in messages]


class Refused(Exception):
    """The data or a control forbids the work. The command line exits with status 1."""

    def __init__(
        self, problems: str | Iterable[Problem], result: Any = None, *, code: str = ""
    ) -> None:
        """`code` is that of a problem which is given as its message alone."""
        self.result = result
        """What the refused close or export came to, if it got that far."""
        self.problems: tuple[Problem, ...] = (
            (Problem(problems, code=code),) if isinstance(problems, str) else tuple(problems)
        )
        super().__init__(self.problems)

    def __reduce__(self) -> tuple[Any, ...]:
        # An orchestrator may pickle an error, and must not take a month's tables along.
        return type(self), (self.problems,)

    def __str__(self) -> str:
        return "\n".join(problem.message for problem in self.problems)


class AwaitingApproval(Refused):
    """Nothing is wrong, and nothing is posted until a second person has approved it."""

    def __init__(self, problems: str | Iterable[Problem], result: Any = None) -> None:
        super().__init__(problems, result, code="awaiting_approval")

    @property
    def id(self) -> str:
        """What is to be approved."""
        return str(self.result.id)


class UsageError(ValueError):
    """The command or the project file is wrong. The command line exits with status 2."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Names for a sentence: "A, B and C", or the first few and how many more."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Note:
    """How the arithmetic treated a pool. A note whose `kind` names a warning raises it."""

    kind: str
    pool: str
    message: str
