"""Pools that come late, are new or have changed, and the runs that follow them up."""

import pandas as pd
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runner import Runner

from tests.flows.conftest import (
    BROKEN,
    JUNE,
    LATER,
    MAY,
    PATIENT,
    RUN,
    SCHEDULE,
    SOUND,
    follow_up,
    posted,
)
from tieout.close.locking import lock
from tieout.close.request import Request
from tieout_flows.schedule.agenda import Agenda
from tieout_flows.scheduled import run_schedule, scheduled_flow
from tieout_flows.serving import deployments
from tieout_transforms.problems import Refused

HR = {"HR": (50, {"A": 25, "B": 25})}
MORE = {"IT": (101, SOUND["IT"][1])}


def standing(books, period=JUNE):
    found = books.project.ledger.standing(period)
    return found.pools["pool"].tolist(), found.position.outstanding


def actions(books, period=JUNE, now=LATER):
    return [step.action for step in Agenda(books.project, RUN, now).steps(period)]


def without(books, name, pool):
    """Takes a pool's rows out of one of June's inputs."""
    (path,) = books.root.glob(f"{name}/{JUNE}.*")
    kind = path.suffix[1:]
    rows = getattr(pd, f"read_{kind}")(path)
    getattr(rows[rows["pool"] != pool], f"to_{kind}")(path, index=False)


def only_last_months_inputs(books):
    books.month(SOUND | HR, MAY).month(SOUND, JUNE)


def only_last_months_ledger(books):
    books.month(SOUND | HR, MAY).close(MAY)
    lock(books.project, MAY)
    books.month(SOUND, MAY).month(SOUND, JUNE)


def only_its_total(books):
    without(books.month(SOUND | HR, JUNE), "allocations", "HR")


def only_its_rows(books):
    without(books.month(SOUND | HR, JUNE), "pools", "HR")


def an_empty_total(books):
    books.month(SOUND | {"HR": (None, HR["HR"][1])}, JUNE)


@pytest.mark.parametrize(
    "arrange",
    [
        only_last_months_inputs,
        only_last_months_ledger,
        only_its_total,
        only_its_rows,
        an_empty_total,
    ],
)
def test_a_late_pool_is_awaited_then_left_outstanding_and_posted_when_it_comes(served, arrange):
    arrange(served)
    (waits,) = actions(served, now=RUN)
    assert "waits for its inputs until 2025-07-04 06:00 UTC" in waits
    assert "for HR in 2025-06" in waits

    request, notice = actions(served)
    assert (request, notice.verdict) == (Request(JUNE, excepted=("HR",)), "inputs_missing")
    served.close(JUNE, excepted=request.excepted)
    assert standing(served) == (["IT"], ["HR"])
    assert "HR" in served.run("show", JUNE).stdout

    served.month(SOUND | HR, JUNE)
    assert actions(served, now=RUN) == [Request(JUNE)]


def test_a_zero_total_and_a_predicted_one_are_not_late_and_an_unreadable_one_is_refused(served):
    served.month(SOUND | {"HR": (0, {})}, JUNE)
    assert actions(served, now=RUN) == [Request(JUNE)]
    served.month(SOUND | {"HR": ("fifty", HR["HR"][1])}, JUNE)
    assert actions(served, now=RUN) == [Request(JUNE)]

    only_its_rows(served)
    served.configure(SCHEDULE + '[stacks.own]\npools = ["HR"]\ntotal = "predicted"')
    assert actions(served, now=RUN) == [Request(JUNE)]


def test_a_pool_that_was_given_up_is_awaited_neither_then_nor_the_month_after(served):
    served.month(SOUND | HR | {"TAX": (1, {"A": 1})}, MAY).month(SOUND, JUNE)
    served.close(JUNE, excepted=("HR", "TAX"))
    served.close(JUNE, pools=("HR",), restate=True, reason="closed down")
    (notice,) = actions(served)
    assert "for TAX in" in notice.body
    assert "HR" not in notice.body
    assert actions(served.month(SOUND, "2025-07"), "2025-07") == [Request("2025-07")]


@pytest.mark.parametrize("rows_remain", [False, True])
def test_a_renamed_pool_is_not_posted_beside_its_old_self(served, rows_remain):
    served.month(SOUND, JUNE).close(JUNE)
    served.month({"Tech": SOUND["IT"]} | (SOUND if rows_remain else {}), JUNE)
    without(served, "pools", "IT")
    (notice,) = actions(served)
    assert notice.verdict == "changed"
    assert "Tech will not be posted meanwhile" in notice.headline


def test_locked_reversed_put_away_and_later_months_are_left_alone(served):
    months = ["2025-02", "2025-03", "2025-04", MAY, "2025-07"]
    for period in months:
        served.month(SOUND, period).close(period)
        served.month(SOUND | HR, period)
    lock(served.project, "2025-02", "HR is immaterial", incomplete=True)
    served.reverse("2025-03", "wrong model")
    for path in served.root.glob("*/2025-04.*"):
        path.unlink()
    agenda = Agenda(served.project, RUN, LATER)
    assert [period for period in agenda.periods() if agenda.steps(period)] == [MAY, JUNE]
    assert Agenda(served.project, None, LATER).periods() == months[1:4]


@pytest.mark.slow
def test_a_run_posts_what_it_has_at_the_deadline_and_follow_ups_do_the_rest_once(
    served, webhook, prefect_server
):
    only_last_months_inputs(served)
    with pytest.raises(Refused, match=r"2025-06 is posted only in part.*for HR"):
        run_schedule(str(served.root), RUN)
    follow_up(served)
    assert standing(served) == (["IT"], ["HR"])
    assert webhook.verdicts == [(JUNE, "posted"), (JUNE, "inputs_missing")]

    served.month(SOUND | {"HR": (50, {"A": 90, "B": 90})}, JUNE)
    with pytest.raises(Refused, match="Pool HR"):
        follow_up(served)
    follow_up(served.month(SOUND | {"HR": (50, {"B": 90, "A": 90})}, JUNE))
    follow_up(served.month(SOUND | HR, JUNE))
    assert standing(served) == (["HR", "IT"], [])
    assert [verdict for _, verdict in webhook.verdicts[2:]] == ["refused", "posted"]


def test_a_waiting_run_takes_late_rows_and_tries_a_refused_month_again(
    served, webhook, prefect_server, monkeypatch
):
    only_its_total(served.configure(SCHEDULE + PATIENT + webhook.table))
    deliveries = iter([None, BROKEN | HR, None, SOUND | HR])

    def pause(seconds):
        assert posted(served) == []
        if pools := next(deliveries):
            served.month(pools, JUNE)

    monkeypatch.setattr("tieout_flows.scheduled._pause", pause)
    run_schedule(str(served.root), RUN)
    assert standing(served) == (["HR", "IT"], [])
    assert webhook.verdicts == [(JUNE, "refused"), (JUNE, "posted")]


@pytest.mark.slow
def test_a_new_pool_is_posted_beside_a_changed_one_which_is_told_once_and_never_restated(
    served, webhook, prefect_server
):
    for period in (MAY, JUNE):
        served.month(SOUND, period).close(period)
    served.month(MORE | HR, MAY)
    for _ in range(2):
        run_schedule(str(served.root), RUN)
        follow_up(served)
    assert posted(served)[2:] == [("close", MAY)]
    assert standing(served, MAY) == (["HR", "IT"], [])
    assert webhook.verdicts == [(MAY, "posted"), (MAY, "changed")]
    assert webhook.received[1]["details"] == ["Pool IT has changed: pool total."]

    # It is news again if it changes further, or anew, or if the notice did not get through.
    follow_up(served.month({"IT": (102, SOUND["IT"][1])} | HR, MAY))
    follow_up(served.month(SOUND | HR, MAY))
    webhook.statuses = [403]
    for _ in range(3):
        follow_up(served.month(MORE | HR, MAY))
    assert webhook.verdicts[2:] == [(MAY, "changed")] * 3


def test_serve_starts_a_follow_up_only_for_news_and_never_while_paused(served, prefect_server):
    served.month(SOUND | HR, JUNE).close(JUNE, excepted=("HR",))
    options = deployments.options(served.project, scheduled_flow, LATER)
    deployment = Runner().add_flow(scheduled_flow, **options)
    follow_ups = deployments.FollowUps(served.root, deployment)

    with get_client(sync_client=True) as client:

        def started():
            """Whether a check starts a run, which is then taken off the server."""
            follow_ups.check(LATER)
            chosen = FlowRunFilter(deployment_id={"any_": [deployment]})
            runs = client.read_flow_runs(flow_run_filter=chosen)
            for run in runs:
                assert run.parameters == {"project": str(served.root), "follow_up": True}
                client.delete_flow_run(run.id)
            return len(runs)

        assert not started()  # HR was left out on purpose
        served.month(SOUND | {"HR": (50, {"A": 20, "B": 30})}, JUNE)
        client.pause_deployment(deployment)
        assert not started()
        client.resume_deployment(deployment)
        assert [started(), started()] == [1, 0]

        follow_up(served)
        assert standing(served) == (["HR", "IT"], [])
        follow_ups = deployments.FollowUps(served.root, deployment)
        assert not started()
