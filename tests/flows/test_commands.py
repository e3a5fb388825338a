"""The command line: formats, exit statuses, and what the flow leaves in Prefect."""

import os
import re
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pytest
from rich.console import Console
from typer.testing import CliRunner

from tests.support.projects import FIVE_UNITS, PERIOD, ROOT
from tieout_flows import terminal
from tieout_flows.cli import app

EQUAL = '[stacks.default]\nsites = [{ site = "project", weights = "equal" }]'
TRUTH = FIVE_UNITS | {"BU-3": 923700}


@pytest.fixture
def five(books):
    rows = [{"period": PERIOD, "pool": "IT", "unit": u, "amount": a} for u, a in TRUTH.items()]
    pd.DataFrame(rows).to_csv(books.root / "actuals.csv", index=False)
    return books.month({"IT": (4812600, FIVE_UNITS)}).configure(
        EQUAL, inputs='actuals = "actuals.csv"'
    )


def last_flow_run(books):
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(sort="START_TIME_DESC", limit=20)
        run = next(run for run in runs if run.parameters.get("project") == str(books.root))
        return run, [each for each in client.read_artifacts() if each.flow_run_id == run.id]


def test_preview_close_and_show_give_the_same_lines(five, prefect_server):
    previewed = five.json("preview", PERIOD)
    assert not (five.root / "ledger").exists()
    assert five.run("show", PERIOD).exit_code == 1
    posted, again, shown = (five.json(verb, PERIOD) for verb in ("close", "close", "show"))

    answers = (previewed, posted, again, shown)
    assert [each["status"] for each in answers] == ["previewed", "posted", "unchanged", "posted"]
    assert all(
        (each["id"], each["lines"], each["checks"])
        == (posted["id"], posted["lines"], posted["checks"])
        for each in answers
    )
    assert posted["lines"][2] == {
        "pool": "IT",
        "currency": "USD",
        "unit": "BU-3",
        "kind": "allocation",
        "model": "923717.31",
        "reconciliation": "-3.462",
        "rounding": "0.002",
        "posted": "923713.85",
        "account": "6900",
        "received_by": None,
    }
    assert (posted["lines"][-1]["kind"], posted["lines"][-1]["unit"]) == (
        "rounding_differences",
        None,
    )
    assert five.run("show", PERIOD, "--format", "csv").stdout.splitlines()[3] == (
        "IT,USD,BU-3,allocation,923717.31,-3.462,0.002,923713.85,6900"
    )
    assert len(five.entries) == 1


@pytest.mark.slow
def test_a_close_shows_its_stages_and_a_short_table(example, prefect_server):
    result = example.spawn("close", PERIOD)
    assert result.returncode == 0
    assert ["IT", "USD", "4,812,600.00", "17.31", "-17.31", "0.00", "0.00", "ties"] in [
        line.split() for line in result.stdout.splitlines()
    ]
    assert "check journal" in result.stderr
    assert len(result.stderr.splitlines()) < 15
    run, artifacts = last_flow_run(example)
    assert run.state.is_completed()
    assert "4,812,600.00" in artifacts[0].data
    for line in example.json("show", PERIOD)["lines"]:
        bridge = sum(Decimal(line[part]) for part in ("model", "reconciliation", "rounding"))
        assert bridge == Decimal(line["posted"])


def test_a_broken_tie_out_ends_the_flow_as_failed(example, prefect_server):
    result = example.run("close", "2026-12")
    assert (result.exit_code, example.entries) == (1, ())
    assert "Refused: Pool HR" in result.stderr
    assert "Traceback" not in result.output
    assert last_flow_run(example)[0].state.is_failed()


def test_users_text_stays_text(books, prefect_server):
    name = "=[red]<script>[x](y)|\u202e"
    books.month({name: (1, {"@SUM(A1)\nb": 1})})
    assert "=[red]<script>[x](y)|\\u202e" in books.run("close", PERIOD).stdout
    markdown = last_flow_run(books)[1][0].data
    assert not any(mark in markdown for mark in ("<script>", "[x](y)", ")|"))
    assert books.json("show", PERIOD)["lines"][0]["pool"] == name
    assert f"'{name},USD,\"'@SUM(A1)\nb\"" in books.run("show", PERIOD, "--format", "csv").stdout


@pytest.mark.parametrize(
    "words",
    [
        ["close", "November"],
        ["close", PERIOD, "--restate"],
        ["close", PERIOD, "--accept", "IT"],
        ["close", PERIOD, "--book-in", "2026-10"],
        ["reverse", PERIOD],
        ["unlock", PERIOD, "--reason", " "],
        ["preview", PERIOD, "--except", "ITT"],
        ["compare", PERIOD, "--stack", "none"],
        ["show", "--format", "xml"],
    ],
)
def test_wrong_usage_is_status_two(five, words):
    assert five.run(*words).exit_code == 2


def test_anything_else_is_status_three_with_no_traceback_unless_asked(five):
    (five.root / "ledger").write_text("a file in the way")
    plain, debug = five.run("lock", PERIOD), five.run("lock", PERIOD, "--debug")
    assert (plain.exit_code, "Traceback" in plain.output) == (3, False)
    assert (debug.exit_code, "Traceback" in debug.output) == (3, True)


@pytest.mark.parametrize(
    "code",
    [
        "from tieout_flows.cli import app; app(['--help'], standalone_mode=False)",
        "from tieout_flows.cli import app; app(['show', '2026-11'], standalone_mode=False)",
        "import pandas, tieout; tieout.reconcile(pandas.read_parquet('allocations'), "
        "pandas.read_csv('pools/2026-11.csv'), currency='USD')",
    ],
)
def test_light_uses_load_neither_prefect_nor_great_expectations(five, code):
    five.close()
    loaded = "import sys; print({'prefect', 'great_expectations'} & set(sys.modules))"
    result = subprocess.run(
        [sys.executable, "-c", f"{code}; {loaded}"],
        cwd=five.root,
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.splitlines()[-1] == "set()"


@pytest.mark.slow
def test_telemetry_is_off_whatever_the_environment_says():
    code = (
        "import os, tieout_flows.runtime.engine; "
        "from prefect.settings import get_current_settings as s; "
        "print(s().server.analytics_enabled, s().cloud.enable_orchestration_telemetry, "
        "s().telemetry.enable_resource_metrics, os.environ['GX_ANALYTICS_ENABLED'])"
    )
    on = {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "true",
        "GX_ANALYTICS_ENABLED": "true",
        "DO_NOT_TRACK": "1",
    }
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | on,
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.split() == ["False", "False", "False", "false"]


def test_the_committed_example_is_what_init_writes(tmp_path):
    def contents(folder):
        paths = [*folder.glob("*.*"), *folder.glob("allocations/*")]
        return {
            path.relative_to(folder): pd.read_parquet(path).to_csv()
            if path.suffix == ".parquet"
            else path.read_text()
            for path in paths
        }

    assert CliRunner().invoke(app, ["init", str(tmp_path)]).exit_code == 0
    assert contents(tmp_path) == contents(ROOT / "data")
    assert CliRunner().invoke(app, ["init", str(tmp_path)]).exit_code == 2


def test_compare_shows_that_tying_is_not_accuracy(five):
    rows = {row["stack"]: row for row in five.json("compare", PERIOD)}
    figures = [
        "miss",
        "miss_rounded_alone",
        "lines_changed",
        "plug",
        "absolute_error_before",
        "absolute_error_after",
    ]
    assert {
        name: [row[figure] for figure in figures] for name, row in rows.items() if name != "penalty"
    } == {
        "default": ["0.00", "0.01", 5, "0.00", "17.31", "27.69"],
        "model": ["17.31", "17.31", 0, "0.00", "17.31", "17.31"],
        "projection": ["0.00", "0.01", 5, "0.00", "17.31", "27.69"],
        "repair": ["0.00", "0.00", 1, "-17.31", "17.31", "34.62"],
        "architecture": ["0.00", "-0.01", 5, "0.00", "17.31", "27.99"],
    }
    assert float(rows["projection"]["squared_error_after"]) < float(
        rows["projection"]["squared_error_before"]
    )
    assert five.entries == ()


def test_compare_shows_a_wrong_total_making_a_good_model_worse(books):
    actuals = {"period": PERIOD, "pool": "P", "unit": list("abc"), "amount": [6, 3, 1]}
    pd.DataFrame(actuals).to_csv(books.root / "actuals.csv", index=False)
    books.month({"P": (12, {"a": 5.9, "b": 3, "c": 1.1})}).configure(
        inputs='actuals = "actuals.csv"'
    )
    (row,) = books.json("compare", PERIOD, "--stack", "projection")
    assert (row["squared_error_before"], row["squared_error_after"]) == ("0.0200", "1.3533")


def test_compare_sets_a_second_model_beside_the_first(five, tmp_path):
    other = tmp_path / "other.csv"
    other.write_text((five.root / "actuals.csv").read_text())
    rows = five.json("compare", PERIOD, "--stack", "default", "--allocations", other)
    assert [(row["model"], row["absolute_error_after"]) for row in rows] == [
        ("allocations/*.parquet", "27.69"),
        (str(other), "0.00"),
    ]


def test_compare_covers_a_range_with_trees_and_grids(example):
    rows = example.json(
        "compare", "2026-10", PERIOD, "--stack", "finance", "--pool", "FINANCE", "--pool", "MARK*"
    )
    assert [(row["pool"], row["periods"], row["miss"]) for row in rows] == [
        ("FINANCE", 2, "0.00"),
        ("MARKETING", 2, "0.00"),
    ]


@pytest.mark.parametrize(
    ("sites", "site", "guarantee", "arithmetic", "words"),
    [
        ('{ site = "penalty", strength = 9 }', None, "statistical", "nowhere", "Nothing holds"),
        ('{ site = "project" }', "project", "algebraic", "over the reals", "exact in cents"),
        (
            '{ site = "penalty", strength = 9 }, { site = "plug" }',
            "plug",
            "procedural",
            "in cents",
            "labelled Plug",
        ),
        (
            '{ site = "softmax" }',
            "softmax",
            "structural",
            "over the reals",
            "cannot notice a wrong total",
        ),
        (
            '{ site = "shares" }, { site = "project" }',
            "project",
            "algebraic",
            "over the reals",
            "cannot notice a wrong total",
        ),
    ],
)
def test_stack_says_which_site_holds_the_line(five, sites, site, guarantee, arithmetic, words):
    (held,) = five.configure(f"[stacks.default]\nsites = [{sites}]").json("stack")["stacks"]
    assert (held["site"], held["guarantee"], held["arithmetic"]) == (site, guarantee, arithmetic)
    assert words in " ".join(five.run("stack").stdout.split())


def test_stack_leaves_each_step_out_in_turn(five):
    tried = five.json("stack", PERIOD)["left_out"]
    assert [(row["left_out"], row["tie_over_the_reals"], row["tie_in_cents"]) for row in tried] == [
        ("nothing", 1, 1),
        ("project", 0, 0),
        ("rounding", 1, 0),
    ]


def test_compare_does_not_measure_against_doubled_actuals(five):
    path = five.root / "actuals.csv"
    path.write_text(path.read_text() + f"{PERIOD},IT,BU-1,5\n")
    result = five.run("compare", PERIOD, "--format", "json")
    assert (result.exit_code, "actuals.csv, row 7 repeats" in result.stderr) == (1, True)
    assert "27.69" not in result.stdout


def test_compare_counts_an_actual_that_the_model_has_no_line_for(five):
    path = five.root / "actuals.csv"
    path.write_text(path.read_text() + f"{PERIOD},IT,BU-6,5\n")
    five.month({"IT": (4812600, TRUTH)}, "2026-10")
    (row,) = five.json("compare", "2026-10", PERIOD, "--stack", "model")
    assert (row["periods"], row["periods_with_actuals"], row["absolute_error_after"]) == (
        2,
        1,
        "22.31",
    )


def test_a_site_that_crashes_is_named(five):
    five.configure('[stacks.default]\nsites = [{ site = "tests.support.own_sites:Misspelt" }]')
    result = five.run("stack", PERIOD)
    assert result.exit_code == 3
    assert (
        "tests.support.own_sites:Misspelt of the stack default failed on IT: KeyError('cc')"
        in result.stderr
    )


@pytest.mark.parametrize(
    "words", [["show", PERIOD], ["compare", PERIOD, "--pool", "IT"], ["stack", PERIOD]]
)
@pytest.mark.slow
def test_tables_fit_a_narrow_terminal_without_breaking_a_figure(example, monkeypatch, words):
    example.close()
    wide = example.run(*words).stdout
    monkeypatch.setattr(terminal, "console", lambda errors=False: Console(width=80, stderr=errors))
    narrow = example.run(*words).stdout
    assert max(len(line) for line in narrow.splitlines() if "stands posted" not in line) <= 80
    assert set(re.findall(r"[0-9][0-9,.]+[0-9]", narrow)) == set(
        re.findall(r"[0-9][0-9,.]+[0-9]", wide)
    )
