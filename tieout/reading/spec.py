"""What is known of an input before any file is opened: its columns and its settings."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

from tieout.project.input_options import InputOptions, LedgerDriverOptions
from tieout.reading.text import as_setting, cleaned, folded
from tieout_transforms.calendar import MONTHS, Calendar
from tieout_transforms.config.settings import PLACEHOLDER, Settings
from tieout_transforms.inputs.roles import Columns, roles
from tieout_transforms.problems import UsageError, join_names

_MONEY = ("amount", "total", "debit", "credit", "min", "max")
_FOR_POOLS = ("accounts", "reverse_sign", "figures", "dormant", "round_totals")
_INTERNAL = re.compile(
    r"(_|source_).*|name|kind|exponent|amount|total|variance|fixed|.*_(minor|micro)|"
)


@dataclass(frozen=True)
class EntityNames:
    """The project's legal entities, and the names by which a file may know them."""

    dimension: str
    currencies: Mapping[str, str]
    """Each entity's currency, by its name."""
    exported_as: Collection[tuple[str, str]]
    """Each pair of an entity and a name that an export layout gives it."""

    @classmethod
    def of(cls, settings: Settings, exported_as: Collection[tuple[str, str]] = ()) -> Self | None:
        if (entities := settings.entities) is None:
            return None
        return cls(entities.dimension, entities.currencies, exported_as)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.currencies)


@dataclass(frozen=True)
class Conventions:
    """What the project file says that bears on reading every input."""

    dimensions: Sequence[str]
    currency: str
    """The currency of the pools that name none."""
    timezone: str | None = None
    """The project's time zone, or None if it states none."""
    year_starts: int | None = None
    minor_units: Mapping[str, int] = field(default_factory=dict)
    has_settings: bool = True
    """Whether there is a project file, so that a refusal can offer a setting."""
    entities: EntityNames | None = None
    """The legal entities, if any. A pool that names no currency is then in its entity's."""
    calendar: Calendar = MONTHS
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By pool, the source that the project file gives it."""
    centres: Sequence[str] = ()
    """The cost centres that the project file names, as in `Settings.centres`."""
    listed_units: frozenset[str] = frozenset()
    """The keys in the units list that read like a total's label."""
    ledger_drivers: Mapping[str, LedgerDriverOptions] = field(default_factory=dict)
    """The drivers that are read from the pools' extract, by name."""
    is_for_driver: bool = False
    """Whether that extract is being read for such a driver, which then stands as its one pool."""

    @property
    def entity_dimension(self) -> str | None:
        return self.entities.dimension if self.entities else None


def _no_advice(lacking: Sequence[str], headers: Mapping[str, str]) -> Iterable[str]:
    return ()


@dataclass(frozen=True)
class Schema:
    """An input's columns, and how the shared steps are to treat them."""

    required: Columns
    optional: Columns
    delivered: Columns
    """The columns that its table has, whatever its files have."""
    figure: str | None = None
    """The column that a total row adds up."""
    share: str | None = None
    """The column that may hold shares or percentages."""
    aggregated: str | None = None
    """The column that `aggregate` works on."""
    aggregates: tuple[str, ...] = ()
    """The values that `aggregate` may have."""
    may_be_by_period: tuple[str, ...] = ()
    """The columns that a file may have once for each period."""
    empty_period_is_zero: bool = False
    """Whether an empty cell in such a column is zero."""
    keeps_days: bool = False
    """Whether the days in its period column matter, and not only their periods."""
    zero_dashes: tuple[str, ...] = ()
    """The optional columns in which a dash is zero, as it is in any required one."""
    short_headers: Mapping[str, str] = field(default_factory=dict)
    """For some columns, a second folded header that they are found by."""
    further_columns: tuple[str, ...] = ()
    """Columns that `columns` may name, and that are otherwise left unread."""
    loads_column: Callable[[str], bool] | None = None
    """Whether an unread column is loaded for its header alone."""
    advice: Callable[[Sequence[str], Mapping[str, str]], Iterable[str]] = _no_advice
    """Further remedies, given the missing columns and the headers by their folded form."""
    has_pool_totals: bool = False
    """Whether it takes `figures` and the other settings for the pools' totals."""
    keeps_columns: bool = False
    defines_periods: bool = False
    """Whether it is the calendar, which names fiscal periods before any are known."""

    @classmethod
    def of(cls, name: str, conventions: Conventions, *, side: bool = False) -> Self:
        """Returns the columns of the role of that name, and with `side` one for debit or credit."""
        role = roles(conventions.dimensions)[name]
        has_side = side and "side" not in conventions.dimensions
        sides: Columns = {"side": "text"} if has_side else {}
        return cls(role.required, role.optional | sides, role.required)


class InputSpec:
    """One source of an input: its schema, its settings and the project's conventions."""

    def __init__(
        self, key: str, options: InputOptions, conventions: Conventions, schema: Schema
    ) -> None:
        """Combines the three. `key` is an input's name, or `drivers.NAME`."""
        self.key, self.name = key, key.partition(".")[0]
        self.options, self.conventions, self.schema = options, conventions, schema
        self.table = f"[inputs.{key}]" if key == self.name else f"[{key}]"
        """Its table in the project file."""
        self.dimensions, self.currency = tuple(conventions.dimensions), conventions.currency
        self.zone = ZoneInfo(conventions.timezone) if conventions.timezone else None
        self.calendar = conventions.calendar
        self.required: Columns = schema.required
        named: Columns = {
            name: "text" for name in schema.further_columns if name in options.columns
        }
        self.types: Columns = schema.optional | named | schema.required
        self.renamed = dict(options.columns)
        """The header or position of each of our columns that the settings point at."""
        if options.split:
            self.renamed |= dict.fromkeys(self.dimensions, options.split.column)
        self.kept = {folded(name): name for name in options.keep_columns}
        """The names of `keep_columns`, by their folded headers."""
        self.ignored_headers = set(map(folded, options.ignore_columns))
        self.own_headers = set(map(folded, (*self.types, *self.renamed.values())))
        for fault in self._faults_in_settings():
            raise UsageError(f"{self.table} {fault}")

    @property
    def money(self) -> list[str]:
        """The columns that hold amounts, the required ones first."""
        return [column for column in _MONEY if column in self.types]

    @property
    def by_period(self) -> list[str]:
        """The columns that the file has once for each period."""
        named = self.schema.may_be_by_period
        return [name for name in named if "{period}" in str(self.renamed.get(name))]

    @property
    def by_currency(self) -> str | None:
        """`from` or `to`, if the file has a column of rates for each such currency."""
        return next(
            (n for n in ("from", "to") if f"{{{n}}}" in str(self.renamed.get("rate"))), None
        )

    @property
    def in_format(self) -> list[str]:
        """The dimensions that `account_format` gives."""
        return [n for n in PLACEHOLDER.findall(self.options.account_format or "") if n != "account"]

    @property
    def reads_fiscal_periods(self) -> bool:
        return self.calendar.is_fiscal or self.schema.defines_periods

    @property
    def reads_sides(self) -> bool:
        return "side" in self.types and "side" not in self.dimensions

    @property
    def where(self) -> str:
        """The input's path or query, for messages."""
        return self.options.named(self.key)

    @property
    def given(self) -> dict[str, str | None]:
        """What the settings say of every row, besides its period."""
        stated = self.options.constants | ({"pool": self.options.pool} if self.options.pool else {})
        stated |= {str(self.schema.aggregated): "1"} if self.options.aggregate == "count" else {}
        return {name: cleaned(value) for name, value in stated.items()}

    def of_periods_alone(self) -> "InputSpec":
        """Returns a spec for finding which periods a file holds, though it lacks other columns."""
        columns = {name: at for name, at in self.options.columns.items() if name == "period"}
        spelling = (
            "path",
            "sheet",
            "header_rows",
            "encoding",
            "quoted",
            "date_order",
            "period",
            "max_rows",
        )
        options = InputOptions.model_construct(
            columns=columns,
            fill_down=tuple({"period"}.intersection(self.options.fill_down)),
            **{name: getattr(self.options, name) for name in spelling},
        )
        period: Columns = {"period": "period"}
        return InputSpec(self.key, options, self.conventions, Schema(period, {}, period))

    def _faults_in_settings(self) -> Iterator[str]:
        options, keyed = (
            self.options,
            [n for n in self.types if self.types[n] in ("text", "period")],
        )
        for setting in () if self.schema.has_pool_totals else _FOR_POOLS:
            if getattr(options, setting):
                yield f"has `{setting}`, which is for the pools' totals. Move it to [inputs.pools]."
        if options.aggregate and options.aggregate not in self.schema.aggregates:
            ways = " or ".join(map(as_setting, self.schema.aggregates))
            remedy = f"Write {ways}." if ways else "Take it out."
            yield f"has aggregate = {as_setting(options.aggregate)}, which it cannot take. {remedy}"
        if options.scale and not self.money:
            yield "has `scale`, and holds no amounts of money. Take it out."
        has_year = self.conventions.year_starts or self.calendar.is_fiscal
        if options.figures == "year_to_date" and not has_year:
            yield (
                'has figures = "year_to_date", which needs the fiscal year\'s first month. Add it '
                "at the top of the project file, as in year_starts = 1."
            )
        for column in set(options.fill_down).difference(keyed):
            yield f"has {column!r} in `fill_down`, which takes {join_names(keyed, 20)}."
        for column in (each for each in options.columns if each not in self.types):
            known = join_names(list(dict.fromkeys([*self.types, *self.schema.further_columns])), 20)
            yield (
                f"names {column!r} in `columns`, but this input's columns are {known}. Put our "
                'name first and the file\'s header second, as in columns = { pool = "Cost pool" }.'
            )
        for name, value in options.constants.items():
            plain = [n for n, kind in self.types.items() if kind in ("text", "number")]
            if name in options.columns:
                yield f"has {name!r} in both `constants` and `columns`. Take it out of one."
            elif name not in plain:
                yield f"has {name!r} in `constants`, which takes {join_names(plain, 20)}."
            elif self.types[name] == "number" and not re.fullmatch(r"-?\d+(\.\d+)?", value):
                yield f"has {value!r} for {name} in `constants`. Write a plain number."
        if len(self.by_period) == 1 and {"debit", "credit"}.intersection(self.by_period):
            yield "has {period} in only one of `debit` and `credit`. Write it in both."
        for name in (each for each in self.in_format if each not in self.dimensions):
            known = join_names(["account", *self.dimensions], 20)
            yield f"has {{{name}}} in `account_format`, which takes {known}. Write * for any other."
        for name in (each for each in self.in_format if f"source_{each}" in options.columns):
            yield f"gives source_{name} by `account_format`. Take it out of `columns`."
        if options.split and not self.types.keys() >= set(self.dimensions):
            yield "has `split`, and has no dimensions. Take it out."
        for column in options.columns.keys() & self.dimensions if options.split else ():
            yield f"gives {column} by `split`. Take it out of `columns`."
        if options.pool and "pool" not in self.types:
            yield "has `pool`, and its rows name no pools. Take it out."
        if self.kept and not self.schema.keeps_columns:
            yield (
                "has `keep_columns`, which is for allocations, and for pools that are not added "
                "up from accounts. Take it out."
            )
        for fold, name in self.kept.items():
            if fold in self.own_headers or _INTERNAL.fullmatch(name):
                yield (
                    f"has {name!r} in `keep_columns`, which names a column of Tieout's own. Take "
                    "it out, or give the file's column another header."
                )

    def remedy(self, setting: str, otherwise: str) -> str:
        """Returns a sentence that offers a setting, where there is a project file to hold it."""
        if self.conventions.has_settings:
            return f"In {self.table}, set {setting}; or {otherwise}."
        return f"{otherwise[0].upper()}{otherwise[1:]}."

    def read_or_ignore(self, column: str, name: str, where: str) -> str:
        """Returns the remedy for a further column that may be our `column`."""
        if not self.conventions.has_settings:
            return f"Rename it {column} to have it read, or drop it."
        return (
            f"In {self.table}, add {column} = {where} to columns to have it read; or set "
            f"ignore_columns = [{as_setting(name)}]."
        )
