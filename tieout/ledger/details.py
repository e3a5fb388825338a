"""The typed `detail` of each kind of entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self

from pydantic import BaseModel

from tieout.ledger.entries import POSTINGS, Entry
from tieout.ledger.people import Person
from tieout_transforms.problems import join_names


class Detail(BaseModel, frozen=True, defer_build=True):
    """The base of entries' details. A field that a later format added has a default."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls.model_validate(entry.detail)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class PostingDetail(Detail):
    booked: int
    """How many pools it books."""
    reversed: int
    """How many pools it reverses."""
    accepted: list[str]
    """Pools that were let past `max_adjustment`."""
    outstanding: list[str]
    """Pools that the period has and that were left for later."""
    closed_units: list[str] = []
    """Units that it books to with --allow-closed, although they had closed by its date."""
    days: dict[str, tuple[date, date]] = {}
    """The first and last day of its period, and of the one that it is booked in."""
    approval: int | None = None
    """The number of the entry that approved it."""
    as_previewed: bool = False
    """Whether its run was held to a preview's id, with --approved."""
    has_true_up: bool = False
    """Whether it books a pool whose stack has `true_up`."""

    @property
    def exceptions(self) -> list[str]:
        closed = self.closed_units
        return [f"Booked to units that had closed: {join_names(closed, 40)}."] if closed else []


@dataclass(frozen=True)
class Position:
    """A period's state, which the catalog can tell without reading any file."""

    state: Literal["open", "posted", "partial", "reversed"]
    pools: int
    outstanding: list[str]

    @classmethod
    def after(cls, postings: Sequence[Entry]) -> Self:
        """Works out the state from all of one period's postings, oldest first."""
        details = list(map(PostingDetail.of, postings))
        pools = sum(each.booked - each.reversed for each in details)
        outstanding = details[-1].outstanding if details else []
        if not pools:
            return cls("reversed" if details else "open", 0, outstanding)
        return cls("partial" if outstanding else "posted", pools, outstanding)


class LockDetail(Detail):
    """What was missing or changed in the periods that a lock covered."""

    lacking: dict[str, list[str]] = {}
    """By period, the outstanding pools."""
    unposted: list[str] = []
    """Periods with nothing posted that have cost, or lie between two that stand posted."""
    broken_balances: list[str] = []
    """A sentence for each pool that opens on another balance than the period before closed on."""
    changed: list[str] = []
    """A sentence for each pool whose balances were no longer those that it was posted from."""
    stale_true_ups: list[str] = []
    """A sentence for each true-up that was its year's last, and that a restatement had outdated."""
    not_compared: list[str] = []
    """Periods whose inputs were gone."""

    @property
    def exceptions(self) -> list[str]:
        gone = join_names(self.not_compared, 40)
        return [
            *self.faults,
            *[f"The inputs of {gone} were gone, and were not compared."] * bool(gone),
        ]

    @property
    def faults(self) -> list[str]:
        """The sentences for whatever only `--incomplete` lets through."""
        return [
            *(f"{period} lacks {join_names(pools, 40)}." for period, pools in self.lacking.items()),
            *(f"Nothing stands posted for {period}." for period in self.unposted),
            *self.broken_balances,
            *self.changed,
            *self.stale_true_ups,
        ]


class ApprovalDetail(Detail):
    prepared_by: list[Person]
    """Everyone whose run had left it waiting."""
    prepared_at: str
    restates: bool
    asked_because: str
    """The reason that its first run gave."""
    terms: str = ""
    """The plan's `terms`. They are empty in ledger format 2."""


class RejectionDetail(Detail):
    last_run_at: str
    """The time of the last run that asked for approval. A later run asks anew."""


class ClaimDetail(Detail):
    taken_from: str | None
    """The folder that it shut out, if the catalog named one."""
    lost: list[int]
    """The entries whose files were missing or changed."""

    @property
    def exceptions(self) -> list[str]:
        lost = join_names([str(sequence) for sequence in self.lost], 40)
        return [f"The files of these entries were lost: {lost}."] if lost else []


DeliveryAnswer = Literal["received", "resent"]


class DeliveryDetail(Detail):
    """What a person said of an export's files that were in doubt."""

    export: int
    """The number of the export's entry."""
    files: list[str]
    answer: DeliveryAnswer

    @property
    def exceptions(self) -> list[str]:
        done = "counted as received" if self.answer == "received" else "sent again"
        return [f"In doubt since entry {self.export}, and {done}: {join_names(self.files)}."]


class TakeoverDetail(Detail):
    """An export's destination that had the marker of another ledger."""

    folder: str
    entry: int
    hash: str
    """With `entry`, what that marker said."""

    @property
    def exceptions(self) -> list[str]:
        return [f"{self.folder} had had exports from another ledger, up to its entry {self.entry}."]


def posting_detail(entry: Entry) -> PostingDetail | None:
    """Returns a posting's detail, or None for an entry of another kind."""
    return PostingDetail.of(entry) if entry.kind in POSTINGS else None


def exceptions_of(entry: Entry) -> list[str]:
    """Returns a sentence for each thing that would have stopped an entry had it not been
    overridden."""
    if entry.kind in POSTINGS:
        return PostingDetail.of(entry).exceptions
    if entry.kind == "lock":
        return LockDetail.of(entry).exceptions
    if entry.kind == "delivery":
        return DeliveryDetail.of(entry).exceptions
    if entry.kind == "takeover":
        return TakeoverDetail.of(entry).exceptions
    return ClaimDetail.of(entry).exceptions if entry.kind == "claim" else []
