"""Decides what of each posting goes to a format, and with which layout."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tieout.export import coding
from tieout.export.destinations import Destination
from tieout.export.export_lines import ExportLines, LinesRefused, entity_currencies_of
from tieout.export.register import Batch, EntityCurrency, Register, SentBatch
from tieout.export.reversals import ReversalLinks
from tieout.export.writing import Writer
from tieout.ledger.entries import Entry, History
from tieout.open_project import OpenProject
from tieout.project.export_layouts import Layout
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.problems import Problem, join_names


@dataclass(frozen=True)
class ExportRequest:
    """The arguments of one export: its period, format, destination and options."""

    period: str
    format: str
    out: Destination
    currency: str | None = None
    """The one currency to export, or None for all."""
    again: bool = False
    """Whether to repeat what has gone before, with the accounts and columns that it had then."""
    replace: bool = False
    """With `again`, whether to use today's layout. Later reversals then follow that layout."""
    reason: str = ""
    usual_currency: str | None = None
    """The currency that is exported by default to a layout without a currency column.

    It does not limit an entity's files, which are always in that entity's currency.
    """
    received: bool = False
    """Whether the user states that the general ledger has the files that are in doubt."""

    def includes(self, entity_currency: EntityCurrency) -> bool:
        """Returns whether the request covers the lines of this entity and currency."""
        wanted = self.currency or (None if entity_currency.entity else self.usual_currency)
        return wanted in (None, entity_currency.currency)


class ExportAttempt:
    """One attempt at an export, against one state of the ledger."""

    def __init__(
        self,
        project: OpenProject,
        history: History,
        request: ExportRequest,
        undelivered: Collection[Entry],
    ) -> None:
        """Starts an attempt. `undelivered` are earlier exports whose files may not have arrived."""
        self.writer = Writer(project, history, request.format, request.out)
        self.batches: list[Batch] = []
        self.layouts: list[Layout] = []
        self.repeated: list[str] = []
        self.held: list[Problem] = []
        """Why something that was asked for cannot go."""
        self.warnings: list[str] = []
        self._project, self._request, self._undelivered = project, request, undelivered
        self._register = Register.of(history, request.format)
        adjustments = list(filter(project.calendar.is_adjustment, [request.period]))
        self._today = project.file.export.layout(
            request.format, bool(project.file.entities), adjustments
        )
        self._went_with: dict[tuple[str, int], Layout | None] = {}

    def add(self, entry: Entry, links: ReversalLinks) -> None:
        """Writes what is asked for of a posting. Postings must come in the ledger's order."""
        request = self._request
        # A posting that only marks its period as complete has no lines.
        if not links.entity_currencies and (request.again or entry.id not in self._register.sent):
            self._keep(Batch(posting=entry.id), self._today, entry.id in self._register.sent)
        # What went out together is repeated together, and so in the same files.
        groups: dict[int | None, list[EntityCurrency]] = {}
        for entity_currency in sorted(links.entity_currencies):
            sent = self._register.last(entry.id, entity_currency)
            if request.includes(entity_currency) and (request.again or not sent):
                groups.setdefault(sent.batch.number if sent else None, []).append(entity_currency)
        for going in groups.values():
            self._add_batch(ExportLines.of(self._project.ledger.posting(entry)), links, going)

    def _add_batch(
        self, whole: ExportLines, links: ReversalLinks, going: list[EntityCurrency]
    ) -> None:
        """Writes the lines of the entities and currencies in `going` as one batch.

        If the format refuses some lines, it tries again without their pool, or else without their
        entity and currency.
        """
        entry, names, reversal = whole.entry, whole.pools["pool"], whole.pools["reversal"]
        before = self._register.last(entry.id, going[0])
        omitted, cures = self._omitted(whole, links), []
        while going:
            asked, rest = _pools_in(whole, going), sorted(links.entity_currencies.difference(going))
            number = self._register.number(entry.id, rest)
            posting = replace(
                whole, batch=number, repeat=bool(before) and not self._request.replace
            )
            try:
                layout = self._write(posting.only(asked & ~omitted), links, before)
            except LinesRefused as refused:
                cured = ~reversal.to_numpy() & keys.is_in(
                    names, self._cancelled_pools(entry, links, refused)
                )
                if cured.any():
                    omitted |= cured
                    cures.append((refused, cured))
                else:
                    (held,) = entity_currencies_of(refused.lines[:1])
                    going = [each for each in going if each != held]
                    lines = f"{held.currency} line of {entry.id}{_for_entities([held])}"
                    self.held.append(
                        Problem(f"{refused} No {lines} went out.", code="layout_refuses_line")
                    )
                continue
            for entity in sorted({each.entity for each in going}):
                own = [each for each in going if each.entity == entity]
                left_out = _pools_in(whole, own) & omitted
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
                self._warn_of_cancelled(whole.only(asked & cured), links, refusal)
            return

    def _keep(self, batch: Batch, layout: Layout | None, repeat: bool) -> None:
        self.batches.append(batch)
        self.layouts += [layout] if layout else []
        self.repeated += [batch.posting] if repeat else []
        self._register.add(SentBatch(batch))
        self._went_with[batch.posting, batch.number] = layout

    def _omitted(self, posting: ExportLines, links: ReversalLinks) -> Mask:
        """Returns which of the posting's `pools` were left out before, or reverse one that was."""
        last, own = cache(self._register.last), posting.entry
        booked = (
            last((links.reverses[pool] if reversal else own).id, entity_currency)
            for pool, entity_currency, reversal in _pools(posting)
        )
        names = posting.pools["pool"].tolist()
        return np.array([bool(s and n in s.left_out) for s, n in zip(booked, names, strict=True)])

    def _cancelled_pools(
        self, entry: Entry, links: ReversalLinks, refused: LinesRefused
    ) -> list[str]:
        """Returns the refused pools that need not be exported, because they have been reversed and
        neither the original nor the reversal has gone."""
        new = refused.lines[~refused.lines["reversal"]]
        return [
            pool
            for pool, entity_currency in set(
                zip(new["pool"].tolist(), entity_currencies_of(new), strict=True)
            )
            if pool in links.reversed_by
            and not self._register.last(entry.id, entity_currency)
            and not self._register.last(links.reversed_by[pool].id, entity_currency)
        ]

    def _warn_of_cancelled(
        self, cured: ExportLines, links: ReversalLinks, refusal: LinesRefused
    ) -> None:
        entry, pools = cured.entry, cured.pools["pool"].unique().tolist()
        later = sorted({links.reversed_by[pool].booked_in for pool in pools} - {entry.booked_in})
        shift = (
            f" So the general ledger gets the cost only in {join_names(later)}." if later else ""
        )
        if pools:
            self.warnings.append(
                f"{join_names(pools)} in the posting {entry.id} never went to "
                f"{self._request.format}{_for_entities(cured.entity_currencies)} and has been "
                f"reversed, so it is left out, and so is its reversal.{shift} What stood in its "
                f"way: {refusal}"
            )

    def _write(
        self, posting: ExportLines, links: ReversalLinks, before: SentBatch | None
    ) -> Layout | None:
        """Writes a batch, and returns the layout of its new lines.

        Raises `LinesRefused` before it writes anything.
        """
        entry, today, request = posting.entry, self._today, self._request
        own, warnings = today, []
        if today and before and posting.repeat and not posting.reversal.all():
            own = (followed := self._layout_as_sent(entry, before)) or today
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
        leaders: dict[tuple[str, EntityCurrency, bool], tuple[Entry, list[int]]] = {}
        for position, (pool, entity_currency, reversal) in enumerate(_pools(posting)):
            if other := (links.reverses if reversal else links.reversed_by).get(pool):
                leaders.setdefault((other.id, entity_currency, reversal), (other, []))[1].append(
                    position
                )
        layouts, chosen = [own], np.zeros(len(posting.pools), np.int64)
        for (_, entity_currency, reversal), (other, positions) in leaders.items():
            sent = self._register.last(other.id, entity_currency)
            if reversal:
                layout = self._reversal_layout(posting, positions, other, sent)
            else:
                layout = (self._layout_as_sent(other, sent) if sent and not before else None) or own
                if sent and request.replace and today and other.booked_in != entry.booked_in:
                    warnings.append(
                        f"The reversal of {entry.id} went out with the old layout. Replace it "
                        f"too: `tieout export {other.booked_in} --to {request.format} --replace`."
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

    def _reversal_layout(
        self, posting: ExportLines, positions: list[int], original: Entry, sent: SentBatch | None
    ) -> Layout | None:
        """Returns the layout for some of the posting's `pools`, which reverse `original`."""
        format = self._request.format
        command = f"tieout export {original.booked_in} --to {format}"
        if not sent:
            fault = f"which has not gone to {format}. That goes first: run `{command}`."
        elif sent.export in self._undelivered:
            fault = (
                f"whose files may not have been delivered. Let that export finish or, if they are "
                f"lost, run `{command} --again`."
            )
        elif (layout := self._layout_as_sent(original, sent)) or not self._today:
            return layout
        else:
            fault = (
                "which an earlier version of Tieout exported with other settings than today's, and "
                "did not record them. Put back the columns and accounts that it went out with, and "
                f"run `{command} --again --out DIR` to record them. Do not import those files."
            )
        lines = posting.rows.take(posting.pool_offsets[positions])
        raise LinesRefused(f"The posting {posting.entry.id} reverses {original.id}, {fault}", lines)

    def _layout_as_sent(self, entry: Entry, sent: SentBatch) -> Layout | None:
        """Returns today's layout with the coding that a batch went out with, or None if that coding
        is unknown."""
        today, key = self._today, (entry.id, sent.batch.number)
        if today and sent.export and key not in self._went_with:
            self._went_with[key] = coding.layout_sent_with(
                self._project, self._request.format, sent, today
            )
        then = self._went_with.get(key)
        return coding.with_coding_of(today, then) if today and then else None


def _pools(posting: ExportLines) -> Iterator[tuple[str, EntityCurrency, bool]]:
    pools = posting.pools
    return zip(
        pools["pool"].tolist(), posting.entity_currencies, pools["reversal"].tolist(), strict=True
    )


def _pools_in(posting: ExportLines, entity_currency: Collection[EntityCurrency]) -> Mask:
    """Returns which of the posting's `pools` belong to these entities and currencies."""
    wanted = set(entity_currency)
    return np.array([each in wanted for each in posting.entity_currencies], bool)


def _for_entities(entity_currency: Collection[EntityCurrency]) -> str:
    entities = sorted({each.entity for each in entity_currency if each.entity})
    return f" for {join_names(entities)}" if entities else ""
