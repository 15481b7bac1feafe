import pytest
from harness import Memwhy


@pytest.fixture
def memwhy(tmp_path):
    return Memwhy(tmp_path)
