"""From a trained head to the ledger."""

import re
import runpy
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tieout
from tests.support.projects import PERIOD, ROOT
from tieout import training


def allocated_minor(lines):
    return lines.loc[lines["kind"] == "allocation", "posted_minor"].to_numpy()


def test_the_manuals_example_runs_as_shown_and_posts(books, prefect_server, monkeypatch):
    pytest.importorskip("jax", reason="jax is not installed")
    manual = (ROOT / "docs/guides/models.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", manual, re.M | re.S):
        (books.root / name).write_text(text, encoding="utf-8")
    commands = re.search(r"```sh\n(.*?)```", manual, re.S)[1]
    (_, script), (_, *close) = map(shlex.split, commands.splitlines())

    monkeypatch.chdir(books.root)
    runpy.run_path(script)
    assert books.json(*close)["status"] == "posted"

    posted = allocated_minor(tieout.read_journal(books.root))
    assert posted.sum() == 4_812_600_00
    assert_allclose(posted / 100, [1_400_800, 1_030_800, 923_700, 830_000, 627_300], rtol=0, atol=1)


def test_a_softmax_head_trained_in_numpy_posts(books, prefect_server):
    random = np.random.default_rng(0)
    usage, truth = random.normal(size=(41, 2)), random.normal(size=(2, 3)) / 2
    shares = training.softmax_head(usage @ truth, 1.0)
    model = np.zeros((2, 3))
    for _ in range(500):
        # The gradient of the cross-entropy, on all but the last month.
        model -= usage[:-1].T @ (training.softmax_head(usage @ model, 1.0) - shares)[:-1] / 40

    keys, logits = pd.DataFrame({"unit": ["A", "B", "C"]}), np.float32(usage[-1] @ model)
    books.configure('[stacks.default]\nsites = [{ site = "softmax" }]').rows(
        training.softmax_rows(keys, logits, period=PERIOD, pool="IT"),
        [{"pool": "IT", "total": "10000.01"}],
    )
    assert books.json("close", PERIOD)["status"] == "posted"

    posted = allocated_minor(tieout.read_journal(books.root))
    assert posted.sum() == 10_000_01
    assert_allclose(posted, 10_000_01 * shares[-1], rtol=0, atol=1.5)


@pytest.mark.parametrize("size", [1e2, 1e9])
def test_the_null_space_site_gives_a_heads_amounts_on_a_grid(size):
    random, dimensions = np.random.default_rng(1), ["region", "unit"]
    lines = pd.MultiIndex.from_product([list("NSW"), list("abcd")], names=dimensions).to_frame()
    lines = lines.reset_index(drop=True).assign(period=PERIOD, pool="IT")
    lines["amount"] = np.round(size * random.lognormal(sigma=2, size=12), 2)
    margins = pd.concat([lines.assign(region="*"), lines.assign(unit="*")])
    pools = pd.concat([margins, lines.assign(region="*", unit="*")])
    pools = pools.groupby(["period", "pool", *dimensions])["amount"].sum().round(2)
    pools = pools.reset_index(name="total")

    keys, A, b = tieout.pool_identities(lines, pools, currency="USD", dimensions=dimensions)
    space = training.null_space(A, b, weights=lines["amount"] ** 2)
    u = np.float32(random.normal(size=6))
    rows = training.null_space_rows(keys, u, *space, period=PERIOD, pool="IT")
    result = tieout.reconcile(
        **rows._asdict(),
        pools=pools,
        currency="USD",
        dimensions=dimensions,
        stack={"sites": [{"site": "null_space"}]},
    )

    posted = allocated_minor(result)
    assert (A @ posted == np.rint(100 * b)).all()
    assert_allclose(posted, 100 * training.null_space_head(np.float64(u), *space), rtol=0, atol=1)
