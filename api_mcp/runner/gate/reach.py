"""Whether a write to something new could also change what exists, as a transfer changes two accounts."""

import re
from collections.abc import Iterator

from api_mcp.cases.schemas import resolve, writable_fields
from api_mcp.paths import parameter_names, segments
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.naming import resource_of
from api_mcp.runner.gate.ownership import OwnObjects
from api_mcp.runner.gate.writes import leaves
from api_mcp.runner.messages import Answer, Request
from api_mcp.words import noun, singular, squashed, words
from detectors.model import JsonSchema

_BALANCE_FIELD = re.compile(rb'(balance|allowance|credits|wallet|left|remaining)\w{0,12}": ?"?-?\d', re.IGNORECASE)


def foreign_subject(request: Request, owned: OwnObjects, *, may_be_upsert: bool) -> str | None:
    """For a POST that is known to change other objects. If it names none, they are the caller's, or anyone's."""
    references = list(_references(request, owned))
    has_own_key = may_be_upsert and any(
        squashed(key) in said.NATURAL_KEYS | {"title"} and owned.is_marked(value) for key, value in leaves(request.body)
    )
    if all(references) and (references or has_own_key):
        return None
    return "It changes other objects too, and they may not be the run's own."


def names_existing(request: Request, owned: OwnObjects) -> bool:
    return not all(_references(request, owned))


def names_goods(request: Request) -> bool:
    fields = request.body if isinstance(request.body, dict) else ()
    return any(singular(word) in said.GOODS for name in fields for word in words(name))


def shows_a_balance(answer: Answer) -> bool:
    return bool(_BALANCE_FIELD.search(answer.content))


def may_draw_on_a_balance(request: Request) -> bool:
    """As `POST /leave-requests/{id}/approve` does, and a booking whose handler changes something else."""
    endpoint = request.endpoint
    subject, _, action = endpoint.path.rpartition("}")
    if endpoint.storing == "alters" and resource_of(action) in said.TAKING_STOCK:
        return True
    nouns = {singular(word) for part in segments(subject) for word in (*words(part), squashed(part))}
    return request.method != "DELETE" and bool(said.SETTLING.intersection(words(action)) and nouns & said.CLAIMS)


def displaces_another(request: Request, definitions: dict[str, JsonSchema]) -> bool:
    """As `POST /addresses/{id}/default` does, and `isDefault: true`, be it sent or the declared default."""
    last = request.endpoint.path.rstrip("/").rpartition("/")[2].rpartition("}")[2]
    named = [last] if request.method != "DELETE" else []
    flags = [key for key, value in [*leaves(request.query), *leaves(request.body)] if value == "true"]
    return any(map(_is_one_of_many, [*named, *flags, *_true_unless_sent(request, definitions)]))


def _true_unless_sent(request: Request, definitions: dict[str, JsonSchema]) -> list[str]:
    if request.endpoint.body is None or not isinstance(request.body, dict):
        return []
    declared = writable_fields(request.endpoint.body.schema, definitions)
    left_out = declared.keys() - request.body.keys()
    return [name for name in left_out if resolve(declared[name], definitions).get("default") is True]


def _is_one_of_many(name: str) -> bool:
    """True of `default`, `isDefaultBilling` and `set-system-theme`; false of `default_retries`."""
    parts = words(name)
    if parts[:1] in (("set",), ("make",)):
        return not (said.ONE_OF_MANY | {"system", "global", "current", "main"}).isdisjoint(parts)
    return not said.ONE_OF_MANY.isdisjoint(parts if parts[:1] == ("is",) else parts[-1:])


def _references(request: Request, owned: OwnObjects) -> Iterator[bool]:
    """For each object that the request refers to, whether it is the run's own."""
    if parameter_names(request.endpoint.path):
        yield owned.owns_target(request)
    made = resource_of(request.endpoint.path)
    for key, value in [*leaves(request.query), *leaves(request.body)]:
        parts = words(key)
        nouns = [noun(word) for word in parts[-2:]]
        if any(owned.owns(value, resource) for resource in nouns):
            yield True
        elif (len(parts) > 1 and parts[-1] in said.SELECTORS) or squashed(key) in said.PARTIES:
            yield owned.is_marked(value)
        elif any(owned.may_exist(value, resource) for resource in nouns[-1:] if resource != made):
            yield False
