"""Tieout works when installed outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import PERIOD, ROOT
from tieout.example import Example


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_writes_and_closes_every_example(source, tmp_path, prefect_server):
    uv = os.environ.get("UV") or shutil.which("uv")
    if not uv or (source == "git" and not (ROOT / ".git").exists()):
        pytest.skip("this needs uv, and a git checkout")
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    environment = tmp_path / "environment"
    run(uv, "venv", "--python", sys.executable, environment, cwd=tmp_path)
    run(uv, "pip", "install", "--python", environment, "--no-deps", package, cwd=tmp_path)
    # The dependencies are borrowed, to save minutes. The checkout itself does not come with them.
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    where = run(
        environment / "bin/python", "-c", "import tieout; print(tieout.__file__)", cwd=tmp_path
    )
    assert Path(where.strip()).is_relative_to(environment)

    command = environment / "bin/tieout"
    for example in Example if source == "wheel" else list(Example)[:1]:
        run(command, "init", example.value, "--example", example.value, cwd=tmp_path)
        period = "2026-P11" if example is Example.group else PERIOD
        assert "was posted" in run(command, "close", period, cwd=tmp_path / example.value)
        against = ["--against", "budget.toml"] * (example is Example.group)
        assert "index.html" in run(
            command, "statement", period, *against, cwd=tmp_path / example.value
        )
