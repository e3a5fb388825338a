"""Merges the problems that have one cause, so that it is reported once, with a count."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tieout_transforms.problems import Problem, join_names, pluralise

PLACES_NAMED = 6
"""How many further rows of one cause a message names. The rest are only counted."""


@dataclass(frozen=True)
class RowsProblem(Problem):
    """One fault in several rows of a file."""

    cause: str = ""
    """What the rows have in common besides the code, such as their file and column."""
    about_first: str = ""
    """The message about the first row alone."""
    rows: tuple[int, ...] = ()
    """The numbers of the first few rows."""

    @classmethod
    def of(cls, first: Problem, cause: str, rows: Sequence[int], count: int | None = None) -> Self:
        """Returns one problem for all of `rows`, worded from the problem of the `first`."""
        count, named = count or len(rows), tuple(rows[: PLACES_NAMED + 1])
        message = with_other_rows(first.message, list(map(str, named[1:])), count - 1)
        return cls(message, first.pool, first.pools, first.code, count, cause, first.message, named)


def with_other_rows(message: str, places: Sequence[str], count: int) -> str:
    """Adds a sentence to a message that counts the other rows with the same fault."""
    if not count:
        return message
    others = f"{', '.join(places)} and others" if count > len(places) else join_names(places, count)
    return f"{message} The same goes for {pluralise(count, 'more row')}: {others}."


def about_pools(pools: Sequence[str], fault: str, code: str = "") -> Problem:
    """Returns one problem that names all the pools which it concerns."""
    if len(pools) == 1:
        return Problem(f"Pool {pools[0]}: {fault}", pools[0], code=code)
    return Problem(f"Pools {join_names(pools)}: {fault}", None, tuple(pools), code, len(pools))


def cause_of(problem: Problem) -> Hashable:
    """Returns a value that is equal for problems which differ only in their rows or their pool."""
    if isinstance(problem, RowsProblem):
        return problem.code, problem.cause
    return problem.code, _without_pool_prefix(problem)


def merge_problems(problems: Sequence[Problem]) -> Problem:
    """Combines problems that have one cause into a single problem."""
    first = problems[0]
    pools = list(dict.fromkeys(pool for each in problems for pool in each.concerns))
    if not all(each.concerns for each in problems):
        pools = []  # it stops every pool
    one, several = (pools[0], ()) if len(pools) == 1 else (None, tuple(pools))
    if in_rows := sorted(
        (each for each in problems if isinstance(each, RowsProblem)), key=lambda each: each.rows
    ):
        rows = sorted({row for each in in_rows for row in each.rows})
        count = sum({each.rows: each.count for each in in_rows}.values())
        whole = RowsProblem.of(Problem(in_rows[0].about_first), "", rows, count)
        return Problem(whole.message, one, several, first.code, count)
    if len(pools) > 1 and _without_pool_prefix(first) != first.message:
        return about_pools(pools, _without_pool_prefix(first), first.code)
    return first if len(problems) == 1 else replace(first, pool=one, pools=several)


def merge_by_cause(problems: Iterable[Problem]) -> list[Problem]:
    """Returns the problems in their order, with those of one cause merged."""
    by_cause: dict[Hashable, list[Problem]] = {}
    for problem in dict.fromkeys(problems):
        by_cause.setdefault(cause_of(problem), []).append(problem)
    return list(map(merge_problems, by_cause.values()))


def _without_pool_prefix(problem: Problem) -> str:
    return problem.message.removeprefix(f"Pool {problem.pool}: ")
