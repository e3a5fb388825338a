"""A cascade in the ledger: what is restated with what, and what a partial run may do."""

import random

import pandas as pd
import pytest

import tieout
from tests.support.networks import SHARES_TOML, TEXTBOOK, cascaded, frames, posted, write
from tests.support.projects import PERIOD, said
from tieout.close.request import Request
from tieout.close.run import plan_and_post, prepare_period
from tieout_expectations.checks import PlainGate

CHAIN = {
    "FAC": (900, {"IT": 1, "A": 4}),
    "IT": (500, {"HR": 2, "A": 5}),
    "HR": (300, {"IT": 1, "PAY": 3, "B": 7}),
    "PAY": (100, {"A": 1, "B": 1}),
    "LAW": (50, {"HR": 1, "B": 3}),
    "ADS": (70, {"A": 1}),
}
"""FAC and LAW feed the loop of IT and HR, which feeds PAY. ADS is by itself."""
RESTATE = {"restate": True, "reason": "late invoice"}


def with_total(pool, total):
    return CHAIN | {pool: (total, CHAIN[pool][1])}


def booked(result):
    assert result.status == "posted", said(result.problems)
    return result.plan.booked.tolist()


def assert_sound(books, network):
    """Every centre is clear, and what stands is what one close of the same inputs would give."""
    lines = tieout.read_journal(books.root)
    cleared = lines[lines["unit"].isin(network)].groupby("unit")["posted_minor"].sum()
    assert cleared.to_dict() == {pool: -100 * own for pool, (own, _) in network.items()}
    final = lines[lines["unit"].isin(["A", "B"])]["posted_minor"].sum()
    assert final == 100 * sum(own for own, _ in network.values())
    assert books.close().status == "unchanged"
    found = tieout.open(books.root).verify()
    assert found.intact and {each.result for each in found.reperformed} == {"same"}


def test_json_has_each_pools_own_cost_and_each_lines_receiver(books):
    answer = write(books, TEXTBOOK).json("preview", PERIOD)
    assert answer["pools"][1] == {
        "pool": "HR",
        "currency": "USD",
        "own": "80000.00",
        "received": "11056.91",
        "total": "91056.91",
    }
    of_dp = [line["received_by"] for line in answer["lines"] if line["pool"] == "DP"]
    assert of_dp == [None, "HR", None, "RM", None]
    books.close()
    assert books.json("show", PERIOD)["pools"] == answer["pools"]


@pytest.mark.parametrize("chosen", [False, True], ids=["whole", "one pool"])
@pytest.mark.parametrize(
    ("pool", "restated"),
    [
        ("FAC", ["FAC", "HR", "IT", "PAY"]),
        ("HR", ["HR", "IT", "PAY"]),
        ("PAY", ["PAY"]),
        ("ADS", ["ADS"]),
    ],
)
@pytest.mark.slow
def test_a_late_invoice_restates_exactly_the_pools_downstream(books, pool, restated, chosen):
    write(books, CHAIN).close()
    opened = tieout.open(books.root)
    opened.export(PERIOD, "parquet")
    write(books, late := with_total(pool, 1234))
    options = {"pools": (pool,)} if chosen else {}
    assert f"To reverse and rebook {restated[0]}" in said(books.close(**options).problems)
    result = books.close(**options, **RESTATE)
    assert booked(result) == restated
    assert result.changes.causes["PAY" if len(restated) > 1 else pool] == (
        ["what it received"] if len(restated) > 1 else ["pool total"]
    )
    assert_sound(books, late)
    opened.export(PERIOD, "parquet")
    exported = pd.concat(map(pd.read_parquet, (books.root / "exports").glob("*.parquet")))
    by_unit = (
        (exported["debit"].fillna(0) - exported["credit"].fillna(0)).groupby(exported["unit"]).sum()
    )
    stands = tieout.read_journal(books.root, net=True).groupby("unit")["posted_minor"].sum()
    assert (by_unit * 100).to_dict() == stands.to_dict()


def test_a_pool_may_close_once_those_that_charge_it_stand(books):
    write(books, CHAIN)
    assert "need what FAC, HR and LAW would charge" in said(books.close(pools=("IT",)).problems)
    assert "need what LAW would charge" in said(books.close(excepted=("LAW",)).problems)
    first = books.close(pools=("FAC", "LAW"))
    assert first.outstanding == ["ADS", "HR", "IT", "PAY"]
    assert "need what HR would charge" in said(books.close(pools=("IT",)).problems)
    assert booked(books.close(pools=("IT", "HR"))) == ["HR", "IT"]
    assert booked(books.close()) == ["ADS", "PAY"]
    assert_sound(books, CHAIN)


def test_a_pool_does_not_close_on_a_sender_that_has_changed_or_gone(books):
    write(books, CHAIN).close(excepted=("PAY",))
    write(books, with_total("FAC", 1))
    assert "FAC: a chosen pool needs what it charges" in said(books.close(pools=("PAY",)).problems)
    write(books, {pool: each for pool, each in CHAIN.items() if pool != "FAC"})
    assert "need what FAC would charge" in said(books.close(pools=("PAY",)).problems)
    assert len(books.entries) == 1


def test_a_pool_downstream_cannot_be_excepted_from_a_restatement(books):
    write(books, CHAIN).close()
    write(books, with_total("FAC", 1))
    refused = books.close(excepted=("PAY",), **RESTATE)
    assert "changes what PAY received, and would not restate it" in said(refused.problems)


def test_an_unchanged_pool_takes_in_no_other(books):
    write(books, CHAIN).close()
    write(books, with_total("PAY", 1))
    assert books.close(pools=("FAC",), **RESTATE).status == "unchanged"


def test_giving_a_pool_up_and_bringing_it_back_restate_what_it_fed(books):
    write(books, CHAIN).close()
    write(books, rest := {pool: each for pool, each in CHAIN.items() if pool != "LAW"})
    assert booked(books.close(pools=("LAW",), **RESTATE)) == ["HR", "IT", "PAY"]
    assert_sound(books, rest)
    write(books, CHAIN)
    assert "To reverse and rebook HR, IT and PAY" in said(books.close(pools=("LAW",)).problems)
    assert booked(books.close(pools=("LAW",), **RESTATE)) == ["HR", "IT", "LAW", "PAY"]
    assert_sound(books, CHAIN)


def test_a_pool_is_not_posted_on_charges_that_another_run_has_restated(books):
    write(books, CHAIN).close(excepted=("PAY",))
    project, request = books.project, Request(PERIOD, pools=("PAY",))
    close = prepare_period(
        project, request, project.ledger.standing(PERIOD).posted, gate=PlainGate()
    )
    write(books, with_total("FAC", 1)).close(excepted=("PAY",), **RESTATE)
    assert "Another run changed" in said(plan_and_post(project, request, close).problems)


def test_a_cascade_changes_only_the_pools_that_it_touches(books):
    books.rows(*frames(CHAIN)).configure(SHARES_TOML).close()
    assert booked(write(books, CHAIN).close(**RESTATE)) == ["FAC", "HR", "IT", "LAW", "PAY"]
    assert_sound(books, CHAIN)
    order = 'method = "step_down"\norder = ["ADS", "FAC", "LAW", "IT", "HR", "PAY"]'
    result = write(books, CHAIN, order).close(**RESTATE)
    assert booked(result) == ["HR", "IT", "PAY"]
    assert "which pools it charges" in result.changes.causes["HR"]
    assert_sound(books, CHAIN)


def test_a_source_may_be_in_the_project_file_and_a_pool_may_opt_out(books):
    lines, pools = frames(
        {"FAC": (90, {"1010": 1, "1020": 1, "A": 1}), "IT": (5, {"A": 1}), "HR": (7, {"A": 1})}
    )
    stated = "[pools.IT]\nsource = { unit = 1010 }\n"
    stated += "[pools.HR]\nsource = { unit = 1020 }\nreceives = false"
    books.rows(lines, pools.drop(columns="source_unit"))
    result = books.configure(f'{SHARES_TOML}{stated}\n[cascade]\nmethod = "reciprocal"').close()
    assert result.pools["total_minor"].tolist() == [9000, 700, 3500]
    assert result.journal.query("kind == 'pool'")["unit"].tolist()[1:] == ["1020", "1010"]


@pytest.mark.parametrize(
    ("change", "settings", "told"),
    [
        (
            lambda rows, p: (rows, p.assign(source_unit=["HR", "HR", "RM"])),
            "",
            "received by both DP and HR",
        ),
        (
            lambda rows, p: (rows, p.assign(currency=["USD", "USD", "EUR"])),
            "",
            "RM: it receives .* another currency",
        ),
        (
            lambda rows, p: (rows[rows["pool"] != "RM"], p[:2]),
            '[pools.RM]\nsource = { unit = "RM" }',
            "RM: it receives .* has no total",
        ),
        (
            lambda rows, p: (rows[rows["pool"] != "RM"], p.assign(total=[1, 1, 0])),
            "",
            "RM: it receives .* no lines",
        ),
        (
            lambda rows, p: (rows, p),
            '[stacks.p]\npools = ["RM"]\ntotal = "predicted"',
            "its total is predicted",
        ),
        (lambda rows, p: (rows, p), '[pools.RM]\nsource = { unit = "X" }', "is RM, and X under"),
        (lambda rows, p: (rows, p), "[pools.rm]\nreceives = false", "only by capitals"),
    ],
)
def test_a_pool_that_cannot_receive_is_refused(books, change, settings, told):
    write(books, TEXTBOOK, tables=SHARES_TOML + settings).rows(*change(*frames(TEXTBOOK)))
    with pytest.raises(tieout.Refused, match=told):
        raise tieout.Refused(books.close().problems)


@pytest.mark.parametrize(
    ("cascade", "columns", "stack", "told"),
    [
        (
            'method = "step_down"\norder = ["HR", "DP"]',
            {},
            "",
            "RM has a source, and is not in `order`",
        ),
        ('method = "direct"', {"min": 1}, "", "leave out DP .* bounds that zero is outside"),
        ('method = "direct"', {}, 'sites = [{ site = "plug" }]', "its stack has a plug"),
        (
            'method = "direct"',
            {"unit": ["DP", "RM", "M", "A", "HR", "RM", "M", "A", "HR", "DP"]},
            "",
            "RM: all of its lines",
        ),
    ],
)
def test_lines_that_matter_are_not_left_out(books, cascade, columns, stack, told):
    lines, pools = frames(TEXTBOOK)
    write(books, TEXTBOOK, cascade, f"[stacks.default]\n{stack}").rows(
        lines.assign(**columns), pools
    )
    with pytest.raises(tieout.Refused, match=told):
        raise tieout.Refused(books.close().problems)


def test_a_line_under_a_subtotal_is_not_left_out(books):
    lines, pools = frames(TEXTBOOK)
    capped = pd.concat([pools, pd.DataFrame({"pool": ["HR"], "unit": "DP", "max": 5})])
    write(books, TEXTBOOK, 'method = "direct"').rows(lines, capped)
    assert "is in a subtotal or an identity" in said(books.close().problems)


def test_stack_and_compare_try_each_pool_on_its_whole_total(books):
    opened = tieout.open(write(books, TEXTBOOK).root)
    assert [(each.left_out, each.tie_in_cents) for each in opened.stack(PERIOD).left_out][:2] == [
        ("nothing", 3),
        ("shares", 0),
    ]
    rows = opened.compare(PERIOD, pool="RM").rows
    assert (set(rows["pool"]), set(rows["miss_minor"])) == ({"RM"}, {0})


def test_the_rounding_of_a_loops_totals_is_no_miss_of_the_model(books):
    pools = write(books, TEXTBOOK).preview().pools
    assert not (pools["miss_micro"].any() or pools["adjustment_micro"].any())


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_partial_runs_leaves_a_pool_on_charges_that_do_not_stand(books, seed):
    rng, network, statuses = random.Random(seed), dict(CHAIN), set()
    for _ in range(14):
        pool = rng.choice(list(CHAIN))
        if rng.random() < 0.2 and len(network) > 2:
            network.pop(pool, None)
        elif rng.random() < 0.6:
            lines = {rng.choice(list(CHAIN)): rng.randint(1, 9), "A": 11, "B": 29}
            network[pool] = rng.randint(-50, 999), lines
        named = tuple(rng.sample(list(network), rng.randint(1, 2)))
        options = rng.choice([{}, {"pools": named}, {"pools": named}, {"excepted": named[:1]}])
        statuses.add(write(books, network).close(**options, **RESTATE).status)
        lines = tieout.read_journal(books.root, net=True)
        for _, credit in lines[lines["kind"] == "pool"].iterrows():
            charges = lines[lines["received_by"] == credit["pool"]]
            assert credit["received_minor"] == charges["posted_minor"].sum()
    assert "posted" in statuses
    assert write(books, network).close(**RESTATE).status != "refused"
    assert books.close().status == "unchanged" and tieout.open(books.root).verify().intact
    afresh = posted(cascaded(network))
    assert posted(tieout.read_journal(books.root, net=True)) == afresh


def test_a_late_pool_receives_at_the_source_that_it_had(books):
    order = 'method = "step_down"\norder = ["FAC", "LAW", "IT", "HR", "PAY", "ADS"]'
    write(books, CHAIN, order, period="2026-10")
    write(books, {pool: each for pool, each in CHAIN.items() if pool != "PAY"}, order)
    first = books.close(excepted=("PAY",))
    assert "PAY" in first.lines["received_by"].tolist()
    assert booked(write(books, CHAIN, order).close()) == ["PAY"]
    assert_sound(books, CHAIN)
