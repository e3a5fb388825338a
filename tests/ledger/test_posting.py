"""What a close posts, leaves and refuses, given what stands."""

import shutil

import pandas as pd
import pytest

import tieout
from tests.support.projects import ACCOUNTS, PERIOD, ScratchProject, said
from tieout.close.request import Request
from tieout.close.run import plan_and_post, prepare_period
from tieout_expectations.checks import PlainGate

MONTH = {"HR": (10, {"a": 4, "b": 6.1}), "IT": (100, {"a": 60, "b": 41})}
RESTATE = {"restate": True, "reason": "late invoice"}


@pytest.fixture
def posted(books):
    assert books.month(MONTH).close().status == "posted"
    return books


def net(books):
    lines = tieout.read_journal(books.root)
    sums = lines[lines["kind"] == "allocation"].groupby(["pool", "unit"])["posted_minor"].sum()
    return sums[sums != 0].to_dict()


def test_the_same_rows_in_another_order_file_or_spelling_are_unchanged(posted):
    lines = pd.read_parquet(posted.root / f"allocations/{PERIOD}.parquet")[::-1]
    lines = lines.assign(
        amount=lines["amount"].map("{:.4f}".format), min=float("nan"), fixed=False, note="x"
    )
    posted.rows(
        lines,
        [{"pool": "IT", "total": "100.00", "currency": "usd"}, {"pool": "HR", "total": "1E1"}],
    )
    posted.configure(
        '[stacks.renamed]\npools = ["*"]\nmax_adjustment = "0.01%"\ntolerance = "9.00"\n'
        'sites = [{ site = "project", weights = "proportional" }]'
    )
    assert posted.close().status == "unchanged"
    assert len(posted.entries) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda books: books.month(MONTH | {"IT": (100.01, MONTH["IT"][1])}), "pool total"),
        (
            lambda books: books.month(MONTH | {"IT": (100, {"a": 60, "b": 41.000001})}),
            "model output",
        ),
        (lambda books: books.month(MONTH | {"IT": (100, {"a": 60, "c": 41})}), "model output"),
        (
            lambda books: books.configure('[stacks.it]\npools = ["IT"]\nrounding = "half_up"'),
            "settings",
        ),
        (lambda books: books.configure(accounts=ACCOUNTS.replace("6900", "6901")), "settings"),
        (lambda books: books.configure(top='currency = "EUR"'), "pool total"),
        (lambda books: books.month({"HR": MONTH["HR"]}), "no longer in the inputs"),
    ],
)
def test_a_changed_pool_is_refused_with_its_cause(posted, change, cause):
    outcome = change(posted).close()
    assert f"Pool IT is already posted. What changed: {cause}." in said(outcome.problems)
    assert (outcome.status, len(posted.entries)) == ("refused", 1)
    assert posted.close(**RESTATE).status == "posted"
    assert posted.close().status == "unchanged"
    assert posted.json("verify")["intact"]


def test_restating_reverses_and_rebooks_only_the_pools_affected(posted):
    posted.month(MONTH | {"IT": (102, MONTH["IT"][1])})
    assert "It would move a by 1.18, b by 0.82." in said(posted.close().problems)
    entry = posted.close(**RESTATE).entry
    lines = posted.project.ledger.posting(entry).lines()
    assert set(lines["pool"]) == {"IT"}
    assert lines["posted_minor"].tolist() == [-5941, -4059, 0, 10000, 6059, 4141, 0, -10200]
    assert [line["posted"] for line in posted.json("show", PERIOD)["lines"]] == [
        "3.96",
        "6.04",
        "0.00",
        "60.59",
        "41.41",
        "0.00",
    ]
    history = posted.json("show", PERIOD, "--history")
    assert [(each["kind"], each["reason"]) for each in history] == [
        ("close", ""),
        ("restate", "late invoice"),
    ]
    standing = tieout.read_journal(posted.root, PERIOD, net=True)
    assert standing["posted_minor"].tolist() == [396, 604, 0, -1000, 6059, 4141, 0, -10200]


def test_the_alabama_paradox_is_pointed_out(books):
    shares = {"a": 6, "b": 6, "c": 2}
    books.configure('[stacks.default]\nsites = [{ site = "shares" }]').month(
        {"P": (0.10, shares)}
    ).close()
    outcome = books.month({"P": (0.11, shares)}).close()
    assert outcome.changes.moves["against_pool"].tolist() == [False, False, True]
    assert "c by -0.01 (rounding alone moved it against its pool)" in said(outcome.problems)
    by_the_model = books.month({"P": (0.11, shares | {"c": 0})}).close()
    assert not by_the_model.changes.moves["against_pool"].any()


def test_actuals_that_arrive_later_change_nothing(example):
    actuals = pd.read_parquet(path := example.root / "actuals.parquet")
    actuals[actuals["period"] < "2026-08"].to_parquet(path)
    first = example.close().journal["posted_minor"].tolist()
    actuals.to_parquet(path)
    again = example.close()
    assert (again.status, again.journal["posted_minor"].tolist()) == ("unchanged", first)


def test_reversing_takes_a_period_back_once(posted):
    assert posted.run("reverse", "2026-10", "--reason", "none").exit_code == 1
    for _ in range(2):
        assert posted.run("reverse", PERIOD, "--reason", "wrong month").exit_code == 0
    assert (net(posted), len(posted.entries), posted.run("show", PERIOD).exit_code) == ({}, 2, 1)
    assert posted.json("show")[0]["state"] == "reversed"
    assert "reversed" in (posted.root / f"reports/{PERIOD}/report.html").read_text()


def test_a_late_model_does_not_hold_up_the_rest(books):
    books.month(MONTH | {"IT": (100, {})})
    assert books.close().status == "refused"
    assert books.close(excepted=("IT",)).status == "posted"
    assert books.close(pools=("H*",)).status == "unchanged"
    assert [(each["state"], each["outstanding"]) for each in books.json("show")] == [
        ("partial", ["IT"])
    ]
    assert books.month(MONTH).close(pools=("IT",)).status == "posted"
    assert [(each["state"], each["outstanding"]) for each in books.json("show")] == [("posted", [])]
    assert books.close().status == "unchanged"


def test_a_late_pool_is_outstanding_until_it_is_given_up_on_the_record(books):
    books.month(MONTH).close(excepted=("IT",))
    assert books.month({"HR": MONTH["HR"]}).close().status == "unchanged"
    assert books.json("show")[0]["outstanding"] == ["IT"]
    assert books.close(pools=("IT",), **RESTATE).status == "posted"
    assert (books.json("show")[0]["state"], books.close().status) == ("posted", "unchanged")
    assert net(books) == {("HR", "a"): 396, ("HR", "b"): 604}
    assert books.json("verify")["intact"]


def test_a_late_pool_may_be_known_only_from_the_ledgers_month_before(books):
    books.month(MONTH, "2026-10").close("2026-10")
    books.month({"HR": MONTH["HR"]}, "2026-10").month({"HR": MONTH["HR"]})
    assert books.close(excepted=("IT",)).plan.outstanding == ["IT"]


def test_one_pool_can_be_restated_while_another_waits(posted):
    posted.month({"HR": (10.10, MONTH["HR"][1]), "IT": (101, MONTH["IT"][1])})
    assert posted.close(pools=("HR",), **RESTATE).status == "posted"
    assert net(posted) == {("HR", "a"): 400, ("HR", "b"): 610, ("IT", "a"): 5941, ("IT", "b"): 4059}
    assert list(posted.close().changes.causes) == ["IT"]


@pytest.mark.parametrize("choice", [{"pools": ("Tech",)}, {"excepted": ("IT",)}])
@pytest.mark.parametrize("model_keeps_it", [False, True])
def test_a_renamed_pool_never_stands_beside_its_old_self(posted, choice, model_keeps_it):
    renamed = {"HR": MONTH["HR"], "Tech": MONTH["IT"]}
    if model_keeps_it:
        posted.month(renamed | MONTH)
        totals = pd.read_csv(path := posted.root / f"pools/{PERIOD}.csv")
        totals[totals["pool"] != "IT"].to_csv(path, index=False)
    else:
        posted.month(renamed)
    for options in ({}, RESTATE):
        problems = said(posted.close(**choice, **options).problems)
        assert "Tech would be new in 2026-11, beside IT" in problems
    assert posted.month(renamed).close(pools=("IT", "Tech"), **RESTATE).status == "posted"
    assert {pool for pool, _ in net(posted)} == {"HR", "Tech"}


def test_a_pool_that_has_gone_is_pointed_out_by_a_run_that_leaves_it(posted):
    outcome = posted.month({"HR": (10.10, MONTH["HR"][1])}).close(pools=("HR",), **RESTATE)
    assert outcome.status == "posted"
    assert "Pool IT: it stands posted, and has gone from the inputs" in said(outcome.warnings)


def test_accepting_lets_one_pool_past_its_limit_once(books):
    books.month({"HR": (20, MONTH["HR"][1]), "IT": (200, MONTH["IT"][1])})
    accept = {"accept": ("IT",), "reason": "new contract"}
    assert [problem.pool for problem in books.close(**accept).problems] == ["HR"]
    outcome = books.close(excepted=("HR",), **accept)
    entry = outcome.entry
    assert "Pool IT: it was let past its limit" in said(outcome.warnings)
    assert (entry.detail["accepted"], entry.reason) == (["IT"], "new contract")
    assert books.month({"HR": MONTH["HR"], "IT": (200, MONTH["IT"][1])}).close().status == "posted"
    books.month({"HR": MONTH["HR"], "IT": (201, MONTH["IT"][1])})
    assert "the limit is 5%" in said(books.close(**RESTATE).problems)


def test_accepting_never_overrides_a_tie_out(books):
    books.configure("[stacks.default]\nsites = []").month(MONTH)
    assert "does not tie" in said(books.close(accept=("HR", "IT"), reason="please").problems)


def test_a_locked_period_is_corrected_in_an_open_one(posted):
    assert posted.run("lock", "2026-12").exit_code == 0
    assert posted.close().status == "unchanged"
    posted.month(MONTH | {"IT": (101, MONTH["IT"][1])})
    for book_in in (None, "2026-12"):
        assert "locked through 2026-12" in said(posted.close(book_in=book_in, **RESTATE).problems)
    assert posted.run("reverse", PERIOD, "--reason", "no").exit_code == 1
    entry = posted.close(book_in="2027-01", **RESTATE).entry
    assert (entry.period, entry.dated.isoformat()) == (PERIOD, "2027-01-31")
    assert posted.run("unlock", "2026-12", "--reason", "audit").exit_code == 0
    assert posted.project.ledger.history().locked_through == PERIOD


def test_history_can_be_previewed_and_never_posted(books):
    books.month(MONTH).configure(top='first_period = "2026-12"')
    assert books.preview().status == "previewed"
    assert "before the project's first_period" in said(books.close().problems)


def test_only_what_was_approved_is_posted(books):
    approved = books.month(MONTH).preview().id
    books.month(MONTH | {"HR": (10, {"a": 4.1, "b": 6})})
    assert f"not the approved {approved}" in said(books.close(approved=approved).problems)
    assert books.month(MONTH).close(approved=approved, book_in="2026-12").status == "refused"
    assert [books.close(approved=approved).status for _ in range(2)] == ["posted", "unchanged"]
    assert books.close(approved="0" * 12).status == "refused"

    restatement = books.month({"HR": MONTH["HR"]}).preview().id
    assert books.close(approved=restatement, **RESTATE).entry.id == restatement
    assert books.month(MONTH).close(approved=approved).status == "refused"


def prepared(books, **options):
    project, request = books.project, Request(PERIOD, **options)
    close = prepare_period(
        project, request, project.ledger.standing(PERIOD).posted, gate=PlainGate()
    )
    return lambda: plan_and_post(project, request, close)


def test_a_run_that_is_overtaken_posts_only_what_is_left(books):
    finish = prepared(books.month(MONTH))
    books.close(pools=("HR",))
    assert set(books.project.ledger.posting(finish().entry).lines()["pool"]) == {"IT"}
    assert [each["reperformed"] for each in books.json("verify")["closes"]] == ["same", "same"]


def test_a_run_is_refused_if_the_period_is_locked_or_reversed_under_it(books):
    books.month(MONTH).close(pools=("HR",))
    finish = prepared(books)
    books.run("lock", PERIOD, "--incomplete", "--reason", "IT is late")
    assert "locked" in said(finish().problems)
    books.run("reverse", PERIOD, "--reason", "wrong", "--book-in", "2026-12")
    assert "Another run changed" in said(finish().problems)


def test_a_project_can_be_moved(posted, tmp_path):
    moved = ScratchProject(shutil.move(posted.root, tmp_path / "else where?"))
    assert (moved.close().status, moved.json("verify")["intact"]) == ("unchanged", True)


def test_amounts_beyond_int64_millionths_are_kept_exactly(books):
    lines = {
        "pool": "IT",
        "unit": ["a", "b"],
        "amount": ["499999999999999.995", "499999999999999.99"],
    }
    books.rows(lines, [{"pool": "IT", "total": "999999999999999.99"}]).close()
    first = books.json("show", PERIOD)["lines"][0]
    assert (first["model"], first["posted"]) == ("499999999999999.995", "500000000000000.00")
    assert books.json("verify")["closes"][0]["reperformed"] == "same"
    books.rows(lines, [{"pool": "IT", "total": "999999999999999.98"}])
    assert books.close(**RESTATE).changes.moves["move_minor"].tolist() == [-1]


def test_a_posting_is_never_dated_before_the_one_that_it_follows(posted):
    posted.run("reverse", PERIOD, "--reason", "wrong", "--book-in", "2027-01")
    for book_in in (None, "2026-12"):
        assert "Add --book-in 2027-01" in said(posted.close(book_in=book_in).problems)
    assert "more than a year ahead" in said(posted.close(book_in="2207-01").problems)
    assert posted.close(book_in="2027-01").status == "posted"


def test_a_month_that_holds_only_corrections_is_listed_and_reported(posted):
    posted.run("reverse", PERIOD, "--reason", "wrong entity", "--book-in", "2026-12")
    assert [(each["state"], each["corrections"]) for each in posted.json("show")] == [
        ("reversed", 0),
        ("open", 1),
    ]
    assert posted.run("report", "2026-12").exit_code == 0
    page = (posted.root / "reports/2026-12/report.html").read_text()
    assert "holds 1 correction" in page and "wrong entity" in page


def test_a_credit_that_goes_to_another_account_is_shown_moving(posted):
    problems = said(posted.configure(accounts=ACCOUNTS.replace("6999", "6998")).close().problems)
    assert "Pool allocated by -100.00 USD in 6998, Pool allocated by 100.00 USD in 6999" in problems


def test_a_new_dimension_does_not_count_as_a_new_total(posted):
    lines = pd.read_parquet(posted.root / f"allocations/{PERIOD}.parquet").assign(site="N")
    posted.rows(lines, pd.read_csv(posted.root / f"pools/{PERIOD}.csv"))
    changes = posted.configure(top='dimensions = ["site", "unit"]').close().changes
    assert changes.causes["IT"] == ["model output", "settings"]


def test_the_history_says_what_was_exported(posted):
    for options in ([], ["--again"]):
        posted.run("export", PERIOD, "--to", "csv", "--out", posted.root / "out", *options)
    posting = posted.entries[0].id
    exported = [each["exported"] for each in posted.json("show", "--history")]
    assert exported == ["", f"{posting} to csv", f"{posting} to csv (again: {posting})"]


def test_warnings_go_with_the_postings_that_they_were_about(books):
    def warned():
        shown = books.json("show", PERIOD)
        names = [each["name"] for each in shown["checks"] if each["outcome"] == "warned"]
        return sorted({each["pool"] for each in shown["warnings"]}), sorted(names)

    books.month(MONTH | {"LAW": (5, {"a": 5})}, "2026-10")
    books.month({"HR": (20, {"a": 8, "b": 12}), "IT": (200, {"a": 120, "b": 82})}).close()
    assert warned() == (["HR", "IT", "LAW"], ["pool_steady", "same_pools"])
    assert {w["pool"] for w in books.json("show", PERIOD, "--pool", "HR")["warnings"]} <= {
        "HR",
        "LAW",
    }
    books.month(MONTH | {"HR": (20, {"a": 8, "b": 12}), "LAW": (5, {"a": 5})}).close(**RESTATE)
    assert warned() == (["HR"], ["pool_steady"])
    assert [c.name for c in books.close().checks if c.outcome == "warned"] == ["pool_steady"]
    books.month(MONTH | {"LAW": (5, {"a": 5})}).close(**RESTATE)
    assert warned() == ([], [])


def test_show_and_lock_name_what_is_due_for_export(posted):
    posted.run("export", PERIOD, "--to", "csv", "--out", posted.root / "out")
    assert (posted.json("show", PERIOD)["due"], posted.run("show").stderr) == ([], "")
    entry = posted.month(MONTH | {"IT": (101, MONTH["IT"][1])}).close(**RESTATE).entry
    posted.month(MONTH, "2026-12").close("2026-12")
    assert [each["due"] for each in posted.json("show")] == [["csv"], ["csv"]]
    assert [each["postings"] for each in posted.json("show", PERIOD)["due"]] == [[entry.id]]
    for words in (["show"], ["show", "2026-12"], ["lock", PERIOD]):
        result = posted.run(*words)
        assert (result.exit_code, entry.id in result.stderr) == (0, True)
    assert "2026-12" not in result.stderr
