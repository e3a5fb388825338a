"""A posting's lines, prepared for export with their references and descriptions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export.csv_text import joined
from tieout.export.register import EntityCurrency
from tieout.ledger.entries import Entry
from tieout.ledger.posting import Posting
from tieout_transforms import journal_schema
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.problems import Refused

# The exports' own fields that the project file does not stop a dimension from being called.
_TAKEN = ("date", "description", "corrects", "journal", "narration", "row")


def field_of(dimension: str) -> str:
    """Returns a dimension's name as a column or a placeholder."""
    return f"_{dimension}" if dimension in _TAKEN else dimension


def entity_currencies_of(lines: pd.DataFrame) -> list[EntityCurrency]:
    """Returns the entity and currency of each line."""
    entities = journal_schema.ENTITY.of(lines)
    names = np.array([*entities.categories, ""], object)[entities.codes]
    return list(map(cache(EntityCurrency), lines["currency"].tolist(), names))


class LinesRefused(Refused):
    """Raised for lines that a format cannot hold. The message describes the first of them."""

    def __init__(self, message: str, lines: pd.DataFrame) -> None:
        super().__init__(message, code="layout_refuses_line")
        self.lines = lines


@dataclass(frozen=True)
class ExportLines:
    """All or some of a posting's lines, each in the currency of its entity.

    The lines come in runs. A run is one pool's new lines or its reversal, in one entity, and it
    balances.
    """

    entry: Entry
    rows: pd.DataFrame
    """The lines, as `journal_schema.in_local_currency` gives them."""
    batch: int = 1
    """The batch's number.

    A posting whose currencies are exported separately has several batches.
    """
    repeat: bool = False
    """Whether this repeats an earlier export, with the same coding."""

    @classmethod
    def of(cls, posting: Posting) -> Self:
        """Returns all its lines. Within a pool, each entity's stand together."""
        whole = cls(posting.entry, journal_schema.in_local_currency(posting.booked_lines()))
        if not whole.has_entities:
            return whole
        return replace(whole, rows=whole.rows.take(keys.sort_order(whole._runs)))

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, pools: Mask) -> Self:
        """Returns the lines of some of `pools`."""
        if pools.all():
            return self
        return replace(self, rows=self.rows[np.repeat(pools, np.diff(self.pool_offsets))])

    @property
    def name(self) -> str:
        return self.entry.id if self.batch == 1 else f"{self.entry.id}-batch{self.batch}"

    def journal_id(self, number: int) -> str:
        return f"{self.entry.id}-J{'' if self.batch == 1 else f'{self.batch}.'}{number}"

    @property
    def dimensions(self) -> list[str]:
        """The dimensions that the lines have.

        A reversal keeps those of the posting that it reverses.
        """
        return journal_schema.dimensions_of(self.rows)

    @property
    def minor(self) -> Ints:
        return np.asarray(self.rows["posted_minor"], np.int64)

    @property
    def exponents(self) -> Ints:
        return np.asarray(self.rows["exponent"], np.int64)

    @property
    def has_entities(self) -> bool:
        """Whether any line of the whole posting has one."""
        return journal_schema.has_entities(self.rows)

    @property
    def pool_minor(self) -> Ints:
        """Each line's cost and mark-up, in its pool's currency."""
        return (
            np.asarray(self.rows[journal_schema.CHARGE], np.int64)
            if self.has_entities
            else self.minor
        )

    @property
    def pool_exponents(self) -> Ints:
        column = journal_schema.POOL_EXPONENT if self.has_entities else "exponent"
        return np.asarray(self.rows[column], np.int64)

    @property
    def pool_currencies(self) -> pa.Array:
        return self.text(journal_schema.POOL_CURRENCY if self.has_entities else "currency")

    @property
    def credits(self) -> Mask:
        """Marks the line that balances each run: the pool's credit or, in another entity, the
        due-to."""
        is_whole = journal_schema.NATURAL.of(self.rows).isna()
        return np.asarray(journal_schema.of_kind(self.rows, "pool", "due_to") & is_whole)

    @property
    def reversal(self) -> Mask:
        return np.asarray(self.rows["reversal"], bool)

    @property
    def corrects(self) -> str | None:
        """The period that the posting corrects, or None for an ordinary close."""
        ordinary = self.entry.kind == "close" and self.entry.booked_in == self.entry.period
        return None if ordinary else self.entry.period

    @cached_property
    def pool_offsets(self) -> Index:
        """Where each run of lines starts, and where the last ends. A run balances: it is a pool's
        reversal or its new lines, in one entity's books."""
        return np.append(np.flatnonzero(np.diff(self._runs, prepend=-1)), len(self))

    @property
    def _runs(self) -> Index:
        """The number of each line's run. It rises with the pool and the entity."""
        pool = keys.text(self.rows, "pool").codes.astype(np.int64) * 2 + self.reversal
        entity = journal_schema.ENTITY.of(self.rows)
        order = np.cumsum(np.diff(pool, prepend=-1) != 0)
        return np.asarray(order * (len(entity.categories) + 1) + entity.codes + 1)

    @cached_property
    def pools(self) -> pd.DataFrame:
        """One row for each run of lines, with its `pool`, `currency` and `reversal`.

        A restated pool has one run of reversals and one of new lines.
        """
        first = self.rows[["pool", "currency", "reversal"]].take(self.pool_offsets[:-1])
        return first.astype({"pool": "str", "currency": "str"}).reset_index(drop=True)

    @cached_property
    def entity_currencies(self) -> list[EntityCurrency]:
        """The entity and currency of each run of lines."""
        return entity_currencies_of(self.rows.take(self.pool_offsets[:-1]))

    @cached_property
    def line_numbers(self) -> "pd.Index[int]":
        numbers: pd.Index[int] = pd.Index(self.rows["line"])
        return numbers

    @cached_property
    def refs(self) -> pa.Array:
        stem = self.entry.reference(0).removesuffix("0")
        return joined(stem, pa.array(self.rows["line"]).cast(pa.string()))

    @cached_property
    def descriptions(self) -> pa.Array:
        """Each line's description, such as "Allocation, IT 2026-11: North / BU-3 (Retail)".

        It never starts with a user's text, which a spreadsheet might calculate.
        """
        parts = [joined(" / ", self.text(name)).fill_null("") for name in self.dimensions]
        line = pc.replace_substring_regex(joined(*parts), "^ / ", ": ", max_replacements=1)
        labels = self.text("kind", journal_schema.LABELS.__getitem__)
        if self.has_entities:
            on = pc.if_else(journal_schema.of_kind(self.rows, "markup"), " on charges to ", " ")
            named = joined(labels, on, self.text(journal_schema.COUNTERPARTY))
            labels = pc.if_else(
                journal_schema.of_kind(self.rows, *journal_schema.INTERCOMPANY), named, labels
            )
        is_recovery = journal_schema.of_kind(self.rows, "recovery")
        reasons = self.text(journal_schema.REASON)
        if is_recovery.any():
            labels, reasons = (
                pc.if_else(is_recovery, reasons, labels),
                pc.if_else(is_recovery, None, reasons),
            )
        return joined(
            pc.if_else(self.reversal, "Reversal: ", "Correction: " if self.corrects else ""),
            labels,
            ", ",
            self.text("pool"),
            f" {self.entry.period}",
            line,
            joined(" (", self.text("name"), ")").fill_null(""),
            joined(", agreed: ", reasons).fill_null(""),
        )

    def title(self, reversal: bool) -> str:
        words = "Reversal of the" if reversal else "Correction of the" if self.corrects else ""
        return f"{words} allocations".strip().capitalize() + f" for {self.entry.period}"

    def text(self, column: str, spelling: Callable[[str], str] = str) -> pa.Array:
        """Returns a text column, null where a line has none."""
        return keys.to_arrow_text(keys.text(self.rows, column), spelling)

    def constant(self, value: str | None) -> pa.Array:
        return pa.repeat(pa.scalar(value, pa.string()), len(self))

    def place(self, position: int) -> str:
        """Names a line for a message, by its reference, pool and keys."""
        line = self.rows.iloc[position].to_dict()
        name = journal_schema.line_name(line, self.dimensions)
        return f"Line {self.entry.reference(line['line'])} (pool {line['pool']}, {name})"
