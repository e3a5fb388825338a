"""Leaves out the pools that a run was not asked to close."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tieout.close.request import Request
from tieout.ledger.ledger import Ledger
from tieout.ledger.standing import Posted
from tieout_transforms.assembly.assemble import assemble
from tieout_transforms.cascade.order import named_arcs, reachable_from
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.journal_schema import RECEIVED_BY
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Refused, UsageError


def chosen_inputs(
    inputs: Inputs,
    settings: Settings,
    request: Request,
    posted: Posted,
    ledger: Ledger | None,
    before: str | None,
) -> Inputs:
    """Returns the inputs of the chosen pools.

    In a cascade it keeps the posted pools that charge them, so that those can be confirmed as
    unchanged.
    """
    present, standing = inputs.pools().tolist(), posted.pools["pool"].tolist()
    if not present:
        return inputs
    arcs, charged = [*posted.flows], list[str]()
    if settings.cascade:
        data = assemble(inputs, settings)
        arcs += named_arcs(data)
        charged = keys.distinct(data.lines.rows, RECEIVED_BY).tolist()
    known = sorted({*present, *standing, *charged, *_awaited(inputs, request, ledger, before)})
    _refuse_unknown_pools(request, known)
    chosen = set(filter(request.covers, known))
    needed = set[str]()
    if settings.cascade:
        needed = (
            reachable_from([(to, by) for by, to in arcs], chosen.intersection(present)) - chosen
        )
    staying = needed.intersection(standing, present)
    inputs = replace(inputs, totalled=_totalled(inputs, settings), needed=frozenset(needed))
    return inputs.without(set(known) - chosen - staying)


def _awaited(
    inputs: Inputs, request: Request, ledger: Ledger | None, earlier: str | None
) -> list[str]:
    """Returns the outstanding pools, and those of the previous period that the run leaves for
    later.

    A late pool may have no row in any file yet.
    """
    before, outstanding = inputs.last.pools().tolist() if inputs.last else [], []
    if ledger and request.is_partial:
        outstanding = ledger.standing(request.period).position.outstanding
    if ledger and earlier and request.excepted:
        standing = ledger.standing(earlier)
        with suppress(Refused):  # `verify` reports the damage, which is not this month's
            before += [*standing.position.outstanding, *standing.pools["pool"]]
    return [*outstanding, *(pool for pool in before if keys.matches(pool, request.excepted))]


def _totalled(inputs: Inputs, settings: Settings) -> frozenset[str]:
    """Returns the pools that have a total, given or predicted. A model may have rows for others."""
    names = inputs.pools()
    stacks = settings.assign(names, inputs.period)
    predicted = [name for name, stack in settings.stacks.items() if stack.total == "predicted"]
    given = keys.distinct(inputs.rows("pools", settings.dimensions), "pool")
    return frozenset([*given, *names[stacks.isin(predicted)]])


def _refuse_unknown_pools(request: Request, known: Sequence[str]) -> None:
    named = (*request.pools, *request.excepted)
    strangers = [name for name in named if not any(keys.matches(pool, [name]) for pool in known)]
    for name in [*strangers, *(name for name in request.accept if name not in known)]:
        raise UsageError(f"{request.period}: {unknown_name('pool', name, known)}")
    if not any(map(request.covers, known)):
        raise UsageError(f"--pool and --except leave no pool of {request.period} to close.")
