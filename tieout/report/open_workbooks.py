"""Handles workbooks that Windows will not delete because Excel has them open.

An outdated one gets a note beside it.
"""

from tieout.storage import StoragePath


def remove(workbook: StoragePath) -> bool:
    """Removes an outdated workbook, and returns whether it could."""
    if not workbook.is_local:
        workbook.remove()
        return True
    try:
        workbook.remove()
    except PermissionError:
        _note(workbook).replace(stale_words(workbook) + "\n")
        return False
    _note(workbook).remove()
    return True


def is_marked_stale(workbook: StoragePath) -> bool:
    return workbook.is_local and _note(workbook).exists()


def stale_words(workbook: StoragePath) -> str:
    return (
        f"{workbook} is out of date, and is held open, perhaps by Excel. Close it, and run the "
        "command again."
    )


def _note(workbook: StoragePath) -> StoragePath:
    return workbook.parent / f"{workbook.name} is out of date.txt"
