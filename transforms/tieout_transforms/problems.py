"""Problems as values, and the exceptions that carry them.

A close reports all of its problems together.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Problem:
    """One fault or warning, with a message that gives its place, its figures and the remedy.

    Attributes:
        message: The text for people. Its wording may change between releases.
        pool: The only pool that it concerns. A run that leaves that pool out is not stopped by it.
        pools: All the pools that it concerns, if there are several.
        code: A name for its kind, which stays the same between releases.
        count: How many rows or pools have this cause.
    """

    message: str
    pool: str | None = None
    pools: tuple[str, ...] = ()
    code: str = ""
    count: int = 1

    @property
    def concerns(self) -> tuple[str, ...]:
        """The pools that it is about, which is none if it is about the whole run."""
        return (self.pool,) if self.pool else self.pools

    def with_default_code(self, code: str) -> "Problem":
        """Returns the same problem, with this code if it has none."""
        return self if self.code else replace(self, code=code)


def problems_from(messages: Iterable[str], code: str) -> list[Problem]:
    """Returns a problem for each message, all of one kind."""
    return [Problem(message, code=code) for message in messages]


class Refused(Exception):
    """Raised when the data or a control forbids the work.

    The command line exits with status 1.

    Attributes:
        problems: Every problem that was found, each with its `message` and `code`.
        result: The outcome of the refused close or export, if it got that far, or else None.
    """

    def __init__(
        self, problems: str | Iterable[Problem], result: Any = None, *, code: str = ""
    ) -> None:
        """Takes some problems, or one message with its `code`."""
        self.result = result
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
    """Raised when a posting passes every check and needs a second person's approval."""

    def __init__(self, problems: str | Iterable[Problem], result: Any = None) -> None:
        super().__init__(problems, result, code="awaiting_approval")

    @property
    def id(self) -> str:
        """The id to approve."""
        return str(self.result.id)


class UsageError(ValueError):
    """Raised when an argument or the project file is wrong.

    The command line exits with status 2.
    """


def pluralise(count: int, noun: str) -> str:
    """Returns a count with its noun, as in "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_names(names: Sequence[str], most: int = 6) -> str:
    """Joins names for a sentence, as in "A, B and C". Beyond `most`, the rest are only counted."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Note:
    """A remark on how the arithmetic treated a pool. Some kinds of note become warnings."""

    kind: str
    pool: str
    message: str
