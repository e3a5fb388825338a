"""The ledger: immutable parquet files, and a SQL catalog whose insert is the commit.

A posting's folder holds `journal.parquet` (the lines that it books), `pools.parquet`,
`record.json` and an `input_<role>.parquet` for each input. If it takes pools back, it also holds
`reversal.parquet` (their lines, negated) and `reversed.parquet` (their names).
"""

import getpass
import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tieout.ledger import encoding
from tieout.ledger.binding import Binding, require_home
from tieout.ledger.catalog import Catalog
from tieout.ledger.entries import FORMAT, Draft, Entry, History
from tieout.ledger.record import Record
from tieout.ledger.standing import Standing
from tieout_transforms.exact import keys
from tieout_transforms.inputs.book import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, Refused, listed


class Ledger:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        self.folder = folder
        self.catalog = Catalog(folder, url)
        self.is_bound = url is not None
        """Whether the catalog is elsewhere, and so has to name the one folder that may write."""

    def history(self) -> History:
        """The catalog now. One that has been tampered with is neither served nor added to."""
        history, faults = self.audit()
        if faults:
            remedy = "Run `tieout verify`, and restore the ledger from a backup."
            raise Refused([*map(Problem, faults), Problem(remedy)])
        return history

    def writable_history(self) -> History:
        """The catalog now, for a run that means to add to it. A copy of the project is refused."""
        history = self.history()
        if self.is_bound:
            require_home(self.folder, history)
        return history

    def audit(self) -> tuple[History, list[str]]:
        """The catalog now, and whatever is wrong with its chain."""
        # A receipt follows its commit, so those listed first must all be in the catalog.
        receipts = sorted(path.name for path in self.folder.glob("receipts/[0-9]*-*"))
        history = History(self.catalog.entries())
        known = {entry.receipt for entry in history.entries}
        lost = [name.partition("-")[0].lstrip("0") for name in receipts if name not in known]
        faults = history.breaks()
        if lost:
            state = "lacks them" if history.entries else "is missing or empty"
            faults.append(
                f"The receipts in {self.folder / 'receipts'} show that these entries were "
                f"committed, and the catalog {state}: {listed(lost, 20)}."
            )
        return history, faults

    def standing(self, period: str, history: History | None = None) -> Standing:
        return Standing(self, period, (history or self.history()).postings(period))

    def append(
        self, decide: Callable[[History], Draft | None], *, claiming: bool = False
    ) -> Entry | None:
        """The only write. Commits what `decide` makes of the catalog, if that is anything.

        The insert succeeds only if the catalog is still as `decide` saw it, so standing and locks
        hold inside the commit. A writer that loses the race decides again. Unless it is `claiming`
        the catalog, this must be the folder that the catalog belongs to.
        """
        written: tuple[str, str, dict[str, str]] = ("", "", {})
        while True:
            try:
                history = self.history() if claiming else self.writable_history()
                if not (draft := decide(history)):
                    break
            except Refused:
                self._discard(written[1])
                raise
            # A posting's id names its contents, so its files serve again after a lost race.
            if not draft.id or draft.id != written[0]:
                self._discard(written[1])
                written = (draft.id, *self._write(draft))
            if self.is_bound:
                draft = replace(
                    draft, detail={**draft.detail, "home": Binding.at(self.folder).plain()}
                )
            entry = _entry(draft, history, *written[1:])
            if self.catalog.insert(entry):
                self._leave_receipt(entry)
                return entry
        self._discard(written[1])
        return None

    def content(self, entry: Entry, name: str) -> bytes:
        return encoding.read(self.folder / entry.folder / name, entry.files[name])

    def damage(self, entry: Entry) -> list[str]:
        """A sentence for each of an entry's files that is missing or was changed."""
        found = []
        for name in entry.files:
            try:
                self.content(entry, name)
            except Refused as refusal:
                found.append(f"In {entry}: {refusal}")
        return found

    def table(self, entry: Entry, name: str) -> pd.DataFrame:
        return encoding.frame(self.content(entry, name))

    def record(self, entry: Entry) -> Record | None:
        """A posting that only takes pools back has none."""
        kept = "record.json" in entry.files
        return Record.from_json(self.content(entry, "record.json")) if kept else None

    def settings(self, entry: Entry) -> dict[str, Any]:
        """What a posting was made with, as plain data. Each currency has the decimals that it was
        posted with, whatever ISO 4217 says of it today."""
        record = self.record(entry)
        if record is None:
            return {}
        pools = self.table(entry, "pools.parquet").drop_duplicates("currency")
        posted = dict(zip(pools["currency"], pools["exponent"].tolist(), strict=True))
        # The project's own currency must be known even if no pool was in it.
        own = {record.settings["currency"]: 2}
        return {**record.settings, "minor_units": own | record.settings["minor_units"] | posted}

    def inputs(self, entry: Entry) -> Inputs:
        """The rows that a posting was made from."""
        record, tables = self.record(entry), {}
        for role, hashes in (record.files if record else {}).items():
            extract = f"extract_{role}.parquet"
            source_rows = self.table(entry, extract) if extract in entry.files else None
            rows = self.table(entry, f"input_{role}.parquet")
            tables[role] = Table(rows, files=hashes, source_rows=source_rows)
        return Inputs(entry.period, tables)

    def lines(self, entry: Entry) -> pd.DataFrame:
        """Everything that a posting books: its reversals, and then its new lines.

        `line` numbers them from 1. With the posting's id it makes a line's `reference`.
        """
        parts = [
            self.table(entry, name).assign(reversal=reversal)
            for name, reversal in (("reversal.parquet", True), ("journal.parquet", False))
            if name in entry.files
        ]
        rows = keys.concatenated(parts)
        return rows.assign(line=np.arange(1, len(rows) + 1))

    def _write(self, draft: Draft) -> tuple[str, dict[str, str]]:
        encoding.make_folder(self.folder / "receipts")
        if not draft.contents:
            return "", {}
        folder = f"postings/{draft.period}/{uuid.uuid4().hex}"
        try:
            return folder, encoding.write(self.folder / folder, draft.contents)
        except OSError:
            self._discard(folder)
            raise

    def _discard(self, folder: str) -> None:
        if folder:
            shutil.rmtree(self.folder / folder, ignore_errors=True)

    def _leave_receipt(self, entry: Entry) -> None:
        """Lets a later run notice a catalog that lost its tail, before it posts the tail again."""
        # The entry is committed, and a full disk must not now make the run say otherwise.
        with suppress(OSError):
            (self.folder / "receipts" / entry.receipt).touch()
            encoding.sync_folder(self.folder / "receipts")


def reference(entry: Entry, line: int) -> str:
    """A journal line's stable name, which exports carry and `explain --ref` takes."""
    return f"{entry.id}-{line}"


def who() -> str:
    try:
        return os.environ.get("TIEOUT_USER") or getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def _entry(draft: Draft, history: History, folder: str, hashes: dict[str, str]) -> Entry:
    entry = Entry(
        sequence=len(history.entries) + 1,
        format=FORMAT,
        version=version("tieout"),
        kind=draft.kind,
        id=draft.id,
        period=draft.period,
        booked_in=draft.booked_in,
        who=who(),
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        reason=draft.reason,
        detail=draft.detail,
        folder=folder,
        files=hashes,
        previous=history.head,
        hash="",
    )
    return replace(entry, hash=entry.computed_hash())
