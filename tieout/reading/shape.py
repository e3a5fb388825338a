"""Which columns an input has, and how to find them among a file's headers."""

import copy
import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

from tieout.month_names import MONTH_NAMES
from tieout.project.input_table import InputOptions
from tieout.reading.cells import SPREADSHEET_ERRORS, Header, UnreadableFile, as_setting, quoted
from tieout.reading.currency_signs import is_currency
from tieout.reading.spellings import is_number
from tieout.reading.text_cells import cleaned
from tieout_transforms.config.calendar import MONTHS, Calendar
from tieout_transforms.config.settings import Settings
from tieout_transforms.inputs.roles import Columns, roles
from tieout_transforms.problems import UsageError, listed

HEADER_ROWS = 100
"""How far down a file its header may be."""

_MONEY = ("amount", "total", "debit", "credit", "min", "max")
_WITH_SIDES = ("allocations", "actuals", "pools", "general_ledger")
_FOR_POOLS = ("accounts", "reverse_sign", "figures", "dormant")
_INTERNAL = re.compile(
    r"(_|source_).*|name|kind|exponent|amount|total|variance|fixed|.*_(minor|micro)|"
)
_QUALIFIERS = re.compile(
    r"amount|amt|value|charge|allocation|limit|bound|code|iso|id|key|no|nr|num|number|string|gl|"
    r"in|is|flag|valid|active|effective|start|end|fiscal|accounting|posting"
)
_HOLDERS = {"ref": ("memo", "text", "description"), "account": ("account", "acct")}
"""Words in the headers that usually hold a column. A "reference" is more often a journal's."""
_ALIASES = {
    "currency": {"ccy", "cur", "curr", "cy"},
    "min": {"minimum", "floor"},
    "max": {"maximum", "cap", "ceiling"},
    "account": {"acct", "acc"},
    "period": {"month", "date"},
    "until": {"to", "through", "todate", "untildate"},
    "from": {"since", "fromdate"},
}


def folded(header: object) -> str:
    """A header without its case, spaces, hyphens and underscores."""
    text = "" if header is None else unicodedata.normalize("NFKC", cleaned(str(header)))
    return re.sub(r"[\s_-]+", "", text.casefold())


@dataclass(frozen=True)
class EntityNames:
    dimension: str
    names: tuple[str, ...]
    of_pools: Mapping[str, str]
    """Where the project file gives a pool's source entity."""
    exported_as: Collection[tuple[str, str]]
    """Each entity with a name that a layout gives it."""

    @classmethod
    def of(cls, settings: Settings, exported_as: Collection[tuple[str, str]] = ()) -> Self | None:
        if (entities := settings.entities) is None:
            return None
        own = {name: each.source.get(entities.dimension) for name, each in settings.pools.items()}
        stated = {pool: entity for pool, entity in own.items() if entity}
        return cls(entities.dimension, tuple(entities.currencies), stated, exported_as)


@dataclass(frozen=True)
class Conventions:
    """What the project file says that bears on reading every input."""

    dimensions: Sequence[str]
    currency: str
    """That of the pools that name none."""
    timezone: str | None = None
    """None unless the project states it."""
    year_starts: int | None = None
    minor_units: Mapping[str, int] = field(default_factory=dict)
    has_settings: bool = True
    """Whether there is a project file, so that a refusal can offer a setting."""
    entities: EntityNames | None = None
    """With these, a pool that names no currency is in its entity's, which is judged later."""
    calendar: Calendar = MONTHS


class InputShape:
    """What is known of an input before any file is opened."""

    def __init__(self, key: str, source: InputOptions, conventions: Conventions) -> None:
        """`key` is an input's name, or `drivers.NAME`."""
        name = key.partition(".")[0]
        self.name, self.source, self.conventions = name, source, conventions
        self.key, self.table = key, f"[inputs.{key}]" if key == name else f"[{key}]"
        self.dimensions, self.currency = tuple(conventions.dimensions), conventions.currency
        self.zone = ZoneInfo(conventions.timezone) if conventions.timezone else None
        self.calendar = conventions.calendar
        role = roles(self.dimensions)[name]
        required, optional = dict(role.required), dict(role.optional)
        self.delivered: Columns = dict(required)
        """The columns that the table has, whatever the file has."""
        if source.accounts:
            required = {"period": "period", "account": "text", "total": "number"}
            optional = {c: "text" for c in optional if c == "currency" or c.startswith("source_")}
        if name == "pools" and "debit" in source.columns:
            del required["total"]
            required |= {"debit": "number", "credit": "number"}
        elif name in _WITH_SIDES and "side" not in self.dimensions:
            optional["side"] = "text"
        further = ("date", *self.dimensions) if name == "general_ledger" else ()
        self.booked_to = [c for c in dict.fromkeys(further) if c not in required | optional]
        """What a general ledger's row may also be compared by: its date, then the dimensions."""
        optional |= {column: "text" for column in self.booked_to if column in source.columns}
        self.required: Columns = required
        self.types: Columns = optional | required
        self.renamed = dict(source.columns)
        """The header or position of each of our columns that the settings point at."""
        if source.split:
            self.renamed |= dict.fromkeys(self.dimensions, source.split.column)
        self.kept = {folded(name): name for name in source.keep_columns}
        """The names of `keep_columns`, by their folded headers."""
        self._ignored = set(map(folded, source.ignore_columns))
        self._own_headers = set(map(folded, (*self.types, *self.renamed.values())))
        for fault in self._faults_in_settings():
            raise UsageError(f"{self.table} {fault}")

    @property
    def money(self) -> list[str]:
        """The columns that hold amounts, the required ones first."""
        return [column for column in _MONEY if column in self.types]

    @property
    def reads_sides(self) -> bool:
        return "side" in self.types and "side" not in self.dimensions

    @property
    def where(self) -> str:
        """The input's path or query, for messages."""
        return self.source.named(self.key)

    @property
    def given(self) -> dict[str, str | None]:
        """What the settings say of every row, besides its period."""
        return {"pool": cleaned(self.source.pool)} if self.source.pool else {}

    @cached_property
    def _short_names(self) -> dict[str, str]:
        """An extract has no lines, so a column named for the entities says whose an account is."""
        entities = self.conventions.entities if self.source.accounts else None
        return {f"source_{entities.dimension}": folded(entities.dimension)} if entities else {}

    def of_periods_alone(self) -> "InputShape":
        """For finding which periods a file holds, though it lacks other columns."""
        bare = copy.copy(self)
        columns = {name: header for name, header in self.source.columns.items() if name == "period"}
        plain = {"columns": columns, "accounts": {}, "reverse_sign": False, "ignore_rows": ()}
        plain |= {"split": None, "pool": None}
        plain["fill_down"] = tuple({"period"}.intersection(self.source.fill_down))
        bare.name, bare.source = "periods", self.source.model_copy(update=plain)
        bare.renamed, bare.kept = columns, {}
        bare.required = bare.types = bare.delivered = {"period": "period"}
        return bare

    def _faults_in_settings(self) -> Iterator[str]:
        source, keyed = self.source, [n for n in self.types if self.types[n] in ("text", "period")]
        for setting in _FOR_POOLS if self.name != "pools" else ():
            if getattr(source, setting):
                yield f"has `{setting}`, which is for the pools' totals. Move it to [inputs.pools]."
        if source.scale and not self.money:
            yield "has `scale`, and holds no amounts of money. Take it out."
        has_year = self.conventions.year_starts or self.calendar.is_fiscal
        if source.figures == "year_to_date" and not has_year:
            yield (
                'has figures = "year_to_date", which needs the fiscal year\'s first month. Add it '
                "at the top of the project file, as in year_starts = 1."
            )
        for column in set(source.fill_down).difference(keyed):
            yield f"has {column!r} in `fill_down`, which takes {listed(keyed, 20)}."
        for column in (each for each in source.columns if each not in self.types):
            yield (
                f"names {column!r} in `columns`, but this input's columns are "
                f"{listed(list(dict.fromkeys([*self.types, *self.booked_to])), 20)}. Put our name "
                'first and the file\'s header second, as in columns = { pool = "Cost pool" }.'
            )
        if source.split and not self.types.keys() >= set(self.dimensions):
            yield "has `split`, and has no dimensions. Take it out."
        for column in source.columns.keys() & self.dimensions if source.split else ():
            yield f"gives {column} by `split`. Take it out of `columns`."
        if source.pool and "pool" not in self.types:
            yield "has `pool`, and its rows name no pools. Take it out."
        if self.kept and (self.name not in ("allocations", "pools") or source.accounts):
            yield (
                "has `keep_columns`, which is for allocations, and for pools that are not added "
                "up from accounts. Take it out."
            )
        for fold, name in self.kept.items():
            if fold in self._own_headers or _INTERNAL.fullmatch(name):
                yield (
                    f"has {name!r} in `keep_columns`, which names a column of Tieout's own. Take "
                    "it out, or give the file's column another header."
                )

    def remedy(self, setting: str, otherwise: str) -> str:
        """A sentence that offers a setting, where there is a project file to hold it."""
        if self.conventions.has_settings:
            return f"In {self.table}, set {setting}; or {otherwise}."
        return f"{otherwise[0].upper()}{otherwise[1:]}."

    def header(self, names: Iterable[object], given: Collection[str], index: int = 0) -> Header:
        """`names` as a header. The columns in `given` come from the path, so they may be absent."""
        texts, renamed = _texts(names), self.renamed
        placed = {column: at - 1 for column, at in renamed.items() if isinstance(at, int)}
        folds = [None if i in placed.values() else folded(text) for i, text in enumerate(texts)]
        taken = self._ignored | {folded(name) for name in renamed.values()}
        found = {column: [position] for column, position in placed.items()}
        for column in self.types:
            wanted = folded(renamed.get(column, column))
            if column in placed or (column not in renamed and wanted in taken):
                continue
            positions = [i for i, fold in enumerate(folds) if fold == wanted]
            if not positions and column not in renamed and (short := self._short_names.get(column)):
                positions = [i for i, fold in enumerate(folds) if fold == short not in taken]
            exact = [i for i in positions if texts[i] == renamed.get(column)]
            if positions:
                found[column] = exact or positions
        # A report that prints each account above its entries may have it in the column of dates.
        accounts = found.get("account", ()) if self.source.accounts else ()
        dates = [at for at in accounts if at < len(texts) and folded(texts[at]).endswith("date")]
        if dates and "period" not in renamed:
            found["period"] = dates
        if months := self.month_columns(texts):
            found["value"] = [min(months)]
        needed = {**self.required, **renamed}
        return Header(index, texts, found, [c for c in needed if c not in found and c not in given])

    def month_columns(self, names: Sequence[str]) -> dict[int, str]:
        """By position, what stands for `{period}` in the headers that a driver's `value` fits."""
        start, marked, end = str(self.renamed.get("value", "")).partition("{period}")
        if self.name != "drivers" or not marked:
            return {}
        fits = re.compile(f"{re.escape(start)}(.+){re.escape(end)}", re.IGNORECASE).fullmatch
        taken = self._ignored | self._own_headers
        found = {at: fits(name) for at, name in enumerate(names) if folded(name) not in taken}
        return {
            at: each[1]
            for at, each in found.items()
            if each and (re.search(r"\d", each[1]) or each[1].lower() in MONTH_NAMES)
        }

    def header_among(self, rows: Iterable[Sequence[object]], given: Collection[str]) -> Header:
        """The first row that has every required column, or else the one that comes nearest."""
        headers = [self.header([], given)]
        if not headers[0].lacking and headers[0].found:
            return self._header_by_position(list(map(_texts, rows)), given)
        for index, row in enumerate(rows):
            header = self.header(row, given, index)
            if not header.lacking:
                return replace(header, titles=[above.names for above in headers[1:]])
            headers.append(header)
        return max(headers, key=lambda header: (header.rank, sum(map(bool, header.names))))

    def _header_by_position(self, rows: list[list[str]], given: Collection[str]) -> Header:
        """Where `columns` gives positions alone, the header is the last row of words above the
        figures, if there is one."""
        found = self.header([], given).found
        numbers = [at for column, (at,) in found.items() if self.types[column] == "number"]
        keys = [at for (at,) in found.values() if at not in numbers]

        def cells(row: list[str], positions: list[int]) -> list[str]:
            return [row[at] for at in positions if at < len(row) and row[at]]

        def is_header(row: list[str]) -> bool:
            return bool(cells(row, numbers)) and not re.search(r"\d", "".join(cells(row, keys)))

        figures = (i for i, row in enumerate(rows) if any(map(_is_figure, cells(row, numbers))))
        first = next(figures, 0)
        index = next((i for i in reversed(range(first)) if is_header(rows[i])), None)
        if index is not None:
            return replace(self.header(rows[index], given, index), titles=rows[:index])
        start = next((i for i, row in enumerate(rows[:first]) if cells(row, numbers)), first)
        blank = [""] * max(map(len, rows[start:]), default=0)
        return replace(self.header(blank, given, start - 1), titles=rows[:start])

    def positions(self, header: Header, place: str) -> dict[str, int]:
        """Where each of our columns is. Refuses a header that lacks one, has it twice, or has
        one that is nearly ours."""
        if header.lacking:
            raise UnreadableFile(f"{place}: {self._lack(header)}")
        for column, positions in header.found.items():
            if len(positions) > 1:
                both = listed([f"{i + 1} ({quoted(header.names[i])})" for i in positions])
                setting = f"columns = {{ {column} = {positions[0] + 1} }} to read the first"
                remedy = self.remedy(setting, "rename all but one")
                raise UnreadableFile(f"{place}: columns {both} could each be {column}. {remedy}")
            if self.types[column] == "number" and positions[0] >= len(header.names):
                raise UnreadableFile(
                    f"{place}: {column} is set to be column {positions[0] + 1}, and there are "
                    f"{len(header.names)}. Correct `columns` in {self.table}."
                )
        folds = list(map(folded, self.unread(header).values())) if self.kept else []
        for fold, name in self.kept.items():
            if folds.count(fold) != 1:
                raise UnreadableFile(
                    f"{place}: {'several columns are' if fold in folds else 'no column is'} called "
                    f"{quoted(name)}. Correct the file, or `keep_columns` in {self.table}."
                )
        absent = [c for c in self.types if c not in header.found and c not in self.required]
        for name in self.spare(header).values():
            if near := _nearly(name, [column for column in absent if column != "side"]):
                remedy = self.read_or_ignore(near, name, as_setting(name))
                fault = f"the column {quoted(name)} is not read, but looks like {near}"
                raise UnreadableFile(f"{place}: {fault}. {remedy}")
        return {column: positions[0] for column, positions in header.found.items()}

    def read_or_ignore(self, column: str, name: str, where: str) -> str:
        """The remedy for a further column that may be our `column`."""
        if not self.conventions.has_settings:
            return f"Rename it {column} to have it read, or drop it."
        return (
            f"In {self.table}, add {column} = {where} to columns to have it read; or set "
            f"ignore_columns = [{as_setting(name)}]."
        )

    def _lack(self, header: Header) -> str:
        wanted = dict.fromkeys(quoted(self.renamed.get(each, each)) for each in header.lacking)
        has = listed([quoted(name) for name in header.names if name], 12) or "no header"
        column = header.lacking[0]
        spare = {folded(name): name for i, name in self.spare(header).items() if header.names[i]}
        words = [*_HOLDERS.get(column, ()), folded(column)]
        near = [fold for word in words for fold in spare if word in fold]
        near += difflib.get_close_matches(folded(column), spare, cutoff=0.7)
        likeliest = as_setting(spare[near[0]] if near else "its header")
        setting = f"columns = {{ {column} = {likeliest} }}"
        if self.source.split and column in self.dimensions:
            setting = "the `column` of split to its header"
        elif not near and not all(header.names):
            setting += f", or its position, such as {header.names.index('') + 1}, if it has none"
        remedy = self.remedy(setting, "add the column")
        if column == "period" and self.source.query:
            remedy += " A query for one period at a time needs :period."
        elif column == "period":
            remedy += ' A file for one month needs {period} in its path, or period = "YYYY-MM".'
        if column == "value" and self.name == "drivers" and re.search(r"\d\d", "".join(spare)):
            remedy += ' A column for each month is read by value = "{period}".'
        if column == "pool" and self.source.split and self.conventions.has_settings:
            remedy += ' A file for one pool needs pool = "NAME".'
        if self.name == "pools" and self.conventions.has_settings:
            if "pool" in header.lacking and any("account" in folded(name) for name in header.names):
                remedy += " A trial balance needs each pool's patterns in [inputs.pools.accounts]."
            if "total" in header.lacking and {"debit", "credit"} <= spare.keys():
                sides = ", ".join(f"{n} = {as_setting(spare[n])}" for n in ("debit", "credit"))
                remedy += f" For a column on each side, set columns = {{ {sides} }}."
        return f"no column is called {' or '.join(wanted)}; it has {has}. {remedy}"

    def unread(self, header: Header) -> dict[int, str]:
        """The names of the columns that are none of ours, by position."""
        used = {i for positions in header.found.values() for i in positions}
        return {i: header.name(i) for i in range(len(header.names)) if i not in used}

    def spare(self, header: Header) -> dict[int, str]:
        """The unread columns that `ignore_columns` does not name."""
        unread = self.unread(header)
        return {i: name for i, name in unread.items() if folded(name) not in self._ignored}


def _texts(cells: Iterable[object]) -> list[str]:
    return ["" if cell is None else cleaned(str(cell)) for cell in cells]


def _is_figure(text: str) -> bool:
    return text in SPREADSHEET_ERRORS or is_number(text)


def _nearly(header: str, columns: list[str]) -> str | None:
    """The one of `columns` that a header misspells, or names with a unit or a word of no weight,
    as in "Max (USD)" and "currency_code"."""
    spaced = re.sub(r"\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])", " ", header)
    words = [word for word in re.split(r"[\W_]+", spaced) if not is_currency(word.upper())]
    telling = [word for word in words if not _QUALIFIERS.fullmatch(word.casefold())]
    for column in columns:
        spellings = {folded(column), *_ALIASES.get(column, ())}
        for fold in (folded("".join(words)), folded("".join(telling))):
            if fold in spellings or difflib.get_close_matches(fold, [folded(column)], cutoff=0.85):
                return column
    return None
