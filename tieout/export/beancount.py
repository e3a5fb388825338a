"""The `beancount` format: a file a posting, and a transaction a pool."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import figures
from tieout.export.csv_text import joined
from tieout.export.outgoing import Outgoing, Unfit
from tieout.export.tying import ReadBack
from tieout_transforms.exact import keys

_ROOTS = ("Assets", "Liabilities", "Equity", "Income", "Expenses")
_OURS = "Expenses:Tieout:"
# Months can be exported in any order, so an account opens before all of them.
_OPENED_ON = "1900-01-01"
_CURRENCY = re.compile(r"(?!(TRUE|FALSE|NULL)$)[A-Z][A-Z0-9'._-]{0,22}[A-Z0-9]")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_READ = re.compile(
    r'^(?:[0-9-]{10} \* .*|  (\S+)  (\S+) (\S+)\n    ref: "(.*)"((?:\n    .*)*))$',
    re.MULTILINE,
)


def account_name(account: str) -> str:
    """A valid Beancount account, which no other text gives."""
    root, *parts = account.split(":")
    if root in _ROOTS and parts and all(map(_is_part, parts)) and not account.startswith(_OURS):
        return account
    if _is_part(account) and "--" not in account:
        return _OURS + account
    words = "-".join(re.findall("[A-Za-z0-9]+", account))[:40] or "X"
    digest = hashlib.sha256(account.encode()).hexdigest()[:16]
    return f"{_OURS}{words[0].upper()}{words[1:]}--{digest}"


@dataclass(frozen=True)
class Beancount:
    opened: dict[str, str] | None
    """By account, the posting whose file opens it, as Beancount allows only one to. Writing adds
    to it. None if the user's own books open the accounts."""
    dimensions: Sequence[str]
    """Those of the posting's new lines."""
    reversed_dimensions: Mapping[str, Sequence[str]]
    """By reversed pool, its original's dimensions. A key can depend on their order."""

    def files(self, posting: Outgoing) -> Iterator[tuple[str, bytes]]:
        entry, lines, reversal = posting.entry, self._lines(posting), posting.reversal
        text = [f"; Tieout posting {entry.id} for {entry.period}, booked in {entry.booked_in}.\n"]
        if self.opened is not None:
            # Beancount runs only the top file's plugins, so this matters to a file loaded alone.
            text.append('plugin "beancount.plugins.auto_accounts"\n\n')
            for account in keys.used(keys.text(posting.rows, "account")):
                name = account_name(account)
                if self.opened.setdefault(name, posting.name) == posting.name:
                    text.append(f"{_OPENED_ON} open {name}\n  account: {_quoted(account)}\n")
        about = {"posting": entry.id, "period": entry.period, "corrects": posting.corrects}
        about["reason"] = entry.reason
        heading = "".join(f"  {key}: {_quoted(value)}\n" for key, value in about.items() if value)
        pools = posting.pools["pool"]
        for pool, (start, end) in zip(pools, pairwise(posting.pool_offsets), strict=True):
            narration = _quoted(f"{posting.title(reversal[start])}: {pool}")
            text.append(f"\n{entry.dated} * {narration}\n{heading}  pool: {_quoted(pool)}\n")
            text += lines[start:end]
        yield ".beancount", "".join(text).encode()

    def read(self, posting: Outgoing, content: bytes) -> ReadBack:
        found = _READ.findall(content.decode())
        columns = [pa.array([row[n] for row in found], pa.string()) for n in range(5)]
        kept = pc.not_equal(columns[0], "")
        account, amounts, currency, refs, metadata = (each.filter(kept) for each in columns)
        journals = pa.array(np.cumsum(pc.invert(kept))).filter(kept)
        cells = {"account": account, "currency": currency, "metadata": metadata}
        return ReadBack(journals, refs, figures.parsed(amounts), cells)

    def cells(self, posting: Outgoing) -> dict[str, pa.Array]:
        for code in keys.used(keys.text(posting.rows, "currency")):
            if not _CURRENCY.fullmatch(code):
                raise Unfit(
                    f"The posting {posting.entry.id} has the currency {code!r}, which Beancount "
                    "cannot hold. Export it to csv or parquet.",
                    posting.rows[keys.among(posting.rows["currency"], [code])],
                )
        return {
            "account": posting.text("account", account_name),
            "currency": posting.text("currency"),
            "metadata": self._metadata(posting),
        }

    def _lines(self, posting: Outgoing) -> list[str]:
        cells, amounts = self.cells(posting), figures.as_plain(posting.minor, posting.exponents)
        parts = ["  ", cells["account"], "  ", amounts, " ", cells["currency"], '\n    ref: "']
        return list(joined(*parts, posting.refs, '"', cells["metadata"], "\n").to_pylist())

    def _metadata(self, posting: Outgoing) -> pa.Array:
        orders = [
            tuple(self.reversed_dimensions[pool] if reversal else self.dimensions)
            for pool, _, reversal in posting.pools.itertuples(index=False)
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
        return metadata


def _is_part(text: str) -> bool:
    kinds = [unicodedata.category(each) for each in text.replace("-", "a")]
    letters = all(kind[0] == "L" or kind == "Nd" for kind in kinds)
    return bool(kinds) and kinds[0] in ("Lu", "Nd") and letters


def _quoted(text: str) -> str:
    """A string on one line. A control character that Beancount has no escape for is spelled out."""

    def escaped(found: re.Match[str]) -> str:
        return _ESCAPES.get(found[0]) or "\\" + ascii(found[0])[1:-1]

    return '"' + re.sub(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029]', escaped, text) + '"'
