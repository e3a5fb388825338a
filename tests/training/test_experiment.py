"""The experiment, on a budget small enough for a test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.experiment import methods, tasks
from tests.support.projects import shared_data


def test_only_the_identities_differ_between_synthetic_tasks():
    few, many = tasks.synthetic(1, seed=0), tasks.synthetic(8, seed=0)
    assert (few.identities, many.identities) == (1, 8)
    assert_array_equal(few.test.actual, many.test.actual)


def test_pbs_holds_out_the_last_months_and_knows_only_their_subtotals(tmp_path):
    folder = shared_data("pbs")
    rows = pd.read_parquet(folder / "pbs.parquet").astype({"cost": float})
    task = tasks.pbs(folder, "grid")
    assert task.identities == 18
    assert_allclose(task.test.total[:, 0], rows.groupby("month")["cost"].sum()["2005-07":])

    # Moving cost round a rectangle of the last month's grid changes four lines and no subtotal.
    last = rows[(rows["month"] == "2008-06") & (rows["concession"] == "General")]
    corners = last[last["atc2"].isin(["A02", "C10"])].sort_values(["type", "atc2"]).index
    rows.loc[corners, "cost"] += np.array([1, -1, -1, 1]) * 1000
    rows.to_parquet(tmp_path / "pbs.parquet")
    moved = tasks.pbs(tmp_path, "grid")
    assert np.sum(abs(moved.test.actual - task.test.actual) > 1e-9) == 4
    for name in ("features", "guess", "particular", "b"):
        assert_allclose(getattr(moved.test, name), getattr(task.test, name), atol=1e-9)


def test_a_small_run_is_scored_tabled_and_plotted(tmp_path):
    pytest.importorskip("jax", reason="jax is not installed")
    pytest.importorskip("matplotlib", reason="matplotlib is not installed")
    from benchmarks.experiment import network, report, scores

    names = ["Unconstrained", "Augmented Lagrangian", "Projected afterwards", "Null-space head"]
    chosen = [method for method in methods.METHODS if method.name in names]
    task = tasks.synthetic(4, seed=0)
    trainer = network.Trainer(task.pool, network.Budget((0.1,), (0.03,), hidden=(16,), rounds=5))
    table = pd.DataFrame(scores.score(task, 0, trainer, chosen))

    plain, lagrangian, afterwards, head = table.itertuples()
    assert table["error"].max() < 0.5  # The guess alone scores about 1.
    assert afterwards.error < plain.error
    assert lagrangian.training_miss < 0.7 * plain.training_miss
    assert lagrangian.miss > 100
    assert head.miss < 1e-6 < head.miss_float32
    assert 0 < head.miss_cents <= 16

    change = 100 * (1 - afterwards.error / plain.error)
    assert f"| Projected afterwards | −{change:.1f} ±" in report.tables(table)
    report.plot(table, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
