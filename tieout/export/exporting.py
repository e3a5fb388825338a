"""Exports the postings booked in a period: write, read back, record, deliver."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tieout.export.beancount import Beancount
from tieout.export.delivery import Delivery
from tieout.export.generic import Csv, Parquet
from tieout.export.posting import Posting
from tieout.export.register import MANIFEST, File, Manifest, Register, exports
from tieout.export.settings import GENERIC
from tieout.export.tying import Format, tie
from tieout.export.vendor import Vendor
from tieout.ledger.entries import Draft, Entry, History
from tieout.project import Project
from tieout_transforms import keys, periods
from tieout_transforms.options import unknown
from tieout_transforms.problems import Refused, UsageError, listed


@dataclass(frozen=True)
class Delivered:
    entry: Entry
    folder: Path
    files: list[File]


@dataclass(frozen=True)
class Exported:
    new: Delivered | None
    """None if the format has had every posting booked in the period."""
    resumed: list[Delivered]
    """What earlier exports had recorded, and were stopped before they could deliver."""
    warnings: list[str]


def export_period(
    project: Project, period: str, format: str, out: Path, *, again: bool = False, reason: str = ""
) -> Exported:
    ledger, formats = project.ledger, project.file.export.formats
    if format not in formats:
        raise UsageError(f"--to: {unknown('format', format, formats)}")
    _require_postings(ledger.history(), periods.checked(period))
    # The ledger's commit decides who delivers. The lock only keeps a second run from taking the
    # first one's hidden files for those of a run that was stopped.
    with FileLock(ledger.folder / "export.lock"):
        earlier = [deliver(project, each) for each in exports(ledger.history(), format)]
        entry = record_export(project, period, format, out.resolve(), again=again, reason=reason)
        new = deliver(project, entry) if entry else None
    warnings = _unexported(ledger.history(), period, format)
    if new:
        warnings += _foreign(project, format, new.files)
    return Exported(new, [each for each in earlier if each.files], warnings)


def record_export(
    project: Project, period: str, format: str, out: Path, *, again: bool = False, reason: str = ""
) -> Entry | None:
    """Writes the files out of sight, ties them to the ledger, and commits the export's entry."""
    staged: tuple[object, Delivery, Draft] | None = None

    def decide(history: History) -> Draft | None:
        nonlocal staged
        had = Register.of(history, format).sent
        booked = [each for each in history.postings() if each.booked_in == period]
        due = [each for each in booked if again or each.id not in had]
        basis = due, exports(history, format)
        if staged:
            if staged[0] == basis:
                return staged[2]  # the entry that came in between does not bear on this one
            staged[1].discard()
        if not due:
            return None
        delivery = Delivery.start(out)
        try:
            manifest = _write(project, history, format, due, delivery)
        except BaseException:
            delivery.discard()
            raise
        inside = out.is_relative_to(project.root)
        detail = {
            "format": format,
            "postings": [each.id for each in due],
            "repeated": [each.id for each in due if each.id in had],
            "folder": out.relative_to(project.root).as_posix() if inside else str(out),
            "token": delivery.token,
        }
        contents = {MANIFEST: manifest.model_dump_json(indent=1).encode()}
        draft = Draft("export", period, period, "", reason.strip(), detail, contents)
        staged = basis, delivery, draft
        return draft

    # If this fails the hidden files stay, because the commit may have gone through all the same.
    return project.ledger.append(decide)


def deliver(project: Project, entry: Entry) -> Delivered:
    """Delivers whichever of a recorded export's files are still hidden."""
    delivery = Delivery(project.root / entry.detail["folder"], entry.detail["token"])
    if not delivery.hidden.is_dir():
        return Delivered(entry, delivery.folder, [])
    files = {each.name: each for each in Manifest.of(project.ledger, entry).files}
    names = delivery.finish({name: each.sha256 for name, each in files.items()})
    return Delivered(entry, delivery.folder, [files[name] for name in names])


def _write(
    project: Project, history: History, name: str, due: list[Entry], delivery: Delivery
) -> Manifest:
    ledger, before = project.ledger, dict[str, str]()
    for entry in exports(history, name) if name == "beancount" else []:
        before |= Manifest.of(ledger, entry).opened
    opened, files = dict(before), []
    format = _format(project, name, opened)
    for entry in due:
        # A posting that only marks its period as complete has no lines.
        if not len(posting := Posting(entry, ledger.lines(entry))):
            continue
        stem = f"{entry.booked_in}-{entry.id}-{name}"
        hashes = {stem + end: delivery.write(stem + end, c) for end, c in format.files(posting)}
        tied = tie(posting, format, ((file, delivery.read(file)) for file in hashes))
        for file, lines in tied.items():
            currencies = sorted(keys.used(keys.text(posting.rows, "currency")[lines]))
            files.append(
                File(
                    name=file,
                    posting=entry.id,
                    lines=len(lines),
                    currencies=currencies,
                    sha256=hashes[file],
                )
            )
    return Manifest(
        files=files, opened={account: by for account, by in opened.items() if account not in before}
    )


def _format(project: Project, name: str, opened: dict[str, str]) -> Format:
    settings = project.file.export
    if name == "beancount":
        return Beancount(opened if settings.beancount.open_accounts else None)
    if name in GENERIC:
        return Csv() if name == "csv" else Parquet()
    return Vendor(name, settings.layout(name), project.file.dimensions)


def _require_postings(history: History, period: str) -> None:
    if not any(entry.booked_in == period for entry in history.postings()):
        later = sorted({entry.booked_in for entry in history.postings(period)})
        remedy = f"Its postings are booked in {listed(later)}: export that." if later else ""
        raise Refused(
            f"Nothing is booked in {period}, so there is nothing to export. "
            f"{remedy or f'Run `tieout close {period}` first.'}"
        )


def _unexported(history: History, period: str, format: str) -> list[str]:
    had = Register.of(history, format).sent
    return [
        f"The posting {entry.id} corrects {period} and is booked in {entry.booked_in}. It goes out "
        f"with `tieout export {entry.booked_in} --to {format}`."
        for entry in history.postings(period)
        if entry.id not in had and entry.booked_in != period
    ]


def _foreign(project: Project, format: str, files: list[File]) -> list[str]:
    if format in GENERIC or project.file.export.layout(format).currency_header:
        return []
    others = sorted({code for each in files for code in each.currencies} - {project.file.currency})
    return [
        f"{format} has no currency column. The {code} journals are in files of their own: import "
        f"those only into books kept in {code}."
        for code in others
    ]
