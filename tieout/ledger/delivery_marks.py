"""Records in the ledger's folder which exports were delivered. An export is known by its token."""

from tieout.ledger.earlier_formats import marks_deliveries
from tieout.ledger.entries import Entry
from tieout.ledger.folder import LedgerFolder

DELIVERED, OUTGOING, COPIED = "delivered", "outgoing", "copied"
"""The subfolders of the marks of delivery, of uploads under way, and of a backup's marks on the
exports that were not yet delivered when it was taken."""


def leaves_marks(export: Entry) -> bool:
    """Returns whether a missing mark is a sign of a stopped run."""
    return marks_deliveries(export.format)


def staging_folder(token: str) -> str:
    """Returns the subfolder in which an upload's files wait."""
    return f"{OUTGOING}/.tieout-{token}"


def delivered_tokens(folder: LedgerFolder) -> set[str]:
    return set(folder.names_in(DELIVERED))


def is_delivered(folder: LedgerFolder, token: str) -> bool:
    return (folder / DELIVERED / token).exists()


def mark_delivered(folder: LedgerFolder, token: str) -> None:
    """Marks an export as delivered, so that nobody needs to look in its destination again."""
    folder.create(f"{DELIVERED}/{token}")


def was_copied(folder: LedgerFolder, token: str) -> bool:
    """Returns whether this is a backup, whose original may have delivered the export since."""
    return (folder / COPIED / token).exists()
