import shutil

import pytest

import tieout_flows  # noqa: F401  Switches telemetry off before Prefect can be imported.
from tests.projects import Books
from tieout.example import write_example


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real Prefect server on loopback for the whole run, and its address.

    Commands run in this process use it, and so do child processes.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        from prefect.settings import get_current_settings
        from prefect.testing.utilities import prefect_test_harness

        with prefect_test_harness(server_startup_timeout=300):
            url = get_current_settings().api.url
            patch.setenv("PREFECT_API_URL", url)
            yield url


@pytest.fixture
def books(tmp_path):
    """An empty folder to make a project in."""
    return Books(tmp_path / "project")


@pytest.fixture(scope="session")
def pristine_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine") / "example"
    write_example(folder)
    return folder


@pytest.fixture
def example(pristine_example, tmp_path):
    """The example project, with nothing posted."""
    return Books(shutil.copytree(pristine_example, tmp_path / "example"))
