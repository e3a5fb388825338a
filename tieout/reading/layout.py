"""Which columns an input has, and how to find them among a file's headers."""

import copy
import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tieout.reading.cells import UnreadableFile, quoted
from tieout.reading.keys import cleaned
from tieout.reading.source import Source
from tieout_transforms.problems import UsageError, listed
from tieout_transforms.tables import Columns, columns_of

HEADER_ROWS = 100
"""How far down a file its header may be."""

_SCALE = re.compile(r"\b(thousands|millions|000s|teur)\b|['’$€£]000\b", re.IGNORECASE)
_ALIASES = {
    "currency": {"ccy", "cur", "curr", "currencycode"},
    "min": {"minimum", "minamount", "floor"},
    "max": {"maximum", "maxamount", "cap"},
    "account": {"acct", "accountcode", "glaccount"},
}


def folded(header: object) -> str:
    """A header without its case, spaces, hyphens and underscores."""
    text = "" if header is None else unicodedata.normalize("NFKC", cleaned(str(header)))
    return re.sub(r"[\s_-]+", "", text.casefold())


@dataclass(frozen=True)
class Header:
    """A row taken as the header."""

    index: int
    names: Sequence[str]
    found: dict[str, list[int]]
    """The positions of the headers that each of our columns could be."""
    lacking: list[str]
    titles: Sequence[str] = ()
    """The cells above it."""

    @property
    def rank(self) -> tuple[bool, int]:
        return not self.lacking, len(self.found)


class Layout:
    """What is known of an input before any file is opened."""

    def __init__(
        self,
        name: str,
        source: Source,
        dimensions: Sequence[str],
        *,
        timezone: str = "UTC",
        currency: str | None = None,
        has_settings: bool = True,
    ) -> None:
        self.name, self.source, self.dimensions = name, source, tuple(dimensions)
        self.currency, self._has_settings = currency, has_settings
        try:
            self.zone = ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UsageError(
                f'{timezone!r} is not a time zone. Write one such as "Europe/Berlin".'
            ) from None
        required, optional = columns_of(name, dimensions)
        self.delivered: Columns = dict(required)
        """The columns that the table has, whatever the file has."""
        if source.accounts:
            required = {"period": "period", "account": "text", "total": "number"}
            optional = {"currency": "text"}
        if name == "pools" and "debit" in source.columns:
            del required["total"]
            required |= {"debit": "number", "credit": "number"}
        self.required: Columns = required
        self.types: Columns = optional | required
        self._check_settings()

    def of_periods_alone(self) -> "Layout":
        """For finding which periods a file holds, though it lacks other columns."""
        bare = copy.copy(self)
        columns = {name: header for name, header in self.source.columns.items() if name == "period"}
        plain = {"columns": columns, "accounts": {}, "reverse_sign": False}
        bare.name, bare.source = "periods", self.source.model_copy(update=plain)
        bare.required = bare.types = bare.delivered = {"period": "period"}
        return bare

    def _check_settings(self) -> None:
        if self.name != "pools" and (self.source.accounts or self.source.reverse_sign):
            raise UsageError(
                f"[inputs.{self.name}] has `accounts` or `reverse_sign`, which are for a "
                "general-ledger extract. Move them to [inputs.pools]."
            )
        for column in self.source.columns:
            if column not in self.types:
                raise UsageError(
                    f"[inputs.{self.name}] names {column!r} in `columns`, but this input's columns "
                    f"are {listed(list(self.types), 20)}. Put our name first and the file's header "
                    'second, as in columns = { pool = "Cost pool" }.'
                )

    def remedy(self, setting: str, otherwise: str) -> str:
        """A sentence that offers a setting, where there is a project file to hold it."""
        if self._has_settings:
            return f"In [inputs.{self.name}], set {setting}; or {otherwise}."
        return f"{otherwise[0].upper()}{otherwise[1:]}."

    def header(self, names: Iterable[object], given: Collection[str], index: int = 0) -> Header:
        """`names` as a header. The columns in `given` come from the path, so they may be absent."""
        texts = ["" if name is None else cleaned(str(name)) for name in names]
        folds = [folded(text) for text in texts]
        renamed = self.source.columns
        taken = {folded(name) for name in [*renamed.values(), *self.source.ignore_columns]}
        found = {}
        for column in self.types:
            wanted = folded(renamed.get(column, column))
            if column not in renamed and wanted in taken:
                continue
            positions = [i for i, fold in enumerate(folds) if fold == wanted]
            exact = [i for i in positions if texts[i] == renamed.get(column)]
            if positions:
                found[column] = exact or positions
        needed = {**self.required, **renamed}
        return Header(index, texts, found, [c for c in needed if c not in found and c not in given])

    def header_among(self, rows: Iterable[Sequence[object]], given: Collection[str]) -> Header:
        """The first row that has every required column, or else the one that comes nearest."""
        headers = [self.header([], given)]
        for index, row in enumerate(rows):
            header = self.header(row, given, index)
            if not header.lacking:
                return replace(header, titles=[name for above in headers for name in above.names])
            headers.append(header)
        return max(headers, key=lambda header: (header.rank, sum(map(bool, header.names))))

    def positions(self, header: Header, place: str) -> dict[str, int]:
        """Where each of our columns is. Refuses a header that lacks one or has it twice."""
        if header.lacking:
            raise UnreadableFile(f"{place}: {self._lack(header)}")
        for column, positions in header.found.items():
            if len(positions) > 1:
                both = listed([f"{i + 1} ({quoted(header.names[i])})" for i in positions])
                raise UnreadableFile(
                    f"{place}: columns {both} could each be {column}. Rename all but one."
                )
        return {column: positions[0] for column, positions in header.found.items()}

    def _lack(self, header: Header) -> str:
        wanted = [quoted(self.source.columns.get(column, column)) for column in header.lacking]
        has = listed([quoted(name) for name in header.names if name], 12) or "no header"
        column = header.lacking[0]
        spare = {folded(name): name for name in self.spare(header).values()}
        near = [fold for fold in spare if folded(column) in fold]
        near += difflib.get_close_matches(folded(column), spare, cutoff=0.7)
        setting = f"columns = {{ {column} = {quoted(spare[near[0]] if near else 'its header')} }}"
        remedy = self.remedy(setting, "add the column")
        if column == "period":
            remedy += ' A file for one month needs {period} in its path, or period = "YYYY-MM".'
        return f"no column is called {' or '.join(wanted)}; it has {has}. {remedy}"

    def spare(self, header: Header) -> dict[int, str]:
        """The headers that are none of our columns, by position."""
        used = {i for positions in header.found.values() for i in positions}
        return {i: name for i, name in enumerate(header.names) if name and i not in used}

    def others(self, header: Header) -> dict[str, int]:
        """The further columns to load: an extract keeps its rows whole."""
        return {name: i for i, name in self.spare(header).items()} if self.source.accounts else {}

    def warnings(self, header: Header, place: str) -> list[str]:
        """Titles that give the amounts a scale, and headers that may be ours, misspelt."""
        absent = {folded(column): column for column in self.types if column not in header.found}
        ignored = {folded(name) for name in self.source.ignore_columns}
        notes = [
            f"{place}: the title above says {quoted(title)}, but amounts are read as written. "
            "Write them in full, or correct the title."
            for title in header.titles
            if _SCALE.search(title)
        ]
        for name in self.spare(header).values():
            near = [fold for fold in absent if folded(name) in _ALIASES.get(fold, ())]
            near += difflib.get_close_matches(folded(name), absent, cutoff=0.85)
            if near and folded(name) not in ignored:
                column = absent[near[0]]
                remedy = self.remedy(
                    f"ignore_columns = [{quoted(name)}]", f"rename it {column} to have it read"
                )
                notes.append(
                    f"{place}: the column {quoted(name)} is not read, but looks like {column}. "
                    + remedy
                )
        return notes
