"""Moves a finished project into its folder, whole or not at all."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tieout.project.file import FILE_NAME
from tieout_transforms.problems import UsageError


def require_room(folder: Path, sources: Collection[Path]) -> None:
    """Refuses a folder that holds anything but the files that the project is made from."""
    own = {each.resolve() for each in sources}
    if folder.exists() and not (folder.is_dir() and {e.resolve() for e in folder.iterdir()} <= own):
        raise UsageError(f"{folder} is not empty. Name a new or an empty folder.")


def publish(scratch: Path, folder: Path) -> None:
    """Copies the project, and replaces no file. If that fails or is interrupted, all that it has
    made is removed again. The project file comes last, so even a kill leaves no project."""
    files = sorted(
        (e for e in scratch.rglob("*") if e.is_file()), key=lambda e: e.name == FILE_NAME
    )
    made = list[Path]()
    try:
        for file in files:
            target = folder / file.relative_to(scratch)
            for parent in (each for each in reversed(target.parents) if not each.exists()):
                made.append(parent)
                parent.mkdir()
            if target.exists():
                raise UsageError(f"{target} would be overwritten. Name a new or an empty folder.")
            with file.open("rb") as source, target.open("xb") as copy:
                made.append(target)
                shutil.copyfileobj(source, copy)
    except BaseException:
        for path in reversed(made):
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise
