"""Finds the complaints in an error response, wherever its envelope keeps them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from api_mcp.runner.repair.complaint import Complaint
from api_mcp.runner.repair.families import ajv, field_map, pydantic, records, sentences, zod

_RECORD_READERS = (pydantic.read, zod.read, ajv.read, records.read)
_MAX_COMPLAINTS = 60
_MAX_NODES = 500
_ECHOES = frozenset({"input", "stack", "trace", "traceback", "_original", "target", "rejectedValue"})


def read_complaints(document: Any) -> list[Complaint]:
    """`document` is the response's JSON, or its text. The most structured account that it holds is the one used."""
    nodes = list(islice(_nodes(document), _MAX_NODES))
    accounts = (
        (complaint for node in nodes if isinstance(node, dict) for complaint in _from_record(node)),
        field_map.read(document),
        (complaint for node in nodes if isinstance(node, str) for complaint in sentences.read(node)),
    )
    for account in accounts:
        if complaints := list(islice(account, _MAX_COMPLAINTS)):
            return complaints
    return []


def _from_record(node: dict[str, Any]) -> list[Complaint]:
    return next((complaints for read in _RECORD_READERS if (complaints := list(read(node)))), [])


def _nodes(document: Any) -> Iterator[Any]:
    pending = [document]
    for node in pending:
        yield node
        if isinstance(node, dict):
            pending += [value for key, value in node.items() if key not in _ECHOES]
        elif isinstance(node, list):
            pending += node
        elif isinstance(node, str) and node.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):  # a ZodError's message is its issues as JSON
                pending.append(json.loads(node))
