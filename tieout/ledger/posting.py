"""Reads and writes a posting's files. No other module knows their names."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tieout.ledger.encoding import from_parquet, to_parquet, to_parquet_files
from tieout.ledger.entries import Entry
from tieout.ledger.record import Record
from tieout_transforms.by_account.booking import booked_rows
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import BALANCE_COLUMNS, Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal_schema import PART_OF
from tieout_transforms.problems import Refused

if TYPE_CHECKING:
    from tieout.ledger.ledger import Ledger

_JOURNAL, _POOLS, _RECORD = "journal.parquet", "pools.parquet", "record.json"
_REVERSAL, _REVERSED = "reversal.parquet", "reversed.parquet"
_FLOWS, _ACCOUNTS = "flows.parquet", "accounts_{}.parquet"
_INPUT, _EXTRACT = "input_{}.parquet", "extract_{}.parquet"
_CELLS, _REVERSED_CELLS = "by_account.parquet", "reversal_by_account.parquet"
JOURNAL_FILES = _JOURNAL, _REVERSAL, _POOLS
"""The files from which a posting's lines are read."""


def booking_files(
    journal: pd.DataFrame,
    pools: pd.DataFrame,
    record: Record,
    inputs: Inputs,
    flows: Flows,
    cells: pd.DataFrame | None = None,
) -> dict[str, bytes]:
    """Returns the files that a posting keeps for the pools that it books."""
    tables = {_JOURNAL: journal, _POOLS: pools} | ({_FLOWS: flows.table()} if flows else {})
    tables |= {} if cells is None else {_CELLS: cells}
    for role, table in inputs.tables.items():
        tables[_INPUT.format(role)] = table.rows
        if table.source_rows is not None:
            tables[_EXTRACT.format(role)] = table.source_rows.astype("category")
        if table.accounts is not None:
            tables[_ACCOUNTS.format(role)] = table.accounts
    return to_parquet_files(tables) | {_RECORD: record.to_json()}


def reversal_files(
    reversal: pd.DataFrame, pools: pd.DataFrame, cells: pd.DataFrame | None = None
) -> dict[str, bytes]:
    """Returns the files that a posting keeps for the pools that it reverses."""
    tables = {_REVERSAL: reversal, _REVERSED: pools[["pool"]], _REVERSED_CELLS: cells}
    return {name: to_parquet(rows) for name, rows in tables.items() if rows is not None}


@dataclass(frozen=True)
class Posting:
    """A close, a restatement or a reversal. Each file is checked against its hash when read."""

    ledger: "Ledger"
    entry: Entry
    own_journal: pd.DataFrame | None = field(default=None, compare=False, repr=False)
    """Its journal, if the run that posted it still has that, so that it is not decoded again."""

    @property
    def has_journal(self) -> bool:
        """Whether it is a close or a restatement, and so has a journal and a record."""
        return _RECORD in self.entry.files

    @cached_property
    def pools(self) -> pd.DataFrame:
        """The pools that it books, each with its currency, stack, limits and hashes."""
        rows = self._table(_POOLS)
        if rows is None:
            return pd.DataFrame({"pool": [], "currency": []}, dtype="str")
        # Beside pools that have none, plain integers would turn into floats.
        return rows.astype(
            {"pool": "str"} | {name: "Int64" for name in BALANCE_COLUMNS if name in rows}
        )

    @cached_property
    def flows(self) -> Flows:
        """What its pools charged other pools, and what they received."""
        return Flows.of_table(self._table(_FLOWS))

    @cached_property
    def reversed_pools(self) -> list[str]:
        rows = self._table(_REVERSED)
        return [] if rows is None else list(rows["pool"].tolist())

    @cached_property
    def record(self) -> Record:
        if not self.has_journal:
            raise Refused(
                f"The ledger's {self.entry} has no record. Run `tieout verify`.",
                code="ledger_damaged",
            )
        return Record.from_json(self.ledger.files.read(self.entry, _RECORD), self.entry.format)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that it was made with, as plain data.

        Each currency has its decimals of that day.
        """
        kept, pools = self.record.settings, self.pools.drop_duplicates("currency")
        posted = dict(zip(pools["currency"], pools["exponent"].tolist(), strict=True))
        # The project's own currency must be known even if no pool was in it.
        return {**kept, "minor_units": {kept["currency"]: 2} | kept["minor_units"] | posted}

    @property
    def journal_bytes(self) -> int:
        """The size of the files that hold its lines."""
        sizes = self.ledger.files.sizes(self.entry)
        return sum(sizes.get(name, 0) for name in JOURNAL_FILES)

    def journal(self) -> pd.DataFrame | None:
        return self._table(_JOURNAL) if self.own_journal is None else self.own_journal

    def reversal(self) -> pd.DataFrame | None:
        """Returns the negated lines of the pools that it reverses."""
        return self._table(_REVERSAL)

    def lines(self) -> pd.DataFrame:
        """Returns its reversals and then its new lines, numbered from 1 in `line`."""
        parts = ((self.reversal(), True), (self.journal(), False))
        rows = keys.concat_frames(
            [each.assign(reversal=is_) for each, is_ in parts if each is not None]
        )
        return rows.assign(line=np.arange(1, len(rows) + 1))

    @property
    def is_by_account(self) -> bool:
        """Whether any of its lines is booked by natural account."""
        return _CELLS in self.entry.files or _REVERSED_CELLS in self.entry.files

    @property
    def is_booked_by_account(self) -> bool:
        """Whether its own journal is, whatever it reverses."""
        return _CELLS in self.entry.files

    def cells(self, *, reversal: bool = False) -> pd.DataFrame | None:
        """Returns its journal or its reversal by natural account, if that was posted so."""
        return self._table(_REVERSED_CELLS if reversal else _CELLS)

    def booked_lines(self) -> pd.DataFrame:
        """Returns `lines` as the general ledger gets them.

        Any rows of natural accounts stand in their line's place, and are numbered after the lines.
        """
        lines = self.lines()
        if not self.is_by_account:
            return lines
        parts, following = [], len(lines) + 1
        for is_reversal in (True, False):
            if len(own := lines[lines["reversal"] == is_reversal]):
                own = own.assign(**{PART_OF: own["line"]})
                parts.append(booked_rows(own, self.cells(reversal=is_reversal), following))
                following = max(following, int(parts[-1]["line"].max()) + 1)
        return keys.concat_frames(parts)

    def inputs(self, *only: str) -> Inputs:
        """Returns the rows that it was made from, of all its inputs or of some."""
        tables = {
            role: Table(
                rows,
                files=hashes,
                source_rows=self._table(_EXTRACT.format(role)),
                accounts=self._table(_ACCOUNTS.format(role)),
                records=tuple(
                    each for each in self.record.files_read if each.input.partition(".")[0] == role
                ),
            )
            for role, hashes in self.record.files.items()
            if role in (only or [role]) and (rows := self._table(_INPUT.format(role))) is not None
        }
        receivers = tables["receivers"].rows["receiver"] if "receivers" in tables else ()
        others = frozenset(receivers).difference(self.pools["pool"] if len(receivers) else ())
        return Inputs(self.entry.period, tables, left_out=others)

    def _table(self, name: str) -> pd.DataFrame | None:
        return (
            from_parquet(self.ledger.files.read(self.entry, name))
            if name in self.entry.files
            else None
        )
