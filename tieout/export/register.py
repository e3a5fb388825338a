"""The ledger's record of exports: each export's entry, and the manifest of the files that it
wrote."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from pydantic import BaseModel

from tieout.ledger.details import Detail
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import Ledger
from tieout.project.export_layouts import Layout

MANIFEST = "export.json"


class EntityCurrency(NamedTuple):
    """The unit in which a posting is exported: all its lines of one entity and currency go
    together, or none does."""

    currency: str
    entity: str = ""
    """Empty for lines that were posted without entities."""


class Batch(BaseModel, frozen=True, defer_build=True):
    """The currencies of one posting that went out together. Entities that went together each
    have a batch, with the same number."""

    posting: str
    number: int = 1
    """Keeps the files and journals of a posting's batches apart."""
    currencies: list[str] | None = None
    """None if it is all of the posting's."""
    others: list[str] = []
    """The posting's other currencies, of lines that have no entity."""
    entity: str = ""
    other_entities: list[EntityCurrency] = []
    """The posting's entities that did not go with it."""
    left_out: list[str] = []
    """Pools whose new lines never go: the format refuses them, and they have been reversed."""
    reversals_left_out: list[str] = []
    """Pools whose reversal never goes, because the lines that it takes back were left out."""

    def has(self, entity_currency: EntityCurrency) -> bool:
        whole = self.currencies is None
        return whole or (
            entity_currency.entity == self.entity
            and entity_currency.currency in (self.currencies or [])
        )

    @property
    def rest(self) -> list[EntityCurrency]:
        """The posting's entities and currencies that were not in this batch."""
        return sorted([*map(EntityCurrency, self.others), *self.other_entities])


class ExportDetail(Detail):
    """The `detail` of an export's entry."""

    format: str
    postings: list[str]
    repeated: list[str]
    """The postings that this export sent for a second time, wholly or in part."""
    folder: str
    """From the project's folder, if it is inside that. Or a store's address, with no login and
    no options."""
    token: str
    """Names the hidden folder that the files were written to."""
    batches: list[Batch]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        # In ledger format 1, a posting always went out whole.
        whole = [{"posting": each} for each in entry.detail["postings"]]
        return cls.model_validate({"batches": whole, **entry.detail})

    def covers(self, other: "ExportDetail") -> bool:
        """Returns whether it has all the lines that another export had."""
        return self._parts >= other._parts

    @property
    def _parts(self) -> set[tuple[str, str, str]]:
        batches = self.batches
        return {(b.posting, b.entity, code) for b in batches for code in b.currencies or [""]}


class ExportedFile(BaseModel, frozen=True, defer_build=True):
    name: str
    posting: str
    lines: int
    currencies: list[str]
    sha256: str
    entities: list[str] = []


class Manifest(BaseModel, frozen=True, defer_build=True):
    files: list[ExportedFile]
    opened: dict[str, str]
    """The Beancount accounts that the export was the first to open, with the posting of each."""
    layouts: list[Layout] = []
    """For each batch, the layout of its new lines. Ledger format 1 kept none."""

    @classmethod
    def of(cls, ledger: Ledger, entry: Entry) -> Self:
        return cls.model_validate_json(ledger.files.read(entry, MANIFEST))


@dataclass(frozen=True)
class SentBatch:
    """A batch, and the export that it went in."""

    batch: Batch
    export: Entry | None = None
    """The export's entry, or None while that export is being written."""
    position: int = 0
    """The batch's position among the export's batches."""

    @cached_property
    def left_out(self) -> frozenset[str]:
        return frozenset(self.batch.left_out)


@dataclass(frozen=True)
class Register:
    """The batches that have been exported to one format."""

    sent: dict[str, list[SentBatch]]
    """Each posting's batches, oldest first."""

    @classmethod
    def of(cls, history: History, format: str) -> Self:
        register = cls({})
        for entry in exports(history, format):
            for position, batch in enumerate(ExportDetail.of(entry).batches):
                register.add(SentBatch(batch, entry, position))
        return register

    def add(self, sent: SentBatch) -> None:
        self.sent.setdefault(sent.batch.posting, []).append(sent)

    def number(self, posting: str, rest: list[EntityCurrency]) -> int:
        """Returns the number of the earlier batch that left out the same lines, or else a new
        number."""
        batches = [each.batch for each in self.sent.get(posting, [])]
        same = [each for each in batches if each.rest == rest]
        return same[0].number if same else 1 + max((each.number for each in batches), default=0)

    def last(self, posting: str, entity_currency: EntityCurrency) -> SentBatch | None:
        return next(
            (s for s in self.sent.get(posting, [])[::-1] if s.batch.has(entity_currency)), None
        )

    def lacks(self, posting: str) -> list[EntityCurrency] | None:
        """Returns what of a posting has yet to go, or None if nothing of it has gone."""
        if posting not in self.sent:
            return None
        return [each for each in self.sent[posting][0].batch.rest if not self.last(posting, each)]


def exports(history: History, format: str | None = None) -> list[Entry]:
    """Returns the exports to a format, or to any, oldest first."""
    found = [entry for entry in history.entries if entry.kind == "export"]
    return [entry for entry in found if format in (None, ExportDetail.of(entry).format)]


def exports_of(
    history: History, posting: str, pool: str, currency: str, reversal: bool, entity: str = ""
) -> list[Entry]:
    """Returns the exports that carried a pool's new lines in a posting, or its reversal there.

    `currency` is that of the lines' own books, which are `entity`'s if they have one.
    """
    return [
        entry
        for entry in exports(history)
        for batch in ExportDetail.of(entry).batches
        if batch.posting == posting
        and batch.has(EntityCurrency(currency, entity))
        and pool not in (batch.reversals_left_out if reversal else batch.left_out)
    ]
