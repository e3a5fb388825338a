"""Matches a period, and puts the outcome on the record."""

from dataclasses import dataclass
from itertools import chain

import pandas as pd

from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.match.booked import booked_in
from tieout.match.differences import PostingComparison, dated_in_wrong_period, unknown, unreferenced
from tieout.match.gl_extract import GLExtract, read_gl_extract
from tieout.match.misplaced import dated_outside
from tieout.match.outcomes import DIFFERENCES, FAULTS, Difference, Differences, Fault, MatchDetail
from tieout.open_project import OpenProject
from tieout.reading.inputs.reader import Reader
from tieout_transforms import options
from tieout_transforms.exact import keys
from tieout_transforms.journal_schema import ENTITY
from tieout_transforms.problems import UsageError


@dataclass(frozen=True)
class MatchResult:
    """The outcome of comparing a period with the general ledger: the lines that match, and each
    kind of difference."""

    period: str
    entity: str | None
    matched: int
    """How many lines the general ledger has just as they are booked."""
    missing: list[Difference]
    duplicated: list[Difference]
    altered: list[Difference]
    unknown: list[Difference]
    unreferenced: list[Difference]
    entry: Entry

    @property
    def agrees(self) -> bool:
        return MatchDetail.of(self.entry).agrees

    @property
    def compared(self) -> list[str]:
        return list(MatchDetail.of(self.entry).compared)

    @property
    def not_compared(self) -> list[str]:
        return list(MatchDetail.of(self.entry).not_compared)

    @property
    def verdict(self) -> str:
        whose = f"{self.period}, in the books of {self.entity}" if self.entity else self.period
        agrees = "agrees" if self.agrees else "does NOT agree"
        verdict = f"The general ledger {agrees} for {whose}: {MatchDetail.of(self.entry).words}."
        if self.altered and not self.matched:
            return (
                f"{verdict} If the extract only has its own words for a currency, an entity or a "
                "unit, add that column to ignore_columns in [inputs.general_ledger]."
            )
        if self.agrees or self.matched or self.duplicated:
            return verdict
        return (
            f"{verdict} No row has a reference of this period. Check that it is the right file, "
            "and that `ref` is the column that the lines' descriptions were imported into."
        )


def match_period(
    project: OpenProject, period: str, reader: Reader, entity: str | None
) -> MatchResult:
    (history := project.ledger.writable_history()).require_booked(period, "match")
    # An adjustment period's postings are dated in the ordinary period whose days it shares.
    own = project.calendar.of_day(history.booked_in(period)[0].dated)
    extract = read_gl_extract(reader, period, project.file.export.currency_codes)
    rows = extract.rows
    found: dict[Fault, list[Difference]] = {}

    def decide(history: History) -> EntryDraft:
        matched, elsewhere, differences, aspects = _compare(
            project, history, period, own, extract, entity
        )
        found.update(differences)
        others = [each.id for each in history.postings() if each.booked_in != period]
        undecided = ~dated_outside(rows, own) & ~keys.has(rows, "dated", own)
        doubtful = keys.is_in(rows["posting"], others) & undecided
        detail = MatchDetail(
            files=extract.files,
            entity=entity,
            postings=[each.id for each in history.booked_in(period)],
            matched=matched,
            of_other_entities=elsewhere,
            of_other_periods=int(doubtful.sum()),
            compared=tuple(name for name, was in aspects.items() if was),
            not_compared=tuple(name for name, was in aspects.items() if not was),
            differences={fault: len(each) for fault, each in found.items()},
        )
        kept = (
            {} if detail.agrees else {DIFFERENCES: Differences(**found).model_dump_json().encode()}
        )
        return EntryDraft("match", period, period, detail=detail.plain(), contents=kept)

    if (entry := project.ledger.append(decide)) is None:
        raise RuntimeError("the match was not recorded")
    return MatchResult(period, entity, MatchDetail.of(entry).matched, **found, entry=entry)


def _compare(
    project: OpenProject,
    history: History,
    period: str,
    own: str,
    extract: GLExtract,
    entity: str | None,
) -> tuple[int, int, dict[Fault, list[Difference]], dict[str, bool]]:
    """Returns how many lines match, how many rows are other entities', the differences, and whether
    each aspect was compared.

    `own` is the ordinary period that the postings are dated in.
    """
    rows, others = extract.rows, extract.unreferenced
    dimension = project.file.entity_dimension
    postings = [
        PostingComparison(
            each,
            rows[keys.is_in(rows["posting"], [each.lines.entry.id])],
            project.calendar,
            dimension,
        )
        for each in booked_in(project, history, period)
    ]
    entities = {n for each in postings for n in keys.distinct(each.booked.lines.rows, ENTITY)}
    if entity is not None and entity not in entities:
        raise UsageError(
            f"--entity, in {period}: {options.unknown_name('entity', entity, sorted(entities))}"
        )
    # Once the general ledger has any line of a pool and its reversal, it needs them all.
    begun = {key for each in postings for key in each.booked.undone_by[each.present]}
    matched, elsewhere, found = 0, 0, []
    aspects, accounts = dict[str, bool](), set[str]()
    for each in postings:
        undone, lines = each.booked.undone_by, each.booked.lines.rows
        asked = pd.isna(undone) | pd.Series(undone).isin(begun).to_numpy()
        if entity:
            theirs = keys.has(lines, ENTITY, entity) | each.found_in(entity)
            asked, elsewhere = asked & theirs, elsewhere + each.rows_of(~theirs)
        matched += int((asked & each.matches).sum())
        accounts |= each.own_accounts(asked)
        for name, was in each.aspects(asked):
            aspects[name] = aspects.get(name, True) and was
        found += [each.differences(asked), unknown(each.unknown_rows)]
    dated_here = rows[keys.has(rows, "dated", own)]
    here = keys.distinct(dated_here, "posting")
    for entry in history.postings():
        if entry.id in here and project.calendar.of_day(entry.dated) != own:
            its = dated_here[keys.is_in(dated_here["posting"], [entry.id])]
            found.append(dated_in_wrong_period(its, entry.booked_in, own))
    # Twelve digits and a number are more likely somebody's invoice than an id with no letter.
    ids = keys.distinct(rows, "posting").difference([e.id for e in history.postings()])
    strange = keys.is_in(rows["posting"], ids[~ids.str.isdigit()])
    # The end of a longer run of hex digits is more likely somebody's hash.
    found.append(unknown(rows[strange & rows["apart"]]))
    ours = keys.is_in(others["account"], accounts) & ~dated_outside(others, own)
    ours &= (
        keys.has(others, "entity", entity) | others["entity"].isna().to_numpy() if entity else True
    )
    found.append(unreferenced(others[ours]))
    by_fault: dict[Fault, list[Difference]] = {fault: [] for fault in FAULTS}
    for fault, difference in chain(*found):
        by_fault[fault].append(difference)
    return matched, elsewhere, by_fault, aspects
