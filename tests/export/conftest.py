"""Projects that are closed once, and copied for each test that exports them."""

import shutil

import pytest

from tests.support.exported import posted
from tests.support.projects import ScratchProject


@pytest.fixture(scope="session")
def november_once(tmp_path_factory):
    books = ScratchProject(tmp_path_factory.mktemp("november"))
    posted(books)
    return books.root


@pytest.fixture
def november(november_once, tmp_path):
    """A project with a pool of two units posted."""
    return ScratchProject(shutil.copytree(november_once, tmp_path / "november"))


@pytest.fixture(scope="session")
def closed_example(pristine_example, tmp_path_factory):
    """Shared: each test exports it to formats of its own."""
    books = ScratchProject(
        shutil.copytree(pristine_example, tmp_path_factory.mktemp("closed") / "example")
    )
    books.close()
    return books
