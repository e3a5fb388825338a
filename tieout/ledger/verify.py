"""Checks that the ledger is intact, and, apart from that, re-performs its closes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tieout.close.prepare import prepare
from tieout.ledger.entries import Entry, History
from tieout.ledger.record import versions
from tieout.ledger.standing import Standing
from tieout.ledger.store import Ledger
from tieout.project.file import Project, importable, validated
from tieout_expectations.checks import PlainGate
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal import schema
from tieout_transforms.problems import Refused, listed


@dataclass(frozen=True)
class Reperformance:
    entry: Entry
    result: Literal["same", "differs", "unavailable"]
    detail: str
    version_now: str


@dataclass(frozen=True)
class Verification:
    history: History
    faults: list[str]
    """Empty if the ledger is intact."""
    reperformed: list[Reperformance]


def verify(project: Project, head: str | None = None) -> Verification:
    """`head` is a head hash from an earlier day, which must still be in the chain."""
    ledger = project.ledger
    history, faults = ledger.audit()
    if head is not None and head not in [History(()).head, *(e.hash for e in history.entries)]:
        faults.append(
            f"No entry has the hash {head}: the ledger has lost its tail, or is another ledger."
        )
    reperformed = []
    for entry in history.entries:
        sound = entry.computed_hash() == entry.hash
        damage = list(_damage(project, history, entry)) if sound else []
        faults += damage
        if "record.json" in entry.files:
            intact = sound and not damage
            result = _reperform(project, entry) if intact else ("unavailable", "it is not intact")
            reperformed.append(Reperformance(entry, *result, versions()["tieout"]))
    return Verification(history, list(dict.fromkeys(faults)), reperformed)


def _damage(project: Project, history: History, entry: Entry) -> Iterator[str]:
    ledger = project.ledger
    if damage := ledger.damage(entry):
        yield from damage
        return
    for name in ("reversal.parquet", "journal.parquet"):
        if name in entry.files and (pools := _untied(ledger.table(entry, name))):
            yield f"In {entry}: {name} does not add up for {listed(pools)}."
    earlier = History(tuple(each for each in history.entries if each.sequence < entry.sequence))
    try:
        yield from _against_standing(ledger, entry, ledger.standing(entry.period, earlier))
    except (Refused, KeyError):
        return  # an earlier entry is damaged, and is reported itself


def _against_standing(ledger: Ledger, entry: Entry, before: Standing) -> Iterator[str]:
    taken_back: list[str] = []
    if "reversal.parquet" in entry.files:
        taken_back = ledger.table(entry, "reversed.parquet")["pool"].tolist()
        stood, reversal = before.journal(taken_back), ledger.table(entry, "reversal.parquet")
        if stood is None or _differing(schema.negated(reversal), stood.drop(columns="posting")):
            yield f"In {entry}: the reversal is not the mirror of what stood posted."
    if "pools.parquet" in entry.files:
        booked = set(ledger.table(entry, "pools.parquet")["pool"])
        if twice := sorted(booked.intersection(before.pools["pool"]).difference(taken_back)):
            yield f"In {entry}: {listed(twice)} stood posted already, and so are posted twice."


def _untied(rows: pd.DataFrame) -> list[str]:
    pools = schema.summary(rows)
    bridge = integers.multiply(-rows["posted_minor"].to_numpy(), MICRO)
    for column in ("model_micro", "reconciliation_micro", "rounding_micro"):
        bridge = integers.add(bridge, rows[column].to_numpy())
    broken = rows["pool"][(bridge != 0) & ~schema.of_kind(rows, "pool")]
    return sorted({*pools["pool"][pools["difference_minor"] != 0], *broken})


def _reperform(
    project: Project, entry: Entry
) -> tuple[Literal["same", "differs", "unavailable"], str]:
    ledger = project.ledger
    try:
        with importable(project.root):
            kept = {**ledger.settings(entry), "expectations": []}
            settings = validated(Settings, kept, "its settings")
        inputs = ledger.inputs(entry)
        if not len(inputs.pools()):
            return "same", ""
        close = prepare(inputs, settings, gate=PlainGate(), warn=False)
    except (
        Exception
    ) as error:  # such as a site whose code is gone; the ledger is intact all the same
        return "unavailable", str(error)
    if close.journal is None:
        return "differs", f"its inputs would now be refused: {close.problems[0].message}"
    if pools := _differing(close.journal, ledger.table(entry, "journal.parquet")):
        return "differs", f"other amounts or accounts for {listed(pools)}"
    return "same", ""


def _differing(one: pd.DataFrame, other: pd.DataFrame) -> list[str]:
    """The pools for which two journals post different amounts to any line or account."""
    rows = keys.concatenated([one, schema.negated(other)])
    columns = [name for name in rows.select_dtypes("category") if name != "name"]
    _, first, line = np.unique(
        keys.packed([rows], columns)[0], return_index=True, return_inverse=True
    )
    net = integers.sums_by(rows["posted_minor"].to_numpy(), line, len(first))
    return sorted(set(rows["pool"].iloc[first[net != 0]]))
