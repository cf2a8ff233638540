"""Writes logins and requests as Postman items. Text goes into a script only as a JSON literal."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from api_mcp.knowledge.markers import MARKER
from api_mcp.knowledge.messages import LOGIN
from api_mcp.lexicon.login_fields import CSRF_NAME
from api_mcp.model.run import Exchange, LoginReport, Run
from api_mcp.model.settings import LoginRecipe
from api_mcp.openapi.subschemas import unused_name
from api_mcp.paths import segments
from api_mcp.redaction import MASK
from api_mcp.redaction.redactor import scheme_of
from api_mcp.reports.postman.selection import Selection, Source
from api_mcp.runner.binding.fields import fields_in, value_at, with_value
from api_mcp.runner.curl import variable
from api_mcp.words import snake
from detectors.model import JSON

Json = dict[str, Any]

_LEFT_TO_POSTMAN = ("user-agent", "accept-encoding", "content-length", "referer")
_CREDENTIAL = re.compile(r"\{(username|email|password|totp|secret)\}")
_FRESH_MARKER = 'pm.variables.set("marker", "amcp" + Math.random().toString(16).slice(2, 8));'
_READ_COOKIES = (
    'const jar = pm.response.headers.filter((h) => /^set-cookie$/i.test(h.key)).map((h) => h.value.split(";")[0]);',
    'const cookie = (is) => decodeURIComponent((jar.find((c) => is(c.split("=")[0])) || "").replace(/^[^=]*=/, ""));',
)


class Items:
    def __init__(self, run: Run, selection: Selection) -> None:
        self.variables = {"baseUrl": run.base_url}
        self._run = run
        self._selection = selection
        self._logins = {login.identity: login for login in run.logins if login.ok}
        self._id_names: dict[tuple[int, str], str] = {}

    def logins(self) -> list[Json]:
        """A user with a ready token has a variable for it instead."""
        return [self._login(each, each.recipe) for each in self._logins.values() if each.recipe and each.recipe.url]

    def request(self, exchange: Exchange) -> Json:
        selection, name = self._selection, exchange.identity
        path, in_path = selection.path_of(exchange), selection.in_path(exchange)
        parts = [self._id(in_path[at]) if at in in_path else part for at, part in enumerate(segments(path))]
        query = [
            pair.replace(MASK, self._secret(name, "token")) if MASK in pair else pair
            for pair in urlsplit(exchange.url).query.split("&")
        ]
        url = "/" + "/".join(parts) + ("/" if parts and path.endswith("/") else "")
        request: Json = {
            "method": exchange.method,
            "header": [{"key": key, "value": value} for key, value in self._headers(exchange)],
            "url": MARKER.sub("{{marker}}", "{{baseUrl}}" + url + (f"?{'&'.join(query)}" if any(query) else "")),
            "auth": self._basic(name) if self._sends_basic(exchange) else {"type": "noauth"},
        }
        if exchange.request_body:
            request["body"] = {"mode": "raw", "raw": self._body(exchange)}
        supplied = selection.sources.get(exchange.id, [])
        # A write must never go to an ID that is left over from an earlier run.
        before = [_unset(self._id(source)) for source in supplied]
        before += [_FRESH_MARKER] if "{{marker}}" in json.dumps(request) else []
        after = [f'pm.test("It answers {exchange.status}", () => pm.response.to.have.status({exchange.status}));']
        after += [f"if (pm.response.code < 300) {_set(self._id(source), _key_of(source))}" for source in supplied]
        after += [_unset(part) for part in parts[-1:] if exchange.method == "DELETE" and part.startswith("{{")]
        return _item(f"{exchange.method} {url.replace('{{', '{').replace('}}', '}')} as {name}", request, before, after)

    def _login(self, login: LoginReport, recipe: LoginRecipe) -> Json:
        name, before = login.identity, []
        self.variables |= {variable(name, part): value for part, value in self._user_names(name, recipe)}
        url = recipe.url if "://" in recipe.url else "{{baseUrl}}" + recipe.url
        request: Json = {"method": recipe.method, "header": [], "url": url, "auth": {"type": "noauth"}}
        if recipe.encoding == "basic":
            request["auth"] = self._basic(name)
        if recipe.encoding in ("form", "basic"):
            filled = {
                key: _CREDENTIAL.sub(lambda hole: self._secret(name, hole[1]), str(value))
                for key, value in recipe.body.items()
            }
            request["body"] = {
                "mode": "urlencoded",
                "urlencoded": [{"key": key, "value": filled[key]} for key in filled],
            }
        else:
            text = json.dumps(recipe.body, indent=2, ensure_ascii=False)
            # A quote in a password must not end its JSON string.
            for part in dict.fromkeys(_CREDENTIAL.findall(text)):
                given = json.dumps(self._secret(name, part)[2:-2])
                before.append(
                    f'pm.variables.set("{part}", JSON.stringify(String(pm.variables.get({given}))).slice(1, -1));'
                )
            request["header"].append({"key": "Content-Type", "value": JSON})
            request["body"] = {"mode": "raw", "raw": _CREDENTIAL.sub(r"{{\1}}", text)}
        sent = self._login_exchange(name)
        gateway = [key for key, value in sent.request_headers.items() if value == MASK] if sent else []
        request["header"] += [
            {"key": key, "value": self._secret(name, key)} for key in gateway if not _is_from_login(key)
        ]
        after = ['pm.test("It logs in", () => pm.expect(pm.response.code).to.be.below(400));', *_READ_COOKIES]
        after.append(_set(self._session(name, "cookie"), 'jar.join("; ")'))
        after.append(_set(self._session(name, "csrf"), "cookie((name) => /[cx]srf/i.test(name))"))
        if recipe.token_from:
            after.append(_set(self._session(name, "token"), f'String({_token_of(recipe.token_from)}).split(" ").pop()'))
        return _item(f"Log in as {name}", request, before, after)

    def _login_exchange(self, name: str) -> Exchange | None:
        own = (each for each in reversed(self._run.exchanges) if each.purpose == LOGIN and each.identity == name)
        return next((each for each in own if each.request_body), None)

    def _user_names(self, name: str, recipe: LoginRecipe) -> Iterator[tuple[str, str]]:
        """They are no secret, and the login's own request shows them."""
        text = sent.request_body if (sent := self._login_exchange(name)) else ""
        body: Any = dict(parse_qsl(text))
        with suppress(ValueError):
            body = json.loads(text)
        for path, hole in fields_in(recipe.body):
            if hole in ("{username}", "{email}") and isinstance(found := value_at(body, path), str) and found != MASK:
                yield hole[1:-1], found

    def _headers(self, exchange: Exchange) -> Iterator[tuple[str, str]]:
        name, recipe = exchange.identity, self._recipe(exchange.identity)
        carrier, _, pattern = recipe.send_as.partition(": ")
        held = self._session if recipe.url else self._secret
        for key, value in exchange.request_headers.items():
            if key.lower() in _LEFT_TO_POSTMAN or (key.lower() == "authorization" and self._sends_basic(exchange)):
                continue
            if key.lower() == carrier.lower():
                yield key, pattern.replace("{token}", held(name, "token"))
            elif MASK in value and _is_from_login(key):
                yield key, held(name, "cookie" if key.lower() == "cookie" else "csrf")
            elif MASK in value:
                yield key, scheme_of(value) + self._secret(name, key)
            else:
                yield key, "*" if key.lower() == "if-match" else value

    def _body(self, exchange: Exchange) -> str:
        text, references = exchange.request_body, {}
        with suppress(ValueError):
            body = json.loads(text)
            for number, (path, source) in enumerate(self._selection.in_body(exchange).items()):
                is_text = isinstance(value_at(body, path), str)
                body = with_value(body, path, hole := f"\0{number}")
                references[json.dumps(hole)] = json.dumps(self._id(source)) if is_text else self._id(source)
            # Postman would take two braces in a text for a variable.
            text = json.dumps(body, indent=2, ensure_ascii=False).replace("{{", "{\\u007b")
        for hole, reference in references.items():
            text = text.replace(hole, reference)
        return MARKER.sub("{{marker}}", text)

    def _recipe(self, name: str) -> LoginRecipe:
        return (self._logins[name].recipe if name in self._logins else None) or LoginRecipe()

    def _sends_basic(self, exchange: Exchange) -> bool:
        sent = {key.lower(): value for key, value in exchange.request_headers.items()}
        return sent.get("authorization", "").startswith("Basic ")

    def _basic(self, name: str) -> Json:
        return {
            "type": "basic",
            "basic": [{"key": key, "value": self._secret(name, key)} for key in ("username", "password")],
        }

    def _secret(self, name: str, part: str) -> str:
        """A variable that the user fills in."""
        self.variables.setdefault(variable(name, part), "")
        return f"{{{{{variable(name, part)}}}}}"

    def _session(self, name: str, part: str) -> str:
        """A variable that the user's login sets."""
        return f"{{{{{variable(name, part).removeprefix('API_MCP_').lower()}}}}}"

    def _id(self, source: Source) -> str:
        key = source.exchange.id, source.key
        if key not in self._id_names:
            stem = snake(f"{'new' if source.is_creation else ''} {source.resource} id")
            self._id_names[key] = unused_name(stem, set(self._id_names.values()))
        return f"{{{{{self._id_names[key]}}}}}"


def _is_from_login(header: str) -> bool:
    return header.lower() == "cookie" or bool(CSRF_NAME.search(header))


def _item(name: str, request: Json, before: list[str], after: list[str]) -> Json:
    scripts = {"prerequest": before, "test": after}
    events = [
        {"listen": when, "script": {"type": "text/javascript", "exec": lines}}
        for when, lines in scripts.items()
        if lines
    ]
    return {"name": name, "request": request, "event": events}


def _set(reference: str, expression: str) -> str:
    return f"pm.collectionVariables.set({json.dumps(reference[2:-2])}, {expression});"


def _unset(reference: str) -> str:
    return f"pm.collectionVariables.unset({json.dumps(reference[2:-2])});"


def _token_of(source: str) -> str:
    place, _, name = source.partition(":")
    if place == "header":
        return f"pm.response.headers.get({json.dumps(name)})"
    if place == "cookie":
        return f"cookie((name) => name === {json.dumps(name)})"
    return f"pm.response.json(){_steps(tuple(name.split('.')))}" if name else "pm.response.text().replace(/\"/g, '')"


def _key_of(source: Source) -> str:
    """From a list, the same object if it is still there, and else the first."""
    if not source.place:
        return 'pm.response.headers.get("Location").replace(/\\/$/, "").split("/").pop()'
    rows = next((at for at, step in enumerate(source.place) if isinstance(step, int)), None)
    if rows is None:
        return f"pm.response.json(){_steps(source.place)}"
    keys = f"pm.response.json(){_steps(source.place[:rows])}.map((row) => row{_steps(source.place[rows + 1 :])})"
    return f"{keys}.reduce((first, key) => (String(key) === {json.dumps(source.key)} ? key : first))"


def _steps(path: tuple[str | int, ...]) -> str:
    return "".join(f"[{json.dumps(step)}]" for step in path)
