"""Everything that a report says, worked out once for the page and the workbook."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tieout.match.outcomes import Differences, StandingMatch, standing_matches
from tieout.open_project import OpenProject
from tieout.report import bars, corrections, trends, wording
from tieout.report.accuracy import Accuracy, accuracy
from tieout.report.basis import standing_basis
from tieout.report.bridge import bridge
from tieout.report.cascade_summary import CascadeSummary, cascade_summary
from tieout.report.earlier_periods import MONTHS, EarlierPeriods, ReadBudget, look_back
from tieout.report.extract_bridge import ExtractBridge, extract_bridge
from tieout.report.file_bridge import FileBridge
from tieout.report.flow_diagram import FlowDiagram, flow_diagrams
from tieout.report.intercompany import Intercompany, intercompany
from tieout.report.methods import Methods, methods
from tieout.report.page_header import PageHeader
from tieout.report.sign_off import SignOff
from tieout.report.subject import Subject
from tieout.report.tie_out import TieOutTable, tie_outs
from tieout.report.translation import Translation, translated_total
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import Row
from tieout_transforms.journal_schema import STEPS, step_columns


@dataclass(frozen=True)
class Figures:
    """The parts of a report that need a journal."""

    journal: pd.DataFrame
    tie_outs: TieOutTable
    earlier: EarlierPeriods
    trends: list[trends.Trend]
    moves: list[bars.Bars]
    charges: list[bars.Bars]
    bridge: list[Row]
    accuracy: Accuracy | None
    cascade: CascadeSummary | None
    diagrams: list[FlowDiagram]
    intercompany: Intercompany | None
    methods: Methods
    translation: Translation | None

    @property
    def steps(self) -> str:
        """The name of the bridge's column for overrides and true-ups, or empty without any."""
        used = [each for each in step_columns(self.journal) if self.journal[each].any()]
        return " and ".join(STEPS[each] for each in used).capitalize()


@dataclass(frozen=True)
class Contents:
    subject: Subject
    page_header: PageHeader
    figures: Figures | None
    effects: dict[str, corrections.Effect]

    @property
    def totals(self) -> list[Row]:
        return self.figures.tie_outs.totals if self.figures else []

    def fits(self, rows: int) -> bool:
        """Returns whether the workbook's longest table would have no more than so many."""
        subject, ledger = self.subject, self.subject.standing.ledger
        lines = [self.figures.journal, subject.basis.left_out] if self.figures else []
        if max([len(subject.extract.accounts) if subject.extract else 0, *map(len, lines)]) > rows:
            return False
        # No line takes a kilobyte, and a large correction is not read just to be counted.
        size = sum(ledger.posting(each).journal_bytes for each in subject.booked_here)
        return size <= rows * 1024 and (self.booked is None or len(self.booked) <= 3 * rows)

    @cached_property
    def booked(self) -> pd.DataFrame | None:
        """Every line that is dated in the period, with its `posting`, as an export has them."""
        postings = map(self.subject.standing.ledger.posting, self.subject.booked_here)
        parts = [(each.booked_lines(), each.entry.id) for each in postings if each.entry.files]
        named = [rows.assign(posting=keys.constant(id, len(rows))) for rows, id in parts]
        return keys.concat_frames(named) if named else None

    @property
    def sign_offs(self) -> list[SignOff]:
        return [SignOff.of(each, self.subject.history) for each in self.subject.standing.postings]

    @cached_property
    def matches(self) -> list[tuple[StandingMatch, Differences]]:
        subject = self.subject
        found = [] if subject.unposted else standing_matches(subject.history, subject.period)
        return [(each, Differences.of(subject.standing.ledger, each.entry)) for each in found]

    @cached_property
    def extract(self) -> ExtractBridge | None:
        return extract_bridge(self.subject, self.figures.tie_outs.pools if self.figures else None)

    @cached_property
    def files(self) -> FileBridge:
        return FileBridge.of(self.subject)

    @cached_property
    def verdict(self) -> str:
        return wording.verdict(self.subject, self.totals, self.page_header.timezone)


def contents_of(project: OpenProject, subject: Subject, allowance: ReadBudget) -> Contents:
    effects = corrections.effects(subject, allowance)
    page_header = PageHeader.of(project, subject.history)
    return Contents(
        subject, page_header, _figures(project, subject, allowance, page_header.calendar), effects
    )


def _figures(
    project: OpenProject, subject: Subject, allowance: ReadBudget, calendar: Calendar
) -> Figures | None:
    journal, period = subject.journal, subject.period
    if journal is None or subject.terms is None:
        return None
    ties = tie_outs(subject, journal, subject.terms)
    periods = calendar.latest(period, MONTHS)
    drawn = trends.nearest_their_limits(ties)
    earlier = look_back(subject, journal, pd.Index(drawn["pool"]), allowance, calendar)
    measured = accuracy(project, period, journal, subject.dimensions, lambda: subject.basis)
    if measured is None and earlier.last is not None:
        # On the day of a close, the latest actuals are usually those of the month before.
        last = subject.standing.at(periods[-2])
        measured = accuracy(
            project, last.period, earlier.last, subject.dimensions, lambda: standing_basis(last)
        )
    passed = cascade_summary(journal, ties)
    return Figures(
        journal,
        ties,
        earlier,
        trends.trends(periods, drawn, earlier),
        bars.moved_most(subject, journal),
        bars.charges(subject, journal, earlier.last),
        bridge(journal, ties, earlier.rounding_micro),
        measured,
        passed,
        flow_diagrams(journal, passed) if passed else [],
        intercompany(subject, journal),
        methods(subject, journal, ties),
        translated_total(subject, ties.totals),
    )
