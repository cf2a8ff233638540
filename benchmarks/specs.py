"""Loads every spec in a folder and counts the operations that get a request valid by their own schema.

The `jsonschema` package judges the values, since the generator relies on another validator. It is
given the schemas as their author wrote them, so a constraint that the loader loses shows as a miss.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from openapi_schema_validator import OAS30WriteValidator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from api_mcp.cases.values import Values
from api_mcp.errors import InputError
from api_mcp.openapi.documents import parse_document
from api_mcp.openapi.load import METHODS, load_spec, spec_version
from api_mcp.openapi.references import BrokenReference, Node, References
from benchmarks.measuring import print_table
from detectors.model import Endpoint


class Judge:
    """Holds values against the document itself."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._root = Node(document, "spec")
        self._references = References(self._root, project=None)
        dialect = Draft202012Validator if spec_version(document).startswith("3.1") else OAS30WriteValidator
        registry = Registry().with_resource("", DRAFT202012.create_resource({}))
        self._validator = dialect(document, registry=registry)

    def operations(self) -> Iterator[tuple[Node, Node]]:
        for path, node in self._root.at("paths").entries():
            path_item = Node(None, "") if path.startswith("x-") else self._follow(node)
            yield from ((path_item, operation) for key, operation in path_item.entries() if key.lower() in METHODS)

    def misses(self, endpoint: Endpoint, path_item: Node, operation: Node, values: Values) -> Iterator[str]:
        listed = (*path_item.at("parameters").members(), *operation.at("parameters").members())
        declared = {(node.at("in").text, node.at("name").text): node for node in map(self._follow, listed)}
        for parameter in endpoint.parameters:
            if parameter.required and (node := declared.get((parameter.location, parameter.name))):
                yield from self._check(
                    node.at("schema"), values.valid(parameter.schema, parameter.name), parameter.name
                )
        if endpoint.body:
            holders = {media.partition(";")[0].lower(): node for media, node in self._content(operation).entries()}
            swagger_body = next((node for (place, _), node in declared.items() if place == "body"), None)
            if holder := holders.get(endpoint.body.media_type) or swagger_body or next(iter(holders.values()), None):
                yield from self._check(holder.at("schema"), values.valid(endpoint.body.schema), "body")

    def _content(self, operation: Node) -> Node:
        return self._follow(operation.at("requestBody")).at("content")

    def _follow(self, node: Node) -> Node:
        try:
            return self._references.follow(node)
        except BrokenReference:
            return Node(None, node.file)

    def _check(self, schema: Node, value: Any, name: str) -> Iterator[str]:
        try:
            for error in self._validator.evolve(schema=schema.mapping).iter_errors(value):
                # OpenAPI gives readOnly a meaning only on properties, not on a parameter or an item.
                if error.validator != "readOnly" or (error.path and isinstance(error.path[-1], str)):
                    yield f"{name}: {error.message[:160]}"
        except (re.error, Unresolvable, RecursionError, TypeError) as error:
            yield f"unjudged: {name}: {type(error).__name__}"


def measure(file: Path, folder: Path) -> Counter[str]:
    """Says on standard error what it missed."""
    try:
        inventory = load_spec(file, folder)
    except InputError as error:
        print(f"refused: {error.cause}", file=sys.stderr)
        return Counter(refused=1)
    counts = Counter(specs=1, operations=len(inventory.endpoints))
    judge = Judge(parse_document(file.read_bytes(), file.name))
    values = Values(inventory.definitions, marker="bench")
    for endpoint, (path_item, operation) in zip(inventory.endpoints, judge.operations(), strict=True):
        misses = list(judge.misses(endpoint, path_item, operation, values))
        invalid = [miss for miss in misses if not miss.startswith("unjudged")]
        counts["invalid" if invalid else "unjudged" if misses else "valid"] += 1
        if misses:
            print(f"{file.relative_to(folder)}  {endpoint.key}  {(invalid or misses)[0]}", file=sys.stderr)
    return counts


def valid_requests(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".json", ".yaml", ".yml") and path.is_file())
    totals = sum((measure(file, folder) for file in files), Counter[str]())
    share = f"{totals['valid'] / totals['operations']:.2%}"
    row = (totals["specs"], totals["refused"], f"{totals['operations']:,}", share)
    print_table(("Specs loaded", "Refused", "Operations", "With a valid request"), [row])
