"""Shows what would still tie if each step of a stack were left out in turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tieout.close.gather import period_inputs
from tieout.close.prepare import PreparedClose, checked_data, trial_close
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.trials import receipts, settings_with_only
from tieout_expectations.evidence import Evidence
from tieout_transforms import journal_schema
from tieout_transforms.config.guarantees import StackGuarantee
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.numbers import MICRO


@dataclass(frozen=True)
class LeftOut:
    """How one stack's pools fare without one of its steps."""

    stack: str
    left_out: str
    pools: int
    tie_over_the_reals: int
    tie_in_cents: int
    failed: list[str]
    """The expectations that would refuse the close."""


@dataclass(frozen=True)
class StackReview:
    """The outcome of `stack`."""

    holdings: dict[str, StackGuarantee]
    """Each stack's guarantee, which says which site makes it tie."""
    left_out: list[LeftOut]
    """Empty unless a period was given."""


def leave_each_out(project: OpenProject, period: str) -> Iterator[LeftOut]:
    inputs = period_inputs(project, period)
    data, received = checked_data(inputs, project.settings), receipts(project, inputs)
    for name, stack in track(project.settings.stacks.items(), "stacks"):
        own = inputs.without(data.names[data.pools["stack"] != name])
        if not (count := len(own.pools())):
            continue
        whole = trial_close(own, settings_with_only(project, stack), received=received)
        yield _outcome(name, "nothing", whole)
        for at, site in enumerate(() if stack.is_priced_or_trued_up else stack.sites):
            rest = stack.model_copy(update={"sites": stack.sites[:at] + stack.sites[at + 1 :]})
            yield _outcome(
                name,
                site.site,
                trial_close(own, settings_with_only(project, rest), received=received),
            )
        reals, cents = _count_tying(whole, each_line_alone=True)
        yield LeftOut(name, "rounding", count, reals, cents, ["pool_ties"] * (cents < count))


def _outcome(stack: str, step: str, close: PreparedClose) -> LeftOut:
    failed = [check.name for check in close.checks if check.outcome == "failed"]
    return LeftOut(stack, step, len(close.data.pools), *_count_tying(close), failed)


def _count_tying(close: PreparedClose, *, each_line_alone: bool = False) -> tuple[int, int]:
    """Returns how many pools meet their total before rounding, and how many after it."""
    if close.journal is None:
        return 0, 0
    data, evidence = close.data, Evidence(close.data, close.journal)
    done = keys.is_in(data.names, close.journal_pools)
    exact = evidence.by_pool(evidence.reconciled, "allocation", "plug", "recovery")
    misses = np.abs(integers.subtract(exact, integers.multiply(evidence.totals, MICRO)))
    # A plug is whole cents, so it meets the reals to half of one.
    plugged = evidence.by_pool(evidence["posted_minor"], "plug") != 0
    reals = (misses <= data.lines.sizes + plugged * (MICRO // 2)) | data.terms.predicted
    alone = integers.divide_rounding(evidence.reconciled, MICRO)
    lines = alone if each_line_alone else evidence["posted_minor"]
    cents = evidence.by_pool(lines, *journal_schema.KINDS[:-1])
    return int((done & reals).sum()), int((done & (cents == evidence.totals)).sum())
