import pytest

import tieout
from tests.support.projects import FIVE_UNITS, PERIOD
from tests.support.report_files import Page
from tieout import report
from tieout.ledger.details import ApprovalDetail

POOL = {"IT": ("4812600.00", FIVE_UNITS)}
CHANGED = {"IT": ("4812700.00", FIVE_UNITS)}


@pytest.fixture
def as_(books, monkeypatch):
    """Gives the books as one user has them, in a project that needs approval."""
    books.month(POOL).configure("[controls]\napproval = true")

    def opened(user):
        monkeypatch.setenv("TIEOUT_USER", user)
        return tieout.open(books.root)

    return opened


def waiting(call, *arguments, **options):
    with pytest.raises(tieout.AwaitingApproval) as raised:
        call(*arguments, **options)
    return raised.value.result


def posted(as_):
    id = waiting(as_("preparer").close, PERIOD).id
    as_("reviewer").approve(PERIOD, id)
    return as_("preparer").close(PERIOD)


def test_a_close_waits_with_a_draft_and_posts_once_approved(books, as_):
    result = waiting(as_("preparer").close, PERIOD)
    assert (result.status, books.entries) == ("awaiting_approval", ())
    assert f"tieout approve {PERIOD} {result.id}" in result.verdict
    assert "is not posted" in Page(result.report).text("verdict")
    assert not (result.report.parent / "report.html").exists()

    approval = as_("reviewer").approve(PERIOD, result.id, reason="Agreed to the ledger")
    assert [each.who for each in ApprovalDetail.of(approval).prepared_by] == ["preparer"]
    done = as_("schedule").close(PERIOD)
    assert (done.status, done.id) == ("posted", result.id)
    assert books.project.ledger.history().approval_of(done.entry) == approval
    assert as_("preparer").close(PERIOD).status == "unchanged"
    assert as_("auditor").verify().intact


@pytest.mark.parametrize("name", ["preparer", "Preparer", " PREPARER "])
def test_the_preparer_cannot_approve_however_the_name_is_spelt(books, as_, name):
    id = waiting(as_("preparer").close, PERIOD).id
    with pytest.raises(tieout.Refused, match="cannot also approve"):
        as_(name).approve(PERIOD, id)
    assert books.entries == ()


def test_the_approver_cannot_post_and_trying_does_not_spend_the_approval(books, as_):
    id = waiting(as_("preparer").close, PERIOD).id
    as_("reviewer").approve(PERIOD, id)
    assert "someone else must run it" in waiting(as_("reviewer").close, PERIOD).verdict
    assert as_("reviewer").approve(PERIOD, id) is None
    assert as_("preparer").close(PERIOD).status == "posted"


def test_a_preview_cannot_be_approved_or_stand_for_an_approval(as_):
    id = as_("preparer").preview(PERIOD).id
    with pytest.raises(tieout.Refused, match="A preview is not enough"):
        as_("preparer").approve(PERIOD, id)
    assert waiting(as_("preparer").close, PERIOD, approved=id).id == id


def test_a_changed_input_needs_a_new_approval(books, as_):
    first = waiting(as_("preparer").close, PERIOD).id
    as_("reviewer").approve(PERIOD, first)
    books.month(CHANGED)
    second = waiting(as_("preparer").close, PERIOD).id
    assert second != first
    assert not books.project.ledger.history().postings()


def test_a_restatement_needs_one_and_then_no_option(books, as_):
    posted(as_)
    books.month(CHANGED)
    with pytest.raises(tieout.Refused, match="already posted"):
        as_("preparer").close(PERIOD)
    result = waiting(as_("preparer").close, PERIOD, restate=True, reason="Late invoice")
    assert "+100.00" in Page(result.report).text("proposed")
    as_("reviewer").approve(PERIOD, result.id)
    entry = as_("schedule").close(PERIOD).entry
    assert (entry.kind, entry.id, entry.reason) == ("restate", result.id, "Late invoice")


def test_a_reversal_needs_one_and_an_approval_serves_once(books, as_):
    first = posted(as_).id
    result = waiting(as_("preparer").reverse, PERIOD, reason="Wrong month")
    assert "This would reverse November 2026" in Page(result.report).text("verdict")
    assert as_("preparer").show(PERIOD).id == first
    as_("reviewer").approve(PERIOD, result.id)
    assert as_("preparer").reverse(PERIOD, reason="Wrong month").id == result.id

    assert waiting(as_("preparer").close, PERIOD).id != first
    with pytest.raises(tieout.Refused, match="already posted"):
        as_("reviewer").approve(PERIOD, first)


def test_the_commands_give_status_1_while_waiting(books, as_, prefect_server):
    as_("preparer")
    assert books.run("close", PERIOD).exit_code == 1
    waits = books.json("close", PERIOD)
    assert waits["status"] == "awaiting_approval"
    assert books.run("approve", PERIOD, waits["id"]).exit_code == 1
    as_("reviewer")
    assert books.run("approve", PERIOD, "0" * 12).exit_code == 1
    assert books.run("approve", PERIOD, waits["id"]).exit_code == 0
    as_("preparer")
    assert books.run("close", PERIOD).exit_code == 0
    assert books.run("reverse", PERIOD, "--reason", "Wrong month").exit_code == 1


def test_every_run_but_a_preview_is_logged(books):
    books.month({"IT": ("100.00", {"A": 500})})
    books.preview()
    books.close()
    books.month(POOL).close()
    books.close()
    tieout.open(books.root).reverse(PERIOD, reason="Wrong month")
    runs = books.project.ledger.runs.of([PERIOD])
    assert [run.status for run in runs] == ["refused", "posted", "unchanged", "reversed"]
    assert runs[0].pools == ["IT"]
    assert len(books.entries) == 2


def test_a_posting_carries_the_reason_that_was_approved(books, as_):
    posted(as_)
    id = waiting(as_("preparer").reverse, PERIOD, reason="Wrong month").id
    as_("reviewer").approve(PERIOD, id)
    assert as_("preparer").reverse(PERIOD, reason="Something else").reason == "Wrong month"


def test_an_id_that_a_later_run_has_replaced_cannot_be_approved(books, as_):
    first = waiting(as_("preparer").close, PERIOD).id
    books.month(CHANGED)
    second = waiting(as_("preparer").close, PERIOD).id
    with pytest.raises(tieout.Refused, match=f"out of date.*as {second}"):
        as_("reviewer").approve(PERIOD, first)


def test_a_posting_ends_the_wait_of_every_earlier_id_and_removes_its_draft(books, as_):
    first = waiting(as_("preparer").close, PERIOD)
    as_("reviewer").approve(PERIOD, first.id)
    books.month(CHANGED)
    second = waiting(as_("preparer").close, PERIOD, pool="IT")
    books.month(POOL)
    assert as_("preparer").close(PERIOD).id == first.id
    with pytest.raises(tieout.Refused, match=r"out of date.* runs it again"):
        as_("reviewer").approve(PERIOD, second.id)
    assert not list(second.report.parent.glob("draft*"))


def test_a_draft_that_still_waits_outlasts_a_new_report(books, as_):
    posted(as_)
    books.month(CHANGED)
    draft = waiting(as_("preparer").close, PERIOD, restate=True, reason="Late invoice").report
    report.refresh(books.project, PERIOD)
    assert draft.exists()


def test_the_reason_of_an_id_is_the_one_that_its_first_draft_gave(books, as_):
    posted(as_)
    books.month(CHANGED)
    for user, reason in (("preparer", "Late invoice"), ("other", "Something else")):
        result = waiting(as_(user).close, PERIOD, restate=True, reason=reason)
        assert "Late invoice" in Page(result.report).text("verdict")
    as_("reviewer").approve(PERIOD, result.id)
    assert as_("preparer").close(PERIOD).entry.reason == "Late invoice"


def test_an_approval_to_give_up_one_pool_does_not_cover_another(books, as_):
    three = POOL | {"HR": (5, {"A": 5}), "FAC": (7, {"A": 7})}
    books.month(three)
    first = waiting(as_("preparer").close, PERIOD, pool="IT").id
    as_("reviewer").approve(PERIOD, first)
    as_("preparer").close(PERIOD, pool="IT")
    books.month(POOL)
    giving_up = {"restate": True, "reason": "HR was wound up"}
    for_hr = waiting(as_("preparer").close, PERIOD, pool="HR", **giving_up).id
    as_("reviewer").approve(PERIOD, for_hr)
    assert waiting(as_("preparer").close, PERIOD, pool="FAC", **giving_up).id != for_hr
    assert as_("preparer").close(PERIOD, pool="HR", **giving_up).outstanding == ["FAC"]


def test_an_approval_does_not_cover_an_exception_that_it_did_not_show(as_):
    id = waiting(as_("preparer").close, PERIOD).id
    as_("reviewer").approve(PERIOD, id)
    assert waiting(as_("preparer").close, PERIOD, accept="IT", reason="Just in case").id != id


def test_an_approval_of_a_part_does_not_post_it_as_the_whole(books, as_):
    books.month(POOL | {"HR": (5, {"A": 5})})
    id = waiting(as_("preparer").close, PERIOD, pool="IT").id
    as_("reviewer").approve(PERIOD, id)
    books.month(POOL)
    assert waiting(as_("preparer").close, PERIOD).id == id
    assert as_("reviewer").approve(PERIOD, id)
    assert as_("preparer").close(PERIOD).outstanding == []


def test_an_approval_that_a_later_run_superseded_is_needed_again(books, as_):
    id = waiting(as_("preparer").close, PERIOD).id
    as_("reviewer").approve(PERIOD, id)
    books.month(CHANGED)
    waiting(as_("preparer").close, PERIOD)
    books.month(POOL)
    for _ in range(2):
        assert waiting(as_("preparer").close, PERIOD).id == id
    assert as_("reviewer").approve(PERIOD, id)
    assert as_("preparer").close(PERIOD).id == id


@pytest.mark.parametrize("was_approved", [False, True])
def test_a_rejection_withdraws_an_id_until_it_is_run_and_approved_again(books, as_, was_approved):
    result = waiting(as_("preparer").close, PERIOD)
    if was_approved:
        as_("reviewer").approve(PERIOD, result.id)
    as_("reviewer")
    assert books.run("reject", PERIOD, result.id).exit_code == 2, "it needs a reason"
    assert books.run("reject", PERIOD, result.id, "--reason", "Wrong headcount").exit_code == 0
    assert (books.entries[-1].kind, result.report.exists()) == ("reject", False)
    assert as_("reviewer").reject(PERIOD, result.id, reason="Again") is None
    with pytest.raises(tieout.Refused, match="rejected"):
        as_("other").approve(PERIOD, result.id)
    assert (
        "reviewer rejected it before: Wrong headcount"
        in waiting(as_("preparer").close, PERIOD).verdict
    )
    as_("reviewer").approve(PERIOD, result.id)
    assert as_("preparer").close(PERIOD).status == "posted"
    assert as_("auditor").verify().intact
    with pytest.raises(tieout.Refused, match="nothing to reject"):
        as_("reviewer").reject(PERIOD, result.id, reason="Too late")
