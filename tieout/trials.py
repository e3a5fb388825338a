"""Tries stacks on a project's periods, posting nothing: `compare`, and `stack` with a period."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tieout.close import Close, prepare, sound_book
from tieout.inputs import read_inputs
from tieout.project import Project
from tieout_expectations.checks import MOST_PROBLEMS, PlainGate
from tieout_expectations.evidence import Evidence
from tieout_transforms import integers, journal, keys, numbers
from tieout_transforms.book import Book, Inputs
from tieout_transforms.integers import Ints
from tieout_transforms.numbers import MICRO
from tieout_transforms.problems import Problem, Refused
from tieout_transforms.settings import DEFAULT, Settings
from tieout_transforms.stack import Stack

ONE_A_SITE: dict[str, list[dict[str, Any]]] = {
    "model": [],
    "penalty": [{"site": "penalty", "strength": 1}],
    "projection": [{"site": "project", "weights": "equal"}],
    "repair": [{"site": "plug", "to": "largest"}],
    "architecture": [{"site": "shares"}],
}


def built_in_stacks() -> dict[str, Stack]:
    return {name: Stack.model_validate({"sites": sites}) for name, sites in ONE_A_SITE.items()}


@dataclass(frozen=True)
class LeftOut:
    """How one stack's pools fare without one of its steps."""

    stack: str
    left_out: str
    pools: int
    tie_over_the_reals: int
    tie_in_cents: int
    """With no help from the Rounding differences line."""
    failed: list[str]
    """The expectations that would refuse the close."""


def leave_each_out(project: Project, period: str) -> Iterator[LeftOut]:
    inputs = read_inputs(project, period)
    book = sound_book(inputs, project.settings)
    for name, stack in project.settings.stacks.items():
        others = book.names[book.pools["stack"] != name]
        if len(others) == len(book.names):
            continue
        variants: list[tuple[str, dict[str, Any]]] = [("nothing", {})]
        for at, site in enumerate(stack.sites):
            variants.append((site.site, {"sites": stack.sites[:at] + stack.sites[at + 1 :]}))
        if stack.rounding == "largest_remainder":
            variants.append((stack.rounding, {"rounding": "half_up"}))
        for step, change in variants:
            close = _tried(inputs.without(others), _only(project, stack.model_copy(update=change)))
            reals = cents = 0
            if close.journal is not None:
                pools = journal.summary(close.journal)
                lines = integers.add(
                    pools["allocated_minor"].to_numpy(), pools["plug_minor"].to_numpy()
                )
                gap = integers.add(
                    pools["miss_micro"].to_numpy(), pools["adjustment_micro"].to_numpy()
                )
                gap = integers.add(gap, integers.multiply(pools["plug_minor"].to_numpy(), MICRO))
                # A plug and a predicted total are whole cents, so they meet the reals to a half.
                loose = (pools["plug_minor"] != 0) | (stack.total == "predicted")
                reals = int((np.abs(gap) <= pools["lines"] + loose * (MICRO // 2)).sum())
                cents = int((lines == pools["total_minor"]).sum())
            failed = [check.name for check in close.checks if check.outcome == "failed"]
            yield LeftOut(name, step, len(book.names) - len(others), reals, cents, failed)


@dataclass(frozen=True)
class Comparison:
    rows: pd.DataFrame
    """A row for each pool, model and stack. Misses are the worst of any period, with their sign;
    the other figures are sums. Errors are missing where there are no actuals."""
    problems: tuple[Problem, ...]
    """Periods whose inputs are refused, and so are not compared."""
    refusals: tuple[Problem, ...]
    """Why a stack could not take a pool."""


def compare(
    models: Mapping[str, Project],
    months: Sequence[str],
    stacks: Mapping[str, Stack],
    pools: Sequence[str] = (),
) -> Comparison:
    """Runs every stack on every pool whose amounts it can read, for each model's project."""
    parts, problems, refusals = [], list[Problem](), list[Problem]()
    for period in months:
        for model, project in models.items():
            inputs = read_inputs(project, period)
            unwanted = [p for p in inputs.pools() if pools and not keys.matches(p, pools)]
            try:
                own = sound_book(inputs.without(unwanted), project.settings)
            except Refused as refusal:
                problems += refusal.problems
                continue
            actuals = _actuals(project, period, problems)
            for name, stack in stacks.items():
                settings = _only(project, stack)
                if any(site.periods_of_history for site in stack.sites):
                    inputs = read_inputs(project, period, settings)
                reads = stack.sites[0].reads if stack.sites else "money"
                fits = own.pools["reads"].isin([reads, "money" if reads == "shares" else reads])
                close = _tried(
                    inputs.without([*unwanted, *own.names[~fits]]), settings, refusals, name
                )
                if close.journal is not None and len(close.journal):
                    parts.append(_measured(close, own, actuals).assign(model=model, stack=name))
    return Comparison(_over_periods(parts), tuple(problems), tuple(dict.fromkeys(refusals)))


def with_allocations(project: Project, path: str) -> Project:
    """The same project, reading another model's output."""
    sources = project.file.inputs
    other = sources.model_copy(
        update={"allocations": sources.allocations.model_copy(update={"path": path})}
    )
    return Project(project.root, project.file.model_copy(update={"inputs": other}))


def _only(project: Project, stack: Stack) -> Settings:
    unclaimed = stack.model_copy(update={"pools": (), "since": None, "until": None})
    return project.settings.model_copy(update={"stacks": {DEFAULT: unclaimed}, "expectations": ()})


def _tried(
    inputs: Inputs, settings: Settings, refusals: list[Problem] | None = None, name: str = ""
) -> Close:
    """A close in which a pool that this stack cannot take does not stop the others."""
    close = prepare(inputs, settings, gate=PlainGate(), warn=False)
    done = set() if close.journal is None else set(keys.used(close.journal["pool"].array))
    lost = [each for each in close.problems if each.pool and each.pool not in done]
    if refusals is not None:
        first = {each.pool: each for each in reversed(lost)}.values()
        refusals += [replace(each, message=f"{name}: {each.message}") for each in first]
        if lost:
            return _tried(
                inputs.without({each.pool for each in lost if each.pool}), settings, refusals, name
            )
    return close


def _actuals(project: Project, period: str, problems: list[Problem]) -> pd.DataFrame | None:
    reader = project.readers.get("actuals")
    if reader is None or reader.missing(period):
        return None
    table = reader.read([period])
    twice = table.rows.duplicated(["pool", *project.file.dimensions]).to_numpy()
    faults = list(table.problems) or [
        Problem(
            f"{table.place(row)} repeats an earlier row's keys. Remove it, or add them into one."
        )
        for row in np.flatnonzero(twice)[:MOST_PROBLEMS].tolist()
    ]
    problems += faults
    return None if faults else table.rows


def _measured(close: Close, own: Book, actuals: pd.DataFrame | None) -> pd.DataFrame:
    """Each pool's figures, with every line rounded alone so that only the sites are compared."""
    book, rows = close.book, close.journal
    evidence, columns = Evidence(book, rows), ["pool", *book.dimensions]
    offsets, totals = book.lines.offsets, evidence.totals

    def alone(micro: Ints) -> Ints:
        return integers.divide_rounding(micro, MICRO)

    exact = evidence.by_pool(evidence.reconciled, "allocation", "plug")
    rounded = evidence.by_pool(alone(evidence.reconciled), "allocation", "plug")
    after = evidence.by_line(alone(evidence.reconciled))
    # Shares may be tried on amounts of money, and the model's figure is then that money.
    same = keys.lookup(book.lines.rows, own.lines.rows, columns)
    is_money = (own["reads"] == "money")[own.lines.pool[same]]
    given = np.where(
        is_money, own.lines["amount_micro"][same], evidence.by_line(evidence["model_micro"])
    )
    before = alone(given)
    measured = book.pools[["pool", "currency", "exponent"]].astype(
        {"pool": "str", "currency": "str"}
    )
    measured = measured.assign(
        periods=1,
        miss_minor=integers.subtract(alone(exact), totals),
        miss_rounded_minor=integers.subtract(rounded, totals),
        lines_changed=integers.sums(after != before, offsets),
        plug_minor=evidence.by_pool(evidence["posted_minor"], "plug"),
    )
    truth = np.full(len(after), np.nan)
    if actuals is not None:
        found = keys.lookup(book.lines.rows, actuals, columns)
        truth = np.append(numbers.floats(actuals["amount"]), np.nan)[found]
    major = 10.0 ** book["exponent"][book.lines.pool]
    # The squared error is what projection is proved not to raise, so it is taken before rounding.
    for name, amounts, power in (
        ("absolute_error_before", before, 1),
        ("absolute_error_after", after, 1),
        ("squared_error_before", given / MICRO, 2),
        ("squared_error_after", evidence.by_line(evidence.reconciled) / MICRO, 2),
    ):
        errors = pd.Series(np.abs(amounts.astype(np.float64) / major - truth) ** power)
        measured[name] = errors.groupby(book.lines.pool).sum(min_count=1)
    return measured


def _over_periods(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    groups = pd.concat(parts).groupby(
        ["pool", "currency", "exponent", "model", "stack"], sort=False
    )
    misses = ["miss_minor", "miss_rounded_minor"]
    rows = groups.sum(min_count=1).assign(**groups[misses].agg(lambda each: max(each, key=abs)))
    return rows.reset_index().sort_values("pool", kind="stable", ignore_index=True)
