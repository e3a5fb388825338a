"""Previews periods in order, so that each true-up counts the previews before it as posted."""

from tieout.close.prepare import PreparedClose
from tieout.close.request import Request
from tieout.close.run import prepare_period
from tieout.close.true_up_spans import ChargedPeriod, TrueUpYear
from tieout.ledger.ledger import Ledger
from tieout.ledger.standing import Posted
from tieout.open_project import OpenProject
from tieout_expectations.checks import Gate


class Rehearsal:
    """A run of previews. Without a ledger, nothing else counts as posted."""

    def __init__(self, project: OpenProject, gate: Gate, ledger: Ledger | None) -> None:
        self._project, self._gate, self._ledger = project, gate, ledger
        self._previewed: dict[str, ChargedPeriod] = {}

    def prepare(self, request: Request) -> PreparedClose:
        """Prepares the next period, and remembers it if a close would post it."""
        project, period = self._project, request.period
        own_year = project.calendar.year_to(period)
        self._previewed = {p: each for p, each in self._previewed.items() if p in own_year}
        year = TrueUpYear.of(project, period, self._ledger, self._previewed)
        posted = year.standing.posted if year.standing else Posted()
        close = prepare_period(project, request, posted, self._gate, ledger=self._ledger, year=year)
        may_post = not close.problems and (request.restate or not len(posted.pools))
        if may_post and year.has_true_ups:
            self._previewed[period] = ChargedPeriod.previewed(close, year.standing)
        return close
