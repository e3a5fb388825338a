"""Known answers, random networks against fractions, and real step-downs."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

import tieout
from tests.support.networks import SHARES, TEXTBOOK, cascaded, exact_lines, frames, major, posted
from tests.support.projects import shared_data


def final(lines):
    return lines[lines["received_by"].isna()].groupby("unit")["posted_minor"].sum().to_dict()


@pytest.mark.parametrize(
    ("method", "order", "machining", "assembly"),
    [
        ("reciprocal", [], 10727642, 13272358),
        ("step_down", ["HR", "DP", "RM"], 10552174, 13447826),
        ("direct", [], 10806723, 13193277),
    ],
)
def test_the_textbook(method, order, machining, assembly):
    charges = final(cascaded(TEXTBOOK, method, order=order))
    assert charges == {"Machining": machining, "Assembly": assembly, "HR": 0, "DP": 0, "RM": 0}


def test_a_loop_that_rounding_and_repeating_never_settles():
    network = {"IT": (8800, {"HR": 7, "A": 3, "B": 1}), "HR": (9000, {"IT": 1, "A": 6, "B": 9})}
    assert list(posted(cascaded(network)).values()) == [
        570178,
        855266,
        95029,
        265917,
        88639,
        620473,
    ]


def test_predicted_amounts_in_a_loop_are_judged_against_the_whole_total():
    network = {
        "IT": (100_000, {"HR": 21_000, "A": 50_000, "B": 35_000}),
        "HR": (50_000, {"IT": 7_000, "A": 40_000, "B": 23_000}),
    }
    lines = posted(cascaded(network, stack={}))
    assert list(lines.values()) == [4069848, 2340162, 712223, 5052935, 3537055, 2122233]
    with pytest.raises(
        tieout.Refused, match=r"HR: reconciliation had to move 1,222.33, which is 1.72%"
    ):
        cascaded(network, stack={"max_adjustment": "1.5%"})


def random_network(rng, money):
    names = [f"P{n}" for n in range(rng.randint(2, 7))]
    size = 10 ** rng.choice([0, 2, 6, 12, 15])
    network = {}
    for name in names:
        units = [
            *rng.sample(names, rng.randint(0, len(names))),
            *rng.sample("ABCD", rng.randint(1, 4)),
        ]
        if money:
            lines = {unit: major(rng.choice([1, 1, -1]) * rng.randint(1, size)) for unit in units}
        else:
            lines = {unit: rng.choice([1, 1, 2, 3, 7, rng.randint(1, 30)]) for unit in units}
        network[name] = major(rng.choice([1, 1, 1, -1]) * rng.randint(0, size)), lines
    return network


@pytest.mark.parametrize("money", [False, True], ids=["shares", "amounts"])
@pytest.mark.parametrize("seed", range(6))
def test_random_networks_clear_stay_within_a_unit_and_mirror(seed, money):
    rng, stack = random.Random(seed), {"max_adjustment": "off"} if money else SHARES
    for _ in range(8):
        network = random_network(rng, money)
        names = list(network)

        def closed(network, names=names, stack=stack):
            lines, pools = (
                each.sample(frac=1, random_state=rng.randrange(99)) for each in frames(network)
            )
            return posted(
                tieout.reconcile(
                    lines,
                    pools,
                    currency="USD",
                    stack=stack,
                    cascade={"method": "reciprocal"},
                    not_totals=[*names, *"ABCD"],
                )
            )

        lines = closed(network)
        for pool, (own, _) in network.items():
            received = sum(minor for (_, unit), minor in lines.items() if unit == pool)
            assert own * 100 + received == sum(m for (by, _), m in lines.items() if by == pool)
        arcs = np.array([[(by, to) in lines for to in names] for by in names])
        loops = connected_components(arcs, connection="strong")[1]
        for loop in set(loops):
            members = [name for name, each in zip(names, loops, strict=True) if each == loop]
            known = {
                pool: int(network[pool][0] * 100)
                + sum(lines.get((by, pool), 0) for by in set(names) - set(members))
                for pool in members
            }
            for key, exact in exact_lines(network, known, money).items():
                assert abs(lines[key] - exact) < 1, (network, key)
        assert closed(network) == lines
        refund = {
            pool: (-own, {unit: -x if money else x for unit, x in amounts.items()})
            for pool, (own, amounts) in network.items()
        }
        assert closed(refund) == {key: -minor for key, minor in lines.items()}


def test_a_loop_at_the_limit_and_one_that_almost_nothing_leaves_are_exact():
    for own, leak in ((10**17 // 4, 10**9), (10**5, 1)):
        network = {"X": (major(own), {"Y": 10**9, "A": leak}), "Y": (major(1), {"X": 7, "B": 0})}
        exact = exact_lines(network, {"X": own, "Y": 1}, False)
        assert all(abs(minor - exact[key]) < 1 for key, minor in posted(cascaded(network)).items())


def test_pools_of_one_loop_may_have_different_stacks_and_several_lines_to_each_other():
    lines = pd.DataFrame(
        [
            ("IT", "HR", "a", 1),
            ("IT", "HR", "b", 1),
            ("IT", "A", "a", 4),
            ("HR", "IT", "a", 0.0),
            ("HR", "A", "a", 0.0),
        ],
        columns=["pool", "unit", "task", "amount"],
    )
    pools = pd.DataFrame({"pool": ["IT", "HR"], "total": [100, 0.01], "source_unit": ["IT", "HR"]})
    found = tieout.reconcile(
        lines,
        pools,
        currency="USD",
        dimensions=["unit", "task"],
        stack=SHARES,
        stacks={"logits": {"pools": ["HR"], "sites": [{"site": "softmax"}]}},
        cascade={"method": "reciprocal"},
    )
    # The totals are 120.006 and 40.012.
    assert found[found["kind"] == "allocation"]["posted_minor"].tolist() == [
        2001,
        2000,
        8000,
        2000,
        2000,
    ]


@pytest.mark.parametrize(
    ("stack", "told"),
    [
        ({"sites": [{"site": "shares"}], "round_to": "1.00"}, "has `round_to`"),
        ({"sites": [{"site": "shares"}], "rounding": "half_up"}, 'rounding = "half_up"'),
        ({"sites": [{"site": "plug"}]}, "has the site plug"),
        ({"sites": [{"site": "project", "non_negative": True}]}, "non_negative"),
        ({"sites": []}, "no site that ties"),
    ],
)
def test_a_loop_refuses_what_does_not_follow_its_total(stack, told):
    with pytest.raises(tieout.Refused, match=f"HR: it is in a loop with DP, .*{told}") as raised:
        cascaded(TEXTBOOK, stack=stack)
    assert "RM: it waits for what DP and HR would charge it" in str(raised.value)


def test_a_loop_refuses_bounds_and_having_no_way_out():
    lines, pools = frames(TEXTBOOK)
    with pytest.raises(tieout.Refused, match="has a `min` or a `max`"):
        tieout.reconcile(
            lines.assign(max=10**6),
            pools,
            currency="USD",
            stack=SHARES,
            cascade={"method": "reciprocal"},
        )
    with pytest.raises(tieout.Refused, match="no way out of the pools HR and IT"):
        cascaded({"IT": (1, {"HR": 1, "A": 0}), "HR": (1, {"IT": 1})})


def test_a_share_of_zero_makes_no_loop():
    network = {"IT": (10, {"HR": 1, "A": 1}), "HR": (1, {"IT": 0, "A": 1})}
    assert final(cascaded(network, stack=SHARES | {"round_to": "1.00"}))["A"] == 1100


def test_sum_to_counts_the_lines_that_are_left_out():
    stack = {"sites": [{"site": "shares", "sum_to": 100}]}
    assert final(cascaded(TEXTBOOK, "direct", stack))["Machining"] == 10806723
    with pytest.raises(tieout.Refused, match="add up to 70, not 100"):
        cascaded(TEXTBOOK | {"HR": (1, {"Machining": 40, "Assembly": 30})}, "direct", stack)


@pytest.mark.parametrize(("to", "passed_on"), [("largest", 1000), ("account", 900)])
def test_a_plug_is_received_only_if_it_is_on_a_line(to, passed_on):
    lines, pools = frames({"LAW": (11, {"IT": 9, "A": 1}), "IT": (0, {"A": 1})})
    stacks = {
        "law": {"pools": ["LAW"], "sites": [{"site": "plug", "to": to}], "max_adjustment": "off"}
    }
    found = tieout.reconcile(
        lines, pools, currency="USD", stack=SHARES, stacks=stacks, cascade={"method": "reciprocal"}
    )
    assert posted(found)["IT", "A"] == passed_on
    assert sum(final(found).values()) == 1100


def test_a_pattern_orders_its_pools_by_name_and_a_name_has_its_own_place():
    def charges(*order):
        return final(cascaded(TEXTBOOK, "step_down", order=order))

    assert charges("*") == charges("DP", "HR", "RM") != charges("HR", "DP", "RM")
    assert charges("*", "DP") == charges("HR", "RM", "DP")


def test_500_real_step_downs_close_at_once_within_21_dollars_of_every_published_flow():
    folder, codes = (
        shared_data("hospice"),
        dict.fromkeys(["report", "centre", "sender", "receiver"], str),
    )
    centres, flows = (pd.read_csv(folder / f"{n}.csv", dtype=codes) for n in ("centres", "flows"))
    flows["pool"], centres["pool"] = (
        f["report"] + "/" + f[c] for f, c in ((flows, "sender"), (centres, "centre"))
    )
    pools = centres[centres["pool"].isin(flows["pool"])]
    lines = tieout.reconcile(
        flows.rename(columns={"receiver": "centre", "statistic": "amount"})[
            ["pool", "report", "centre", "amount"]
        ],
        pools.rename(
            columns={"direct_cost": "total", "report": "source_report", "centre": "source_centre"}
        )[["pool", "total", "source_report", "source_centre"]],
        currency="USD",
        dimensions=["report", "centre"],
        stack=SHARES,
        cascade={"method": "step_down", "order": ["*"]},
        not_totals=["*"],
    )
    both = flows.merge(lines, left_on=["pool", "receiver"], right_on=["pool", "centre"])
    misses = (both["posted_minor"] - both["published_amount"] * 100).abs()
    assert (len(both), flows["report"].nunique()) == (len(flows), 500)
    assert misses.max() <= 2100, Counter(misses // 100)
