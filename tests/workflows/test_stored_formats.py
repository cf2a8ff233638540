"""Files that an earlier version stored open whole. Never rewrite those under `format-*/`; add a folder."""

import json
from pathlib import Path

import pytest

from api_mcp.config import CONFIG_FILE, CONFIG_KEYS, resolve_arguments
from api_mcp.json_values import fields, json_fields
from api_mcp.model.reading import read_record
from api_mcp.model.versions import FORMAT_VERSION, read_document
from api_mcp.store import Store
from detectors.model import Inventory

FOLDERS = [Path(__file__).with_name(f"format-{version}") for version in range(1, FORMAT_VERSION + 1)]
READERS = {
    CONFIG_FILE: lambda folder: resolve_arguments(folder, {}, CONFIG_KEYS),
    "endpoints.json": lambda folder: read_record(read_document(folder / "endpoints.json", 1), Inventory, "scan"),
    "tests.json": lambda folder: Store(folder, out=folder).load_plan(),
    "results.json": lambda folder: Store(folder, out=folder).last_results(),
}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", READERS)
def test_every_stored_value_is_read(folder, name, monkeypatch):
    monkeypatch.setenv("PASSWORD", "secret")
    stored = json.loads((folder / name).read_text(encoding="utf-8").replace("${PASSWORD}", "secret"))
    del stored["formatVersion"]

    read = json.loads(json.dumps(READERS[name](folder), default=json_fields))

    assert set(fields(stored)) <= set(fields(read))
