"""Decides what of each posting goes to a format, and with which layout."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tieout.export import coding
from tieout.export.destinations import Destination
from tieout.export.outgoing import Outgoing, Unfit, books_of
from tieout.export.register import Batch, OwnBooks, Register, Sent
from tieout.export.reversals import Links
from tieout.export.writing import Writer
from tieout.ledger.entries import Entry, History
from tieout.open_project import OpenProject
from tieout.project.export_layouts import Layout
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.problems import Problem, join_names


@dataclass(frozen=True)
class Order:
    """What an export was asked for."""

    period: str
    format: str
    out: Destination
    currency: str | None = None
    """None for all."""
    again: bool = False
    """Also what has gone before, coded as it was then."""
    replace: bool = False
    """With `again`: coded by today's layout, which reversals follow from now on."""
    reason: str = ""
    usual_currency: str | None = None
    """For files that cannot name a currency, the one that goes if none is asked for. An entity's
    files are for its own books, so they go whatever theirs is."""
    received: bool = False
    """The general ledger has the period's files that are in doubt."""

    def takes(self, books: OwnBooks) -> bool:
        wanted = self.currency or (None if books.entity else self.usual_currency)
        return wanted in (None, books.currency)


class ExportAttempt:
    """One attempt at an export, against one state of the ledger."""

    def __init__(
        self, project: OpenProject, history: History, order: Order, undelivered: Collection[Entry]
    ) -> None:
        """`undelivered` are the exports whose files may never have come into sight."""
        self.writer = Writer(project, history, order.format, order.out)
        self.batches: list[Batch] = []
        self.layouts: list[Layout] = []
        self.repeated: list[str] = []
        self.held: list[Problem] = []
        """Why something that was asked for cannot go."""
        self.warnings: list[str] = []
        self._project, self._order, self._undelivered = project, order, undelivered
        self._register = Register.of(history, order.format)
        adjustments = list(filter(project.calendar.is_adjustment, [order.period]))
        self._today = project.file.export.layout(
            order.format, bool(project.file.entities), adjustments
        )
        self._went_with: dict[tuple[str, int], Layout | None] = {}

    def add(self, entry: Entry, links: Links) -> None:
        """Writes what is asked for of a posting. Postings must come in the ledger's order."""
        order = self._order
        # A posting that only marks its period as complete has no lines.
        if not links.books and (order.again or entry.id not in self._register.sent):
            self._keep(Batch(posting=entry.id), self._today, entry.id in self._register.sent)
        # What went out together is repeated together, and so in the same files.
        groups: dict[int | None, list[OwnBooks]] = {}
        for books in sorted(links.books):
            sent = self._register.last(entry.id, books)
            if order.takes(books) and (order.again or not sent):
                groups.setdefault(sent.batch.number if sent else None, []).append(books)
        for going in groups.values():
            self._add_batch(Outgoing.of(self._project.ledger.posting(entry)), links, going)

    def _add_batch(self, whole: Outgoing, links: Links, going: list[OwnBooks]) -> None:
        """Tries all that is going together, and again without each thing that stands in the way."""
        entry, names, reversal = whole.entry, whole.pools["pool"], whole.pools["reversal"]
        before = self._register.last(entry.id, going[0])
        omitted, cures = self._omitted(whole, links), []
        while going:
            asked, rest = _in_books(whole, going), sorted(links.books.difference(going))
            number = self._register.number(entry.id, rest)
            posting = replace(whole, batch=number, repeat=bool(before) and not self._order.replace)
            try:
                layout = self._write(posting.only(asked & ~omitted), links, before)
            except Unfit as unfit:
                cured = ~reversal.to_numpy() & keys.is_in(names, self._cured(entry, links, unfit))
                if cured.any():
                    omitted |= cured
                    cures.append((unfit, cured))
                else:
                    (held,) = books_of(unfit.lines[:1])
                    going = [each for each in going if each != held]
                    lines = f"{held.currency} line of {entry.id}{_in_words([held])}"
                    self.held.append(
                        Problem(f"{unfit} No {lines} went out.", code="layout_refuses_line")
                    )
                continue
            for entity in sorted({each.entity for each in going}):
                own = [each for each in going if each.entity == entity]
                left_out = _in_books(whole, own) & omitted
                batch = Batch(
                    posting=entry.id,
                    number=posting.batch,
                    currencies=[each.currency for each in own],
                    others=[each.currency for each in rest if not each.entity],
                    entity=entity,
                    other_entities=[each for each in rest if each.entity],
                    left_out=names[left_out & ~reversal].tolist(),
                    reversals_left_out=names[left_out & reversal].tolist(),
                )
                self._keep(batch, layout, bool(before))
            for refusal, cured in cures:
                self._tell_of_cure(whole.only(asked & cured), links, refusal)
            return

    def _keep(self, batch: Batch, layout: Layout | None, repeat: bool) -> None:
        self.batches.append(batch)
        self.layouts += [layout] if layout else []
        self.repeated += [batch.posting] if repeat else []
        self._register.add(Sent(batch))
        self._went_with[batch.posting, batch.number] = layout

    def _omitted(self, posting: Outgoing, links: Links) -> Mask:
        """Returns which of the posting's `pools` were left out before, or reverse one that was."""
        last, own = cache(self._register.last), posting.entry
        booked = (
            last((links.reverses[pool] if reversal else own).id, books)
            for pool, books, reversal in _pools(posting)
        )
        names = posting.pools["pool"].tolist()
        return np.array([bool(s and n in s.left_out) for s, n in zip(booked, names, strict=True)])

    def _cured(self, entry: Entry, links: Links, unfit: Unfit) -> list[str]:
        """Returns the refused pools that need not go: they are reversed, and neither side has
        gone."""
        new = unfit.lines[~unfit.lines["reversal"]]
        return [
            pool
            for pool, books in set(zip(new["pool"].tolist(), books_of(new), strict=True))
            if pool in links.reversed_by
            and not self._register.last(entry.id, books)
            and not self._register.last(links.reversed_by[pool].id, books)
        ]

    def _tell_of_cure(self, cured: Outgoing, links: Links, refusal: Unfit) -> None:
        entry, pools = cured.entry, cured.pools["pool"].unique().tolist()
        later = sorted({links.reversed_by[pool].booked_in for pool in pools} - {entry.booked_in})
        shift = (
            f" So the general ledger gets the cost only in {join_names(later)}." if later else ""
        )
        if pools:
            self.warnings.append(
                f"{join_names(pools)} in the posting {entry.id} never went to {self._order.format}"
                f"{_in_words(cured.books)} and has been reversed, so it is left out, and so is its "
                f"reversal.{shift} What stood in its way: {refusal}"
            )

    def _write(self, posting: Outgoing, links: Links, before: Sent | None) -> Layout | None:
        """Gives the layout of the new lines. Raises `Unfit` before it writes anything."""
        entry, today, order = posting.entry, self._today, self._order
        own, warnings = today, []
        if today and before and posting.repeat and not posting.reversal.all():
            own = (followed := self._following(entry, before)) or today
            if not followed:
                warnings.append(
                    f"{entry.id} went out with other settings, which were not recorded. It is "
                    "repeated with today's, and its reversal will follow those."
                )
            elif followed != today:
                warnings.append(
                    f"{entry.id} is repeated with the accounts and columns that it went out with. "
                    "If the general ledger never took it, --replace writes it with today's."
                )
        # Each pool follows the other half of its pair, if that has gone out first.
        leaders: dict[tuple[str, OwnBooks, bool], tuple[Entry, list[int]]] = {}
        for position, (pool, books, reversal) in enumerate(_pools(posting)):
            if other := (links.reverses if reversal else links.reversed_by).get(pool):
                leaders.setdefault((other.id, books, reversal), (other, []))[1].append(position)
        layouts, chosen = [own], np.zeros(len(posting.pools), np.int64)
        for (_, books, reversal), (other, positions) in leaders.items():
            sent = self._register.last(other.id, books)
            if reversal:
                layout = self._of_reversal(posting, positions, other, sent)
            else:
                layout = (self._following(other, sent) if sent and not before else None) or own
                if sent and order.replace and today and other.booked_in != entry.booked_in:
                    warnings.append(
                        f"The reversal of {entry.id} went out with the old layout. Replace it "
                        f"too: `tieout export {other.booked_in} --to {order.format} --replace`."
                    )
            layouts += [] if layout in layouts else [layout]
            chosen[positions] = layouts.index(layout)
        parts = [(layouts[each], posting.only(chosen == each)) for each in dict.fromkeys(chosen)]
        self.warnings += [*self.writer.write(parts, links), *warnings]
        if today and any(each and each.columns.keys() != today.columns.keys() for each, _ in parts):
            self.warnings.append(
                f"Some files of {entry.id} have the headers of an earlier export, because today's "
                "layout lacks a column that it filled. Import them as that one was imported."
            )
        return own

    def _of_reversal(
        self, posting: Outgoing, positions: list[int], original: Entry, sent: Sent | None
    ) -> Layout | None:
        """Returns the layout for some of the posting's `pools`, which reverse `original`."""
        format = self._order.format
        command = f"tieout export {original.booked_in} --to {format}"
        if not sent:
            fault = f"which has not gone to {format}. That goes first: run `{command}`."
        elif sent.export in self._undelivered:
            fault = (
                f"whose files may not have been delivered. Let that export finish or, if they are "
                f"lost, run `{command} --again`."
            )
        elif (layout := self._following(original, sent)) or not self._today:
            return layout
        else:
            fault = (
                "which an earlier version of Tieout exported with other settings than today's, and "
                "did not record them. Put back the columns and accounts that it went out with, and "
                f"run `{command} --again --out DIR` to record them. Do not import those files."
            )
        lines = posting.rows.take(posting.pool_offsets[positions])
        raise Unfit(f"The posting {posting.entry.id} reverses {original.id}, {fault}", lines)

    def _following(self, entry: Entry, sent: Sent) -> Layout | None:
        """Today's layout, coded as a batch's new lines were. None if that cannot be known."""
        today, key = self._today, (entry.id, sent.batch.number)
        if today and sent.export and key not in self._went_with:
            self._went_with[key] = coding.went_with(self._project, self._order.format, sent, today)
        then = self._went_with.get(key)
        return coding.following(today, then) if today and then else None


def _pools(posting: Outgoing) -> Iterator[tuple[str, OwnBooks, bool]]:
    pools = posting.pools
    return zip(pools["pool"].tolist(), posting.books, pools["reversal"].tolist(), strict=True)


def _in_books(posting: Outgoing, books: Collection[OwnBooks]) -> Mask:
    """Returns which of the posting's `pools` are in these books."""
    wanted = set(books)
    return np.array([each in wanted for each in posting.books], bool)


def _in_words(books: Collection[OwnBooks]) -> str:
    entities = sorted({each.entity for each in books if each.entity})
    return f" for {join_names(entities)}" if entities else ""
