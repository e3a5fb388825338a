import pytest

from tests.setup.newcomer import Newcomer


@pytest.fixture
def user(tmp_path):
    return Newcomer(tmp_path)
