import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """The MCP commands write into the working directory."""
    monkeypatch.chdir(tmp_path)
