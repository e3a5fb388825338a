"""Each expectation fails on its own kind of fault, the real flow refuses, and nothing is posted."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import tieout.close.prepare
from tests.support.projects import PERIOD, outcomes, said
from tieout_expectations.checks import Expectations, PlainGate, TieOut, run_checks
from tieout_expectations.on_inputs import ON_INPUTS
from tieout_expectations.on_journal import ON_JOURNAL, ON_SITES
from tieout_transforms.problems import Problem

STACKS = """
[stacks.plugged]
pools = ["LAW"]
sites = [{ site = "plug", limit = "1.00" }]
"""


class Month:
    """A sound month that a test then spoils. Journal rows 0 to 2 are IT's lines, 3 its rounding
    differences and 4 its credit."""

    def __init__(self):
        self.lines = pd.DataFrame(
            {
                "pool": ["IT", "IT", "IT", "LAW"],
                "site": ["N", "N", "S", "N"],
                "unit": ["a", "b", "a", "a"],
                "amount": [40.0, 30.0, 30.5, 49.5],
                "min": np.nan,
                "max": [40, np.nan, np.nan, np.nan],
            }
        )
        self.pools = pd.DataFrame(
            {
                "pool": ["IT", "IT", "LAW"],
                "site": ["*", "N", "*"],
                "unit": "*",
                "total": [100, 70, 50.0],
                "currency": "USD",
            }
        )
        self.identities = pd.DataFrame(
            {
                "pool": "IT",
                "identity": "even",
                "site": ["N", "S"],
                "unit": ["b", "a"],
                "coefficient": [1, -1],
                "total": 0,
            }
        )
        self.units = pd.DataFrame(
            {"site": ["N", "N", "S"], "unit": ["a", "b", "a"], "until": "2030-01"}
        )

    def write(self, books):
        for name in ("identities", "units"):
            getattr(self, name).to_csv(books.root / f"{name}.csv", index=False)
        inputs = 'identities = "identities.csv"\nunits = "units.csv"'
        books.configure(STACKS, top='dimensions = ["site", "unit"]', inputs=inputs)
        return books.rows(self.lines, self.pools)


def cell(table, row, column, value):
    def spoil(month):
        frame = getattr(month, table)
        if isinstance(value, str) and column in frame:
            frame[column] = frame[column].astype(str)
        frame.loc[row, column] = value

    return spoil


def without(table, *rows):
    return lambda month: setattr(month, table, getattr(month, table).drop(list(rows)))


INPUT_FAULTS = [
    ("inputs_readable", cell("pools", 2, "total", "fifty"), "fifty"),
    ("period_has_rows", without("lines", 0, 1, 2, 3), "no rows for 2026-11"),
    ("keys_present", cell("lines", 1, "unit", None), "2026-11.parquet, row 2: `unit` is empty"),
    (
        "keys_unique",
        cell("lines", 1, "unit", "a"),
        "row 2: N / a in the pool IT is already given at",
    ),
    ("amounts_finite", cell("lines", 2, "amount", np.nan), "row 3: `amount` is empty or NaN"),
    ("totals_present", without("pools", 2), "Pool LAW: it appears at"),
    ("lines_present", without("lines", 3), "the pool LAW has the total 50.00 and no lines"),
    ("currencies_known", cell("pools", 2, "currency", "QQQ"), "'QQQ' (pools/2026-11.csv, row 4)"),
    ("whole_minor_units", cell("pools", 2, "total", 50.005), "`total` is 50.005, but USD has 2"),
    ("pools_within_limit", cell("lines", 3, "amount", 1.1e15), "limit of 1,000,000,000,000,000.00"),
    ("bounds_consistent", cell("lines", 0, "min", 41), "at least 41.00 and at most 40.00"),
    (
        "rules_name_lines",
        cell("identities", 0, "unit", "z"),
        "N / z in the pool IT matches no line",
    ),
    (
        "units_listed",
        cell("units", 2, "until", "2026-10"),
        "S / a in the pool IT is outside its dates",
    ),
    ("pools_reconcile", cell("lines", 0, "max", 39), "contradict each other by 1.00"),
    ("adjustment_within_limit", cell("lines", 2, "amount", 40), "move 10.00, which is 9.09%"),
    ("plug_within_limit", cell("lines", 3, "amount", 48.99), "a plug of 1.01"),
    (
        "identities_whole",
        cell("identities", 0, "pool", "it."),
        "row 2: the period has no pool 'it.'",
    ),
    ("identities_whole", cell("identities", 1, "identity", "Even"), "'Even' is nearly 'even'"),
    ("subtotals_unbooked", cell("pools", 1, "account", "1010"), "the subtotal has the account"),
    ("stacks_match_exactly", cell("lines", 3, "pool", "Law"), "'LAW' of the stack plugged misses"),
]

# These have nothing to apply to in the sound month, and so have months of their own.
SHARES = '[stacks.default]\nsites = [{ site = "shares" }]'
OTHER_FAULTS = [
    ("percentages_are_shares", "", ["60%", "40%"], "does not read shares"),
    ("no_line_like_a_total", SHARES, [41, 27, 68], "2 (allocations/2026-11.parquet, row 3) is the"),
]


def added(**changes):
    def spoil(journal):
        for column, by_row in changes.items():
            for row, amount in by_row.items():
                journal.loc[row, column] += amount
        return journal

    return spoil


def moved_cent(source, target, count=1):
    """Cents go from one line to another, and their bridges still add up."""
    return added(
        posted_minor={source: -count, target: count},
        rounding_micro={source: -count * 10**6, target: count * 10**6},
    )


def nulled(column):
    return lambda journal: journal.assign(**{column: journal[column].mask(journal.index == 1)})


JOURNAL_FAULTS = [
    ("pool_ties", added(posted_minor={0: -1}), "add up to 99.99 and its total is 100.00"),
    ("pool_ties", nulled("posted_minor"), "could not be carried out"),
    ("pool_credited", added(posted_minor={4: 1}), "credited with 99.99"),
    (
        "debits_equal_credits",
        added(posted_minor={1: 1}),
        "debits are 150.01 and credits are 150.00",
    ),
    (
        "lines_appear_once",
        lambda journal: journal.drop(1).reset_index(drop=True),
        "is in the journal 0 times",
    ),
    ("journal_complete", nulled("account"), "has no account"),
    ("bridge_adds_up", added(rounding_micro={2: 1}), "S / a has a bridge that does not add up"),
    (
        "model_matches_input",
        added(model_micro={2: 1}, rounding_micro={2: -1}),
        "the model's figure",
    ),
    (
        "rounding_within_a_step",
        added(posted_minor={5: 2}, rounding_micro={5: 2 * 10**6}),
        "more than rounding",
    ),
    (
        "gap_within_tolerance",
        added(reconciliation_micro={0: 6 * 10**6}),
        "0.06 is left after its sites",
    ),
    ("rounding_differences_small", moved_cent(5, 7, 7), "Rounding differences would be 0.07"),
    ("bounds_hold", moved_cent(1, 0), "charged 40.01, and must be at most 40.00"),
    ("subtotals_tie", moved_cent(0, 2), "subtotal N / * comes to 69.99, and must be 70.00"),
    ("identities_hold", moved_cent(0, 1), "identity even comes to 0.01, and must be 0.00"),
]


def assert_refused_by(name, message, books):
    result = books.run("close", PERIOD, "--format", "json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["status"], answer["lines"]) == (1, "refused", [])
    assert {check["name"]: check["outcome"] for check in answer["checks"]}[name] == "failed"
    assert message in result.stderr
    assert books.entries == ()


def test_every_blocking_expectation_has_a_fault_below():
    names = {each.name for each in [*ON_INPUTS, *ON_SITES, *ON_JOURNAL]}
    names -= {"sources_agree"}  # its faults are in tests/cascade
    assert names == {name for name, *_ in INPUT_FAULTS + JOURNAL_FAULTS + OTHER_FAULTS}


@pytest.mark.parametrize(("name", "stack", "amounts", "message"), OTHER_FAULTS)
def test_a_misread_pool_is_refused(name, stack, amounts, message, books, prefect_server):
    lines = {"pool": "IT", "unit": range(len(amounts)), "amount": amounts}
    books.configure(stack).rows(lines, [{"pool": "IT", "total": 100}])
    assert_refused_by(name, message, books)


def test_the_sound_month_passes_every_one(books, prefect_server):
    answer = Month().write(books).json("close", PERIOD)
    passed = {check["name"] for check in answer["checks"] if check["outcome"] == "passed"}
    assert answer["status"] == "posted"
    assert passed >= {name for name, _, _ in INPUT_FAULTS + JOURNAL_FAULTS}


@pytest.mark.parametrize(
    ("name", "spoil", "message"), INPUT_FAULTS, ids=[f[0] for f in INPUT_FAULTS]
)
def test_a_faulty_input_is_refused(name, spoil, message, books, prefect_server):
    month = Month()
    spoil(month)
    assert_refused_by(name, message, month.write(books))


@pytest.mark.parametrize(
    ("name", "spoil", "message"), JOURNAL_FAULTS, ids=[f[0] for f in JOURNAL_FAULTS]
)
def test_a_corrupted_journal_is_refused(name, spoil, message, books, prefect_server, monkeypatch):
    sound = tieout.close.prepare.build_journal
    monkeypatch.setattr(
        tieout.close.prepare, "build_journal", lambda *given: spoil(sound(*given).copy())
    )
    assert_refused_by(name, message, Month().write(books))


def test_all_problems_are_reported_together(books):
    month = Month()
    for _, spoil, _ in INPUT_FAULTS[3:5] + INPUT_FAULTS[8:9]:
        spoil(month)
    found = outcomes(month.write(books).preview().checks)
    assert {found[name] for name in ("keys_unique", "amounts_finite", "whole_minor_units")} == {
        "failed"
    }
    assert found["pool_ties"] == "not_run"


def test_a_float32_total_must_be_able_to_hold_its_cents():
    def reconcile(total):
        lines = pd.DataFrame({"pool": ["P"], "unit": "a", "amount": np.float32(total)})
        return tieout.reconcile(
            lines, pd.DataFrame({"pool": ["P"], "total": np.float32(total)}), currency="USD"
        )

    assert reconcile(131071.99)["posted_minor"].tolist() == [13107199, 0]
    with pytest.raises(tieout.Refused, match="32-bit float"):
        reconcile(131072.01)


def gates():
    from tieout_expectations.gate import GreatExpectationsGate

    return [GreatExpectationsGate(), PlainGate()]


def tie_out(expected, actual, at_most=False):
    return TieOut(np.array(expected), np.array(actual), lambda _: Problem("off"), at_most)


def test_the_gates_see_one_unit_in_any_figure():
    big, huge = 2**53, 10**30
    tie_outs = {
        "same": tie_out([big + 1, 0], [big + 1, 0]),
        "one_off": tie_out([big, 0], [big + 1, 0]),
        "at_limit": tie_out([big + 1], [big + 1], at_most=True),
        "over_limit": tie_out([big], [big + 1], at_most=True),
        "huge_same": tie_out([huge], [huge]),
        "long_off": tie_out(np.arange(2000), np.arange(2000) % 1999),
        "huge_off": tie_out([huge], [huge + 1]),
    }
    for gate in gates():
        assert dict(gate.verdicts(tie_outs)) == {
            name: name in ("same", "at_limit", "huge_same") for name in tie_outs
        }


def test_a_check_that_errors_or_sees_no_rows_has_failed():
    expectations = Expectations(blocking=True)

    @expectations.expect
    def crashes(_):
        raise KeyError("posted")

    @expectations.expect
    def sees_nothing(_):
        return tie_out(np.zeros(0, int), np.zeros(0, int))

    @expectations.expect
    def sees_floats(_):
        return tie_out([np.nan], [np.nan])

    for gate in gates():
        assert [check.outcome for check in run_checks(expectations, None, gate)] == ["failed"] * 3


def own_suite(books, on, expectation, blocking="true"):
    import great_expectations as gx

    suite = gx.ExpectationSuite("ours", [expectation] if expectation else [])
    (books.root / "ours.json").write_text(json.dumps(suite.to_json_dict()))
    books.configure(f'[[expectations]]\nsuite = "ours.json"\non = "{on}"\nblocking = {blocking}')
    return books.month({"IT": (100, {"a": 60, "b": 40})}).json("preview", PERIOD)


@pytest.mark.parametrize(
    ("on", "column", "most", "blocking", "status", "outcome"),
    [
        ("allocations", "amount", 60, "true", "previewed", "passed"),
        ("allocations", "amount", 59, "true", "refused", "failed"),
        ("pools", "total", 99, "false", "previewed", "warned"),
        ("journal", "posted", 59.99, "true", "refused", "failed"),
        ("journal", "absent", 1, "true", "refused", "failed"),
        ("journal", None, 0, "true", "refused", "failed"),
    ],
)
def test_a_suite_of_the_users_own(books, on, column, most, blocking, status, outcome):
    from great_expectations.expectations import ExpectColumnValuesToBeBetween

    expectation = column and ExpectColumnValuesToBeBetween(column=column, max_value=most)
    answer = own_suite(books, on, expectation, blocking)
    assert answer["status"] == status
    assert {check["name"]: check["outcome"] for check in answer["checks"]}[
        "suite:ours.json"
    ] == outcome


def test_a_site_of_the_users_own_cannot_get_past_the_tie_outs(books):
    source = "from tests.support.own_sites import HalfWay, OnFirstLine\n"
    (books.root / "our_sites.py").write_text(source)
    books.month({"IT": (100, {"a": 60, "b": 41})})
    books.configure('[stacks.default]\nsites = [{ site = "our_sites:HalfWay" }]')
    assert "does not tie" in said(books.close().problems)
    books.configure('[stacks.default]\nsites = [{ site = "our_sites:OnFirstLine" }]')
    assert books.close().journal["posted_minor"].tolist() == [5900, 4100, 0, -10000]


def test_a_symbol_of_another_currency_than_the_projects_is_refused(books):
    books.rows([{"pool": "IT", "unit": "a", "amount": 5}], [{"pool": "IT", "total": "€5.00"}])
    assert "€" in said(books.preview().problems)
    assert books.configure(top='currency = "EUR"').preview().status == "previewed"


def test_a_pool_spelt_in_other_capitals_is_pointed_out(books):
    books.rows([{"pool": "it", "unit": "a", "amount": 5}], [{"pool": "IT", "total": 5}])
    assert "has IT, which differs only in capitals" in said(books.preview().problems)


def test_a_file_with_no_rows_is_one_problem_and_not_one_a_pool(books):
    books.month({"IT": (1, {"a": 1}), "HR": (1, {"a": 1})})
    (books.root / f"pools/{PERIOD}.csv").write_text("period,pool,total\n")
    (problem,) = books.preview().problems
    assert problem.message.startswith("The pools have no rows for 2026-11")


def test_unreadable_actuals_are_named_when_history_needs_them(example):
    (example.root / "actuals.parquet").write_bytes(b"")
    assert "actuals.parquet is empty" in said(example.preview().problems)
    assert example.preview(excepted=("FINANCE",)).status == "previewed"


@pytest.mark.parametrize("rows", [3, 60_000])
@pytest.mark.parametrize("at_most", [False, True])
def test_the_gate_judges_each_tie_out_by_its_own_rows(rows, at_most):
    from tieout_expectations.gate import GreatExpectationsGate

    def tie_out(fault):
        return TieOut(
            np.zeros(rows, np.int64), np.eye(1, rows, rows - 1, np.int64)[0] * fault, None, at_most
        )

    faults = {"first": 0, "second": 1, "third": 0, "fourth": 1}
    verdicts = GreatExpectationsGate().verdicts({name: tie_out(n) for name, n in faults.items()})
    assert verdicts == {name: not fault for name, fault in faults.items()}


def test_validations_never_see_each_others_rows():
    """They run in threads, on tables of one shape, before and after the caller makes a context."""
    from tieout_expectations.gate import GreatExpectationsGate, gx

    def holds(fault):
        tie_out = TieOut(np.zeros(3, np.int64), np.array([0, 0, fault]), None)
        return GreatExpectationsGate().verdicts({"only": tie_out})["only"]

    faults = [0, 1, 1, 0, 1, 0] * 5
    for _ in range(2):
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(holds, faults)) == [not fault for fault in faults]
        gx.get_context(mode="ephemeral")
