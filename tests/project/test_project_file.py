import pytest

from tests.support.projects import PERIOD, ScratchProject, said
from tieout import UsageError
from tieout.open_project import OpenProject

POOLS = {"FAC-1": (100, {"a": 1, "b": 3}), "IT": (100, {"a": 1, "b": 99})}


def stack(line):
    return {"tables": f"[stacks.default]\n{line}"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"top": 'dimension = ["unit"]'}, "unknown key 'dimension'; did you mean 'dimensions'?"),
        ({"top": 'currency = "DOLLAR"'}, "'DOLLAR' is not in ISO 4217"),
        ({"tables": '[minor_units]\n"../X" = 2'}, "fits the regular expression"),
        ({"top": 'dimensions = ["pool"]'}, "'pool' already names another column"),
        ({"top": 'first_period = "2026-13"'}, "first_period: '2026-13' is not a period"),
        ({"top": 'timezone = "Mars"'}, "'Mars' is not a time zone"),
        ({"top": 'first_period =\xa0"2026-01"'}, "The line is 'first_period =\\xa0"),
        (
            {"inputs": 'actuals = { path = "a.xlsx", shet = "Nov" }'},
            "inputs.actuals: unknown key 'shet'; did you mean 'sheet'?",
        ),
        ({"accounts": ""}, "accounts: it is missing"),
        (
            {"accounts": '[accounts]\nallocation = "{unt}"\npool = 1\nrounding_differences = 2'},
            "unknown placeholder 'unt'; did you mean 'unit'?",
        ),
        (
            {
                "accounts": "[accounts]\nallocation = 1\npool = 1\nrounding_differences = 2",
                **stack('sites = [{ site = "plug" }]'),
            },
            "needs a `plug` account",
        ),
        (
            stack('sites = [{ site = "projet" }]'),
            "stacks.default.sites[1]: unknown site 'projet'; did you mean 'project'?",
        ),
        (stack('sites = [{ site = "project", weight = "equal" }]'), "did you mean 'weights'?"),
        (stack('sites = [{ site = "project" }, { site = "shares" }]'), "must come first"),
        (stack('sites = [{ site = "plug" }, { site = "project" }]'), "no site can come after it"),
        (
            stack('sites = [{ site = "softmax" }]\ntotal = "predicted"'),
            "softmax needs a known total",
        ),
        (
            stack('sites = [{ site = "shares" }, { site = "project", weights = "mint" }]'),
            "not the money predicted",
        ),
        (stack('sites = [{ site = "penalty" }]'), "strength: it is missing"),
        (stack('sites = [{ site = "plug", to = { site = "x" } }]'), "exactly the dimensions unit"),
        (stack('sites = [{ site = "nowhere:Site" }]'), "cannot import the site"),
        (stack('sites = [{ site = "os:getcwd" }]'), "must be a subclass"),
        (stack("max_adjustment = 5"), 'write "5%", or "off"'),
        (stack("tolerance = 5"), "could be major or minor units"),
        (stack('pools = ["IT"]'), "the default stack takes every pool"),
        (
            {"tables": '[stacks.a]\npools = ["I*"]\n[stacks.b]\npools = ["*T"]'},
            "a and b both name the pool IT in 2026-11",
        ),
        ({"tables": '[warnings]\nblocking = ["same_pool"]'}, "did you mean 'same_pools'?"),
        (
            {"tables": '[[expectations]]\nsuite = "none.json"\non = "journal"'},
            "none.json cannot be read",
        ),
    ],
)
def test_a_faulty_project_file_is_a_usage_error_that_names_the_key(books, settings, message):
    result = books.month(POOLS).configure(**settings).run("stack", PERIOD)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    "url", ["postgresql://ann:s3cret@db/books", "postgresql://db/books?password=s3cret"]
)
def test_a_password_in_the_project_file_is_refused_and_not_repeated(books, url):
    result = books.configure(f'[ledger]\nurl = "{url}"').run("show")
    assert (result.exit_code, "PGPASSWORD" in result.stderr, "s3cret" in result.output) == (
        2,
        True,
        False,
    )


def test_stacks_are_assigned_by_pattern_and_date(books):
    tables = """
        [stacks.before]
        pools = ["FAC-*"]
        until = "2026-10"
        [stacks.facilities]
        pools = ["FAC-*"]
        from = "2026-11"
        sites = [{ site = "shares" }]
    """
    books.month(POOLS, "2026-10").month(POOLS).configure(tables)
    assert "Pool FAC-1: reconciliation had to move" in said(books.preview("2026-10").problems)
    assert books.preview().journal["posted_minor"].tolist() == [
        2500,
        7500,
        0,
        -10000,
        100,
        9900,
        0,
        -10000,
    ]


def test_a_withdrawn_currency_can_be_given_its_decimals(books):
    books.month({"IT": (1.001, {"a": 1})}).configure(
        "[minor_units]\nZZZ = 3", top='currency = "zzz"'
    )
    books.close()
    books.configure()
    assert books.json("show", PERIOD)["lines"][0]["posted"] == "1.001"


def test_the_nearest_project_file_is_found_from_below(books, monkeypatch):
    monkeypatch.chdir(books.month(POOLS).root / "pools")
    assert OpenProject.load().root == books.root


def test_a_project_file_of_any_name_is_named_outright_or_by_the_environment(books, monkeypatch):
    usual = books.month(POOLS).root / "tieout.toml"
    other = books.root / "prod.toml"
    other.write_text('company = "Production"\n' + usual.read_text())
    monkeypatch.chdir(books.root)
    assert OpenProject.load().path == usual
    monkeypatch.setenv("TIEOUT_PROJECT", "prod.toml")
    project = OpenProject.load()
    assert (project.path, project.root, project.file.company) == (other, books.root, "Production")
    assert OpenProject.load(project.path) == project
    assert OpenProject.load(books.root).path == usual
    monkeypatch.setenv("TIEOUT_PROJECT", "prud.toml")
    with pytest.raises(UsageError, match=r"no prud\.toml in .*, which TIEOUT_PROJECT names"):
        OpenProject.load()


def test_the_ledger_can_live_in_another_folder(tmp_path):
    books = ScratchProject(tmp_path / "project").month(POOLS)
    books.configure('[ledger]\npath = "../kept/books"').month({"IT": (100, {"a": 100})}).close()
    assert len(list(tmp_path.glob("kept/books/receipts/*"))) == 1
    assert not (books.root / "ledger").exists()
    assert books.json("show", PERIOD)["lines"][0]["posted"] == "100.00"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        (
            "columns = { total = 1.5 }",
            "inputs.units.columns.total: write text in quotation marks, or a whole number",
        ),
        ('max_rows = "many"', "inputs.units.max_rows: write a whole number"),
        ("ignore_rows = 5", "inputs.units.ignore_rows: write "),
    ],
)
def test_a_wrong_type_is_told_in_a_sentence(books, setting, words):
    books.configure(inputs=f'units = {{ path = "u.csv", {setting} }}')
    result = books.run("preview", "2026-11")
    assert result.exit_code == 2 and words in result.stderr
    assert len(result.stderr.splitlines()) == 1 and "constrained" not in result.stderr
