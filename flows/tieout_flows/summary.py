"""A close in brief, for the terminal and for Prefect's UI."""

from tieout.close.result import CloseResult
from tieout_flows.pool_table import by_pool
from tieout_transforms.problems import counted, listed


def verdict(outcome: CloseResult) -> str:
    request, plan = outcome.request, outcome.plan
    period = request.period
    if outcome.status == "refused" or plan is None:
        return f"{period} was refused. Nothing was posted."
    waiting = f" Still outstanding: {listed(plan.outstanding)}." if plan.outstanding else ""
    if plan.is_empty:
        return f"{period} is unchanged: it already stands posted, as {outcome.id}.{waiting}"
    booked = f", booked in {request.booked_in}" if request.booked_in != period else ""
    warned = f", with {counted(len(outcome.warnings), 'warning')}" if outcome.warnings else ""
    if outcome.status == "previewed":
        return (
            f"{period} ties{warned}. Nothing was posted. Its id is {outcome.id}{booked}.{waiting}"
        )
    verb = "restated" if len(plan.taken_back) else "posted"
    return f"{period} was {verb} as {outcome.id}{booked}{warned}.{waiting}"


def of_outcome(outcome: CloseResult) -> list[dict[str, str]]:
    if outcome.journal is None:
        return []
    verdicts = {each.pool: "ties, see warning" for each in outcome.warnings if each.pool}
    verdicts |= {each.pool: "REFUSED" for each in outcome.problems if each.pool}
    return by_pool(outcome.journal, verdicts)
