"""The exchange rate that a close used between two currencies, and the rows that gave it."""

from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from typing import Literal

from tieout.ledger.trial_balance import file_hash_of
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.rates import Rates
from tieout_transforms.inputs.tables import MERGED, ROW_NUMBER, SOURCE_FILE

_SHOWN = Context(prec=12)


@dataclass(frozen=True)
class Quote:
    """A row of the rates: `per` of `base` buy `rate` of `quoted`."""

    base: str
    quoted: str
    rate: str
    file: str
    row: int
    sha256: str | None
    per: str = "1"
    merged: str | None = None
    """For a rate that `aggregate` made from several rows, a sentence that says which."""

    @property
    def place(self) -> str:
        return f"{self.file}, {self.merged or f'row {self.row}'}"

    @property
    def words(self) -> str:
        return f"{self.per} {self.base} = {self.rate} {self.quoted}"


@dataclass(frozen=True)
class RateUse:
    """The rate that was used between two currencies."""

    value: Fraction
    kind: Literal["direct", "inverse", "cross"]
    through: str | None
    quotes: tuple[Quote, ...]

    @property
    def figure(self) -> str:
        """The rate to twelve significant digits."""
        return f"{_SHOWN.divide(*self.value.as_integer_ratio()):f}"

    @property
    def display(self) -> str:
        return self.figure if Fraction(self.figure) == self.value else f"about {self.figure}"

    @property
    def how(self) -> str:
        return f"cross through {self.through}" if self.through else self.kind

    @property
    def places(self) -> str:
        return "; ".join(each.place for each in self.quotes)


class PeriodRates:
    """The exchange rates that one close read."""

    def __init__(self, inputs: Inputs) -> None:
        self._rates = Rates(inputs.rows("rates", ()))
        self._files = inputs.tables["rates"].files if "rates" in inputs.tables else {}

    def has(self, one: str, other: str) -> bool:
        """Returns whether they give just one rate from one currency to another."""
        return len(self._rates.between(one, other)) == 1

    def used(self, one: str, other: str) -> RateUse | None:
        """Returns the rate from one currency to another, or None if they are the same."""
        if one == other:
            return None
        rate = self._rates.between(one, other)[0]
        quotes = tuple(
            Quote(
                row["from"].upper(),
                row["to"].upper(),
                f"{Decimal(str(row['rate'])):f}".removesuffix(".0"),
                row[SOURCE_FILE],
                row[ROW_NUMBER],
                file_hash_of(row[SOURCE_FILE], self._files),
                f"{self._rates.per(at):f}",
                row[MERGED] if isinstance(row.get(MERGED), str) else None,
            )
            for at, row in zip(
                rate.rows, self._rates.rows.iloc[list(rate.rows)].to_dict("records"), strict=True
            )
        )
        if rate.through:
            return RateUse(rate.value, "cross", rate.through, quotes)
        return RateUse(rate.value, "direct" if quotes[0].base == one else "inverse", None, quotes)
