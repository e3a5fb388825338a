"""The workbook's two tables of final charges: units by pools, and natural accounts by units."""

import numpy as np
import pandas as pd

from tieout.explain.by_account import account_labels, lines_by_account, standing_cells
from tieout.report.bars import counts_as_charge
from tieout.report.by_currency import summed_by
from tieout.report.by_unit import unit_names
from tieout.report.sheets import Column, Sheets, amounts
from tieout.report.subject import Subject
from tieout.report.unit_keys import UnitKeys
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import records
from tieout_transforms.journal_schema import RECEIVED_BY, in_local_currency

_MOST_COLUMNS = 250
"""With more, a table has a row for each pair, from which a pivot table can be made."""


def write_cross_tables(sheets: Sheets, subject: Subject, journal: pd.DataFrame) -> None:
    told, own = UnitKeys.of(subject, [journal]), in_local_currency(journal)
    charges = _with_units(own[counts_as_charge(own)], told)
    unit = told.columns[-1].capitalize()
    _table(sheets, "Units by pools", charges, (unit, "unit"), ("Pool", "pool"))
    if (cells := standing_cells(subject.standing, journal)) is not None:
        rows = lines_by_account(journal, cells)
        rows = _with_units(rows[RECEIVED_BY.of(rows).isna()], told)
        _table(sheets, "Accounts by units", rows, ("Account", "account"), (unit, "unit"))


def _with_units(rows: pd.DataFrame, told: UnitKeys) -> pd.DataFrame:
    """Returns the charges that are not zero, each with the labels of its `unit` and `account`."""
    rows = rows[rows["posted_minor"] != 0].reset_index(drop=True)
    first, unit = keys.group_rows(rows, told.columns)
    names = unit_names(rows, told.columns)[first]
    labels = [
        told.words(row, name if isinstance(name, str) else None)
        for row, name in zip(records(rows[told.columns].take(first)), names, strict=True)
    ]
    own = rows[["pool", "currency", "exponent", "posted_minor"]]
    return own.assign(unit=pd.Categorical(labels).take(unit), account=account_labels(rows))


def _table(
    sheets: Sheets, name: str, charges: pd.DataFrame, down: tuple[str, str], across: tuple[str, str]
) -> None:
    """Writes the sums of the charges. `down` and `across` each give a title and a column."""
    about = ["currency", "exponent", down[1]]
    cells = summed_by(charges[[*about, across[1]]], {"minor": charges["posted_minor"].to_numpy()})
    heading = [f"Final charges: {name.lower()}", "Each is in the currency of its own entity."]
    titles = keys.union([keys.distinct(cells, across[1])])
    if len(titles) > _MOST_COLUMNS:
        texts = [
            Column(title, 28, cells[column])
            for title, column in (down, across, ("Currency", "currency"))
        ]
        sheets.table(name, [*texts, amounts("Amount", cells["minor"], cells["exponent"])], heading)
        return
    rows = summed_by(cells[about].reset_index(drop=True), {"minor": cells["minor"].to_numpy()})
    row = np.searchsorted(rows.index, np.arange(len(cells)), "right") - 1
    table = np.zeros((len(rows), len(titles)), cells["minor"].to_numpy().dtype)
    table[row, keys.codes_in(keys.text(cells, across[1]), titles)] = cells["minor"]
    columns = [Column(down[0], 28, rows[down[1]]), Column("Currency", 11, rows["currency"])]
    columns += [
        amounts(title, own, rows["exponent"], given=own != 0)
        for title, own in zip(titles, table.T, strict=True)
    ]
    sheets.table(name, [*columns, amounts("Total", rows["minor"], rows["exponent"])], heading)
