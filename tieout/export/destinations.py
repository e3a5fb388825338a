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
    """Parses `--out` into a folder or a store's address.

    Refuses a mistyped address, which would otherwise become a folder called `s3:`.
    """
    found = storage_path(out, Path())
    if isinstance(found, StorePath):
        return found
    if not found.path.drive and (scheme := re.match(r"[A-Za-z][\w+.-]*:", str(found))):
        raise UsageError(
            f"--out {scheme[0]}… is not an address that Tieout can use. Write one as in "
            "s3://bucket/key. For a folder with a colon in its name, give the whole path."
        )
    return found.path.resolve()


def default_destination(project: OpenProject, format: str, *, repeats: bool) -> StoragePath:
    """Returns where a format goes when `--out` is not given.

    That is where the schedule sends it, because the importer that collects those files must get all
    of them. A repeat goes to `exports`, so that the importer gets none twice.
    """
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


def recorded_name(project: OpenProject, out: Destination) -> str:
    """Returns a destination as the ledger records it.

    A folder inside the project is relative to the project. An address loses its login and options.
    """
    if isinstance(out, Path) and out.is_relative_to(project.root):
        return out.relative_to(project.root).as_posix()
    return str(out)


def is_address(folder: str) -> bool:
    return "://" in folder


def recorded_destination(project: OpenProject, folder: str) -> Destination:
    return destination(folder) if is_address(folder) else project.root / folder


def as_storage_path(out: Destination) -> StoragePath:
    return LocalPath(out) if isinstance(out, Path) else out


def delivery_to(
    project: OpenProject, to: Destination, token: str, out: Destination | None
) -> Delivery:
    """Returns the delivery of an export to `to`.

    A store is reached only with the endpoint and credentials of this run's `out`, since the ledger
    records neither.
    """
    if isinstance(to, Path):
        return FolderDelivery(to, token)
    if isinstance(out, StorePath) and (out.scheme, out.bucket) == (to.scheme, to.bucket):
        return Upload(out.at(to.key), token, project.ledger.folder)
    return Upload(to, token, project.ledger.folder, reachable=False)
