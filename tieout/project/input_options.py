"""The settings of one input, under `[inputs]` or `[drivers]` in the project file."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    field_validator,
    model_validator,
)

from tieout.project.addresses import display_address
from tieout.project.query_text import checked_query, for_evidence, takes_period
from tieout_transforms.config.settings import PLACEHOLDER
from tieout_transforms.options import ONE_OR_MANY, Encoding, Key, Options, Patterns, Period

DateOrder = Literal["DMY", "MDY", "YMD"]
OneOrMany = Annotated[tuple[str, ...], ONE_OR_MANY]
PERIOD_PLACEHOLDER = re.compile(r"(?<!\$)\{(period|year|month)\}")


ByHeader = Annotated[dict[str, str], Field(min_length=1)]


class Split(Options):
    """One column whose paths, such as "Total/North/Leeds", give the dimensions in order."""

    column: str = Field(min_length=1)
    """The header of the column of paths."""
    separator: str = Field(default="/", min_length=1)
    """What stands between the levels of a path."""
    root: str | None = None
    """The name of the top level, if the paths begin with one."""


class InputOptions(Options):
    """Where an input is, and how to read it where its files cannot say."""

    path: str = Field(default="", repr=False)
    """A file, a folder or a glob, on disk or in an object store.

    `{period}`, or `{year}` and `{month}`, stand for each file's period.
    """
    url: str | None = Field(default=None, repr=False)
    """In place of a path, the SQLAlchemy address of the database that `query` is run on."""
    query: Annotated[str, AfterValidator(checked_query)] | None = None
    """The SQL query that gives the rows. `:period` stands for the period."""
    delta: str | None = Field(default=None, repr=False)
    """In place of a path, a Delta table, on disk or in an object store."""
    ready: str | None = None
    """The name of a file, such as "_SUCCESS", without which the path's files have not arrived."""
    sheet: str | None = None
    """The name of the workbook's sheet to read."""
    columns: dict[str, str | Annotated[int, Field(ge=1, le=16_384, strict=True)]] = Field(
        default={}
    )
    """The header or the position of each of Tieout's columns that the file calls something else."""
    header_rows: int = Field(default=1, ge=1, le=5, strict=True)
    """How many rows the header has. An upper cell also heads the empty ones to its right."""
    aggregate: Literal["sum", "count", "mean", "last"] | None = None
    """How a file's rows with one key and period become one."""
    constants: dict[str, Key] = Field(default={})
    """The value that every row has, for each of Tieout's columns that the file lacks."""
    split: Split | None = None
    """One column whose paths, such as `Total/North/Leeds`, give the dimensions."""
    keep_columns: OneOrMany = ()
    """Headers of further columns, for the project's own suites and sites."""
    ignore_columns: OneOrMany = ()
    """Headers of columns that look as if they affect the figures, and do not."""
    ignore_titles: OneOrMany = ()
    """Patterns of titles and headers whose period, currency or scale is not the figures'."""
    ignore_rows: Annotated[tuple[str | ByHeader, ...], ONE_OR_MANY] = ()
    """Patterns of text cells whose rows are left out. A table gives each pattern's column."""
    ends_at: str | None = Field(default=None, min_length=1)
    """The text of the cell whose row ends the table. Rows below it are skipped."""
    fill_down: OneOrMany = ()
    """Columns whose empty cells mean the key above them, as in a grouped report."""
    encoding: Encoding = "utf-8"
    """The encoding of a text file, such as `"cp1252"`. It is never guessed."""
    quoted: bool | None = None
    """False if the quotation marks in a text file are only text, as in `24" screen`."""
    scale: Decimal | None = None
    """What the amounts are multiplied by: 1000 for a file in thousands."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    date_order: DateOrder | None = None
    """The order of day, month and year, where the dates do not show it."""
    period: Period | None = None
    """The one period that the files are for."""
    pool: Key | None = None
    """The one pool that the files are for."""
    not_totals: OneOrMany = ()
    """Real keys that read like a total row's label, or whose amount is a sum by chance."""
    max_rows: int = Field(default=50_000_000, gt=0)
    """The most rows that one period may have."""

    figures: Literal["movement", "year_to_date"] | None = None
    """Whether the pools' amounts are the period's own, or balances since the year began."""
    one_table: bool = False
    """Whether an extract's files are parts of one table, even if rows in them look alike."""
    dormant: OneOrMany = ()
    """Patterns of files whose figures may be just those of the period before."""
    round_totals: bool = False
    """Whether to round a pool that comes to fractions of a minor unit. Halves go away from zero."""
    reverse_sign: bool = False
    """Whether the pools' file shows costs as negative."""
    credits: Literal["positive", "negative"] | None = None
    """Whether an ordinary credit is written as a positive or a negative number."""
    accounts: dict[str, OneOrMany] = Field(default={})
    """For a trial balance, each pool's patterns of accounts."""
    account_format: str | None = None
    """The parts of a string that holds both the account and dimensions, such as
    `"{unit}-{account}"`."""
    ignore_accounts: OneOrMany = ()
    """Patterns of accounts that belong to no pool, and so need no warning."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, entry: object) -> object:
        return {"path": entry} if isinstance(entry, str) else entry

    @field_validator("path")
    @classmethod
    def _placeholders_name_a_month(cls, path: str) -> str:
        names = set(PERIOD_PLACEHOLDER.findall(path))
        if names and "period" not in names and names != {"year", "month"}:
            raise ValueError("use {year} and {month} together, or {period}")
        return path

    @field_validator("delta")
    @classmethod
    def _one_table(cls, delta: str | None) -> str | None:
        if delta and ("*" in delta or PERIOD_PLACEHOLDER.search(delta)):
            raise ValueError("name the table's own folder, with no * or {period}")
        return delta

    @field_validator("ready")
    @classmethod
    def _one_name(cls, ready: str | None) -> str | None:
        if ready is not None and (not ready.strip(". ") or re.search(r"[/\\*?]|\$\{", ready)):
            raise ValueError('write one file\'s name, such as "_SUCCESS", with no folder or *')
        return ready

    @field_validator("scale")
    @classmethod
    def _power_of_ten(cls, scale: Decimal) -> Decimal:
        if scale.normalize().as_tuple()[:2] != (0, (1,)) or not -6 <= scale.adjusted() <= 12:
            raise ValueError("write a power of ten, such as 1000 for thousands or 0.01 for cents")
        return scale.normalize()

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        ways = sum(map(bool, (self.path, self.delta, self.query)))
        if bool(self.url) != bool(self.query) or ways != 1:
            raise ValueError("give either `path`, or `url` and `query`, or `delta`")
        if self.ready and not self.path:
            raise ValueError("`ready` is for the files of a `path`; remove it")
        if PERIOD_PLACEHOLDER.search(self.ready or "") and not names_its_month(self.path):
            raise ValueError("`ready` can name the period only if `path` does")
        if self.delta and (self.fill_down or self.ends_at or self.header_rows > 1):
            raise ValueError(
                "a Delta table's rows have no order; remove `fill_down`, `ends_at` and "
                "`header_rows`"
            )
        if self.period and self.takes_period:
            raise ValueError("the query already has :period; remove `period`")
        if self.period and names_its_month(self.path):
            raise ValueError("the path already names each file's month; remove `period`")
        if ("debit" in self.columns) != ("credit" in self.columns):
            raise ValueError("name both `debit` and `credit` in `columns`, or neither")
        if "debit" in self.columns and "total" in self.columns:
            raise ValueError("name either `total`, or `debit` and `credit`, in `columns`")
        if "debit" in self.columns and "side" in self.columns:
            raise ValueError("name either `side`, or `debit` and `credit`, in `columns`")
        positions = [place for place in self.columns.values() if isinstance(place, int)]
        if len(set(positions)) < len(positions):
            raise ValueError("two entries of `columns` have the same position; correct one")
        if self.ignore_accounts and not self.accounts:
            raise ValueError("`ignore_accounts` needs `accounts`, each pool's patterns")
        if self.account_format is not None:
            names = PLACEHOLDER.findall(self.account_format)
            if not self.accounts:
                raise ValueError("`account_format` needs `accounts`, each pool's patterns")
            if "account" not in names or len(set(names)) < len(names):
                raise ValueError(
                    "write {account} and each dimension once in `account_format`, as in "
                    '"{unit}-{account}"'
                )
            if "}{" in self.account_format:
                raise ValueError(
                    "write what stands between the parts of `account_format`, such as a hyphen"
                )
        return self

    @property
    def takes_period(self) -> bool:
        return takes_period(self.query or "")

    def named(self, key: str) -> str:
        """Names the input for a message, without any credential.

        `key` is the input's name, such as "pools".
        """
        return f"the query of {key}" if self.query else display_address(self.delta or self.path)

    def for_record(self) -> dict[str, Any]:
        """Returns the settings that differ from the defaults, as plain data, without any
        credential."""
        stated = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"path", "url", "query", "delta"}
        )
        if self.url and self.query:
            return {"url": display_address(self.url), "query": for_evidence(self.query), **stated}
        return {
            "delta" if self.delta else "path": display_address(self.delta or self.path),
            **stated,
        }

    def at(self, path: str) -> Self:
        """Returns the same settings, for other files."""
        replaced = dict.fromkeys(("url", "query", "delta", "ready"))
        return self.model_copy(update={"path": path, **replaced})


def names_its_month(path: str) -> bool:
    return bool(re.search(r"(?<!\$)\{(period|month)\}", path))


class DriverSettings(Options):
    """The settings that every entry of `[drivers]` has."""

    label: str | None = None
    """What it counts, for sentences such as "123 of 1,694 heads". By default, its name."""
    window: Annotated[int, Field(ge=1, le=120, strict=True)] | Literal["year"] | None = None
    """How many periods are added up, or `"year"` for the fiscal year so far."""
    lag: int = Field(default=0, ge=0, le=120, strict=True)
    """How many periods back the window ends."""
    negative: Literal["refuse", "zero"] = "refuse"
    """Whether a unit's negative figure refuses the close, or counts as zero."""

    @property
    def has_window(self) -> bool:
        return bool(self.window or self.lag)


class DriverOptions(DriverSettings, InputOptions):
    """An entry of `[drivers]` that is read from a table of its own."""

    max_age: int = Field(default=12, ge=0, strict=True)
    """How many periods old its rows may be."""
    sum_to: Literal["off"] | None = None
    """Set to `"off"` if the driver's percentages need not come to 100."""


class LedgerDriverOptions(DriverSettings):
    """An entry of `[drivers]` that is each unit's movement on some accounts of the trial
    balance."""

    accounts: Annotated[Patterns, Field(min_length=1)]
    """Patterns of the natural accounts, such as `["4*"]`."""
    reverse_sign: StrictBool = False
    """Whether credits count as positive, as they must for revenue."""


def _driver_from(entry: object) -> DriverOptions | LedgerDriverOptions:
    from_ledger = isinstance(entry, dict) and "accounts" in entry and "path" not in entry
    return (LedgerDriverOptions if from_ledger else DriverOptions).model_validate(entry)


AnyDriver = Annotated[DriverOptions | LedgerDriverOptions, BeforeValidator(_driver_from)]


class GLExtractOptions(InputOptions):
    """`[inputs.general_ledger]`: how to read the file that `match` is given."""

    path: str = "general ledger"
