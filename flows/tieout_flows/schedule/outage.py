"""What one check could not reach: a store, a warehouse or the ledger's catalog."""

from collections.abc import Iterator
from contextlib import contextmanager

from tieout_flows.notify.notices import Notice
from tieout_flows.schedule.steps import OUTAGE, ScheduleStep, digest_of, needs_inputs
from tieout_transforms.problems import join_names


class Outage:
    def __init__(self) -> None:
        self.faults: dict[str | None, OSError] = {}
        """The errors by the period whose inputs they hid.

        The key None is for the ledger or the calendar.
        """

    @contextmanager
    def noted(self, period: str | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.faults[period] = error

    @property
    def is_total(self) -> bool:
        return None in self.faults

    def hidden(self, done: dict[str, str]) -> dict[str, str]:
        """Returns the steps in `done` that the outage hid, which must not count as new when it
        ends."""
        return {
            key: digest
            for key, digest in done.items()
            if self.is_total or any(needs_inputs(key, period) for period in self.faults)
        }

    def steps(self, own: str | None) -> list[ScheduleStep]:
        """Returns one notice for the whole outage. `own` is the period of the run."""
        if not self.faults:
            return []
        months = sorted(filter(None, self.faults))
        what = "look at the books" if self.is_total else f"reach the inputs of {join_names(months)}"
        # One outage has other words for each request that it fails, but they begin alike.
        causes = {
            (type(error).__name__, str(error).partition(":")[0]): str(error)
            for error in self.faults.values()
        }
        headline = f"The schedule cannot {what}. It tries again at every check."
        notice = Notice(max(months, default=own), "crashed", headline, list(causes.values()))
        return [ScheduleStep(OUTAGE, notice, digest_of(*sorted(causes)))]
