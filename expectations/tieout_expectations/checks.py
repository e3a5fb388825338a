"""An expectation measures a tie-out, a gate judges it, and the outcome is a check."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, chain, islice
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from tieout_transforms.causes import cause_of, merged
from tieout_transforms.config.own_suite import Suite
from tieout_transforms.config.warning_options import Acknowledgement
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.problems import Problem

MOST_PROBLEMS = 50
"""How many of a check's failing rows are put into words."""

Outcome = Literal["passed", "acknowledged", "warned", "failed", "not_run"]
Subject = TypeVar("Subject")
Faults = tuple[Mask, Callable[[int], Problem]]
"""Which rows are at fault, and the words for one of them."""


class LikeFaults(NamedTuple):
    """Faults that have one cause, and are told together."""

    faulty: Mask
    together: Callable[[Index], Problem]
    """The words for some of the rows."""


@dataclass(frozen=True)
class TieOut:
    """Whole numbers side by side: each `actual` must equal its `expected`, or be `at_most` that."""

    expected: Ints
    actual: Ints
    explain: Callable[[int], Problem]
    at_most: bool = False
    causes: Callable[[Index], Index] | None = None
    """Given failing rows, a number for each. Those with the same number have one cause."""
    together: Callable[[Index], Problem] | None = None
    """The words for the rows of one cause."""
    codes: Sequence[str] = ()
    """Where its faults are of several kinds, each row's code."""

    @classmethod
    def by_cause(
        cls, count: int, causes: Callable[[Index], Index], words: Callable[[Index], Problem]
    ) -> "TieOut":
        """`count` faults, numbered from 0, of which those with one cause are told as one."""
        faults = cls.no_faults((np.ones(count, bool), lambda row: words(np.array([row]))))
        return replace(
            faults, causes=lambda rows: causes(rows - 1), together=lambda rows: words(rows - 1)
        )

    def told(self, rows: Index) -> tuple[int, Iterator[Problem]]:
        """How many things some failing rows come to, and the words for each."""
        if not (self.causes and self.together and len(rows)):
            return len(rows), map(self.explain, map(int, rows))
        distinct, cause = np.unique(self.causes(rows), return_inverse=True)
        return len(distinct), map(self.together, (rows[cause == n] for n in range(len(distinct))))

    @classmethod
    def no_faults(cls, *groups: Faults | LikeFaults) -> "TieOut":
        """A row for each fault found, after one row that shows that the search was made."""
        found = [(np.flatnonzero(group[0]), group) for group in groups if group[0].any()]
        starts = list(accumulate((len(rows) for rows, _ in found), initial=1))

        def together(positions: Index) -> Problem:
            at = bisect_right(starts, positions[0]) - 1
            rows, group = found[at][0][positions - starts[at]], found[at][1]
            return group.together(rows) if isinstance(group, LikeFaults) else group[1](int(rows[0]))

        def causes(positions: Index) -> Index:
            at = np.searchsorted(starts, positions, "right") - 1
            alike = np.array([isinstance(group, LikeFaults) for _, group in found])
            return np.where(alike[at], np.array(starts)[at], positions)

        def explain(position: int) -> Problem:
            return together(np.array([position]))

        actual = (np.arange(starts[-1]) > 0).astype(np.int64)
        faults = cls(np.zeros(len(actual), np.int64), actual, explain)
        has_like = any(isinstance(group, LikeFaults) for _, group in found)
        return replace(faults, causes=causes, together=together) if has_like else faults

    @classmethod
    def none_of(cls, problems: Iterable[Problem]) -> "TieOut":
        """A row for each problem. Those with one cause are told as one."""
        found, numbers = list(dict.fromkeys(problems)), dict[Hashable, int]()
        causes = np.array([numbers.setdefault(cause_of(each), len(numbers)) for each in found])
        faults = cls.by_cause(
            len(found), causes.__getitem__, lambda rows: merged([found[row] for row in rows])
        )
        return replace(faults, codes=["", *(each.code for each in found)])

    def columns(self) -> tuple[Ints, Ints]:
        """Both sides as int64, which compares exactly. Larger figures become their difference."""
        for side in (self.expected, self.actual):
            if side.dtype not in (np.int64, object):
                raise TypeError(f"a tie-out must be whole numbers, not {side.dtype}")
        expected, actual = (
            integers.narrow(side) if side.dtype == object else side
            for side in (self.expected, self.actual)
        )
        if object not in (expected.dtype, actual.dtype):
            return expected, actual
        difference = np.clip(integers.subtract(actual, expected), -(2**61), 2**61)
        return np.zeros(len(expected), np.int64), integers.narrow(difference)

    @cached_property
    def failing(self) -> Mask:
        expected, actual = self.columns()
        return np.asarray(actual > expected if self.at_most else actual != expected)


@dataclass(frozen=True)
class Expectation(Generic[Subject]):
    name: str
    rule: str
    """What must be true, in a controller's words."""
    measure: Callable[[Subject], TieOut | None]
    """Gives None where the rule has nothing to apply to, such as bounds in a close without any."""
    blocking: bool


class Expectations(list[Expectation[Subject]]):
    """A list that a decorator adds to. A function's name and docstring are its name and rule."""

    def __init__(self, *, blocking: bool) -> None:
        self.blocking = blocking

    def expect(self, measure: Callable[[Subject], TieOut | None]) -> None:
        rule = " ".join((measure.__doc__ or measure.__name__).split())
        self.append(Expectation(measure.__name__, rule, measure, self.blocking))


@dataclass(frozen=True)
class Check:
    name: str
    rule: str
    outcome: Outcome
    failures: int = 0
    problems: tuple[Problem, ...] = ()
    """The first failures in words, and then how many more there are."""
    acknowledged: tuple[Problem, ...] = ()
    """What it found and the project has acknowledged, each with the reason."""

    @classmethod
    def of(
        cls, name: str, rule: str, failures: int, problems: Iterable[Problem], *, blocking: bool
    ) -> "Check":
        if not failures:
            return cls(name, rule, "passed")
        code = name.partition(":")[0]
        told = [each.or_coded(code) for each in islice(problems, MOST_PROBLEMS)]
        if (rest := failures - len(told)) > 0:
            told.append(
                Problem(f"{rest:,} more rows break the rule: {rule}", code=code, count=rest)
            )
        return cls(name, rule, "failed" if blocking else "warned", failures, tuple(told))


@dataclass(frozen=True)
class SuiteFailure:
    """An expectation of a user's own suite that did not pass, or the suite if it did not run."""

    subject: str
    fault: str
    critical: bool = True
    rows: Sequence[int] = ()
    """The positions of the rows that fail it, if it judges row by row."""
    no_rows: bool = False
    """Whether the fault is that its `row_condition` matches nothing."""


class Gate(Protocol):
    def verdicts(self, tie_outs: Mapping[str, TieOut]) -> Mapping[str, bool]:
        """Whether each tie-out holds."""

    def run_suite(self, suite: Suite, rows: pd.DataFrame) -> list[SuiteFailure]:
        """What a user's own suite finds wrong with `rows`."""


class PlainGate:
    """Judges the same tables without loading Great Expectations."""

    def verdicts(self, tie_outs: Mapping[str, TieOut]) -> Mapping[str, bool]:
        return {name: not tie_out.failing.any() for name, tie_out in tie_outs.items()}

    def run_suite(self, suite: Suite, rows: pd.DataFrame) -> list[SuiteFailure]:
        return [SuiteFailure("it", "can only be run by Great Expectations")]


def judge(
    expectations: Sequence[Expectation[Subject]],
    subject: Subject,
    gate: Gate,
    made_blocking: Collection[str] = (),
    acknowledged: Sequence[Acknowledgement] = (),
) -> list[Check]:
    """Runs the expectations. A check passes only if it could be measured, has rows, and the gate
    says that it holds. Warnings are `made_blocking` or `acknowledged` by name or by code."""
    tie_outs, errors = dict[str, TieOut](), dict[str, str]()
    for expectation in expectations:
        try:
            if (tie_out := expectation.measure(subject)) is None:
                continue
            if not len(tie_out.columns()[0]):
                raise ValueError("it saw no rows")
            tie_outs[expectation.name] = tie_out
        except Exception as error:
            errors[expectation.name] = f"{type(error).__name__}: {error}"
    verdicts = gate.verdicts(tie_outs)

    def checks() -> Iterator[Check]:
        for expectation in expectations:
            name = expectation.name
            blocking = expectation.blocking or name in made_blocking
            check = partial(Check.of, name, expectation.rule, blocking=blocking)
            if name in tie_outs:
                failing = np.flatnonzero(tie_outs[name].failing)
                if len(failing) or verdicts.get(name) is True:
                    if blocking:
                        yield check(*tie_outs[name].told(failing))
                    else:
                        yield from _warned(expectation, tie_outs[name], made_blocking, acknowledged)
                    continue
                errors[name] = "the gate did not confirm it"
            if name in errors:
                message = f"The check {name} could not be carried out ({errors[name]})."
                yield check(1, [Problem(f"{message} Please report this, with the inputs.")])

    return list(checks())


def _warned(
    expectation: Expectation[Any],
    tie_out: TieOut,
    made_blocking: Collection[str],
    acknowledged: Sequence[Acknowledgement],
) -> Iterator[Check]:
    """A warning's check, after a failed one for each of its codes that is made blocking."""
    name, rule, rows = expectation.name, expectation.rule, np.flatnonzero(tie_out.failing)
    codes = np.array(tie_out.codes)
    for code in sorted(set(tie_out.codes).intersection(made_blocking)):
        yield Check.of(code, rule, *tie_out.told(rows[codes[rows] == code]), blocking=True)
        rows = rows[codes[rows] != code]
    known: list[Problem] = []
    for each in (each for each in acknowledged if each.warning in (name, *tie_out.codes)):
        # Each row is judged alone, so that a known one hides none that shares its message.
        problems = map(tie_out.explain, rows.tolist())
        covered = np.array([each.covers(problem, name) for problem in problems], bool)
        told = islice(tie_out.told(rows[covered])[1], MOST_PROBLEMS)
        known += [each.applied_to(problem.or_coded(name)) for problem in told]
        rows = rows[~covered]
    found = Check.of(name, rule, *tie_out.told(rows), blocking=False)
    outcome = "acknowledged" if known and not found.failures else found.outcome
    yield replace(found, outcome=outcome, acknowledged=tuple(known))


def not_run(*groups: Iterable[Expectation[Any]]) -> list[Check]:
    return [Check(each.name, each.rule, "not_run") for each in chain(*groups)]


def problems_of(checks: Iterable[Check], outcome: Outcome = "failed") -> tuple[Problem, ...]:
    return tuple(each for check in checks if check.outcome == outcome for each in check.problems)
