"""The version, completion, the schema, and what a terminal is shown."""

import json
import os
import re
import subprocess
import tomllib
from contextlib import suppress

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

import tieout
from tests.flows.conftest import SOUND
from tests.support.projects import ROOT, TIEOUT
from tieout_flows import terminal
from tieout_flows.cli import app

BASE = {"currency": "USD", "accounts": {"allocation": 1, "pool": "2", "rounding_differences": "3"}}


@pytest.fixture(scope="module")
def faults():
    schema = json.loads(CliRunner().invoke(app, ["schema"]).stdout)
    Draft202012Validator.check_schema(schema)

    def found(text):
        given = tomllib.loads(text)
        whole = BASE | given | {"accounts": BASE["accounts"] | given.get("accounts", {})}
        return [each.message for each in Draft202012Validator(schema).iter_errors(whole)]

    return found


def test_the_version_is_the_packages():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"tieout {tieout.__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("backf", "backfill"), ("export 2026-11 --to net", "netsuite")]
)
def test_a_shell_completes_commands_and_formats(typed, offered):
    asked = {"_TIEOUT_COMPLETE": "complete_bash", "COMP_WORDS": f"tieout {typed}"}
    asked["COMP_CWORD"] = str(len(typed.split()))
    done = subprocess.run([TIEOUT], env=os.environ | asked, capture_output=True, check=True)
    assert done.stdout.decode().split() == [offered]


def test_the_schema_describes_every_top_level_key():
    keys = json.loads(CliRunner().invoke(app, ["schema"]).stdout)["properties"]
    assert [key for key in keys if not keys[key].get("description")] == []


def test_the_schema_takes_the_examples_and_the_manuals_settings(faults):
    texts = [path.read_text("utf-8") for path in ROOT.glob("tieout/example/templates/*/*.toml")]
    assert len(texts) == 4
    for page in ROOT.glob("docs/**/*.md"):
        texts += re.findall(r"^```toml\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    assert {text: found for text in texts if (found := faults(text))} == {}


@pytest.mark.parametrize(
    "text",
    [
        'curency = "USD"',
        'inputs.pools = { path = "p.csv", shet = "A" }',
        'inputs.allocations = ["a.csv", { path = "b.csv", shet = "A" }]',
        'stacks.a.sites = [{ site = "project", wieghts = "equal" }]',
        'stacks.a.sites = [{ site = "projet" }]',
        'stacks.a.sites = [{ site = "softmax", limit = "1" }]',
        'schedule = { cron = "0 6 3 * *", wait = "soon" }',
        'schedule = { cron = "0 6 3 * *", export = [{ to = "csv", folder = "a" }] }',
        'export.layouts.xero.delimeter = ";"',
    ],
)
def test_the_schema_rejects_a_slip(faults, text):
    assert faults(text)


def test_a_long_table_reads_as_a_short_one_does(capsys):
    rows = [{"Pool": "東京\x1b[red]", "Total": "1.00"}, {"Pool": "IT", "Total": "-1,200.00"}]
    printed = []
    for times in (1, 501):
        terminal.print_table(rows * times)
        printed.append([line.rstrip() for line in capsys.readouterr().out.splitlines()])
    assert printed[1] == printed[0][:2] + printed[0][2:] * 501


@pytest.mark.slow
def test_a_bar_is_drawn_on_a_terminal_alone_and_never_among_the_results(books):
    pty = pytest.importorskip("pty")
    books.month(SOUND, "2026-01").month(SOUND, "2026-02")
    words = ["backfill", "2026-01", "2026-02", "--preview", "--format", "json"]
    screen, stderr = pty.openpty()
    with subprocess.Popen(
        [TIEOUT, *words],
        cwd=books.root,
        env=os.environ | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=stderr,
    ) as command:
        os.close(stderr)
        drawn = b""
        with suppress(OSError):  # Linux ends a terminal with an error
            while more := os.read(screen, 4096):
                drawn += more
        printed = command.stdout.read()
    os.close(screen)
    assert re.search(r"periods .*━.* 0 of 2", drawn.decode())
    plain = books.run(*words)
    assert json.loads(printed) == json.loads(plain.stdout)
    assert "━" not in plain.stderr
