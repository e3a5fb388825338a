"""The `beancount` format: a file a posting, and a transaction a pool."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import figures
from tieout.export.delimited import joined
from tieout.export.posting import Posting
from tieout.export.tying import ReadBack
from tieout_transforms import keys
from tieout_transforms.problems import Refused

_ROOTS = ("Assets", "Liabilities", "Equity", "Income", "Expenses")
_OURS = "Expenses:Tieout:"
# Months can be exported in any order, so an account opens before all of them.
_OPENED_ON = "1900-01-01"
_CURRENCY = re.compile(r"(?!(TRUE|FALSE|NULL)$)[A-Z][A-Z0-9'._-]{0,22}[A-Z0-9]")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_READ = re.compile(
    r'^(?:[0-9-]{10} \* .*|  (\S+)  (\S+) (\S+)\n    ref: "(.*)")$',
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

    def files(self, posting: Posting) -> Iterator[tuple[str, bytes]]:
        entry = posting.entry
        text = [f"; Tieout posting {entry.id} for {entry.period}, booked in {entry.booked_in}.\n"]
        if self.opened is not None:
            # Beancount runs only the top file's plugins, so this matters to a file loaded alone.
            text.append('plugin "beancount.plugins.auto_accounts"\n\n')
            for account in keys.used(keys.text(posting.rows, "account")):
                if self.opened.setdefault(name := account_name(account), entry.id) == entry.id:
                    text.append(f"{_OPENED_ON} open {name}\n  account: {_quoted(account)}\n")
        about = {"posting": entry.id, "period": entry.period, "corrects": posting.corrects}
        about["reason"] = entry.reason
        heading = "".join(f"  {key}: {_quoted(value)}\n" for key, value in about.items() if value)
        lines, reversal = self._lines(posting), posting.reversal
        pools = keys.text(posting.rows, "pool")[posting.pool_offsets[:-1]]
        for pool, (start, end) in zip(pools, pairwise(posting.pool_offsets), strict=True):
            narration = _quoted(f"{posting.title(reversal[start])}: {pool}")
            text.append(f"\n{entry.dated} * {narration}\n{heading}  pool: {_quoted(pool)}\n")
            text += lines[start:end]
        yield ".beancount", "".join(text).encode()

    def read(self, content: bytes) -> ReadBack:
        found = _READ.findall(content.decode())
        columns = [pa.array([row[n] for row in found], pa.string()) for n in range(4)]
        starts = pc.equal(columns[0], "")
        accounts, amounts, currencies, refs = (each.filter(pc.invert(starts)) for each in columns)
        journals = pa.array(np.cumsum(starts)).filter(pc.invert(starts))
        return ReadBack(journals, refs, accounts, currencies, figures.parsed(amounts))

    def accounts(self, posting: Posting) -> pa.Array:
        return posting.text("account", account_name)

    def currencies(self, posting: Posting) -> pa.Array:
        for code in keys.used(keys.text(posting.rows, "currency")):
            if not _CURRENCY.fullmatch(code):
                raise Refused(
                    f"The posting {posting.entry.id} has the currency {code!r}, which Beancount "
                    "cannot hold. Export it to csv or parquet. Nothing was exported."
                )
        return posting.text("currency")

    def _lines(self, posting: Posting) -> list[str]:
        amounts = figures.as_plain(posting.minor, posting.exponents)
        parts = ["  ", self.accounts(posting), "  ", amounts, " ", self.currencies(posting)]
        parts += ['\n    ref: "', posting.refs, '"\n']
        for number, name in enumerate(["kind", *posting.dimensions, "name"]):
            usable = re.fullmatch("[a-z][A-Za-z0-9_]+", name) and name not in ("filename", "lineno")
            key = name if usable else f"dimension-{number}"
            parts.append(joined(f"    {key}: ", posting.text(name, _quoted), "\n").fill_null(""))
        return list(joined(*parts).to_pylist())


def _is_part(text: str) -> bool:
    kinds = [unicodedata.category(each) for each in text.replace("-", "a")]
    letters = all(kind[0] == "L" or kind == "Nd" for kind in kinds)
    return bool(kinds) and kinds[0] in ("Lu", "Nd") and letters


def _quoted(text: str) -> str:
    """A string on one line. A control character that Beancount has no escape for is spelled out."""

    def escaped(found: re.Match[str]) -> str:
        return _ESCAPES.get(found[0]) or "\\" + ascii(found[0])[1:-1]

    return '"' + re.sub(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029]', escaped, text) + '"'
