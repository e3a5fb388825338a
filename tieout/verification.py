"""Checks that the ledger is intact, and separately re-performs its closes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from tieout.close.prepare import trial_close
from tieout.export.due import InDoubt, due
from tieout.export.undelivered import IN_DOUBT
from tieout.ledger.entries import Entry, History
from tieout.ledger.posting import Posting
from tieout.ledger.record import versions
from tieout.ledger.standing import Posted, Standing
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.project.file import importable
from tieout.project.validation import validated
from tieout_transforms import journal_schema
from tieout_transforms.by_account.booking import booked_rows
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.problems import Problem, Refused, join_names, problems_from

ReperformanceResult = Literal["same", "differs", "unavailable"]
_NOT_INTACT: tuple[ReperformanceResult, str] = "unavailable", "it is not intact"


@dataclass(frozen=True)
class Reperformance:
    """The outcome of working one posted close out again from what it stored."""

    entry: Entry
    result: ReperformanceResult
    detail: str
    version_now: str


@dataclass(frozen=True)
class Verification:
    """The outcome of `verify`."""

    history: History
    faults: list[str]
    """A sentence for each piece of damage. It is empty if the ledger is intact."""
    reperformed: list[Reperformance]
    warnings: list[Problem]
    """The exports that are in doubt."""

    @property
    def intact(self) -> bool:
        return not self.faults

    @property
    def head(self) -> str:
        return self.history.head


def verify(project: OpenProject, head: str | None = None) -> Verification:
    """Verifies a project's ledger.

    `head` is an earlier head hash, which must still be in the chain.
    """
    ledger = project.ledger
    history, faults = ledger.audit(thorough=True)
    if head is not None and head not in [History(()).head, *(e.hash for e in history.entries)]:
        faults.append(
            f"No entry has the hash {head}: the ledger has lost its tail, or is another ledger."
        )
    reperformed = []
    for entry in track(history.entries, "entries"):
        sound = entry.computed_hash() == entry.hash
        damage = list(_damage(project, history, entry)) if sound else []
        faults += damage
        if (posting := ledger.posting(entry)).has_journal:
            result = _reperform(project, posting) if sound and not damage else _NOT_INTACT
            reperformed.append(Reperformance(entry, *result, versions()["tieout"]))
    if not faults:
        faults += _unmatched_receipts(project, history)
    unsure = [] if faults else [e for e in due(project, history) if isinstance(e, InDoubt)]
    warnings = list(problems_from((each.sentence for each in unsure), IN_DOUBT))
    if not history.entries and not faults:
        sentence = (
            f"The ledger in {ledger.folder} has no entries. If anything was posted, check `path` "
            "under [ledger]."
        )
        warnings.append(Problem(sentence, code="nothing_posted"))
    return Verification(history, list(dict.fromkeys(faults)), reperformed, warnings)


def _unmatched_receipts(project: OpenProject, history: History) -> Iterator[str]:
    for period in history.months():
        standing = project.ledger.standing(period, history)
        charged = standing.posted.flows.received_by(standing.pools["pool"])
        if pools := charged.differing_receivers(standing.receipts):
            yield (
                f"In {period}, what {join_names(pools)} received is not what stands charged to it."
            )


def _damage(project: OpenProject, history: History, entry: Entry) -> Iterator[str]:
    ledger = project.ledger
    if damage := ledger.files.damage(entry):
        yield from damage
        return
    posting = ledger.posting(entry)
    if (given := history.approval_of(entry)) and (given.kind, given.id) != ("approve", entry.id):
        yield f"In {entry}: it cites {given} as its approval."
    for name, rows in (("reversal", posting.reversal()), ("journal", posting.journal())):
        if rows is not None and (pools := _pools_not_tying(rows)):
            yield f"In {entry}: its {name} does not add up for {join_names(pools)}."
    if posting.is_by_account and (pools := _pools_not_tying_by_account(posting)):
        yield f"In {entry}: its rows by account do not add up for {join_names(pools)}."
    # An earlier entry that is damaged is reported itself.
    with suppress(Refused, KeyError):
        yield from _against_standing(posting, ledger.standing(entry.period, history.before(entry)))


def _against_standing(posting: Posting, before: Standing) -> Iterator[str]:
    if (reversal := posting.reversal()) is not None:
        stood = before.journal(posting.reversed_pools)
        cells = posting.cells(reversal=True), before.cells(posting.reversed_pools)
        if stood is None or _differing_pools(
            journal_schema.negated(_as_booked(reversal, cells[0])), _as_booked(stood, cells[1])
        ):
            yield f"In {posting.entry}: the reversal is not the mirror of what stood posted."
    stays = set(before.pools["pool"]).difference(posting.reversed_pools)
    if twice := sorted(stays.intersection(posting.pools["pool"])):
        yield (
            f"In {posting.entry}: {join_names(twice)} stood posted already, and so are posted "
            "twice."
        )


def _pools_not_tying(rows: pd.DataFrame) -> list[str]:
    pools = pool_summary(rows)
    bridge = integers.multiply(-rows["posted_minor"].to_numpy(), MICRO)
    for column in ("model_micro", "reconciliation_micro", "rounding_micro"):
        bridge = integers.add(bridge, rows[column].to_numpy())
    broken = rows["pool"][(bridge != 0) & ~journal_schema.is_pool_credit(rows)]
    if journal_schema.has_local_amounts(rows):
        own = journal_schema.in_local_currency(rows).astype({"posted_minor": object})
        net = own.groupby(["pool", journal_schema.ENTITY], observed=True)["posted_minor"].sum()
        broken = pd.concat([broken, pd.Series(net[net != 0].index.get_level_values("pool"))])
    return sorted({*pools["pool"][pools["difference_minor"] != 0], *broken})


def _pools_not_tying_by_account(posting: Posting) -> list[str]:
    lines, booked = posting.lines(), posting.booked_lines()
    parts = journal_schema.PART_OF.of(booked) - 1
    sums = integers.sums_by(booked["posted_minor"].to_numpy(), parts, len(lines))
    return sorted(set(lines["pool"][sums != lines["posted_minor"].to_numpy()]))


def _as_booked(journal: pd.DataFrame, cells: pd.DataFrame | None) -> pd.DataFrame:
    return journal if cells is None else booked_rows(journal.assign(line=0), cells, 0)


def _reperform(project: OpenProject, posting: Posting) -> tuple[ReperformanceResult, str]:
    try:
        with importable(project.root):
            settings = validated(Settings, posting.settings | {"expectations": []}, "its settings")
        inputs = replace(posting.inputs(), settings=posting.record.input_settings)
        if not len(inputs.pools()):
            return "same", ""
        close = trial_close(inputs, settings, posted=Posted(flows=posting.flows))
    except Exception as error:
        # Such as a site whose code is gone. The ledger is intact all the same.
        return "unavailable", str(error)
    if close.journal is None:
        return "differs", f"its inputs would now be refused: {close.problems[0].message}"
    if (posted := posting.journal()) is None:
        return "differs", "it has no journal"
    if pools := _differing_pools(
        _as_booked(close.journal, close.cells), _as_booked(posted, posting.cells())
    ):
        return "differs", f"other amounts or accounts for {join_names(pools)}"
    return "same", ""


def _differing_pools(one: pd.DataFrame, other: pd.DataFrame) -> list[str]:
    """Returns the pools for which two journals post different amounts to any line or account."""
    rows = journal_schema.in_local_currency(
        keys.concat_frames([one, journal_schema.negated(other)])
    )
    columns = ["pool", "currency", "kind", "account", journal_schema.COUNTERPARTY]
    first, line = keys.group_rows(rows, columns + journal_schema.dimensions_of(rows))
    net = integers.sums_by(rows["posted_minor"].to_numpy(), line, len(first))
    return sorted(set(rows["pool"].iloc[first[net != 0]]))
