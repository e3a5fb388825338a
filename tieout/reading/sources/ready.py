"""The `ready` setting: files have not arrived until their writer has put a marker beside them."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from tieout.project.input_options import PERIOD_PLACEHOLDER
from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.folders import Folders, is_housekeeping
from tieout.reading.spec import InputSpec


class NotReady(UnreadableFile):
    """Files that are there, and whose marker is not."""


def not_ready(
    spec: InputSpec, folders: Folders, period: str | None, pattern: str, marker: str
) -> NotReady | None:
    """Returns why a period's files must be waited for, if a folder of theirs lacks the marker.

    `pattern` is the input's path for that period.
    """
    # An adjustment period whose files are missing would borrow another period's shares.
    may_borrow = spec.calendar.is_adjustment(period) if period else spec.calendar.is_fiscal
    for folder in _folders_named(folders, pattern):
        found = folders.info(folder / marker) if folders.may_list(folder) else None
        if found is None or found.is_folder:
            return NotReady(
                f"{folders.label(folder / marker)} does not exist, so the {spec.name} may not all "
                f"have arrived. Wait for it, or correct `ready` in {spec.table}.",
                "file_unfinished" if may_borrow else "file_missing",
            )
    return None


def _folders_named(folders: Folders, pattern: str) -> Iterator[PurePath]:
    """Yields what the path matches up to its first wildcard, or up to its period if that comes
    later.

    A file stands for its folder.
    """
    parts = PurePath(folders.template).parts
    fixed = next((at for at, part in enumerate(parts) if re.search(r"[*?]", part)), len(parts))
    dated = [at + 1 for at, part in enumerate(parts) if PERIOD_PLACEHOLDER.search(part)]
    top = PurePath(*PurePath(pattern).parts[: max([fixed, *dated])])
    for match in map(PurePath, folders.matches(top.as_posix())) if top.parts else [top]:
        if not any(is_housekeeping(part) for part in match.parts if part not in top.parts):
            yield match if not match.parts or folders.is_folder(match) else match.parent
