"""`[export]` in the project file."""

import codecs
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    ValidationError,
    field_validator,
    model_validator,
)

from tieout.month_names import ENGLISH_MONTHS
from tieout.project.vendor_layouts import ENTITY_COLUMNS, PERIOD_COLUMNS, VENDORS
from tieout_transforms.config.settings import PLACEHOLDER, Account
from tieout_transforms.exact import keys
from tieout_transforms.options import Encoding, Options, Period, unknown_name

GENERIC = ("csv", "parquet", "beancount")
AMOUNTS = ("amount", "debit", "credit")
NUMBERING = ("journal", "narration", "row", "line")
"""The placeholders that a line gets only once it has a place in a file."""

# A reversal has values of its own for these, whatever its original had.
_OWN = {*AMOUNTS, *NUMBERING, "ref", "description", "date", "posting", "pool_amount"}
_CONTEXT = {"period", "booked_in", "posting_period", "corrects", "currency", "pool_currency"}

_CURRENCY = re.compile(
    r"(?i)^\W*(transaction\W?)?(currency|curr?|ccy|währung|devise|waers)(\W?(code|id|name))?\W*$"
)
_DATE_PART = re.compile("yyyy|yy|mmm|mm|dd")


class Layout(Options):
    """The columns, formats and limits of a general ledger's import file."""

    columns: dict[str, str]
    """Each header, in order, with the template of its cells.

    They need `{ref}`, `{account}`, and `{amount}` or both `{debit}` and `{credit}`.
    """
    date_format: str = "yyyy-mm-dd"
    """How dates are written, with `dd`, `mm` or `mmm`, and `yyyy` or `yy`."""
    delimiter: Literal[",", ";", "\t", "|"] = ","
    """What separates the cells."""
    decimal: Literal[".", ","] = "."
    """The decimal mark."""
    header: StrictBool = True
    """Whether a file starts with a row of the headers."""
    encoding: Annotated[Encoding, AfterValidator(lambda name: codecs.lookup(name).name)] = "utf-8"
    """The file's encoding, such as `"cp1252"` or `"utf-8-sig"`."""
    journal_lines: int | None = Field(default=None, ge=2)
    """The most lines in a journal."""
    file_lines: int | None = Field(default=None, ge=3)
    """The most lines in a file, including its header."""
    digits: int | None = Field(default=None, ge=1, le=18)
    """The most digits that an amount may have before the decimal mark."""
    decimals: int | None = Field(default=None, ge=0, le=4)
    """The most decimals that an amount may have."""
    max_length: dict[str, Annotated[int, Field(ge=1)]] = Field(default={})
    """The most characters in a cell, by header."""
    journal_columns: list[str] = Field(default=[])
    """Headers whose cell is the same on every row of a journal."""
    first_row_only: StrictBool = False
    """Whether `journal_columns` are left empty on the other rows of a journal."""
    file_columns: list[str] = Field(default=[])
    """Headers whose cell is the same on every row of a file."""
    accounts: dict[str, Account] = Field(default={})
    """Maps one of the project's accounts, or a pattern, to the general ledger's account."""
    entities: dict[str, str] = Field(default={})
    """Maps a legal entity to the general ledger's name for it."""
    currencies: dict[str, str] = Field(default={})
    """Maps a currency's code to the general ledger's name for it."""
    periods: dict[Period, str] = Field(default={})
    """Maps a period to the general ledger's name for it, which `{posting_period}` gives."""
    by_date: StrictBool = False
    """Whether an adjustment period may go out by its date, into the period whose days it shares."""
    formerly: dict[str, str] = Field(default={})
    """Maps a dimension to the name that it had in postings made before it was renamed."""
    defaults: dict[str, str] = Field(default={})
    """Maps a dimension, or `name`, to the value for a line that has none."""

    @field_validator("date_format")
    @classmethod
    def _names_a_day(cls, given: str) -> str:
        parts = sorted(part[0] for part in _DATE_PART.findall(given))
        if parts != ["d", "m", "y"] or re.search(r"[^-/. ,]", _DATE_PART.sub("", given)):
            raise ValueError(
                f'{given!r} is not a date format; use dd, mm or mmm, and yyyy or yy: "dd mmm yyyy"'
            )
        return given

    @model_validator(mode="after")
    def _can_be_tied(self) -> Self:
        for field in ("ref", "account"):
            if not self.headers_with(field):
                raise ValueError(f"no column has {{{field}}}, which every line needs; add it")
        for field in AMOUNTS:
            for header in self.headers_with(field):
                if self.columns[header] != f"{{{field}}}":
                    raise ValueError(f"{header!r} must hold {{{field}}} and nothing else")
        for header in self.headers_with("account")[:1]:
            if header in self.headers_with(*NUMBERING):
                raise ValueError(
                    f"{header!r} holds the account, so it cannot also hold "
                    "{journal}, {narration}, {row} or {line}; give them another column"
                )
        signed, debit, credit = (bool(self.headers_with(field)) for field in AMOUNTS)
        if debit != credit or not (signed or debit):
            raise ValueError("give a column to {amount}, or one each to {debit} and {credit}")
        for key in ("max_length", "journal_columns", "file_columns"):
            for header in set(getattr(self, key)) - self.columns.keys():
                raise ValueError(f"{key}: {unknown_name('column', header, self.columns)}")
        if len(set(self.currencies.values())) < len(self.currencies):
            raise ValueError("currencies: two have the same name; give each its own")
        if self.first_row_only and not self.journal_columns:
            raise ValueError("first_row_only needs the journal's own headers in journal_columns")
        return self

    def headers_with(self, *fields: str) -> list[str]:
        marks = [f"{{{each}}}" for each in fields]
        return [h for h, template in self.columns.items() if any(map(template.__contains__, marks))]

    @property
    def shared_headers(self) -> list[str]:
        """The headers that belong to the journal or the file, and not to the line."""
        return [each for each in self.columns if each in self.journal_columns + self.file_columns]

    @property
    def once_headers(self) -> list[str]:
        """The headers that are filled only on the first row of each journal."""
        once = self.journal_columns if self.first_row_only else []
        return [each for each in once if each not in self.file_columns]

    @property
    def opening_header(self) -> str | None:
        """One of `once_headers` that is never empty on a first row, and so shows where a journal
        starts."""
        filled = self.headers_with("journal", "narration", "date")
        return next((each for each in self.once_headers if each in filled), None)

    @property
    def coding_headers(self) -> list[str]:
        """The headers that say where an amount belongs: accounts, dimensions and fixed text.

        The others only give the amount, or number, date or describe the row.
        """

        def codes(template: str) -> bool:
            names = set(PLACEHOLDER.findall(template))
            labels = names & _OWN or PLACEHOLDER.fullmatch(template)
            return not (labels and names <= _OWN | _CONTEXT)

        return [header for header, template in self.columns.items() if codes(template)]

    @property
    def currency_header(self) -> str | None:
        """The header of the column that holds the currency and nothing else."""
        return self.header_of("currency")

    @property
    def fixed_currency(self) -> tuple[str, str] | None:
        """The header and the text of a column of currencies that says the same for every line."""
        named = ((h, text) for h, text in self.columns.items() if _CURRENCY.search(h))
        found = next((each for each in named if each[1] and "{" not in each[1]), None)
        return None if self.currency_header else found

    @property
    def carries_period(self) -> bool:
        """Whether a column tells the general ledger which period a journal is for."""
        return bool(self.headers_with("posting_period") or self.header_of("booked_in"))

    @property
    def mixes_entities(self) -> bool:
        """Whether its columns tell the general ledger whose books each journal of a file is for."""
        return bool(self.currency_header and self.header_of("legal_entity"))

    def header_of(self, field: str) -> str | None:
        """Returns the first column that holds the placeholder and nothing else."""
        return next((name for name, each in self.columns.items() if each == f"{{{field}}}"), None)

    def account(self, ours: str) -> str:
        """Returns the general ledger's account: an exact entry in `accounts`, or else the first
        pattern that fits, or else the account itself."""
        fitting = (theirs for each, theirs in self.accounts.items() if keys.matches(ours, [each]))
        return self.accounts.get(ours) or next(fitting, ours)

    def entity(self, ours: str) -> str:
        return self.entities.get(ours, ours)

    def currency(self, code: str) -> str:
        return self.currencies.get(code, code)

    def lacks(self, text: str) -> list[str]:
        """Returns the characters of `text` that the encoding cannot write faithfully."""
        code = self.encoding
        return sorted(c for c in set(text) if c.encode(code, "ignore").decode(code, "ignore") != c)

    def written(self, day: date) -> str:
        parts = {
            "yyyy": f"{day.year:04d}",
            "yy": f"{day.year % 100:02d}",
            "mmm": ENGLISH_MONTHS[day.month - 1][:3],
            "mm": f"{day.month:02d}",
            "dd": f"{day.day:02d}",
        }
        return _DATE_PART.sub(lambda found: parts[found[0]], self.date_format)


class BeancountOptions(Options):
    open_accounts: StrictBool = True
    """Whether the files open their accounts. Set it to false if your own books do."""


class ExportOptions(Options):
    layouts: dict[str, Layout] = Field(default={})
    """The project's own layouts, and its changes to built-in ones, by name."""
    beancount: BeancountOptions = Field(default_factory=BeancountOptions)
    """Options of the Beancount format."""

    @field_validator("layouts", mode="before")
    @classmethod
    def _over_built_in(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name in given:
            # The name becomes part of a file's.
            if name in GENERIC or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
                raise ValueError(
                    f"{name!r} cannot name a layout; use up to 40 small letters, digits, - and _, "
                    f"and none of {', '.join(GENERIC)}"
                )
        return {name: _merged(_built_in(name, own), own) for name, own in given.items()}

    @property
    def formats(self) -> list[str]:
        return list(dict.fromkeys([*GENERIC, *VENDORS, *self.layouts]))

    @property
    def entity_names(self) -> set[tuple[str, str]]:
        """Each pair of an entity and a name that a layout gives it."""
        return {pair for each in self.layouts.values() for pair in each.entities.items()}

    @property
    def currency_codes(self) -> dict[str, str]:
        """Maps each name that a layout gives a currency to its code."""
        return {n: code for each in self.layouts.values() for code, n in each.currencies.items()}

    def layout(
        self, name: str, has_entities: bool = False, adjustments: Collection[str] = ()
    ) -> Layout | None:
        """Returns a format's layout, or None for a generic format.

        A vendor's columns for the entity and the period are filled in if the project has entities,
        or if `adjustments` names any periods.
        """
        if name in GENERIC:
            return None
        layout = self.layouts.get(name) or Layout.model_validate(VENDORS[name])
        columns, shared = dict(layout.columns), layout.journal_columns
        if has_entities and (header := ENTITY_COLUMNS.get(name)) and not columns[header]:
            columns[header] = "{legal_entity}"
        header = PERIOD_COLUMNS.get(name)
        if (
            header
            and header not in columns
            and (layout.periods or (adjustments and not layout.by_date))
        ):
            columns[header], shared = "{posting_period}", [*shared, header]
        periods = {each: each for each in adjustments} | layout.periods
        return layout.model_copy(
            update={"columns": columns, "journal_columns": shared, "periods": periods}
        )


def _built_in(name: str, own: Any) -> Any:
    """Returns the built-in layout that a project's layout changes, if any.

    A complete layout called `intacct` stands alone, since that name was once free.
    """
    with suppress(ValidationError):
        if name == "intacct" and Layout.model_validate(own):
            return None
    return VENDORS.get(name)


def _merged(built_in: Any, own: Any) -> Any:
    if not (isinstance(built_in, dict) and isinstance(own, dict)):
        return own
    return built_in | {key: _merged(built_in.get(key), value) for key, value in own.items()}
