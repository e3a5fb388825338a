"""The `beancount` format: a file a posting, and a transaction for each pool in each entity."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import csv_text, figures
from tieout.export.csv_text import joined
from tieout.export.export_lines import ExportLines, LinesRefused
from tieout.export.read_back import ReadBack
from tieout.storage.durable import sha256
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index
from tieout_transforms.journal_schema import COUNTERPARTY, ENTITY, POOL_CURRENCY

_ROOTS = ("Assets", "Liabilities", "Equity", "Income", "Expenses")
_OURS = "Expenses:Tieout:"
# Months can be exported in any order, so an account opens before all of them.
_OPENED_ON = "1900-01-01"
_CURRENCY = re.compile(r"(?!(TRUE|FALSE|NULL)$)[A-Z][A-Z0-9'._-]{0,22}[A-Z0-9]")
_ESCAPES = str.maketrans(
    {c: "\\" + ascii(chr(c))[1:-1] for c in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}
    | {ord(c): f"\\{letter}" for c, letter in zip('"\\\n\r\t', '"\\nrt', strict=True)}
)
_READ = re.compile(
    r'^(?:[0-9-]{10} \* .*|  (\S+)  (\S+) (\S+)\n    ref: "(.*)"((?:\n    .*)*))$',
    re.MULTILINE,
)


def account_name(account: str, entity: str | None = None) -> str:
    """Returns a valid Beancount account, which no other text gives.

    An entity comes after its root.
    """
    root, *parts = account.split(":")
    valid = root in _ROOTS and parts and all(map(_is_part, parts))
    name = account if valid and not account.startswith(_OURS) else _OURS + _as_part(account)
    return name.replace(":", f":{_as_part(entity)}:", 1) if entity else name


def account_names(posting: ExportLines) -> pa.Array:
    accounts, which = _accounts(posting)
    return pa.array(list(starmap(account_name, accounts)), pa.string()).take(which)


@dataclass(frozen=True)
class Beancount:
    opened: dict[str, str] | None
    """The posting whose file opens each account, since Beancount allows an account to be opened
    only once.

    Writing adds to it. It is None if the user's own books open the accounts.
    """
    dimensions: Sequence[str]
    """The dimensions of the posting's new lines."""
    reversed_dimensions: Mapping[str, Sequence[str]]
    """By reversed pool, its original's dimensions. A key can depend on their order."""

    def files(self, posting: ExportLines) -> Iterator[tuple[str, bytes]]:
        entry, lines = posting.entry, self._lines(posting)
        text = [f"; Tieout posting {entry.id} for {entry.period}, booked in {entry.booked_in}.\n"]
        if self.opened is not None:
            # Beancount runs only the top file's plugins, so this matters to a file loaded alone.
            text.append('plugin "beancount.plugins.auto_accounts"\n\n')
            for account, entity in _accounts(posting)[0]:
                name = account_name(account, entity)
                if self.opened.setdefault(name, posting.name) == posting.name:
                    text.append(f"{_OPENED_ON} open {name}\n  account: {_quoted(account)}\n")
                    text.append(_entity_metadata(entity))
        about = {"posting": entry.id, "period": entry.period, "corrects": posting.corrects}
        about["reason"] = entry.reason
        heading = "".join(f"  {key}: {_quoted(value)}\n" for key, value in about.items() if value)
        content = csv_text.content(
            pa.chunked_array([joined(_transaction_headers(posting, heading), lines)])
        )
        yield ".beancount", "".join(text).encode() + content

    def read(self, posting: ExportLines, content: bytes) -> ReadBack:
        found = _READ.findall(content.decode())
        columns = [pa.array([row[n] for row in found], pa.string()) for n in range(5)]
        kept = pc.not_equal(columns[0], "")
        account, amounts, currency, refs, metadata = (each.filter(kept) for each in columns)
        journals = pa.array(np.cumsum(pc.invert(kept))).filter(kept)
        cells = {"account": account, "currency": currency, "metadata": metadata}
        return ReadBack(journals, refs, figures.parse_decimals(amounts), cells)

    def cells(self, posting: ExportLines) -> dict[str, pa.Array]:
        for code in keys.distinct(posting.rows, "currency"):
            if not _CURRENCY.fullmatch(code):
                raise LinesRefused(
                    f"The posting {posting.entry.id} has the currency {code!r}, which Beancount "
                    "cannot hold. Export it to csv or parquet.",
                    posting.rows[keys.is_in(posting.rows["currency"], [code])],
                )
        return {
            "account": account_names(posting),
            "currency": posting.text("currency"),
            "metadata": self._metadata(posting),
        }

    def _lines(self, posting: ExportLines) -> pa.Array:
        cells, amounts = self.cells(posting), figures.as_text(posting.minor, posting.exponents)
        parts = ["  ", cells["account"], "  ", amounts, " ", cells["currency"], '\n    ref: "']
        return joined(*parts, posting.refs, '"', cells["metadata"], "\n")

    def _metadata(self, posting: ExportLines) -> pa.Array:
        orders = [
            tuple(self.reversed_dimensions[pool] if reversal else self.dimensions)
            for pool, reversal in posting.pools[["pool", "reversal"]].to_numpy().tolist()
        ]
        metadata = posting.constant("")
        for order in set(orders):
            parts = []
            for number, name in enumerate(["kind", *order, "name"]):
                usable = re.fullmatch("(?!(filename|lineno)$)[a-z][A-Za-z0-9_]+", name)
                key = name if usable else f"dimension-{number}"
                parts.append(joined(f"\n    {key}: ", posting.text(name, _quoted)).fill_null(""))
            rows = np.repeat([each == order for each in orders], np.diff(posting.pool_offsets))
            metadata = pc.if_else(rows, joined(*parts), metadata)
        if not posting.has_entities:
            return metadata
        other = joined("\n    counterparty: ", posting.text(COUNTERPARTY, _quoted)).fill_null("")
        code = joined("\n    pool_currency: ", posting.text(POOL_CURRENCY, _quoted))
        amounts = figures.as_text(posting.pool_minor, posting.pool_exponents)
        full = joined(metadata, other, code, "\n    pool_amount: ", amounts)
        return pc.if_else(posting.text(ENTITY).is_null(), metadata, full)


def _transaction_headers(posting: ExportLines, heading: str) -> pa.Array:
    """Returns the header that precedes the first line of each transaction, and empty text for the
    other lines."""
    day, starts = str(posting.entry.dated), posting.pool_offsets[:-1]
    titles = [f'\n{day} * "{posting.title(reversal)}: ' for reversal in (True, False)]
    pools = posting.text("pool", _quoted).take(starts)
    openings = joined(
        pc.if_else(posting.reversal[starts], *titles),
        pc.utf8_slice_codeunits(pools, 1),
        f"\n{heading}  pool: ",
        pools,
        "\n",
        posting.text(ENTITY, _entity_metadata).take(starts).fill_null(""),
    )
    first = np.isin(np.arange(len(posting)), starts)
    return pc.replace_with_mask(posting.constant(""), first, openings)


def _accounts(posting: ExportLines) -> tuple[list[tuple[str, str | None]], Index]:
    """Returns each account with each entity that uses it, and which of those each line has."""
    account, entity = (keys.text(posting.rows, each) for each in ("account", ENTITY))
    pair = (entity.codes.astype(np.int64) + 1) * len(account.categories) + account.codes
    which, pairs = pd.factorize(pair, sort=True)
    accounts, entities = account.categories.tolist(), [None, *entity.categories]
    found = (divmod(each, len(accounts)) for each in pairs.tolist())
    return [(accounts[one], entities[whose]) for whose, one in found], which


def _entity_metadata(entity: str | None) -> str:
    return f"  entity: {_quoted(entity)}\n" if entity else ""


def _as_part(text: str) -> str:
    """Returns a valid part of an account's name, which no other text gives."""
    if _is_part(text) and "--" not in text:
        return text
    words = "-".join(re.findall("[A-Za-z0-9]+", text))[:40] or "X"
    digest = sha256(text.encode())[:16]
    return f"{words[0].upper()}{words[1:]}--{digest}"


def _is_part(text: str) -> bool:
    kinds = [unicodedata.category(each) for each in text.replace("-", "a")]
    letters = all(kind[0] == "L" or kind == "Nd" for kind in kinds)
    return bool(kinds) and kinds[0] in ("Lu", "Nd") and letters


def _quoted(text: str) -> str:
    """Returns a string on one line.

    A control character that Beancount has no escape for is spelled out.
    """
    return f'"{text.translate(_ESCAPES)}"'
