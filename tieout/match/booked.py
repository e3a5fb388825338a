"""The lines that a general ledger should have for a period, with their accounts as exported."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import coding
from tieout.export.beancount import account_names
from tieout.export.export_lines import ExportLines
from tieout.export.register import EntityCurrency, ExportDetail, Register, SentBatch, exports
from tieout.export.reversals import ReversalLinks, reversal_links
from tieout.export.templates import Templates
from tieout.ledger.entries import History
from tieout.open_project import OpenProject
from tieout.spreadsheet_text import escape_formula
from tieout_transforms.exact.integers import Mask


@dataclass(frozen=True)
class Booked:
    """One posting's lines. The arrays have a value for each of `lines.rows`."""

    lines: ExportLines
    accounts: list[pa.Array]
    """For each format, the account that each line was exported with, or null.

    The last array has the project's own accounts, for the lines that were never exported.
    """
    undone_by: np.typing.NDArray[np.object_]
    """A key that a line shares with its reversal if neither was exported, so that the general
    ledger need not have them.

    It is None for other lines.
    """


def booked_in(project: OpenProject, history: History, period: str) -> Iterator[Booked]:
    formats = sorted({ExportDetail.of(each).format for each in exports(history)})
    registers = {format: Register.of(history, format) for format in formats}
    links = reversal_links(project.ledger, history, period)
    for entry in history.booked_in(period):
        if not entry.files:
            continue
        lines, own = ExportLines.of(project.ledger.posting(entry)), links[entry.id]
        accounts, gone = [], np.zeros(len(lines), bool)
        for format, register in registers.items():
            coded = lines.constant(None)
            for runs, sent in _by_export(lines, own, register):
                went = _accounts(project, format, sent, lines.only(runs))
                coded = pc.replace_with_mask(
                    coded, np.repeat(runs, np.diff(lines.pool_offsets)), went
                )
            accounts.append(coded)
            gone |= np.asarray(coded.is_valid())
        accounts.append(pc.if_else(gone, None, lines.text("account")))
        yield Booked(lines, accounts, _undone(lines, own, registers.values()))


def _by_export(
    lines: ExportLines, links: ReversalLinks, register: Register
) -> Iterator[tuple[Mask, SentBatch]]:
    """Yields the runs of lines that have gone, with the batch whose layout coded them.

    A reversal's is that of the lines which it takes back.
    """
    found: dict[tuple[object, ...], tuple[list[int], SentBatch]] = {}
    runs = zip(
        lines.pools["pool"].tolist(), lines.pools["reversal"], lines.entity_currencies, strict=True
    )
    for at, (pool, reversal, entity_currency) in enumerate(runs):
        sent = register.last(lines.entry.id, entity_currency)
        if sent and reversal:
            sent = register.last(links.reverses[pool].id, entity_currency)
        if sent and pool not in sent.left_out:
            # The entities that went out together have one layout.
            batch = sent.export and sent.export.sequence, sent.batch.posting, sent.batch.number
            found.setdefault(batch, ([], sent))[0].append(at)
    for positions, sent in found.values():
        yield np.isin(np.arange(len(lines.pools)), positions), sent


def _accounts(project: OpenProject, format: str, sent: SentBatch, lines: ExportLines) -> pa.Array:
    if format == "beancount":
        return account_names(lines)
    settings = project.file.export
    today = settings.layout(format) if format in settings.formats else None
    if not (layout := coding.layout_sent_with(project, format, sent, today) or today):
        return lines.text("account", escape_formula if format == "csv" else str)
    templates = Templates(format, layout, lines, project.file.dimensions)
    return templates.filled(layout.headers_with("account")[0])


def _undone(
    lines: ExportLines, links: ReversalLinks, registers: Collection[Register]
) -> np.typing.NDArray[np.object_]:
    """Returns `Booked.undone_by`.

    A pool and its reversal cancel if neither was exported, and both are dated in the period or an
    export left both out.
    """

    def key(pool: str, entity_currency: EntityCurrency, reversal: bool) -> str | None:
        if not (other := (links.reverses if reversal else links.reversed_by).get(pool)):
            return None
        original, undoing = (other, lines.entry) if reversal else (lines.entry, other)
        cancels = original.booked_in == undoing.booked_in
        for register in registers:
            sent = register.last(original.id, entity_currency)
            if sent and pool in sent.left_out:
                cancels = True
            elif sent or register.last(undoing.id, entity_currency):
                return None
        return f"{original.id} {pool}" if cancels else None

    found = map(
        key, lines.pools["pool"].tolist(), lines.entity_currencies, lines.pools["reversal"].tolist()
    )
    return np.repeat(np.array(list(found), object), np.diff(lines.pool_offsets))
