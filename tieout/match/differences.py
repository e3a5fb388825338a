"""Compares one posting's lines with the general ledger's rows, reference by reference."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.ledger.trial_balance import to_major_units, to_units_and_decimals
from tieout.match.booked import Booked
from tieout.match.gl_extract import DECIMALS
from tieout.match.misplaced import misplacements
from tieout.match.outcomes import Difference, Fault
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.exact.records import records
from tieout_transforms.inputs.tables import ROW_NUMBER
from tieout_transforms.journal_schema import (
    INTERCOMPANY,
    NATURAL,
    dimensions_of,
    line_name,
    of_kind,
)
from tieout_transforms.problems import join_names


class PostingComparison:
    """The comparison of one posting with the general ledger.

    Its arrays have a value for each line.
    """

    def __init__(
        self, booked: Booked, rows: pd.DataFrame, calendar: Calendar, entity: str | None
    ) -> None:
        """Compares the lines with `rows`, the general ledger's rows for this posting.

        `entity` is the dimension that holds the legal entity.
        """
        self.booked, lines = booked, booked.lines
        at = pd.Index(lines.rows["line"]).get_indexer(pd.Index(rows["line"]))
        self.unknown_rows = rows[at < 0]
        order = np.flatnonzero(at >= 0)[np.argsort(at[at >= 0], kind="stable")]
        self._rows, at = rows.iloc[order], at[order]
        self._offsets = integers.offsets_of(at, len(lines))
        self.present: Mask = np.diff(self._offsets) > 0

        expected = integers.multiply(
            lines.minor, integers.powers_of_ten(DECIMALS - lines.exponents)
        )
        one, other = (
            integers.sums(self._rows[name].to_numpy(), self._offsets)
            for name in ("amount", "other_amount")
        )
        self._found = np.where(one != expected, one, other)
        times, rest = integers.divide(np.abs(self._found), np.where(expected, np.abs(expected), 1))
        same_side = (expected != 0) & ((self._found > 0) == (expected > 0))
        self._times = np.where(same_side & (rest == 0), times, 0)
        self._misplaced = misplacements(self._rows, lines, at, calendar, entity)
        wrong = ~self._coded_alike(at)
        for each in self._misplaced:
            wrong |= each.rows
        self._miscoded = np.bincount(at[wrong], minlength=len(lines)) > 0
        self.matches: Mask = self.present & (self._found == expected) & ~self._miscoded

    def _coded_alike(self, at: Index) -> Mask:
        def given(column: str) -> pa.Array:
            return pa.array(keys.text(self._rows, column)).cast(pa.string())

        alike = np.zeros(len(at), bool)
        for accounts in self.booked.accounts:
            alike |= np.asarray(pc.equal(accounts.take(at), given("account")).fill_null(False))
        currency = pc.utf8_upper(given("currency"))
        same = pc.equal(self.booked.lines.text("currency").take(at), currency).fill_null(True)
        return np.asarray(alike & np.asarray(same))

    def aspects(self, asked: Mask) -> Iterator[tuple[str, bool]]:
        """Yields each thing that may be compared, and whether it was on every row of the `asked`
        lines."""
        rows = np.repeat(asked, np.diff(self._offsets))
        if rows.any():
            yield from (("amount", True), ("account", True))
            yield from ((each.aspect, bool(each.known[rows].all())) for each in self._misplaced)

    def own_accounts(self, asked: Mask) -> set[str]:
        """Returns the accounts that the `asked` lines were exported with, other than intercompany
        and natural accounts, which other journals use too."""
        rows = self.booked.lines.rows
        lines = asked & ~of_kind(rows, *INTERCOMPANY) & NATURAL.of(rows).isna()
        return {
            n for each in self.booked.accounts for n in each.filter(lines).unique().to_pylist()
        } - {None}

    def found_in(self, entity: str) -> Mask:
        """Returns the lines that have a row which the extract itself puts in this entity's
        books."""
        there = keys.has(self._rows, "entity", entity)
        return np.asarray(integers.sums(there, self._offsets) > 0)

    def rows_of(self, lines: Mask) -> int:
        """Returns how many of the general ledger's rows are for these lines."""
        return int(np.diff(self._offsets)[lines].sum())

    def differences(self, asked: Mask) -> Iterator[tuple[Fault, Difference]]:
        """Yields a difference for each of the `asked` lines that is missing, duplicated or
        altered."""
        lines = self.booked.lines
        faulty = np.flatnonzero(asked & ~self.matches & (self.present | (lines.minor != 0)))
        sent = pc.coalesce(*(each.take(faulty) for each in self.booked.accounts)).to_pylist()
        dimensions, cells = dimensions_of(lines.rows), None
        for at, line, account in zip(faulty, records(lines.rows.iloc[faulty]), sent, strict=True):
            ref, exponent = lines.entry.reference(line["line"]), line["exponent"]
            name = line_name(line, dimensions)
            about = {"ref": ref, "pool": line["pool"], "line": name, "currency": line["currency"]}
            about |= {
                "account": account,
                "booked": money.decimal_text(line["posted_minor"], exponent),
            }
            told = (
                f"{ref} (pool {line['pool']}, {name}) is booked as {line['currency']} "
                f"{money.format_minor(line['posted_minor'], exponent)} in {account}"
            )
            if not self.present[at]:
                yield "missing", Difference(**about, message=f"{told}, and the extract lacks it.")
                continue
            cells = cells or records(self._rows[["account", "currency", ROW_NUMBER]])
            rows = cells[own := slice(*self._offsets[at : at + 2])]
            found = to_units_and_decimals(to_major_units(self._found[at], DECIMALS), exponent)
            accounts = list(dict.fromkeys(row["account"] or "no account" for row in rows))
            codes = dict.fromkeys(row["currency"] for row in rows if row["currency"])
            repeated = self._times[at] >= 2 and not self._miscoded[at]
            has = (
                f"it {self._times[at]} times"
                if repeated
                else (f"{' '.join([*codes, money.format_minor(*found)])} in {join_names(accounts)}")
            )
            has += "".join(each.said(own) for each in self._misplaced)
            yield (
                "duplicated" if repeated else "altered",
                Difference(
                    **about,
                    found=money.decimal_text(*found),
                    found_accounts=accounts,
                    rows=(numbers := [row[ROW_NUMBER] for row in rows]),
                    message=f"{told}, and the extract has {has} ({_places(numbers)}).",
                ),
            )


def unknown(rows: pd.DataFrame) -> Iterator[tuple[Fault, Difference]]:
    """Yields a difference for each reference that is no line of the ledger."""
    words = "is no line of this ledger. It may come from a copy of the project, or from another one"
    return _differences_by_reference("unknown", rows, words)


def dated_in_wrong_period(
    rows: pd.DataFrame, booked_in: str, period: str
) -> Iterator[tuple[Fault, Difference]]:
    """Yields a difference for each reference that is dated in the period, but booked in another."""
    return _differences_by_reference(
        "altered", rows, f"is dated in {period}, though it is booked in {booked_in}"
    )


def unreferenced(rows: pd.DataFrame) -> Iterator[tuple[Fault, Difference]]:
    """Yields a difference for each of Tieout's accounts in which other people's entries do not
    cancel."""
    for account, own in rows.groupby("account", observed=True):
        if amount := sum(own["amount"].tolist()):
            found, numbers = (
                to_units_and_decimals(to_major_units(amount, DECIMALS), 0),
                own[ROW_NUMBER].tolist(),
            )
            message = (
                f"The account {account!s} has {money.format_minor(*found)} with no reference of "
                f"Tieout's ({_places(numbers)}). Only Tieout should post there: take it out of the "
                "account, or leave such rows out with ignore_rows."
            )
            yield (
                "unreferenced",
                Difference(
                    ref="",
                    account=str(account),
                    found=money.decimal_text(*found),
                    found_accounts=[str(account)],
                    rows=numbers,
                    message=message,
                ),
            )


def _differences_by_reference(
    fault: Fault, rows: pd.DataFrame, words: str
) -> Iterator[tuple[Fault, Difference]]:
    by_ref: dict[str, list[dict[str, object]]] = {}
    for row in records(rows):
        by_ref.setdefault(f"{row['posting']}-{row['line']}", []).append(row)
    for ref, own in by_ref.items():
        found = to_units_and_decimals(
            to_major_units(sum(int(str(row["amount"])) for row in own), DECIMALS), 0
        )
        numbers = [int(str(row[ROW_NUMBER])) for row in own]
        yield (
            fault,
            Difference(
                ref=ref,
                found=money.decimal_text(*found),
                found_accounts=list(dict.fromkeys(str(row["account"] or "") for row in own)),
                rows=numbers,
                message=(
                    f"{ref} ({_places(numbers)}) has {money.format_minor(*found)}, and {words}."
                ),
            ),
        )


def _places(rows: list[int]) -> str:
    return f"row{'s' * (len(rows) > 1)} {join_names(list(map(str, rows)))}"
