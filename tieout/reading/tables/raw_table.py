"""A file's cells before any is interpreted: what every format is loaded into."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tieout.reading.cells.columns import Column, Positions
from tieout.reading.tables.header import Header
from tieout_transforms.problems import Problem


@dataclass
class RawTable:
    """A file's cells as they were loaded, with their row numbers and the header."""

    label: str
    """The file as messages name it, with its sheet where the workbook has several."""
    header: Header
    rows: Positions
    """Each row's number, as a person finds it."""
    columns: dict[str, Column]
    """The cells of the columns that are read, by Tieout's name for each."""
    others: dict[int, Column] = field(default_factory=dict)
    """By position, the further columns that may bear on the figures. An extract has them all."""
    letters: dict[str, str] = field(default_factory=dict)
    """A workbook's letter for each of our columns."""
    misaligned: dict[int, str] = field(default_factory=dict)
    """By position, why a row's cells seem not to be under their headers."""
    warnings: dict[int, Problem] = field(default_factory=dict)
    """By position, a warning about a row, which is given if the row is used."""
    headings: Sequence[int] = ()
    """The positions of rows that are known to be headings or titles."""
    balances: Sequence[int] = ()
    """The positions of rows that are known to be opening or closing balances of no account."""
    notes: list[Problem] = field(default_factory=list)
    """Warnings about the whole file."""
    favours_point: bool = True
    """Whether the format suggests a decimal point for `1.234`, where three decimals are usual."""
    formatted_decimals: int = 0
    """The most decimals that a workbook's number formats show in our columns."""
    other_dates: Sequence[object] = ()
    """Period cells of rows that were not loaded: they may show the order of day and month."""
