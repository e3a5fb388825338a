"""Runs several stacks side by side, to show whether they tie and how accurate they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tieout.close.gather import period_inputs, with_history
from tieout.close.prepare import PreparedClose, checked_data, trial_close
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.project.file import ProjectFile
from tieout.trials import receipts, settings_with_only
from tieout_expectations.evidence import Evidence
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.actuals import Scores
from tieout_transforms.inputs.period_data import Inputs, PeriodData
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Problem, Refused, UsageError

BUILT_IN_STACKS: dict[str, list[dict[str, Any]]] = {
    "model": [],
    "penalty": [{"site": "penalty", "strength": 1}],
    "projection": [{"site": "project", "weights": "equal"}],
    "repair": [{"site": "plug", "to": "largest"}],
    "architecture": [{"site": "shares"}],
}


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare`."""

    rows: pd.DataFrame
    """A row for each pool, model and stack. Misses are the worst of any period, with their sign;
    the other figures are sums. Errors are missing where there are no actuals."""
    problems: tuple[Problem, ...]
    """The problems of the periods that were refused, and so are not compared."""
    refusals: tuple[Problem, ...]
    """Why a stack could not take a pool, and the actuals that have no line."""


def compare(
    models: Mapping[str, OpenProject],
    months: Sequence[str],
    stacks: Mapping[str, Stack],
    pools: Sequence[str] = (),
) -> Comparison:
    """Runs every stack on every pool whose amounts it can read, for each model's project."""
    parts, problems, refusals = [], list[Problem](), list[Problem]()
    for period in track(months, "periods"):
        for model, whole in models.items():
            project = whole.at(period)
            inputs = period_inputs(project, period)
            unwanted = [p for p in (inputs.pools() if pools else ()) if not keys.matches(p, pools)]
            try:
                own = checked_data(inputs.without(unwanted), project.settings)
                received = receipts(project, inputs)
            except Refused as refusal:
                problems += refusal.problems
                continue
            scores = _scores(project, own)
            problems += scores.faults if scores else []
            refusals += scores.warnings if scores else []
            for name, stack in stacks.items():
                settings = settings_with_only(project, stack)
                if stack.periods_of_history:
                    inputs = with_history(project.readers, settings, inputs)
                reads = stack.reads
                fits = np.isin(own.terms.reads, [reads, "money" if reads == "shares" else reads])
                if stack.driver:
                    alike = [s.same_lines_as(stack) for s in project.settings.stacks.values()]
                    fits &= np.array(alike)[own.pools["stack"].array.codes]
                fits &= own.terms.predicted == (stack.total == "predicted")
                fitting = inputs.without([*unwanted, *own.names[~fits]])
                close, lost = _close_what_fits(fitting, settings, received)
                refusals += [replace(p, message=f"{period}, {name}: {p.message}") for p in lost]
                if close.journal is not None and len(close.journal):
                    measured = _measure(close.data, close.journal, own, scores)
                    parts.append(measured.assign(model=model, stack=name))
    return Comparison(_over_periods(parts), tuple(problems), tuple(dict.fromkeys(refusals)))


def chosen_stacks(project: OpenProject, names: Sequence[str], built_in: bool) -> dict[str, Stack]:
    """Returns the named stacks, or else the project's own.

    A project with only one also gets the built-in ones.
    """
    own = project.settings.stacks
    standard = {
        name: Stack.model_validate({"sites": sites}) for name, sites in BUILT_IN_STACKS.items()
    }
    known = standard | own
    stacks = dict(standard if built_in else {} if names else own if len(own) > 1 else own | known)
    for name in names:
        if name not in known:
            raise UsageError(unknown_name("stack", name, known))
        stacks[name] = known[name]
    return stacks


def models_of(project: OpenProject, other: Path | str | None) -> dict[str, OpenProject]:
    """Returns the project by its model's path, and with `other` also a copy that reads that
    output."""
    own = project.file.only_source("allocations")
    name = own.named("allocations")
    if other is None:
        return {name: project}
    in_a_store = "://" in str(other)
    place = str(other if in_a_store else Path(other).absolute())

    def reading_other(file: ProjectFile) -> ProjectFile:
        allocations = (file.only_source("allocations").at(place),)
        inputs = file.inputs.model_copy(update={"allocations": allocations})
        return file.model_copy(update={"inputs": inputs})

    versions = tuple((since, reading_other(file)) for since, file in project.versions)
    file = versions[0][1] if versions else reading_other(project.file)
    other_name = own.at(place).named("allocations") if in_a_store else str(other)
    return {name: project, other_name: replace(project, file=file, versions=versions)}


def _close_what_fits(
    inputs: Inputs, settings: Settings, received: Flows
) -> tuple[PreparedClose, list[Problem]]:
    """Returns the close of the pools that a stack can take, and one reason for each that it
    cannot."""
    refusals: dict[str, Problem] = {}
    while True:
        close = trial_close(inputs.without(refusals), settings, received=received)
        lost = {
            pool: problem
            for problem in reversed(close.problems)
            for pool in problem.concerns
            if pool not in close.journal_pools
        }
        if lost.keys() <= refusals.keys():
            return close, list(dict.fromkeys(refusals.values()))
        refusals |= lost


def _scores(project: OpenProject, data: PeriodData) -> Scores | None:
    reader, period = project.readers.get("actuals"), data.inputs.period
    if reader is None or reader.missing(period):
        return None
    pool = data.lines.pool
    about = {"currency": data.pools["currency"].array[pool], "exponent": data.terms.exponent[pool]}
    return Scores(reader.read([period]), data.lines.rows.assign(**about), data.dimensions)


def _measure(
    data: PeriodData, rows: pd.DataFrame, own: PeriodData, scores: Scores | None
) -> pd.DataFrame:
    """Returns each pool's figures, with every line rounded alone so that only the sites are
    compared."""
    evidence, columns = Evidence(data, rows), ["pool", *data.dimensions]
    offsets, totals = data.lines.offsets, evidence.totals

    def alone(micro: Ints) -> Ints:
        return integers.in_blocks(partial(integers.divide_rounding, b=MICRO), micro)

    exact = evidence.by_pool(evidence.reconciled, "allocation", "plug")
    each_alone = alone(evidence.reconciled)
    rounded = evidence.by_pool(each_alone, "allocation", "plug")
    after = evidence.by_line(each_alone)
    # Shares may be tried on amounts of money, and the model's figure is then that money.
    same = keys.lookup(data.lines.rows, own.lines.rows, columns)
    is_money = np.repeat(own.terms.reads == "money", own.lines.sizes)[same]
    given = own.lines.amount_micro[same]
    if not is_money.all():
        given = np.where(is_money, given, evidence.by_line(evidence["model_micro"]))
    before = alone(given)
    pools = data.pools[["pool", "currency"]].astype("str")
    measured = pools.assign(
        exponent=data.terms.exponent,
        periods=1,
        miss_minor=integers.subtract(alone(exact), totals),
        miss_rounded_minor=integers.subtract(rounded, totals),
        lines_changed=integers.sums(after != before, offsets),
        plug_minor=evidence.by_pool(evidence["posted_minor"], "plug"),
    )
    figures = {
        "absolute_error_before": (before, 1, 1),
        "absolute_error_after": (after, 1, 1),
        # Projection is proved not to raise the squared error of the amounts before rounding.
        "squared_error_before": (given, MICRO, 2),
        "squared_error_after": (evidence.by_line(evidence.reconciled), MICRO, 2),
    }
    for name, (amounts, unit, power) in figures.items():
        measured[name] = np.nan
        if scores and not scores.faults:
            minor = np.zeros(len(own.lines.rows))
            minor[same] = amounts / unit
            errors = np.append(scores.error(minor, power), np.nan)
            measured[name] = errors[keys.codes_in(keys.text(data.pools, "pool"), scores.pools)]
    return measured.assign(periods_with_actuals=measured["absolute_error_after"].notna() * 1)


def _over_periods(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    each = pd.concat(parts, ignore_index=True)
    groups = each.groupby(["pool", "currency", "exponent", "model", "stack"], sort=False)
    rows = groups.sum(min_count=1)
    for miss in ("miss_minor", "miss_rounded_minor"):
        rows[miss] = each[miss].to_numpy()[each[miss].abs().groupby(groups.ngroup()).idxmax()]
    return rows.reset_index().sort_values("pool", kind="stable", ignore_index=True)
