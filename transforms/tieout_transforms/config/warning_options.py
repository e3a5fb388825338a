"""`[warnings]` in the project file."""

import re
from dataclasses import replace
from typing import Self

from pydantic import Field, field_validator, model_validator

from tieout_transforms.exact import keys
from tieout_transforms.options import Key, Number, Options, Patterns, Percentage, Period
from tieout_transforms.problems import Problem


class Acknowledgement(Options):
    """A warning that recurs for a known reason. It is still recorded, but no longer warns."""

    warning: str
    """The name of a check, or the code of one of its warnings."""
    reason: str = Field(pattern=r"\S")
    """Why the warning is expected. Reports show it."""
    pools: Patterns = ()
    """The pools that it covers. The default is all."""
    about: Key | None = None
    """Whole words that the message must contain, such as a unit's key."""
    until: Period | None = None
    """The last period that it covers."""

    def covers(self, problem: Problem, check: str | None = None) -> bool:
        """Returns whether this acknowledges a problem that the named `check` found."""
        if self.warning not in (check, problem.code):
            return False
        if self.pools and not (problem.pool and keys.matches(problem.pool, self.pools)):
            return False
        # BU-1 must not cover BU-10 or BU-1-A, nor 100 the figure 2,100.00.
        whole = rf"(?<![\w-])(?<!\d[.,]){re.escape(self.about or '')}(?![\w%-]|[.,]\d)"
        words = problem.message.removeprefix(f"Pool {problem.pool}: ")
        return self.about is None or bool(re.search(whole, words))

    def applied_to(self, problem: Problem) -> Problem:
        """Returns the problem with the reason added to its message."""
        return replace(problem, message=f"{problem.message} Acknowledged: {self.reason.strip()}")


class Warnings(Options):
    blocking: tuple[str, ...] = ()
    """The warnings that refuse a close, each by its check's name or its code."""
    pool_move: Percentage = "25%"
    """How far a pool may move from the last period without a warning, or `"off"`."""
    share_move: Percentage = "25%"
    """How far a line's share may move, as a part of itself, or `"off"`."""
    materiality: Number | dict[str, Number] | None = None
    """The amount up to which a change gives no warning, in the project's currency or by
    currency."""
    acknowledged: tuple[Acknowledgement, ...] = ()
    """Warnings that recur for a known reason."""

    @field_validator("materiality")
    @classmethod
    def _codes_in_capitals(cls, given: object) -> object:
        return {k.upper(): v for k, v in given.items()} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _blocking_is_not_acknowledged(self) -> Self:
        for name in sorted({each.warning for each in self.acknowledged} & {*self.blocking}):
            raise ValueError(f"{name} is both blocking and acknowledged; take it out of one")
        return self

    def floors(self, currency: str) -> dict[str, float]:
        """Returns `materiality` by currency. `currency` is the project's."""
        given = self.materiality
        table = given if isinstance(given, dict) else {} if given is None else {currency: given}
        return {code: float(amount) for code, amount in table.items()}

    def in_force(self, period: str) -> list[Acknowledgement]:
        return [each for each in self.acknowledged if period <= (each.until or period)]
