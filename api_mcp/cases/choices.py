"""Chooses the few changes to a working request that are most likely to show a fault."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from api_mcp.cases.probes import Probe, boundary_values, invalid_values, is_allowed
from api_mcp.cases.values import Values
from api_mcp.cases.values.strings import kind_of
from api_mcp.knowledge.markers import UNUSED_UUID
from api_mcp.lexicon.actions import COMMANDS
from api_mcp.lexicon.fields import meaning
from api_mcp.model.plan import Category, Intent
from api_mcp.openapi.flatten import options_of, resolve, type_of, writable_fields
from api_mcp.paths import fits_path, parameter_names
from api_mcp.words import words
from detectors.model import Body, Endpoint, JsonSchema, Parameter

_PARAMETERS_PER_REQUEST = 8
_INVALID_PARAMETERS = 2
_OPTIONS = 4
_PATH_BOUNDARIES = 2
_MISSING_FIELDS = 2
_INVALID_FIELDS = 5
_BODY_BOUNDARIES = 7
_FIELDS_CONSIDERED = 40

UNUSED_NUMBER = 987_654_321
# A backslash may be taken for a slash, and many servers turn a NUL in the path away before any handler runs.
_QUOTES_IN_PATH = Probe("special-characters", "o'b\"(é*", "text with quotes and pattern characters")
_USUAL_LIST_PARAMETERS = (
    (("sort", "sortBy", "order_by", "ordering"), Probe("unknown-sort-key", "no_such_field", "an unknown sort key")),
    (("limit", "offset", "page", "per_page"), Probe("negative", -1, "a negative number")),
)


class Change(NamedTuple):
    category: Category
    intent: Intent
    reason: str
    target: str = ""
    value: Any = None
    variant: str = ""
    """Tells apart the changes that share an intent and a target."""
    query: dict[str, Any] | None = None


def path_changes(endpoint: Endpoint, values: Values) -> Iterator[Change]:
    names = parameter_names(endpoint.path)
    schemas = {parameter.name: parameter.schema for parameter in endpoint.parameters if parameter.location == "path"}
    for name in dict.fromkeys(names):
        schema, target = schemas.get(name, {}), f"path.{name}"
        extremes = [probe for probe in boundary_values(schema, name, values, as_text=True) if fits_path(probe.value)]
        if name != names[-1]:  # a parent's own routes get the rest
            yield from (_boundary(target, probe) for probe in extremes if probe.kind == "huge-integer")
            continue
        if (unused := unused_identifier(schema, name, values, as_text=True)) is not None:
            reason = f"An unknown {name} should be answered with 404."
            yield Change("edge-case", "missing-resource", reason, target, unused)
        invalid = [probe for probe in invalid_values(schema, values, as_text=True) if fits_path(probe.value)]
        yield from (_invalid("malformed-parameter", target, probe) for probe in invalid[:1])
        telling = [
            _QUOTES_IN_PATH if probe.kind == _QUOTES_IN_PATH.kind else probe
            for probe in extremes
            if probe.kind not in ("negative", "zero", "long-text")
        ]
        yield from (_boundary(target, probe) for probe in telling[:_PATH_BOUNDARIES])


def query_changes(endpoint: Endpoint, values: Values) -> Iterator[Change]:
    parameters = [
        parameter
        for parameter in endpoint.parameters
        if parameter.location == "query" and not COMMANDS.intersection(words(parameter.name))
    ]
    if not parameters and "spec" not in endpoint.origins and re.search(r"[^su]s/?$", endpoint.path):
        # Middleware often reads a list's sorting and paging, out of the scanner's sight.
        for (name, *other_names), probe in _USUAL_LIST_PARAMETERS:
            yield _boundary(f"query.{name}", probe, dict.fromkeys(other_names, probe.value))
    for name in [parameter.name for parameter in parameters if parameter.required][:1]:
        yield Change("negative", "missing-field", f"A request without {name} should be refused.", f"query.{name}")
    invalid = {
        parameter.name: invalid_values(parameter.schema, values, as_text=True)
        for parameter in parameters[:_FIELDS_CONSIDERED]
    }
    for name, probe in spread(invalid, _INVALID_PARAMETERS):
        yield _invalid("malformed-parameter", f"query.{name}", probe)

    # Allowed values do not hide each other behind a refusal, so one request can carry several.
    groups: dict[str, list[tuple[str, Probe]]] = defaultdict(list)
    for parameter in parameters:
        for probe in _query_extremes(parameter, values):
            if not (probe.kind == "not-a-number" and "spec" in endpoint.origins):  # a spec's types are no guess
                groups[probe.kind].append((parameter.name, probe))
    for group in groups.values():
        for start in range(0, len(group), _PARAMETERS_PER_REQUEST):
            (name, probe), *others = group[start : start + _PARAMETERS_PER_REQUEST]
            yield _boundary(f"query.{name}", probe, {other: its.value for other, its in others})


def _query_extremes(parameter: Parameter, values: Values) -> list[Probe]:
    probes = boundary_values(parameter.schema, parameter.name, values, as_text=True)
    flat = resolve(parameter.schema, values.definitions)
    if flat.get("format") == "date-time":  # many servers take this, and then cannot compare it
        probes.append(Probe("no-time-zone", "2024-01-15T10:30:00", "a time without a zone"))
    if picky := [probe for probe in probes if probe.kind in ("unknown-sort-key", "impossible-date")]:
        # The server will refuse other text here, and with it the whole group.
        return picky + [probe for probe in probes if probe.kind == "earliest-date"]
    # The largest page may be a great deal of work for the server.
    unwanted = ("long-text", "largest") if meaning(parameter.name) == "page-size" else ("long-text",)
    probes = [probe for probe in probes if probe.kind not in unwanted]
    if meaning(parameter.name) not in ("page-size", "number") and flat.get("minimum") != 0:
        probes = [probe for probe in probes if probe.kind != "zero"]
    if not parameter.required and meaning(parameter.name) not in ("page-size", "offset") and type_of(flat) != "object":
        ordinary = True if type_of(flat) == "boolean" else values.valid(parameter.schema, parameter.name)
        if not COMMANDS.intersection(words(str(ordinary))):
            probes.append(Probe("ordinary", ordinary, "an ordinary value"))
    # Each option, such as a format, may have its own code behind it.
    options = [each for each in options_of(flat)[:_OPTIONS] if each and not COMMANDS.intersection(words(str(each)))]
    tried = [probe.value for probe in probes]
    probes += [Probe(f"option-{n}", each, f"the option {each}") for n, each in enumerate(options) if each not in tried]
    return probes


def body_changes(endpoint: Endpoint, body: Body, values: Values) -> Iterator[Change]:
    is_json = "json" in body.media_type
    yield Change("edge-case", "empty-body", "An empty body should not crash the handler.")
    if is_json:
        yield Change("negative", "malformed-json", "Broken JSON should be refused with 400.", value='{"broken": ')

    fields = dict(list(_changeable_fields(endpoint, body, values))[:_FIELDS_CONSIDERED])
    if body.declared:
        required = resolve(body.schema, values.definitions).get("required", [])
        for name in [name for name in fields if name in required][:_MISSING_FIELDS]:
            yield Change("negative", "missing-field", f"A body without {name} should be refused.", f"body.{name}")
        invalid = {name: invalid_values(schema, values, as_text=not is_json) for name, schema in fields.items()}
        for name, probe in spread(invalid, _INVALID_FIELDS):
            yield _invalid("invalid-field", f"body.{name}", probe)

    extremes = {}
    for name, schema in fields.items():
        extremes[name] = boundary_values(schema, name, values, as_text=not is_json)
        if not body.declared and schema:  # its type is only a guess, which the handler may not check
            extremes[name] += invalid_values(schema, values, as_text=not is_json)
        if _is_identifier(name) and (unused := unused_identifier(schema, name, values, as_text=not is_json)):
            extremes[name].insert(0, Probe("dangling", unused, "the ID of something that does not exist"))
    for name, probe in spread(extremes, _BODY_BOUNDARIES):
        yield _boundary(f"body.{name}", probe)


def _changeable_fields(endpoint: Endpoint, body: Body, values: Values) -> Iterator[tuple[str, JsonSchema]]:
    for name, schema in writable_fields(body.schema, values.definitions).items():
        # A changed ID could make an update, or a POST that upserts, reach an object that is not the run's own.
        names_an_object = _is_identifier(name) and (endpoint.method != "POST" or len(words(name)) == 1)
        if not names_an_object and resolve(schema, values.definitions).get("format") != "binary":
            yield name, schema


def _is_identifier(name: str) -> bool:
    return meaning(name) in ("identifier", "uuid")


def unused_identifier(schema: JsonSchema, name: str, values: Values, *, as_text: bool) -> Any:
    flat = resolve(schema, values.definitions)
    if options_of(flat):
        return None
    candidates = [UNUSED_NUMBER, str(UNUSED_NUMBER), UNUSED_UUID, "0" * 21 + "404", "no-such-thing"]
    if kind_of(flat, name) == "uuid":
        candidates.insert(0, UNUSED_UUID)
    return next((value for value in candidates if is_allowed(schema, value, values, as_text=as_text)), None)


def spread(probes: dict[str, list[Probe]], limit: int) -> list[tuple[str, Probe]]:
    """Each kind of probe once before any twice, and likewise each field."""
    waiting = [(rank, name, probe) for name, listed in probes.items() for rank, probe in enumerate(listed)]
    kinds: Counter[str] = Counter()
    fields: Counter[str] = Counter()
    chosen: list[tuple[str, Probe]] = []
    while waiting and len(chosen) < limit:
        _, name, probe = min(waiting, key=lambda entry: (kinds[entry[2].kind], entry[0] + fields[entry[1]]))
        waiting = [entry for entry in waiting if (entry[1], entry[2].kind) != (name, probe.kind)]
        kinds[probe.kind] += 1
        fields[name] += 1
        chosen.append((name, probe))
    return chosen


def _invalid(intent: Intent, target: str, probe: Probe) -> Change:
    reason = f"{target.partition('.')[2]} is given {probe.description}, which should be refused."
    return Change(
        "edge-case" if intent == "malformed-parameter" else "negative", intent, reason, target, probe.value, probe.kind
    )


def _boundary(target: str, probe: Probe, others: dict[str, Any] | None = None) -> Change:
    names = ", ".join([target.partition(".")[2], *(others or {})])
    reason = f"{names} {'are' if others else 'is'} given {probe.description}, which should not crash the handler."
    return Change("edge-case", "boundary-value", reason, target, probe.value, probe.kind, others)
