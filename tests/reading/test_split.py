"""Forecasting libraries' output, as it comes."""

import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support.projects import ACCOUNTS, PERIOD, said
from tests.support.saved_files import FORMATS, NOVEMBER, clean, read, refusal, save

SPLIT = {"column": "unique_id", "root": "Total"}
TWO = ["division", "unit"]


def lines(folder, paths, suffix="csv", **settings):
    rows = [["period", "pool", "unique_id", "amount"], *([NOVEMBER, "IT", p, 7] for p in paths)]
    return read(save(folder / f"a.{suffix}", rows), dimensions=TWO, **{"split": SPLIT} | settings)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("paths", "split"),
    [
        (["Total", "Total/A", " Total / A / 007 "], SPLIT),
        (["Total", "A", "A/007"], SPLIT),
        (["*", "A", "A::007"], {"column": "Unique ID", "separator": "::"}),
        (["All/IT", "All/IT/A/*", "All/IT/A/007"], SPLIT | {"root": "All/IT"}),
    ],
)
def test_paths_give_the_dimensions_in_order(tmp_path, suffix, paths, split):
    table = lines(tmp_path, paths, suffix, split=split)
    assert clean(table, *TWO) == [("*", "*"), ("A", "*"), ("A", "007")]
    assert (table.notes, table.unread) == ((), ())


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("Totals/A", 'row 3: unique_id "Totals/A" does not begin with "Total"'),
        ("Total/R/D/a1", "has 3 levels, and the dimensions are only division and unit"),
        ("Total//a1", "has an empty level"),
        ("Total/A/", "has an empty level"),
    ],
)
def test_a_path_that_does_not_fit_is_refused(tmp_path, path, words):
    assert words in refusal(lines(tmp_path, ["Total/A/a1", path]))


def three_levels(folder, short):
    paths = [*short, "Total/A/x/1", "Total/A/y/2", "Total/B/A/y"]
    rows = [["period", "pool", "unique_id", "amount"], *([NOVEMBER, "IT", p, 7] for p in paths)]
    return read(save(folder / "a.csv", rows), dimensions=[*TWO, "activity"], split=SPLIT)


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("Total/x", "* x *"),
        ("Total/2", "* * 2"),
        ("Total/A/1", "A * 1"),
        ("Total/x/1", "* x 1"),
        ("Total/A", "A * *"),
        ("Total/A/y", "A y *"),
        ("Total/x/*", "x * *"),
        ("Total/z", "z * *"),
        ("Total/B/1", "B 1 *"),
        ("Total/1/x", "1 x *"),
    ],
)
def test_a_short_path_skips_levels_only_where_full_paths_show_it(tmp_path, path, keys):
    assert clean(three_levels(tmp_path, [path]), *TWO, "activity")[0] == tuple(keys.split())


def test_a_short_path_that_fits_several_levels_is_refused(tmp_path):
    assert (
        'row 2: unique_id "Total/y" could be a subtotal by unit, or by activity. Write it in '
        'full, as "Total/*/y/*" or "Total/*/*/y".'
    ) in refusal(three_levels(tmp_path, ["Total/y"]))


def test_a_key_of_two_dimensions_is_refused_beside_the_second_one_s_margin(tmp_path):
    message = refusal(three_levels(tmp_path, ["Total/A", "Total/x"]))
    assert '"Total/A" could be a subtotal by division, or by unit' in message
    table = three_levels(tmp_path, ["Total/*/A", "Total/x"])
    assert clean(table, *TWO)[:2] == [("*", "A"), ("*", "x")]


def test_a_top_that_is_taken_for_a_total_row_is_offered_as_the_root(tmp_path):
    advice, rootless = 'add root = "Total" to `split`', {"column": "unique_id"}
    assert advice in refusal(lines(tmp_path, ["Total/A"], split=rootless))
    assert "root =" not in refusal(lines(tmp_path, ["A/Total"], split=rootless))
    assert "root =" not in refusal(lines(tmp_path, ["Total/Total/A"]))


def test_a_missing_column_is_named_once(tmp_path):
    message = refusal(lines(tmp_path, ["Total"], split={"column": "series"}))
    assert 'no column is called "series"; it has' in message and "`column` of split" in message


def test_a_file_for_one_pool_may_not_hold_another(tmp_path):
    assert "pool is IT, but the file is for HR" in refusal(lines(tmp_path, ["Total"], pool="HR"))
    folder = tmp_path / "pool=IT"
    save(folder / "a.csv", [["period", "unit", "amount"], [NOVEMBER, "A", 1]])
    assert "is set to be for HR" in refusal(read(folder, pool="HR"))


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("rates", {"split": SPLIT}, "has no dimensions"),
        ("allocations", {"split": SPLIT, "columns": {"unit": "u"}}, "gives unit by `split`"),
        ("units", {"pool": "IT"}, "name no pools"),
    ],
)
def test_settings_that_cannot_apply_are_faults(tmp_path, name, settings, words):
    with pytest.raises(tieout.UsageError, match=words):
        read(tmp_path / "a.csv", name, **settings)


def forecasts(levels):
    """What hierarchicalforecast makes of noisy forecasts for two months of invented series."""
    pytest.importorskip("hierarchicalforecast")
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTrace
    from hierarchicalforecast.utils import aggregate

    dice = np.random.default_rng(19)
    months = pd.date_range("2026-11-01", periods=2, freq="MS")
    leaves = pd.MultiIndex.from_product(
        [["Total"], [*"AB"], [*"xyz"], months], names=["top", *TWO, "ds"]
    )
    leaves = pd.DataFrame({"y": dice.uniform(900, 9000, len(leaves))}, leaves).reset_index()
    series, summing, tags = aggregate(leaves, levels)
    base = series.assign(Model=series.pop("y") * dice.normal(1, 0.01, len(series)))
    reconciler = HierarchicalReconciliation([MinTrace("ols")])
    return reconciler.reconcile(Y_hat_df=base, S_df=summing, tags=tags)


def project_for(books, path, amount):
    (books.root / "tieout.toml").write_text(f"""
        currency = "USD"
        dimensions = ["division", "unit"]
        [stacks.default]
        total = "predicted"
        sites = [{{ site = "project", weights = "equal" }}]
        [inputs.allocations]
        path = "{path}"
        pool = "IT"
        split = {{ column = "unique_id", separator = "/", root = "Total" }}
        columns = {{ period = "ds", amount = "{amount}" }}
        {ACCOUNTS}""")
    return books


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("amount", ["Model", "Model/MinTrace_method-ols"])
@pytest.mark.parametrize("path", ["out.parquet", "out.csv"])
@pytest.mark.parametrize("margins", [["division"], ["unit"], TWO], ids="+".join)
def test_output_of_hierarchicalforecast_closes_as_it_comes(books, path, amount, margins):
    output = forecasts([["top"], *(["top", name] for name in margins), ["top", *TWO]])
    (output.to_csv if path.endswith("csv") else output.to_parquet)(books.root / path)
    result = project_for(books, path, amount).close()
    assert result.status == "posted", said(result.problems)
    posted = tieout.read_journal(books.root, PERIOD).query("kind == 'allocation'")
    theirs = output[output["ds"] == "2026-11-01"].set_index("unique_id")
    theirs = theirs.loc["Total/" + posted["division"] + "/" + posted["unit"]]
    # Equal weights are that library's "ols", so its base forecasts come to the same lines.
    gaps = posted["posted_minor"].to_numpy() - theirs["Model/MinTrace_method-ols"].to_numpy() * 100
    assert len(posted) == 6 and np.abs(gaps).max() < 1


def test_reconcile_splits_and_gives_the_subtotals():
    paths = ["Total/A", "Total/A/a1", "Total/A/a2", "Total/B/b1", "Total/B/b2"]
    model = pd.DataFrame({"unique_id": paths, "amount": [61.0, 20, 40, 30, 11]})
    arguments = {
        "allocations": pd.concat([model.assign(pool="IT"), model.assign(pool="HR")]),
        "pools": pd.DataFrame(
            {"pool": ["IT", "IT", "HR"], "unique_id": ["Total", "Total/B", "Total"]}
        ).assign(total=[100, 40.01, 102]),
        "currency": "USD",
        "dimensions": TWO,
        "split": SPLIT,
    }
    plain, rows = tieout.reconcile(**arguments), tieout.reconcile(**arguments, subtotals=True)
    extra = rows["kind"] == "subtotal"
    pd.testing.assert_frame_equal(rows[~extra].reset_index(drop=True), plain)
    own = plain[plain["kind"] == "allocation"]
    sums = own.groupby(["pool", "division"]).sum(numeric_only=True).drop(("HR", "B"))
    pd.testing.assert_frame_equal(rows[extra].set_index(["pool", "division"])[list(sums)], sums)
    assert rows.loc[extra, "posted_minor"].tolist()[1:] == [5999, 4001]


def test_a_pool_without_subtotals_gets_none():
    lines = pd.DataFrame({"pool": "IT", "unit": ["a", "b"], "amount": [1, 2]})
    frames = lines, pd.DataFrame({"pool": ["IT"], "total": [3]})
    pd.testing.assert_frame_equal(
        tieout.reconcile(*frames, currency="USD", subtotals=True),
        tieout.reconcile(*frames, currency="USD"),
    )
