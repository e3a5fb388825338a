"""One entry of `[inputs]` in the project file."""

import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tieout_transforms.options import Period

DateOrder = Literal["DMY", "MDY", "YMD"]


class Source(BaseModel):
    """Where an input is, and whatever its files cannot say for themselves."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str = Field(min_length=1)
    """A file, a folder or a glob. `{period}`, or `{year}` and `{month}`, name each file's month."""
    sheet: str | None = None
    columns: dict[str, str] = {}
    """The file's header for each of our columns that it calls something else."""
    ignore_columns: tuple[str, ...] = ()
    """Headers that look like one of our columns and are not."""
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    period: Period | None = None
    """The one month that the files are for."""
    not_totals: tuple[str, ...] = ()
    """Real keys that read like a total row's label."""
    max_rows: int = Field(default=50_000_000, gt=0)
    """The most rows that one period may have."""

    reverse_sign: bool = False
    """The file shows costs as negative."""
    credits: Literal["positive", "negative"] | None = None
    """How an ordinary credit is written in the `credit` column."""
    accounts: dict[str, tuple[str, ...]] = {}
    """For a general-ledger extract: each pool's patterns on the account string."""
    ignore_accounts: tuple[str, ...] = ()
    """Patterns of accounts that belong to no pool, and so need no warning."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, entry: object) -> object:
        return {"path": entry} if isinstance(entry, str) else entry

    @field_validator("ignore_columns", "not_totals", "ignore_accounts", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @field_validator("accounts", mode="before")
    @classmethod
    def _one_pattern_or_many(cls, accounts: object) -> object:
        if not isinstance(accounts, dict):
            return accounts
        return {pool: (p,) if isinstance(p, str) else p for pool, p in accounts.items()}

    @field_validator("path")
    @classmethod
    def _placeholders_name_a_month(cls, path: str) -> str:
        if "://" in path:
            raise ValueError(f"{path!r} is not a local path; copy or mount the files first")
        names = set(re.findall(r"\{(period|year|month)\}", path))
        if names and "period" not in names and names != {"year", "month"}:
            raise ValueError("use {year} and {month} together, or {period}")
        return path

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(
                f'{encoding!r} is not an encoding; the usual ones are "utf-8", "cp1252" and '
                '"utf-16"'
            ) from None
        return encoding

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.period and self.names_its_month:
            raise ValueError("the path already names each file's month; remove `period`")
        if ("debit" in self.columns) != ("credit" in self.columns):
            raise ValueError("name both `debit` and `credit` in `columns`, or neither")
        if "debit" in self.columns and "total" in self.columns:
            raise ValueError("name either `total`, or `debit` and `credit`, in `columns`")
        if self.credits and "credit" not in self.columns:
            raise ValueError("`credits` needs `debit` and `credit` in `columns`")
        if self.ignore_accounts and not self.accounts:
            raise ValueError("`ignore_accounts` needs `accounts`, each pool's patterns")
        return self

    @property
    def names_its_month(self) -> bool:
        return "{period}" in self.path or "{month}" in self.path
