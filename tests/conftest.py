import atexit
import gc
import os
import shutil
import signal
import tempfile

import pytest

import tieout_flows  # noqa: F401  Switches telemetry off before Prefect can be imported.
from tests.support import s3_server as moto
from tests.support.projects import ScratchProject
from tieout.example import Example, write_example

# As in the command: with Prefect and Great Expectations loaded, each collection is slow.
gc.set_threshold(100_000)

# A shell's background job starts with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Prefect settles on its home and server when it is imported, which collecting the tests does.
_HOME = tempfile.TemporaryDirectory()
atexit.register(_HOME.cleanup)
os.environ["PREFECT_HOME"] = _HOME.name
os.environ.pop("PREFECT_API_URL", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick run takes the first seed of a property, and one file's runs on a Prefect server."""
    for item in items:
        later_seed = hasattr(item, "callspec") and item.callspec.params.get("seed")
        served = "prefect_server" in item.fixturenames and item.path.name != "test_commands.py"
        if later_seed or served:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def prefect_server():
    """One real Prefect server on loopback for the whole run, and its address.

    Commands run in this process use it, and so do child processes.
    """
    with pytest.MonkeyPatch.context() as patch:
        from prefect.settings import get_current_settings
        from prefect.testing.utilities import prefect_test_harness

        with prefect_test_harness(server_startup_timeout=300):
            url = get_current_settings().api.url
            patch.setenv("PREFECT_API_URL", url)
            yield url


@pytest.fixture(scope="session")
def s3_server():
    """One S3 server on loopback for the whole run, which child processes use too."""
    with moto.running() as server:
        yield server


@pytest.fixture
def s3(s3_server):
    """The address of a new, empty bucket, such as s3://b-0f3a."""
    return s3_server.new_bucket()


@pytest.fixture
def books(tmp_path):
    """An empty folder to make a project in."""
    return ScratchProject(tmp_path / "project")


@pytest.fixture(scope="session")
def pristine_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine") / "example"
    write_example(folder)
    return folder


@pytest.fixture
def example(pristine_example, tmp_path):
    """The example project, with nothing posted."""
    return ScratchProject(shutil.copytree(pristine_example, tmp_path / "example"))


@pytest.fixture(scope="session")
def pristine_group(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine") / "group"
    write_example(folder, example=Example.group)
    return folder


@pytest.fixture
def group(pristine_group, tmp_path):
    """The example group, with nothing posted."""
    return ScratchProject(shutil.copytree(pristine_group, tmp_path / "group"))
