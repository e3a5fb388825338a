"""Where an export goes: as `--out` names it, as the ledger records it, and whether it got there."""

import re
from pathlib import Path

from tieout.export.delivery import Delivery
from tieout.export.register import ExportDetail, exports
from tieout.export.upload import Upload
from tieout.ledger.entries import Entry, History
from tieout.places import Place, StorePlace, place
from tieout.project.file import Project
from tieout_transforms.problems import UsageError

Destination = Path | StorePlace


def destination(out: Place | Path | str) -> Destination:
    """A faulty address must not be taken for a folder called `s3:`."""
    found = out if isinstance(out, Place) else place(out, Path())
    if isinstance(found, StorePlace):
        return found
    if not found.path.drive and (scheme := re.match(r"[A-Za-z][\w+.-]*:", str(found))):
        raise UsageError(
            f"--out {scheme[0]}… is not an address that Tieout can use. Write one as in "
            "s3://bucket/key. For a folder with a colon in its name, give the whole path."
        )
    return found.path.resolve()


def usual_destination(project: Project, format: str, *, repeats: bool) -> Place:
    """Where the schedule sends the format, since whatever collects those files must get them all,
    and none twice."""
    scheduled = project.file.schedule.export if project.file.schedule and not repeats else ()
    return place(
        next((each.out for each in scheduled if each.to == format), "exports"), project.root
    )


def for_the_record(project: Project, out: Destination) -> str:
    """A folder is named from the project's if it is inside that. An address loses its login and
    all its options."""
    if isinstance(out, Path) and out.is_relative_to(project.root):
        return out.relative_to(project.root).as_posix()
    return str(out)


def is_address(folder: str) -> bool:
    return "://" in folder


def from_the_record(project: Project, folder: str) -> Destination:
    return destination(folder) if is_address(folder) else project.root / folder


def delivery_to(project: Project, to: Destination, token: str, out: Destination) -> Delivery:
    """A store is reached only as this run's `out` says, so never at an endpoint that nobody
    meant, and with no credential on record."""
    if isinstance(to, Path):
        return Delivery(to, token)
    folder = project.ledger.folder / "outgoing"
    if isinstance(out, StorePlace) and (out.scheme, out.bucket) == (to.scheme, to.bucket):
        return Upload(folder, token, out.at(to.key))
    return Upload(folder, token, to, reachable=False)


def undelivered(project: Project, history: History, format: str) -> list[Entry]:
    """The exports to a format that were stopped with files to deliver. No store is contacted."""

    def stopped(entry: Entry) -> bool:
        detail = ExportDetail.of(entry)
        if not marks_delivery(entry) or delivery_mark(project, detail).exists():
            return False
        to = from_the_record(project, detail.folder)
        try:
            return delivery_to(project, to, detail.token, to).waiting() is not None
        except OSError:
            return True

    return list(filter(stopped, exports(history, format)))


def delivery_mark(project: Project, detail: ExportDetail) -> Path:
    """Once this is there nobody needs to look in the folder, which may be another user's."""
    return project.ledger.folder / "delivered" / detail.token


def marks_delivery(entry: Entry) -> bool:
    """Whether a missing mark is a sign of a stopped run. Ledger format 1 left no marks."""
    return entry.format > 1
