"""Scans small projects, and writes the result as lines that are easy to compare."""

from pathlib import Path

from detectors.model import Endpoint, Inventory
from detectors.scan import scan
from tests.support.projects import write_files

FIXTURES = Path(__file__).parent / "fixtures"


def scan_files(folder: Path, files: dict[str, str]) -> Inventory:
    return scan(write_files(folder, files), strict=True)


def scan_fixture(name: str) -> Inventory:
    return scan(FIXTURES / name, strict=True)


def endpoint(inventory: Inventory, key: str) -> Endpoint:
    (found,) = [one for one in inventory.endpoints if one.key == key]
    return found


def body_schema(inventory: Inventory, key: str) -> dict:
    """With its top-level reference followed."""
    schema = endpoint(inventory, key).body.schema
    return inventory.definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def describe(inventory: Inventory, one: Endpoint) -> str:
    """`POST /notes roles=admin query=draft body=title*,text`. A star marks what is required."""
    words = ["client"] * (one.kind == "client") + [one.key] + ["low"] * (one.confidence == "low")
    words += [one.guard.access] * (one.guard.access in ("public", "signed-in"))
    lists = {"roles": one.guard.roles, "permissions": one.guard.permissions}
    for location in ("query", "header"):
        lists[location] = [each.name + "*" * each.required for each in one.parameters if each.location == location]
    if one.body:
        schema = one.body.schema
        schema = inventory.definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        fields = [name + "*" * (name in schema.get("required", ())) for name in schema.get("properties", ())]
        lists["body"] = fields or [str(schema.get("type", "any"))]
    return " ".join(words + [f"{name}={','.join(items)}" for name, items in lists.items() if items])


def lines(inventory: Inventory) -> list[str]:
    """Everything that was found, sorted."""
    found = [describe(inventory, one) for one in inventory.endpoints]
    found += [f"third-party {call.method} {call.url}" for call in inventory.third_party]
    found += [f"unread {one.file}:{one.line}" if one.line else f"unread {one.file}" for one in inventory.unread]
    return sorted(found)
