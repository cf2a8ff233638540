import pytest

from tests.checks.harness import Api


@pytest.fixture
def api(tmp_path):
    return Api(tmp_path)
