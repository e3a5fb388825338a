"""The framework of checks: an expectation measures a tie-out, and a gate judges it."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, chain, islice
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from tieout_transforms.causes import cause_of, merge_problems
from tieout_transforms.config.custom_suite import Suite
from tieout_transforms.config.warning_options import Acknowledgement
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.problems import Problem

MOST_PROBLEMS = 50
"""How many of a check's failing rows are put into words."""

OWN_FAULT = "This is a fault in Tieout: please report it."
"""The remedy for a failure that no input can cause."""

Outcome = Literal["passed", "acknowledged", "warned", "failed", "not_run"]
Subject = TypeVar("Subject")
Faults = tuple[Mask, Callable[[int], Problem]]
"""Which rows are at fault, and a function that gives the problem for one of them."""


class GroupedFaults(NamedTuple):
    """Faults that have one cause, and are reported in one message."""

    faulty: Mask
    explain_group: Callable[[Index], Problem]
    """Gives the one problem for some of the rows."""


@dataclass(frozen=True)
class TieOut:
    """Two columns of whole numbers.

    Each `actual` must equal its `expected`, or be `at_most` that.
    """

    expected: Ints
    actual: Ints
    explain: Callable[[int], Problem]
    at_most: bool = False
    causes: Callable[[Index], Index] | None = None
    """Given failing rows, a number for each. Those with the same number have one cause."""
    explain_group: Callable[[Index], Problem] | None = None
    """Gives the one problem for the rows of one cause."""
    codes: Sequence[str] = ()
    """Where its faults are of several kinds, each row's code."""

    @classmethod
    def by_cause(
        cls, count: int, causes: Callable[[Index], Index], words: Callable[[Index], Problem]
    ) -> "TieOut":
        """Builds a failing tie-out of `count` faults.

        Those with one cause are reported together.
        """
        faults = cls.no_faults((np.ones(count, bool), lambda row: words(np.array([row]))))
        return replace(
            faults, causes=lambda rows: causes(rows - 1), explain_group=lambda rows: words(rows - 1)
        )

    def problems_for(self, rows: Index) -> tuple[int, Iterator[Problem]]:
        """Returns the number of distinct problems in some failing rows, and the problems."""
        if not (self.causes and self.explain_group and len(rows)):
            return len(rows), map(self.explain, map(int, rows))
        distinct, cause = np.unique(self.causes(rows), return_inverse=True)
        return len(distinct), map(
            self.explain_group, (rows[cause == n] for n in range(len(distinct)))
        )

    @classmethod
    def no_faults(cls, *groups: Faults | GroupedFaults) -> "TieOut":
        """Builds a tie-out that holds only if no group has a fault.

        Its first row always passes, so that it is never empty.
        """
        found = [(np.flatnonzero(group[0]), group) for group in groups if group[0].any()]
        starts = list(accumulate((len(rows) for rows, _ in found), initial=1))

        def together(positions: Index) -> Problem:
            at = bisect_right(starts, positions[0]) - 1
            rows, group = found[at][0][positions - starts[at]], found[at][1]
            return (
                group.explain_group(rows)
                if isinstance(group, GroupedFaults)
                else group[1](int(rows[0]))
            )

        def causes(positions: Index) -> Index:
            at = np.searchsorted(starts, positions, "right") - 1
            alike = np.array([isinstance(group, GroupedFaults) for _, group in found])
            return np.where(alike[at], np.array(starts)[at], positions)

        def explain(position: int) -> Problem:
            return together(np.array([position]))

        actual = (np.arange(starts[-1]) > 0).astype(np.int64)
        faults = cls(np.zeros(len(actual), np.int64), actual, explain)
        has_like = any(isinstance(group, GroupedFaults) for _, group in found)
        return replace(faults, causes=causes, explain_group=together) if has_like else faults

    @classmethod
    def none_of(cls, problems: Iterable[Problem]) -> "TieOut":
        """Builds a tie-out that holds only if there are no problems."""
        found, numbers = list(dict.fromkeys(problems)), dict[Hashable, int]()
        causes = np.array([numbers.setdefault(cause_of(each), len(numbers)) for each in found])
        faults = cls.by_cause(
            len(found),
            causes.__getitem__,
            lambda rows: merge_problems([found[row] for row in rows]),
        )
        return replace(faults, codes=["", *(each.code for each in found)])

    def columns(self) -> tuple[Ints, Ints]:
        """Returns both sides as int64.

        Figures too large for that are replaced by their difference.
        """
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
    """One named rule, with the function that measures it."""

    name: str
    rule: str
    """What must be true, in a controller's words."""
    measure: Callable[[Subject], TieOut | None]
    """Gives None where the rule has nothing to apply to, such as bounds in a close without any."""
    blocking: bool


class Expectations(list[Expectation[Subject]]):
    """A list of expectations, which the decorator `expect` adds to."""

    def __init__(self, *, blocking: bool) -> None:
        self.blocking = blocking

    def expect(self, measure: Callable[[Subject], TieOut | None]) -> None:
        """Registers a function. Its name is the expectation's name, and its docstring the rule."""
        rule = " ".join((measure.__doc__ or measure.__name__).split())
        self.append(Expectation(measure.__name__, rule, measure, self.blocking))


@dataclass(frozen=True)
class Check:
    """The outcome of one expectation in one close."""

    name: str
    rule: str
    outcome: Outcome
    failures: int = 0
    problems: tuple[Problem, ...] = ()
    """The first failures, followed by a count of any others."""
    acknowledged: tuple[Problem, ...] = ()
    """The warnings that the project has acknowledged, each with the reason."""

    @classmethod
    def of(
        cls, name: str, rule: str, failures: int, problems: Iterable[Problem], *, blocking: bool
    ) -> "Check":
        if not failures:
            return cls(name, rule, "passed")
        code = name.partition(":")[0]
        told = [each.with_default_code(code) for each in islice(problems, MOST_PROBLEMS)]
        if (rest := failures - len(told)) > 0:
            told.append(
                Problem(f"{rest:,} more rows break the rule: {rule}", code=code, count=rest)
            )
        return cls(name, rule, "failed" if blocking else "warned", failures, tuple(told))


@dataclass(frozen=True)
class SuiteFailure:
    """An expectation of a user's suite that failed, or the whole suite if it could not run."""

    subject: str
    fault: str
    critical: bool = True
    rows: Sequence[int] = ()
    """The positions of the rows that fail it, if it judges row by row."""
    no_rows: bool = False
    """Whether the fault is that its `row_condition` matches nothing."""


class Gate(Protocol):
    """The judge of tie-outs and of users' suites."""

    def verdicts(self, tie_outs: Mapping[str, TieOut]) -> Mapping[str, bool]:
        """Returns whether each tie-out holds."""

    def run_suite(self, suite: Suite, rows: pd.DataFrame) -> list[SuiteFailure]:
        """Returns what a user's own suite finds wrong with `rows`."""


class PlainGate:
    """Judges the same tables without loading Great Expectations."""

    def verdicts(self, tie_outs: Mapping[str, TieOut]) -> Mapping[str, bool]:
        return {name: not tie_out.failing.any() for name, tie_out in tie_outs.items()}

    def run_suite(self, suite: Suite, rows: pd.DataFrame) -> list[SuiteFailure]:
        return [SuiteFailure("it", "can only be run by Great Expectations")]


def run_checks(
    expectations: Sequence[Expectation[Subject]],
    subject: Subject,
    gate: Gate,
    made_blocking: Collection[str] = (),
    acknowledged: Sequence[Acknowledgement] = (),
) -> list[Check]:
    """Runs the expectations on a subject, and returns their checks.

    A check passes only if it could be measured, has rows, and the gate confirms it. `made_blocking`
    and `acknowledged` select warnings by name or by code.
    """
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
                        yield check(*tie_outs[name].problems_for(failing))
                    else:
                        yield from _warning_checks(
                            expectation, tie_outs[name], made_blocking, acknowledged
                        )
                    continue
                errors[name] = "the gate did not confirm it"
            if name in errors:
                message = f"The check {name} could not be carried out ({errors[name]})."
                yield check(1, [Problem(f"{message} Please report this, with the inputs.")])

    return list(checks())


def _warning_checks(
    expectation: Expectation[Any],
    tie_out: TieOut,
    made_blocking: Collection[str],
    acknowledged: Sequence[Acknowledgement],
) -> Iterator[Check]:
    """Yields a failed check for each code that is made blocking, and then the warning's own
    check."""
    name, rule, rows = expectation.name, expectation.rule, np.flatnonzero(tie_out.failing)
    codes = np.array(tie_out.codes)
    for code in sorted(set(tie_out.codes).intersection(made_blocking)):
        yield Check.of(code, rule, *tie_out.problems_for(rows[codes[rows] == code]), blocking=True)
        rows = rows[codes[rows] != code]
    known: list[Problem] = []
    for each in (each for each in acknowledged if each.warning in (name, *tie_out.codes)):
        # Each row is judged alone, so that a known one hides none that shares its message.
        problems = map(tie_out.explain, rows.tolist())
        covered = np.array([each.covers(problem, name) for problem in problems], bool)
        told = islice(tie_out.problems_for(rows[covered])[1], MOST_PROBLEMS)
        known += [each.applied_to(problem.with_default_code(name)) for problem in told]
        rows = rows[~covered]
    found = Check.of(name, rule, *tie_out.problems_for(rows), blocking=False)
    outcome = "acknowledged" if known and not found.failures else found.outcome
    yield replace(found, outcome=outcome, acknowledged=tuple(known))


def not_run(*groups: Iterable[Expectation[Any]]) -> list[Check]:
    return [Check(each.name, each.rule, "not_run") for each in chain(*groups)]


def problems_of(checks: Iterable[Check], outcome: Outcome = "failed") -> tuple[Problem, ...]:
    return tuple(each for check in checks if check.outcome == outcome for each in check.problems)
