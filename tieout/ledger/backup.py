"""Copies a ledger, whole and consistently, while other runs may be writing to it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tieout.ledger import delivery_marks as marks
from tieout.ledger.details import ClaimDetail
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import RECEIPTS, Ledger
from tieout.progress import track
from tieout.storage import LocalPath, StoragePath
from tieout_transforms.problems import Refused, UsageError, join_names, problems_from


@dataclass(frozen=True)
class Backup:
    """The outcome of a backup."""

    folder: StoragePath
    entries: int
    new: int
    """How many of the entries this backup added."""
    head: str
    warnings: list[str]


def back_up(source: Ledger, destination: StoragePath) -> Backup:
    """Brings the copy at `destination` up to the ledger as it is now.

    The receipts go first and the entries last. So a copy that is killed has receipts that its
    catalog lacks, and is refused as damaged until a backup finishes it.
    """
    _require_apart(source.folder.place, destination)
    copy = Ledger(destination)
    # A note may say that a close is done, so it must be no newer than the entries.
    notes = {name: source.notes.read(name) for name in source.notes.names()}
    history = source.history()
    if not history.entries:
        raise Refused(f"The ledger in {source.folder} has nothing to copy.", code="nothing_posted")
    held = _entries_held(copy, source)
    new = history.entries[held:]
    lost = _declared_lost(history)
    # Before anything is written, so that damage in the ledger cannot spoil an earlier backup.
    _require_intact(source, new, lost, "Nothing was copied.")

    if receipts := [f"{RECEIPTS}/{each.receipt}" for each in new]:
        copy.folder.create(receipts.pop())  # the last alone shows how long the chain is
    copy.folder.each(copy.folder.create, receipts)
    present = set(copy.folder.files_below())
    for entry in track(history.entries, "entries"):
        lacking = [name for name in entry.files if f"{entry.folder}/{name}" not in present]
        copy.folder.each(partial(_copy_file, source, copy, entry, entry.sequence in lost), lacking)
    # The runs are listed after the entries, so that every approval has its preparer's.
    _copy_records(source, copy, set(source.runs.files()) - present)
    undelivered = _copy_deliveries(source, copy, history, present)
    for name, content in notes.items():
        if content is not None:
            copy.notes.write(name, content)
    for entry in new:
        copy.catalog.insert(entry)
    if history.head not in [each.hash for each in copy.history().entries]:
        raise _other_ledger(copy)
    remedy = (
        f"The backup in {copy.folder} is damaged. Delete each such file from the backup, and take "
        "the backup again."
    )
    _require_intact(copy, history.entries[:held], lost, remedy)
    warnings = [
        f"In the copy, {join_names(list(map(str, undelivered)))} may or may not have been "
        "delivered. Take the backup again once that export has finished."
    ] * bool(undelivered)
    return Backup(destination, len(history.entries), len(new), history.head, warnings)


def _require_apart(source: StoragePath, destination: StoragePath) -> None:
    one, other = (
        f"{each.path.resolve().as_posix() if isinstance(each, LocalPath) else each}/"
        for each in (source, destination)
    )
    if one.startswith(other) or other.startswith(one):
        raise UsageError(f"{destination} overlaps the ledger in {source}. Name a place apart.")


def _entries_held(copy: Ledger, source: Ledger) -> int:
    """Returns how many entries the copy has. Refuses a place that holds anything else."""
    if (found := copy.folder.place.info()) and not found.is_folder:
        raise UsageError(f"{copy.folder} is a file. Name a folder, new or old.")
    receipts, held = copy.receipts(), copy.catalog.entries()
    # The source is read again, since another backup may have brought the copy further meanwhile.
    own = source.history().entries
    if held != own[: len(held)] or set(receipts) - {each.receipt for each in own}:
        raise _other_ledger(copy)
    others = [name for name in copy.folder.names_in("") if name[0] != "."]
    if set(others) - {RECEIPTS, "lost+found"} and not (receipts or held):
        raise Refused(
            f"{copy.folder} holds {join_names(others)}, and no ledger. Name a place that is empty.",
            code="backup_destination_taken",
        )
    return len(held)


def _other_ledger(copy: Ledger) -> Refused:
    return Refused(
        f"{copy.folder} holds entries that this ledger lacks, so it is another ledger or a newer "
        "copy. Name a place that is empty, or that holds an earlier backup of this one.",
        code="backup_destination_taken",
    )


def _declared_lost(history: History) -> set[int]:
    claims = (ClaimDetail.of(each) for each in history.entries if each.kind == "claim")
    return {sequence for each in claims for sequence in each.lost}


def _require_intact(ledger: Ledger, entries: Sequence[Entry], lost: set[int], remedy: str) -> None:
    """Refuses if an entry's file is missing or changed, unless the entry is known to be lost."""
    kept = (each for each in entries if each.sequence not in lost)
    if faults := [fault for entry in kept for fault in ledger.files.damage(entry)]:
        raise Refused(problems_from([*faults, remedy], "ledger_damaged"))


def _copy_file(source: Ledger, copy: Ledger, entry: Entry, may_be_lost: bool, name: str) -> None:
    try:
        content = source.files.read(entry, name)
    except Refused:
        if may_be_lost:
            return
        raise
    copy.folder.add(f"{entry.folder}/{name}", content)


def _copy_records(source: Ledger, copy: Ledger, names: set[str]) -> None:
    def copy_one(name: str) -> None:
        with suppress(FileNotFoundError):  # an export on a disk removes its own when it is done
            copy.folder.add(name, source.folder.read(name))

    copy.folder.each(copy_one, sorted(names))


def _copy_deliveries(
    source: Ledger, copy: Ledger, history: History, present: set[str]
) -> list[Entry]:
    """Copies the marks of delivery, and the files that wait. Returns the exports that have no
    mark: the original may go on to deliver them, so the copy must not."""
    exports = {each.detail["token"]: each for each in history.entries if each.kind == "export"}
    delivered = marks.delivered_tokens(source.folder).intersection(exports)
    open_tokens = [token for token in exports if token not in delivered]
    wanted = {f"{marks.DELIVERED}/{token}" for token in delivered}
    wanted |= {f"{marks.COPIED}/{token}" for token in open_tokens}
    copy.folder.each(copy.folder.create, sorted(wanted - present))
    for token in open_tokens:
        staged = source.folder.files_below(marks.staging_folder(token))
        _copy_records(source, copy, {n for n in staged if n.endswith((".part", ".sent"))} - present)
    return [exports[token] for token in open_tokens if marks.leaves_marks(exports[token])]
