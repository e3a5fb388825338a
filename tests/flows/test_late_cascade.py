"""The schedule, when a pool that charges others is late."""

from datetime import UTC, datetime

import pytest

from tests.flows.test_late_pools import (
    JUNE,
    MAY,
    RUN,
    SCHEDULE,
    actions,
    follow_up,
    standing,
    without,
)
from tests.support.exported import balances
from tests.support.networks import SHARES_TOML, frames
from tieout.close.request import Request
from tieout_flows.schedule.timetable import Timetable
from tieout_flows.scheduled import run_schedule
from tieout_transforms.problems import Refused

# FAC charges the loop of IT and HR, which charges PAY. TAX is apart from them.
NETWORK = {
    "FAC": (900, {"IT": 1, "A": 3}),
    "IT": (500, {"HR": 2, "A": 5}),
    "HR": (300, {}),
    "PAY": (70, {"B": 1}),
    "TAX": (10, {"A": 1}),
}
CASCADE = f"""{SHARES_TOML}
[drivers]
heads = "heads.csv"
[stacks.people]
pools = ["HR"]
driver = "heads"
[cascade]
method = "reciprocal"
"""


@pytest.fixture
def served(books, webhook):
    """A project with May posted, whose first scheduled run closes June."""
    books.configure(SCHEDULE + webhook.table + CASCADE)
    (books.root / "heads.csv").write_text("unit,value\nIT,5\nPAY,3\nB,40\n")
    Timetable.of(books.project).served(datetime(2025, 6, 10, tzinfo=UTC))
    for period in (MAY, JUNE):
        books.rows(*frames(NETWORK), period)
    assert books.close(MAY).status == "posted"
    return books


@pytest.mark.parametrize(
    ("late", "lacking", "ready"),
    [
        ("FAC", ["pools"], ["TAX"]),
        ("FAC", ["allocations"], ["TAX"]),
        ("FAC", ["pools", "allocations"], ["TAX"]),
        ("IT", ["allocations"], ["FAC", "TAX"]),
        ("HR", ["pools"], ["FAC", "TAX"]),
        # Without its row, nothing says that it receives, so those that charge it wait too.
        ("IT", ["pools"], ["TAX"]),
        ("IT", ["pools", "allocations"], ["TAX"]),
        ("PAY", ["pools", "allocations"], ["FAC", "TAX"]),
    ],
)
def test_pools_that_need_a_late_one_wait_with_it(served, late, lacking, ready):
    for name in lacking:
        without(served, name, late)
    (waits,) = actions(served, now=RUN)
    assert f"for {late} in {JUNE}" in waits

    request, notice = actions(served)
    waiting = sorted(NETWORK.keys() - set(ready))
    assert (sorted(request.excepted), notice.verdict) == (waiting, "inputs_missing")
    result = served.close(JUNE, excepted=request.excepted)
    assert standing(served) == (ready, waiting), result.problems
    (notice,) = actions(served)
    assert notice.verdict == "inputs_missing"

    served.rows(*frames(NETWORK), JUNE)
    assert actions(served) == [Request(JUNE)]
    assert served.close(JUNE).status == "posted"
    assert balances(served, JUNE) == balances(served, MAY)
    assert actions(served) == []


def test_a_late_pool_whose_source_is_in_the_project_file_holds_up_none_that_charge_it(served):
    served.configure(f'{SCHEDULE}{CASCADE}[pools.PAY]\nsource = {{ unit = "PAY" }}')
    for name in ("pools", "allocations"):
        without(served, name, "PAY")
    assert actions(served)[0] == Request(JUNE, excepted=("PAY",))
    assert served.close(JUNE, excepted=("PAY",)).status == "posted"
    assert actions(served.rows(*frames(NETWORK), JUNE)) == [Request(JUNE)]
    served.close(JUNE)
    assert balances(served, JUNE) == balances(served, MAY)


@pytest.mark.parametrize("put_away", [False, True])
def test_a_line_that_the_method_would_leave_out_waits_for_its_late_source(served, put_away):
    served.configure(SCHEDULE + CASCADE.replace("reciprocal", "direct"))
    assert served.close(MAY, restate=True, reason="direct").status == "posted"
    for path in served.root.glob(f"*/{MAY}.*") if put_away else ():
        path.unlink()
    without(served, "pools", "PAY")
    assert actions(served)[0] == Request(JUNE, excepted=("PAY", "HR"))


def test_a_follow_up_posts_the_late_pool_and_all_that_waited(served, webhook, prefect_server):
    without(served, "allocations", "FAC")
    with pytest.raises(Refused, match=r"2025-06 is posted only in part.*for FAC"):
        run_schedule(str(served.root), RUN)
    follow_up(served)
    assert standing(served) == (["TAX"], ["FAC", "HR", "IT", "PAY"])

    follow_up(served.rows(*frames(NETWORK), JUNE))
    assert standing(served) == (sorted(NETWORK), [])
    assert [verdict for _, verdict in webhook.verdicts] == ["posted", "inputs_missing", "posted"]
    may, june = (served.json("show", period)["lines"] for period in (MAY, JUNE))
    assert june == may
