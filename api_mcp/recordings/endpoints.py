"""Turns recorded requests into endpoints, each with one request as its example."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from api_mcp.cases.matching import Match, Matcher
from api_mcp.cases.values.reserved import with_reserved_names
from api_mcp.errors import InputError
from api_mcp.knowledge.documents import identifiers, objects_in
from api_mcp.knowledge.resources import own_segments, resource_of
from api_mcp.lexicon.actions import COMMANDS
from api_mcp.openapi.alignment import align
from api_mcp.openapi.inference import schema_of
from api_mcp.openapi.operations import better_body, joined_parameters
from api_mcp.paths import PARAMETER, segments, shape
from api_mcp.recordings.credentials import Credentials, is_opaque
from api_mcp.recordings.traffic import FILE, UNKNOWN, Recorded
from api_mcp.redaction import is_secret_name
from api_mcp.words import snake, words
from detectors.model import Body, Endpoint, Example, Inventory, JsonSchema, Parameter

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "QUERY")
_ASSET_PATH = re.compile(
    r"\.([cm]?js|[jt]sx?|vue|css|map|html?|png|jpe?g|gif|svg|ico|webp|avif|woff2?|[ot]tf|eot|wasm|mp[34]|webm)$"
    r"|manifest(\.json)?$|/(static|assets|_next|_nuxt|node_modules|locales|i18n)/.*\.json$",
    re.IGNORECASE,
)
_GENERATED_ID = re.compile(r"/(\d+|[0-9a-f-]{24,})(?=/|$)")
_NO_SUCH_ENDPOINT = (404, 405, 501)
_SAMPLES = 20
_HOSTS_NAMED = 5

_Seen = tuple[Recorded, Match]


def with_recording(inventory: Inventory, traffic: list[Recorded], name: str, base_url: str) -> Inventory:
    credentials, known = Credentials(traffic), Matcher(inventory, base_url)
    calls = list(_some_of_each(one for one in traffic if one.method in _METHODS and not _is_asset(one)))
    if not calls:
        raise InputError(f"{name} holds no request to an API.", "Record while the app loads and changes data.")
    host = _main_host([one for one in calls if not credentials.issues_one(one)] or calls, known, base_url)
    own = [one for one in calls if one.host == host]
    _align(own, known)
    keys = _Keys(own, credentials)

    by_endpoint: dict[tuple[str, str, str, str], list[_Seen]] = defaultdict(list)
    for one in own:
        match = known.find(one.method, one.path)
        if match or one.status not in _NO_SUCH_ENDPOINT:
            match = match or known.new(one.method, one.path, "recording", keys.of(one.path))
            by_endpoint[_identity(match.endpoint)].append((one, match))
    described = {key: _described(seen, credentials, name) for key, seen in by_endpoint.items()}

    endpoints = [described.pop(_identity(endpoint), endpoint) for endpoint in inventory.endpoints]
    schemes = [*inventory.security]
    for scheme in (scheme for one in own for scheme in credentials.schemes(one)):
        schemes += [] if scheme in schemes else [scheme]
    return replace(
        inventory,
        endpoints=[*endpoints, *described.values()],
        security=schemes,
        notes=[*inventory.notes, *_other_hosts(calls, host, name)],
    )


def _some_of_each(calls: Iterable[Recorded]) -> Iterator[Recorded]:
    """A long recording is mostly the same few requests, for one object after another."""
    counts: Counter[tuple[str, str, str, int]] = Counter()
    for one in calls:
        counts[kind := (one.host, one.method, _GENERATED_ID.sub("/", one.path), one.status)] += 1
        if counts[kind] <= _SAMPLES:
            yield one


def _is_asset(one: Recorded) -> bool:
    return one.is_page_or_asset or (one.method == "GET" and bool(_ASSET_PATH.search(one.path)))


def _main_host(calls: list[Recorded], known: Matcher, base_url: str) -> str:
    """The one with most of the project's routes; else the base URL's; else the one with most kinds of API call."""
    blank = Matcher(Inventory())
    kinds: dict[str, set[str]] = defaultdict(set)
    matched: dict[str, set[str]] = defaultdict(set)
    answered: dict[str, set[str]] = defaultdict(set)
    for one in calls:
        key = blank.new(one.method, one.path, "recording").endpoint.key
        kinds[one.host].add(key)
        if one.answer is not None or "authorization" in one.headers:
            answered[one.host].add(key)
        if (match := known.find(one.method, one.path)) and own_segments(shape(match.endpoint.path).replace("{}", "")):
            matched[one.host].add(match.endpoint.key)
    named = base_url.partition("://")[2].partition("/")[0].lower()
    return max(kinds, key=lambda host: (len(matched[host]), host == named, len(kinds[host]) + 2 * len(answered[host])))


def _other_hosts(calls: list[Recorded], host: str, name: str) -> Iterator[str]:
    if others := Counter(one.host for one in calls if one.host != host):
        named = ", ".join(each for each, _ in others.most_common(_HOSTS_NAMED))
        more = ", and more" if len(others) > _HOSTS_NAMED else ""
        yield f"In {name}, {host} was taken for the API. Requests to {named}{more} were left out."


def _align(own: list[Recorded], known: Matcher) -> None:
    """A gateway may have added a prefix that the source lacks, or a variable with no value may have hidden one."""
    blank = Matcher(Inventory())
    recorded = {each.key: each for each in (blank.new(one.method, one.path, "recording").endpoint for one in own)}
    alignment, _ = align(known.endpoints, Inventory(endpoints=list(recorded.values())))
    for one in own:
        if one.path.startswith(f"{alignment.spec_prefix}/") and not known.find(one.method, one.path):
            one.path = alignment.source_prefix + one.path.removeprefix(alignment.spec_prefix)


class _Keys:
    """Which segments of a path name an object, as the recorded answers show: `ada` in `/users/ada`."""

    def __init__(self, traffic: list[Recorded], credentials: Credentials) -> None:
        self._credentials = credentials
        self._fields: dict[tuple[str, ...], str] = {}
        for one in traffic:
            parts, resource = tuple(map(unquote, segments(one.path))), resource_of(one.path)
            for row in objects_in(one.answer, resource) if one.answer else ():
                for field, value in identifiers(row, resource).items():
                    is_itself = parts[-1:] == (value,) and len(own_segments(one.path)) > 1
                    self._fields.setdefault(parts if is_itself else (*parts, value), snake(field) or "id")

    def of(self, path: str) -> dict[int, str]:
        """By position from the end."""
        parts = tuple(map(unquote, segments(path)))
        return {len(parts) - at: self._field(parts[: at + 1]) for at in range(len(parts))}

    def _field(self, parts: tuple[str, ...]) -> str:
        """A credential in a path must not stay in the template."""
        if self._credentials.is_secret(parts[-1]):
            return "key"
        return self._fields.get(parts, "id" if is_opaque(parts[-1]) else "")


def _identity(endpoint: Endpoint) -> tuple[str, str, str, str]:
    return endpoint.kind, endpoint.app, endpoint.method, shape(endpoint.path)


def _described(seen: list[_Seen], credentials: Credentials, name: str) -> Endpoint:
    """What the source or a spec says of the endpoint wins. The recording fills the gaps."""
    endpoint = seen[0][1].endpoint
    worked = [each for each in seen if each[0].status < 400]
    samples = [one for one, _ in worked or seen][:_SAMPLES]
    names = dict.fromkeys(key for one in samples for key in credentials.sendable(one)[0].keys() | _unfilled(one.query))
    query = [Parameter(name=key, location="query") for key in sorted(names) if not _may_act(key)]
    bodies = [one for one in samples if one.body is not None]
    body = Body(schema=_schema(bodies), media_type=bodies[0].media_type, declared=False) if bodies else None
    statuses: dict[str, JsonSchema] = {str(one.status): {} for one in samples if 200 <= one.status < 300}
    is_open = endpoint.behavior.read != "whole" and not endpoint.behavior.adds_user
    is_login = is_open and any(map(credentials.is_login, samples))
    login = {"issues_credential": True, "checks_password": True} if is_login else {}
    return replace(
        endpoint,
        file=endpoint.file or name,
        framework=endpoint.framework or "recording",
        summary=endpoint.summary or ("" if endpoint.file else samples[0].name),
        parameters=joined_parameters(endpoint, replace(endpoint, parameters=query)),
        body=better_body(body, endpoint.body),
        responses=statuses | endpoint.responses,
        behavior=replace(endpoint.behavior, **login),
        origins=list(dict.fromkeys([*endpoint.origins, "recording"])),
        example=_example(*max(worked, key=_worth), credentials) if worked else None,
    )


def _may_act(parameter: str) -> bool:
    """As `markRead` and `force` may. That someone once meant it is no leave to send it again."""
    return not COMMANDS.isdisjoint(words(parameter))


def _unfilled(query: dict[str, Any]) -> set[str]:
    return {name for name, value in query.items() if UNKNOWN.search(str(value)) and not is_secret_name(name)}


def _schema(bodies: list[Recorded]) -> JsonSchema:
    schema = schema_of(one.body for one in bodies)
    files = (name for one in bodies if isinstance(one.body, dict) for name, value in one.body.items() if value == FILE)
    for name in files if "properties" in schema else ():
        schema["properties"][name] = {"type": "string", "format": "binary"}
    return schema


def _worth(seen: _Seen) -> tuple[bool, bool, int]:
    """Best is a request that got data, with the fewest filters."""
    one = seen[0]
    return 200 <= one.status < 300, bool(one.answer), -len(one.query)


def _example(one: Recorded, match: Match, credentials: Credentials) -> Example:
    query, body = credentials.sendable(one)
    query = with_reserved_names({name: value for name, value in query.items() if not _may_act(name)})
    texts = [
        one.path_values.get(text[1:-1], "") if PARAMETER.fullmatch(text) else text for text in match.values.values()
    ]
    is_usable = all(text and "{" not in text and not credentials.is_secret(text) for text in texts)
    is_usable = is_usable and not any(map(is_secret_name, match.values))
    return Example(path_values=texts if is_usable else [], query=query, body=body, media_type=one.media_type)
