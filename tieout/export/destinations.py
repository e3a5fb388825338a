"""Where an export goes: as `--out` names it, and as the ledger records it."""

import re
from pathlib import Path

from tieout.export.delivery import Delivery, FolderDelivery
from tieout.export.upload import Upload
from tieout.open_project import OpenProject
from tieout.storage import LocalPath, StoragePath, StorePath, storage_path
from tieout_transforms.problems import UsageError

Destination = Path | StorePath


def destination(out: StoragePath | Path | str) -> Destination:
    """Returns a faulty address must not be taken for a folder called `s3:`."""
    found = storage_path(out, Path())
    if isinstance(found, StorePath):
        return found
    if not found.path.drive and (scheme := re.match(r"[A-Za-z][\w+.-]*:", str(found))):
        raise UsageError(
            f"--out {scheme[0]}… is not an address that Tieout can use. Write one as in "
            "s3://bucket/key. For a folder with a colon in its name, give the whole path."
        )
    return found.path.resolve()


def usual_destination(project: OpenProject, format: str, *, repeats: bool) -> StoragePath:
    """Returns where the schedule sends the format, since whatever collects those files must get
    them all, and none twice."""
    scheduled = project.file.schedule.export if project.file.schedule and not repeats else ()
    stated = [
        each.out for each in scheduled if each.to == format and "out" in each.model_fields_set
    ]
    if not (stated or project.ledger.folder.place.is_local):
        raise UsageError(
            f"The ledger is in an object store, and exports to {format} in the project's folder "
            "would vanish with the machine. Say where they go, with --out, or with `out` in the "
            "schedule's `export`."
        )
    return storage_path(stated[0] if stated else "exports", project.root)


def for_the_record(project: OpenProject, out: Destination) -> str:
    """Returns a folder is named from the project's if it is inside that.

    An address loses its login and all its options.
    """
    if isinstance(out, Path) and out.is_relative_to(project.root):
        return out.relative_to(project.root).as_posix()
    return str(out)


def is_address(folder: str) -> bool:
    return "://" in folder


def from_the_record(project: OpenProject, folder: str) -> Destination:
    return destination(folder) if is_address(folder) else project.root / folder


def as_place(out: Destination) -> StoragePath:
    return LocalPath(out) if isinstance(out, Path) else out


def delivery_to(
    project: OpenProject, to: Destination, token: str, out: Destination | None
) -> Delivery:
    """Returns a store is reached only as this run's `out` says, so never at an endpoint that nobody
    meant, and with no credential on record."""
    if isinstance(to, Path):
        return FolderDelivery(to, token)
    if isinstance(out, StorePath) and (out.scheme, out.bucket) == (to.scheme, to.bucket):
        return Upload(out.at(to.key), token, project.ledger.folder)
    return Upload(to, token, project.ledger.folder, reachable=False)
