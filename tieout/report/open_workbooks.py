"""Windows keeps a workbook that is open in Excel. One that is out of date gets a note beside it."""

from tieout.storage import StoragePath


def remove(book: StoragePath) -> bool:
    """Removes an out-of-date workbook, and gives whether it could."""
    if not book.is_local:
        book.remove()
        return True
    try:
        book.remove()
    except PermissionError:
        _note(book).replace(stale_words(book) + "\n")
        return False
    _note(book).remove()
    return True


def is_marked_stale(book: StoragePath) -> bool:
    return book.is_local and _note(book).exists()


def stale_words(book: StoragePath) -> str:
    return (
        f"{book} is out of date, and is held open, perhaps by Excel. Close it, and run the "
        "command again."
    )


def _note(book: StoragePath) -> StoragePath:
    return book.parent / f"{book.name} is out of date.txt"
