"""Several stacks side by side: whether they tie, and whether they are right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tieout.close.gather import read_inputs
from tieout.close.prepare import Close, prepare, sound_book
from tieout.project.file import Project
from tieout.trials import with_only
from tieout_expectations.checks import MOST_PROBLEMS, PlainGate
from tieout_expectations.evidence import Evidence
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book, Inputs
from tieout_transforms.problems import Problem, Refused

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
                settings = with_only(project, stack)
                if any(site.periods_of_history for site in stack.sites):
                    inputs = read_inputs(project, period, settings)
                reads = stack.sites[0].reads if stack.sites else "money"
                fits = own.pools["reads"].isin([reads, "money" if reads == "shares" else reads])
                fits &= own.pools["predicted"] == (stack.total == "predicted")
                close, lost = _tried(inputs.without([*unwanted, *own.names[~fits]]), settings)
                refusals += [replace(p, message=f"{period}, {name}: {p.message}") for p in lost]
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


def _tried(inputs: Inputs, settings: Settings) -> tuple[Close, list[Problem]]:
    """The close of the pools that a stack can take, and one reason for each that it cannot."""
    refusals: dict[str, Problem] = {}
    while True:
        close = prepare(inputs.without(refusals), settings, gate=PlainGate(), warn=False)
        done = set() if close.journal is None else set(keys.used(close.journal["pool"].array))
        lost = {p.pool: p for p in reversed(close.problems) if p.pool and p.pool not in done}
        if lost.keys() <= refusals.keys():
            return close, list(refusals.values())
        refusals |= lost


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
    return measured.assign(
        **_errors(
            book,
            actuals,
            absolute_error_before=before,
            absolute_error_after=after,
            # Projection is proved not to raise the squared error of the amounts before rounding.
            squared_error_before=given / MICRO,
            squared_error_after=evidence.by_line(evidence.reconciled) / MICRO,
        )
    )


def _errors(book: Book, actuals: pd.DataFrame | None, **amounts_minor: Ints) -> dict[str, Ints]:
    """Each pool's errors, over its actuals. A line that the model lacks counts as zero."""
    rows = book.inputs.rows("actuals", book.dimensions) if actuals is None else actuals
    pool, truth = keys.codes_in(rows["pool"].array, book.names), numbers.floats(rows["amount"])
    used = (pool >= 0) & np.isfinite(truth) & ~keys.is_subtotal(rows, book.dimensions)
    line = keys.lookup(rows[used], book.lines.rows, ["pool", *book.dimensions])
    pool, truth, count = pool[used], truth[used], len(book.pools)
    known = np.bincount(pool, minlength=count) > 0
    errors: dict[str, Ints] = {"periods_with_actuals": known.astype(np.int64)}
    for name, minor in amounts_minor.items():
        major = np.append(minor.astype(np.float64), 0)[line] / 10.0 ** book["exponent"][pool]
        sizes = np.abs(major - truth) ** (2 if name.startswith("squared") else 1)
        errors[name] = np.where(known, np.bincount(pool, sizes, count), np.nan)
    return errors


def _over_periods(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    groups = pd.concat(parts).groupby(
        ["pool", "currency", "exponent", "model", "stack"], sort=False
    )
    misses = ["miss_minor", "miss_rounded_minor"]
    rows = groups.sum(min_count=1).assign(**groups[misses].agg(lambda each: max(each, key=abs)))
    return rows.reset_index().sort_values("pool", kind="stable", ignore_index=True)
