"""Lists the postings that have yet to be exported to each format in use."""

from dataclasses import dataclass

from tieout.export.register import EntityCurrency, ExportDetail, Register, exports
from tieout.export.undelivered import how_to_settle, is_in_doubt, undelivered
from tieout.ledger.details import PostingDetail
from tieout.ledger.entries import Entry, History
from tieout.open_project import OpenProject
from tieout_transforms.problems import join_names


@dataclass(frozen=True)
class Due:
    """The postings booked in one period that have not been exported to one format."""

    format: str
    booked_in: str
    postings: list[str]
    currencies: list[str]
    """The currencies that are due, if the others have gone. Empty if the postings are due whole."""

    @property
    def sentence(self) -> str:
        several = len(self.postings) > 1
        postings = (
            f"posting{'s' * several} {join_names(self.postings)}, booked in {self.booked_in},"
        )
        command = f"tieout export {self.booked_in} --to {self.format}"
        if not self.currencies:
            verb = "are" if several else "is"
            return f"The {postings} {verb} due for export to {self.format}: run `{command}`."
        return (
            f"The {join_names(self.currencies)} lines of the {postings} are due for export to "
            f"{self.format}: run `{command} --currency {self.currencies[0]}`."
        )


@dataclass(frozen=True)
class DueOfEntities(Due):
    """Some entities' lines, of postings whose other lines have gone."""

    entities: list[str]

    @property
    def sentence(self) -> str:
        postings = f"posting{'s' * (len(self.postings) > 1)} {join_names(self.postings)}"
        return (
            f"The lines of {join_names(self.entities)} in the {postings}, booked in "
            f"{self.booked_in}, are due for export to {self.format}: run "
            f"`tieout export {self.booked_in} --to {self.format}`."
        )


@dataclass(frozen=True)
class Undelivered(Due):
    """Postings whose export is on record, and whose files have not all reached their place."""

    @property
    def sentence(self) -> str:
        return (
            f"The export of {join_names(self.postings)} to {self.format} was stopped before its "
            f"files were delivered: run `tieout export {self.booked_in} --to {self.format}` again, "
            "with the same --out."
        )


@dataclass(frozen=True)
class InDoubt(Due):
    """Postings whose export is on record, and whose files may or may not have arrived."""

    remedy: str
    in_doubt: bool = True

    @property
    def sentence(self) -> str:
        return (
            f"The export of {join_names(self.postings)} to {self.format} is in doubt: nothing "
            f"shows that it was delivered. {self.remedy}"
        )


def due(project: OpenProject, history: History, through: str | None = None) -> list[Due]:
    """Returns what is due for each format in use, optionally only up to the period `through`.

    A format is in use from its first export, or once the schedule names it. No store is contacted
    except the ledger's.
    """
    schedule = project.file.schedule
    used = {ExportDetail.of(entry).format for entry in exports(history)}
    used |= {each.to for each in schedule.export} if schedule else set()
    found = list[Due]()
    for format in filter(used.__contains__, project.file.export.formats):
        for entry in undelivered(project, history, format):
            found.append(_undelivered(project, entry))
        found += due_to(history, format)
    return [each for each in found if each.booked_in <= (through or each.booked_in)]


def _undelivered(project: OpenProject, entry: Entry) -> Due:
    detail = ExportDetail.of(entry)
    if is_in_doubt(project, entry):
        remedy = how_to_settle(project, entry)
        return InDoubt(detail.format, entry.period, detail.postings, [], remedy)
    return Undelivered(detail.format, entry.period, detail.postings, [])


def due_to(history: History, format: str) -> list[Due]:
    """Returns what is due for one format, oldest period first."""
    register = Register.of(history, format)
    found: dict[tuple[str, tuple[EntityCurrency, ...]], list[str]] = {}
    for entry in history.postings():
        lacks, pools = register.lacks(entry.id), PostingDetail.of(entry)
        if lacks is None and (pools.booked or pools.reversed):
            found.setdefault((entry.booked_in, ()), []).append(entry.id)
        for of_entities in (False, True):
            if some := tuple(each for each in lacks or () if bool(each.entity) == of_entities):
                found.setdefault((entry.booked_in, some), []).append(entry.id)
    return [_due(format, period, ids, some) for (period, some), ids in sorted(found.items())]


def _due(format: str, period: str, postings: list[str], lacks: tuple[EntityCurrency, ...]) -> Due:
    codes = sorted({each.currency for each in lacks})
    if entities := sorted({each.entity for each in lacks if each.entity}):
        return DueOfEntities(format, period, postings, codes, entities)
    return Due(format, period, postings, codes)
