"""Compares a month's inputs with the ledger: which pools are late, new or changed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.close.fingerprints import HASH_PARTS, OPTIONAL_HASH_PARTS, all_hashes, fingerprints
from tieout.close.prepare import checked_data
from tieout.ledger.details import PostingDetail
from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout.reading.sources.multi_source import SOURCE_LATE
from tieout_transforms.assembly.assemble import assemble
from tieout_transforms.assembly.receivers import receivers_of
from tieout_transforms.assembly.routing import route_lines
from tieout_transforms.cascade.order import named_arcs, reachable_from
from tieout_transforms.config.settings import Settings
from tieout_transforms.inputs.period_data import Inputs, PeriodData
from tieout_transforms.journal_schema import RECEIVED_BY
from tieout_transforms.problems import Refused


@dataclass(frozen=True)
class Arrivals:
    late: dict[str, list[str]]
    """The unposted pools that each input should have and lacks, by the input's name."""
    new: list[str]
    """The unposted pools that both inputs have."""
    gone: list[str]
    """The posted pools that the inputs no longer have, or have no total for."""
    changes: dict[str, str]
    """A sentence for each posted pool that has changed, with the hashes that identify the
    change."""

    held_up: list[str]
    """In a cascade, the unposted pools that cannot close without the late ones."""

    @property
    def late_pools(self) -> list[str]:
        return sorted(set().union(*self.late.values()))


def missing_files(project: OpenProject, period: str) -> list[str]:
    """Returns a sentence for each input that has not arrived at all."""
    needs_totals = any(stack.total != "predicted" for stack in project.settings.stacks.values())
    needed = ["allocations", "rates", *["pools"] * needs_totals]
    return [
        missing
        for name, reader in project.readers.items()
        # A month's actuals come after its close, and other inputs need not have rows for it.
        # A driver's earlier rows apply until it has later ones.
        if reader.name not in ("actuals", "drivers")
        and (missing := reader.missing(period))
        and (name in needed or reader.read([period]).problems)
    ]


def arrivals(project: OpenProject, inputs: Inputs, standing: Standing) -> Arrivals:
    present, posted = set(inputs.pools()), set(standing.pools["pool"])
    before = standing.at(project.calendar.before(inputs.period))
    absent = _expected_pools(inputs, standing, before) - present - posted
    data = assemble(inputs, project.settings)
    lacking = _pools_lacking(project, data.as_given, absent)
    late = {name: sorted(pools - posted) for name, pools in lacking.items()}
    gone = sorted(posted - (present - lacking.get("pools", set())))
    changes = {f"Pool {pool} is no longer in the inputs.": "" for pool in sorted(posted - present)}
    if posted & present:
        others = (present | project.settings.pools.keys()) - posted
        changes |= _changes(project, inputs.without(others), standing)
    waiting = set[str]().union(*late.values())
    held_up = _held_up(project.settings, data, before, waiting) & present - posted
    new = sorted(present - posted - waiting - held_up)
    return Arrivals(late, new, gone, changes, sorted(held_up - waiting))


def _held_up(settings: Settings, data: PeriodData, before: Standing, late: set[str]) -> set[str]:
    """Returns the pools that cannot close before the `late` ones.

    They are those that late pools charge, now or in the previous period, and those that charge a
    late pool whose source is not known yet. Until it is, their lines to it would look like final
    charges.
    """
    if not late or settings.cascade is None:
        return set()
    charging = set[str]()
    if last := data.inputs.last or before.inputs("allocations", "pools"):
        sources = receivers_of(last, settings).rows
        unknown = late.difference(data.inputs.tables["receivers"].rows["receiver"])
        sources = sources[sources["receiver"].isin(unknown)]
        lines = route_lines(data.as_given.lines, sources, settings.cascade, data.dimensions).rows
        charging = set(lines.loc[lines[RECEIVED_BY].notna(), "pool"])
    return charging | reachable_from([*named_arcs(data), *before.posted.flows], late | charging)


def _expected_pools(inputs: Inputs, standing: Standing, before: Standing) -> set[str]:
    """Returns the pools that the month should have, whether or not its inputs name them."""
    if standing.position.state == "posted":
        return set()
    had = {*before.pools["pool"], *(inputs.last.pools() if inputs.last else [])}
    # One that was outstanding or posted, and is so no longer, was given up on the record.
    decided = {pool for entry in standing.postings for pool in PostingDetail.of(entry).outstanding}
    return had.difference(decided, standing.latest.index).union(standing.position.outstanding)


def _pools_lacking(project: OpenProject, data: PeriodData, absent: set[str]) -> dict[str, set[str]]:
    """Returns the pools that each input lacks.

    A pool with unreadable rows is faulty, and not late.
    """
    inputs = data.inputs
    totalled = np.zeros(len(data.names), bool)
    totalled[data.totals.pool[data.totals.rows["total"].notna().to_numpy()]] = True
    no_total = ~totalled & ~data.terms.predicted
    # A total of zero needs no lines to take it.
    no_lines = (data.lines.sizes == 0) & ~(totalled & (data.terms.total_minor == 0))
    names = pd.Index(sorted(absent), dtype="str")
    stacks = project.settings.assign(names, inputs.period)
    given = [project.settings.stacks[stack].total != "predicted" for stack in stacks]
    lacking = {
        "allocations": {*data.names[no_lines], *absent},
        "pools": {*data.names[no_total], *names[np.array(given, bool)]},
    }
    problems = [problem for table in inputs.tables.values() for problem in table.problems]
    lacking["allocations"] |= {each.pool for each in problems if each.code == SOURCE_LATE}
    faulty = {problem.pool for problem in problems if problem.code != SOURCE_LATE}
    if None in faulty:
        return {}
    return {name: lacking[name] - faulty for name in lacking if name in project.readers}


def _changes(project: OpenProject, inputs: Inputs, standing: Standing) -> dict[str, str]:
    try:
        data = checked_data(inputs, project.settings)
    except Refused as refusal:
        return {problem.message: "" for problem in refusal.problems}
    # These change only with another pool or period, which is then named itself.
    parts = HASH_PARTS | {
        name: words
        for name, words in OPTIONAL_HASH_PARTS.items()
        if name not in ("received_hash", "sums_hash")
    }
    now = all_hashes(fingerprints(data, project.settings))[list(parts)].to_numpy()
    then = all_hashes(standing.pools).set_index("pool").loc[data.names, list(parts)].to_numpy()
    differs, causes = now != then, np.array(list(parts.values()))
    return {
        f"Pool {data.names[row]} has changed: {', '.join(causes[differs[row]])}.": "".join(now[row])
        for row in np.flatnonzero(differs.any(axis=1)).tolist()
    }
