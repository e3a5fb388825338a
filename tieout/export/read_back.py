"""Reads an export's files back, and checks that they tie to the posting."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import figures
from tieout.export.export_lines import ExportLines
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.journal_schema import ENTITY
from tieout_transforms.problems import Refused


@dataclass(frozen=True)
class ReadBack:
    """One file's rows."""

    journals: pa.Array
    """A key for each row, shared by the rows that the general ledger will take as one journal."""
    refs: pa.Array
    """Text that has the line's reference in it."""
    amounts: pa.Array
    """Each row's amount as a decimal. A debit is positive."""
    cells: Mapping[str, pa.Array]
    """The text of the account, the dimensions and any `currency`, named as by `cells`."""
    of_journal: Sequence[pa.Array] = ()
    """Columns that must be the same on every row of a journal."""
    of_file: Sequence[pa.Array] = ()
    one_entity: bool = False
    """Whether the general ledger will take the whole file into one entity's books."""
    pool_amounts: pa.Array | None = None
    """As `amounts`, in each pool's currency, if the file has those."""


class ExportFormat(Protocol):
    """What every export format provides: writing files, and reading them back."""

    def files(self, posting: ExportLines) -> Iterator[tuple[str, bytes]]:
        """Returns how each file's name ends, and its content."""

    def read(self, posting: ExportLines, content: bytes) -> ReadBack: ...

    def cells(self, posting: ExportLines) -> Mapping[str, pa.Array]:
        """Returns each line's account, currency and dimensions, as this format spells them.

        A null is a cell that the line takes from its journal.
        """


def tie_to_ledger(
    posting: ExportLines, format: ExportFormat, files: Iterable[tuple[str, bytes]]
) -> dict[str, Index]:
    """Checks exported files against the posting, and returns the line of each row of each file.

    Every journal must balance in one currency and entity. Together the files must give each of the
    ledger's lines its amount, account and dimensions.
    """
    cells = format.cells(posting)
    currency, exponents = keys.text(posting.rows, "currency").codes, posting.exponents
    entity = ENTITY.of(posting.rows).codes
    found: dict[str, tuple[Index, Ints]] = {}
    in_pool: list[tuple[Index, Ints]] = []
    for name, content in files:
        try:
            rows = format.read(posting, content)
            lines = _lines(posting, name, rows.refs)
            minor = figures.in_minor(rows.amounts, exponents[lines])
            if rows.pool_amounts is not None:
                pool_minor = figures.in_minor(rows.pool_amounts, posting.pool_exponents[lines])
                in_pool.append((lines, pool_minor))
        except (pa.ArrowException, UnicodeDecodeError) as error:
            _refuse(f"{name} cannot be read ({error})")
        for what, wanted in cells.items():
            if (same := pc.equal(rows.cells[what].fill_null(""), wanted.take(lines))).false_count:
                wrong = lines[pc.index(same, False).as_py()]
                _refuse(f"{posting.place(wrong)} has the wrong {what} in {name}")
        journals = np.asarray(rows.journals.dictionary_encode().indices, np.int64)
        first = np.unique(journals, return_index=True)[1]
        if (entity[lines] != entity[lines[first]][journals]).any():
            _refuse(f"a journal in {name} mixes entities")
        if rows.one_entity and len(pd.unique(entity[lines])) > 1:
            _refuse(f"{name} mixes entities")
        if (currency[lines] != currency[lines[first]][journals]).any():
            _refuse(f"a journal in {name} mixes currencies")
        if any(pc.equal(each, each.take(first[journals])).false_count for each in rows.of_journal):
            _refuse(f"a column that belongs to the journal differs within one in {name}")
        if any(len(pc.unique(each)) > 1 for each in rows.of_file):
            _refuse(f"a column that belongs to the file differs within {name}")
        if "currency" not in cells and len(pd.unique(currency[lines])) > 1:
            _refuse(f"{name} mixes currencies")
        sums = integers.sums_by(minor, journals, len(first))
        for each in np.flatnonzero(sums):
            gap = money.format_minor(sums[each], exponents[lines[first[each]]])
            _refuse(f"a journal in {name} is out of balance by {gap}")
        found[name] = lines, minor

    nothing = np.zeros(0, np.int64)
    lines, minor = map(np.concatenate, zip((nothing, nothing), *found.values(), strict=True))
    exported, posted = integers.sums_by(minor, lines, len(posting)), posting.minor
    for line in np.flatnonzero(exported != posted).tolist():
        theirs, ours = (
            money.format_minor(each[line], exponents[line]) for each in (exported, posted)
        )
        _refuse(f"{posting.place(line)} is {ours} in the ledger and {theirs} in the files")
    if in_pool:
        lines, minor = map(np.concatenate, zip(*in_pool, strict=True))
        wrong = integers.sums_by(minor, lines, len(posting)) != posting.pool_minor
        for line in lines[wrong[lines]].tolist():
            _refuse(f"{posting.place(line)} has the wrong pool_amount in the files")
    return {name: rows for name, (rows, _) in found.items()}


def _lines(posting: ExportLines, name: str, refs: pa.Array) -> Index:
    numbers = pc.extract_regex(refs, f"{posting.entry.id}-(?P<line>[0-9]+)")
    digits = pc.struct_field(numbers, "line").fill_null("0")
    lines: Index = posting.line_numbers.get_indexer(digits.cast(pa.int64()).to_numpy())
    if (lines < 0).any():
        _refuse(f"a row of {name} has no reference to a line of the posting {posting.entry.id}")
    return lines


def _refuse(fault: str) -> NoReturn:
    raise Refused(
        f"The files do not tie to the ledger when read back: {fault}. Nothing was exported. "
        "Check the disk, and the layout if it is your own.",
        code="export_does_not_tie",
    )
