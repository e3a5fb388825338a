"""Fills a layout's templates from a posting's lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import figures
from tieout.export.csv_text import joined
from tieout.export.export_lines import ExportLines, field_of
from tieout.export.limits import Limits
from tieout.project.export_layouts import AMOUNTS, NUMBERING, Layout
from tieout.project.vendor_layouts import ENTITY_COLUMNS
from tieout_transforms import journal_schema
from tieout_transforms.config.settings import PLACEHOLDER
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import UsageError, join_names, pluralise

Fields = dict[str, Callable[[], pa.Array]]

_OF_A_LINE = (*AMOUNTS, "account", "ref", "row", "line", "description", "pool_amount")
_ENTITIES = {"legal_entity": journal_schema.ENTITY, "counterparty": journal_schema.COUNTERPARTY}
"""The placeholders that name an entity, each with its column."""


@dataclass(frozen=True)
class Templates:
    """A layout's column templates, applied to one posting's lines."""

    name: str
    layout: Layout
    posting: ExportLines
    dimensions: Sequence[str]
    """The dimensions that the project has today."""

    @cached_property
    def fields(self) -> Fields:
        """Each placeholder's value on each line, or null. A line has no amount or number yet."""
        posting, entry = self.posting, self.posting.entry
        constants = {
            "posting": entry.id,
            "period": entry.period,
            "booked_in": entry.booked_in,
            "posting_period": self.layout.periods.get(entry.booked_in, ""),
            "corrects": posting.corrects or "",
            "date": self.layout.written(entry.dated),
            **dict.fromkeys([*AMOUNTS, *NUMBERING], ""),
        }
        return {
            "pool_currency": lambda: posting.pool_currencies,
            "pool_amount": lambda: self.written(posting.pool_minor, posting.pool_exponents),
            **{name: partial(self._optional, name) for name in _ENTITIES},
            **{field_of(name): partial(self._optional, name) for name in self._optional_names},
            "ref": lambda: posting.refs,
            "description": lambda: posting.descriptions,
            "account": partial(posting.text, "account", self.layout.account),
            "currency": partial(posting.text, "currency", self.layout.currency),
            **{name: partial(posting.text, name) for name in ("pool", "kind")},
            **{name: partial(posting.constant, value) for name, value in constants.items()},
        }

    def written(self, minor: Ints, exponents: Ints) -> pa.Array:
        return pc.replace_substring(figures.as_text(minor, exponents), ".", self.layout.decimal)

    @property
    def has_pool_amount(self) -> bool:
        """Whether `{pool_amount}` means the amount.

        In a project without entities, it may be a dimension.
        """
        return "pool_amount" not in self._optional_names

    def filled(self, header: str, fields: Fields | None = None) -> pa.Array:
        """Returns a column's cell for each line, or for each row that `fields` has."""
        fields = fields or self.fields
        parts = PLACEHOLDER.split(self.layout.columns[header])
        cells = [fields[p]().fill_null("") if i % 2 else p for i, p in enumerate(parts)]
        return joined(*cells) if len(cells) > 1 else pa.repeat(parts[0], len(fields["posting"]()))

    def check(self) -> None:
        """Refuses a faulty template, and an allocation that lacks a dimension which one names."""
        for header, template in self.layout.columns.items():
            place = f"export.layouts.{self.name}.columns, {header!r}"
            if lacked := self.layout.header and self.layout.lacks(header):
                raise UsageError(
                    f"{place}: {self.layout.encoding} has no {lacked[0]!r}; change the header or "
                    "`encoding`"
                )
            for name in PLACEHOLDER.findall(template):
                if name not in self.fields:
                    raise UsageError(f"{place}: {unknown_name('placeholder', name, self.fields)}")
                if name in _OF_A_LINE and header in self.layout.shared_headers:
                    whole = "file" if header in self.layout.file_columns else "journal"
                    raise UsageError(
                        f"{place}: it is the same on every row of a {whole}, so it cannot hold "
                        f"{{{name}}}; move that to another column, or change `{whole}_columns`"
                    )
        allocations = journal_schema.of_kind(self.posting.rows, "allocation")
        for name, lacking in self._lacking(list(self.layout.columns)).items():
            if name != "name":
                self._refuse(
                    lacking & allocations,
                    f"has no {name!r} to fill {{{field_of(name)}}} with",
                    "never leaves that empty. If the dimension was renamed, put its new name in "
                    "the columns and its old one in `formerly`. Or give a value in `defaults`",
                )

    def check_labels(self, usual_currency: str, *, is_adjustment: bool) -> None:
        """Refuses the lines that the general ledger would take for another currency's or
        period's."""
        layout, posting = self.layout, self.posting
        if is_adjustment and not (layout.carries_period or layout.by_date):
            self._refuse(
                posting.minor != 0,
                f"is booked in the adjustment period {posting.entry.booked_in}",
                "has no column for that, so its date would put it in an ordinary one. Give "
                "{posting_period} a column, or set by_date = true",
            )
        if fixed := layout.fixed_currency:
            header, text = fixed
            named = [code for code, name in layout.currencies.items() if name == text]
            meant = named or [text if re.fullmatch("[A-Z]{3}", text) else usual_currency]
            self._refuse(
                (posting.minor != 0) & ~keys.has(posting.rows, "currency", *meant),
                f"is not in {meant[0]}",
                f"has {text!r} as every line's {header!r}. Put {{currency}} there, and give each "
                "currency's name in `currencies`",
            )

    def warnings(self) -> list[str]:
        return [*self._empty_cells(), *self._entities_alike()]

    def _entities_alike(self) -> Iterator[str]:
        """Warns if several entities get the same value in the vendor's column for the entity."""
        posting, header = self.posting, ENTITY_COLUMNS.get(self.name)
        if not (posting.has_entities and header in self.layout.columns):
            return
        self.check()
        pairs = pa.table(
            {"cell": self.filled(header), "entity": posting.text(journal_schema.ENTITY)}
        )
        pairs = pairs.filter(self.fills([header]) & ~posting.reversal).drop_null()
        for cell, names in pairs.to_pandas().groupby("cell")["entity"].unique().items():
            if len(names) > 1:
                yield (
                    f"{join_names(sorted(names))} have the same {header!r}, {cell!r}. If each has "
                    "books of its own, put {legal_entity} there under "
                    f"[export.layouts.{self.name}], and export with --replace before you import."
                )

    def _empty_cells(self) -> list[str]:
        """Warns of new lines that leave a placeholder empty, other than credits and intercompany
        lines."""
        own = [each for each in self.layout.columns if each not in self.layout.shared_headers]
        excused = self.posting.reversal | journal_schema.of_kind(
            self.posting.rows, *journal_schema.INTERCOMPANY
        )
        new = {name: rows & ~excused for name, rows in self._lacking(own).items()}
        return [
            f"{self.posting.place(int(lacking.argmax()))} has no {name!r}, so {{{field_of(name)}}} "
            f"is empty on {pluralise(int(lacking.sum()), 'line')}. To fill it, or to say that "
            f"empty is right, give a value in `defaults` under [export.layouts.{self.name}]."
            for name, lacking in new.items()
            if lacking.any()
        ]

    def leads(self) -> Index:
        """Returns each line's lead: the first line with the same cells in the journal's and the
        file's columns.

        A line that cannot fill those columns, such as a plug, goes with the rest of its pool.
        """
        posting, headers = self.posting, self.layout.shared_headers
        leads = np.zeros(len(posting), np.int64)
        if not headers:
            return leads
        placed = np.flatnonzero(self.fills(headers) & ~posting.credits)
        cells = pd.DataFrame(
            {each: self.filled(each).dictionary_encode().indices for each in headers}
        )
        groups = cells.take(placed).groupby(headers).ngroup().to_numpy()
        leads[:] = -1
        leads[placed] = placed[np.unique(groups, return_index=True)[1]][groups]

        starts, sizes = posting.pool_offsets[:-1], np.diff(posting.pool_offsets)
        highest = np.maximum.reduceat(leads, starts)
        lowest = np.minimum.reduceat(np.where(leads < 0, len(leads), leads), starts)
        leads = np.where(
            leads < 0, np.repeat(np.where(lowest == highest, lowest, -1), sizes), leads
        )
        for name, lacking in self._lacking(headers).items():
            self._refuse(
                lacking & (leads < 0),
                f"has no {name!r}",
                "needs one to choose its journal. Give a value in `defaults`",
            )
        return leads

    def fills(self, headers: list[str]) -> Mask:
        """Returns which lines have a value for every placeholder in these columns."""
        nulls = [np.asarray(self._optional(name).is_null()) for name in self._named(headers)]
        return np.asarray(~np.any([np.zeros(len(self.posting), bool), *nulls], axis=0))

    @property
    def _optional_names(self) -> list[str]:
        """The text columns that a line can lack."""
        own = [*self.layout.formerly, *self.layout.defaults]
        return list(dict.fromkeys(["name", *self.dimensions, *self.posting.dimensions, *own]))

    def _optional(self, name: str) -> pa.Array:
        former = self.posting.text(self.layout.formerly.get(name, name))
        default = pa.scalar(self.layout.defaults.get(name), pa.string())
        own = self.posting.text(name)
        if name in _ENTITIES:
            own = pc.coalesce(self.posting.text(_ENTITIES[name], self.layout.entity), own)
        return pc.coalesce(own, former, default)

    def _named(self, headers: list[str]) -> list[str]:
        used = {name for each in headers for name in PLACEHOLDER.findall(self.layout.columns[each])}
        return [name for name in self._optional_names if field_of(name) in used]

    def _lacking(self, headers: list[str]) -> dict[str, Mask]:
        """Marks the exported lines, other than credits, that lack each dimension which these
        columns name."""
        going = (self.posting.minor != 0) & ~self.posting.credits
        return {n: going & np.asarray(self._optional(n).is_null()) for n in self._named(headers)}

    def _refuse(self, failing: Mask, fault: str, limit: str) -> None:
        limits = Limits(self.name, self.layout, self.posting, np.arange(len(self.posting)))
        limits.refuse(failing, lambda _: fault, limit)
