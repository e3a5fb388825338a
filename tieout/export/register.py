"""What the ledger knows about exports: each one's entry, and the file that lists what it wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict

from tieout.export.settings import Layout
from tieout.ledger import Ledger
from tieout.ledger.entries import Entry, History

MANIFEST = "export.json"


class _Kept(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Batch(_Kept):
    """The currencies of one posting that went out together."""

    posting: str
    number: int = 1
    """Keeps the files and journals of a posting's batches apart."""
    currencies: list[str] | None = None
    """None if it is all of the posting's."""
    others: list[str] = []
    """The posting's other currencies."""
    left_out: list[str] = []
    """Pools whose new lines never go: the format refuses them, and they have been reversed."""
    reversals_left_out: list[str] = []
    """Pools whose reversal never goes, because the lines that it takes back were left out."""

    def has(self, currency: str) -> bool:
        return self.currencies is None or currency in self.currencies


class ExportDetail(_Kept):
    """The `detail` of an export's entry."""

    format: str
    postings: list[str]
    repeated: list[str]
    """The postings that the format had had, in a currency that went out here."""
    folder: str
    """From the project's folder, if it is inside that."""
    token: str
    """Names the hidden folder that the files were written to."""
    batches: list[Batch] = []

    @classmethod
    def of(cls, entry: Entry) -> Self:
        # In ledger format 1, a posting always went out whole.
        whole = [{"posting": each} for each in entry.detail["postings"]]
        return cls.model_validate({"batches": whole, **entry.detail})


class File(_Kept):
    name: str
    posting: str
    lines: int
    currencies: list[str]
    sha256: str


class Manifest(_Kept):
    files: list[File]
    opened: dict[str, str]
    """The Beancount accounts that the export was the first to open, with the posting of each."""
    layouts: list[Layout] = []
    """For each batch, the layout of its new lines. Ledger format 1 kept none."""

    @classmethod
    def of(cls, ledger: Ledger, entry: Entry) -> Self:
        return cls.model_validate_json(ledger.content(entry, MANIFEST))


@dataclass(frozen=True)
class Sent:
    """A batch, and the export that it went in."""

    export: Entry
    position: int
    batch: Batch


@dataclass(frozen=True)
class Register:
    """What one format has had."""

    sent: dict[str, list[Sent]]
    """By posting, oldest first."""

    @classmethod
    def of(cls, history: History, format: str) -> Self:
        register = cls({})
        for each in _sent(history, format):
            register.sent.setdefault(each.batch.posting, []).append(each)
        return register

    def last(self, posting: str, currency: str) -> Sent | None:
        return next((s for s in self.sent.get(posting, [])[::-1] if s.batch.has(currency)), None)

    def lacks(self, posting: str) -> list[str] | None:
        """The currencies of a posting that have yet to go, or None if nothing of it has gone."""
        if posting not in self.sent:
            return None
        return [code for code in self.sent[posting][0].batch.others if not self.last(posting, code)]


def exports(history: History, format: str | None = None) -> list[Entry]:
    """The exports to a format, or to any, oldest first."""
    found = [entry for entry in history.entries if entry.kind == "export"]
    return [entry for entry in found if format in (None, ExportDetail.of(entry).format)]


def exports_of(
    history: History, posting: str, pool: str, currency: str, reversal: bool
) -> list[Entry]:
    """The exports that carried a pool's new lines in a posting, or its reversal there."""
    return [
        each.export
        for each in _sent(history, None)
        if each.batch.posting == posting
        and each.batch.has(currency)
        and pool not in (each.batch.reversals_left_out if reversal else each.batch.left_out)
    ]


def _sent(history: History, format: str | None) -> Iterator[Sent]:
    for entry in exports(history, format):
        for position, batch in enumerate(ExportDetail.of(entry).batches):
            yield Sent(entry, position, batch)
