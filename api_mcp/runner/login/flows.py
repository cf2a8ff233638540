"""The shape of a login request. Its body is a template, in which {username}, {password} and {totp} are a user's."""

import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pyotp

from api_mcp.errors import LoginError
from api_mcp.lexicon.login_fields import CHALLENGE_FIELD, NOT_THE_USER, PASSWORD_FIELD, TOTP_FIELD, USER_FIELD
from api_mcp.model.settings import Role
from api_mcp.openapi.flatten import Definitions, options_of, resolve, type_of, writable_fields
from api_mcp.redaction.shapes import is_secret_parameter
from api_mcp.runner.login.browser import Form, LoginTarget
from api_mcp.words import squashed
from detectors.model import FORM, JSON, Endpoint, JsonSchema

BASIC = "basic"
ENCODINGS = {"json": JSON, "form": FORM, "basic": BASIC}
"""By a recipe's name for each."""

Template = dict[str, Any]

USERNAME, PASSWORD, TOTP = "{username}", "{password}", "{totp}"
EMAIL = "{email}"
"""The role's e-mail address where it has one beside its user name."""
HOLES = (USERNAME, EMAIL, PASSWORD, TOTP)

_CLOCK_SKEW = 0.2
_USUAL_VALUES = {"grant_type": "password", "strategy": "local"}
_PLAIN_VALUES = {"boolean": False, "integer": 1, "number": 1, "array": [], "object": {}}


@dataclass(frozen=True)
class Flow:
    place: LoginTarget
    encoding: str
    """A media type, or `basic` for a form with the user name and password in an `Authorization` header."""
    template: Template = field(default_factory=dict)
    page_url: str = ""
    """The page with the form, which is fetched anew for every login."""
    is_certain: bool = False
    """The source, a form or a recipe gave the fields, so a rejection is about the password."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    has_worked: bool = False

    @property
    def grant(self) -> str:
        return str(self.template.get("grant_type", ""))

    @property
    def media_type(self) -> str:
        return FORM if self.encoding == BASIC else self.encoding

    def recipe(self, base_url: str = "") -> dict[str, Any]:
        """The fields of a recipe that would send it, with `{secret}` in place of any other secret than a user's."""
        encoding = next((name for name, known in ENCODINGS.items() if known == self.encoding), "auto")
        body = _without_secrets(self.template)
        url = self.place.endpoint.path if self.place.base_url == base_url else self.place.url
        if self.page_url and urlsplit(self.page_url)[:2] != urlsplit(self.place.url)[:2]:
            return {"url": self.page_url.removeprefix(base_url), "body": body}
        method = {} if self.place.method == "POST" else {"method": self.place.method}
        return {
            "url": url + (self.place.query and f"?{self.place.query}"),
            **method,
            "encoding": encoding,
            "body": body,
        }

    def __str__(self) -> str:
        encoding = {JSON: "JSON", BASIC: "Basic"}.get(self.encoding, "form")
        grant = f", OAuth2 {self.grant} grant" if self.grant else ""
        return f"{self.place.method} {self.place.url} ({encoding}{grant})"


def _without_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item, key) for key, item in value.items()}
    return "{secret}" if is_secret_parameter(name, str(value)) and value not in HOLES else value


def asks_for_password(schema: JsonSchema, definitions: Definitions) -> bool:
    return bool(_from_schema(schema, definitions, Role(role="any")))


def asks_for_user(schema: JsonSchema, definitions: Definitions) -> bool:
    return any(map(_is_user_field, writable_fields(schema, definitions)))


def from_route(route: Endpoint, definitions: Definitions, role: Role) -> Template:
    """Empty if the route's fields are not known."""
    schema = route.body.schema if route.body else {}
    template = _from_schema(schema, definitions, role)
    texts = text_fields(schema, definitions)
    is_complete = (
        route.behavior.checks_password or route.behavior.read == "whole" or (route.body and route.body.declared)
    )
    if not template and is_complete and len(texts) == 2 and not _is_named_otherwise(texts[1]):
        # In any language, the user comes before the password.
        template = _flat_template(schema, definitions, role, password=texts[1])
    recorded = route.example.body if route.example else None
    if template and isinstance(recorded, dict):
        return template | {name: value for name, value in recorded.items() if template.get(name) not in HOLES}
    return template


def _from_schema(schema: JsonSchema, definitions: Definitions, role: Role) -> Template:
    """Empty if neither the schema nor an object directly inside it has a password field."""
    if template := _flat_template(schema, definitions, role):
        return template
    for name, inner in writable_fields(schema, definitions).items():
        if template := _flat_template(inner, definitions, role):
            return {name: template}
    return {}


def _flat_template(schema: JsonSchema, definitions: Definitions, role: Role, password: str = "") -> Template:
    fields = _fields(schema, definitions)
    named = [name for name in fields if PASSWORD_FIELD.fullmatch(squashed(name))]
    marked = [name for name in fields if fields[name].get("format") == "password" and name != "client_secret"]
    passwords = [password] if password else named or marked
    if not passwords:
        return {}
    password = min(passwords, key=lambda name: "pass" not in name.lower())
    required = [name for name in resolve(schema, definitions).get("required", []) if name in fields]
    template = {name: value_for(name, fields[name], role) for name in required if name not in passwords}
    if "grant_type" in fields:
        template["grant_type"] = "password"
    if role.totp_secret:
        template |= {name: TOTP for name in fields if is_totp_field(name)}
    if USERNAME not in template.values() and EMAIL not in template.values():
        texts = [name for name in text_fields(schema, definitions) if name not in passwords]
        template |= _user_fields(texts, required, role)
    return template | {password: PASSWORD}


def _fields(schema: JsonSchema, definitions: Definitions) -> dict[str, JsonSchema]:
    return {name: resolve(field, definitions) for name, field in writable_fields(schema, definitions).items()}


def text_fields(schema: JsonSchema, definitions: Definitions) -> list[str]:
    return [name for name, field in _fields(schema, definitions).items() if _takes_any_text(field)]


def _user_fields(texts: list[str], required: list[str], role: Role) -> Template:
    if users := list(filter(_is_user_field, texts)):
        return _best(users, role)
    # Staff may sign in by a badge number, or the field's name may be in another language.
    others = [name for name in texts if not (is_totp_field(name) or NOT_THE_USER.fullmatch(squashed(name)))]
    if needed := [name for name in others if name in required]:
        return {needed[0]: USERNAME}
    return guess(role) | ({others[0]: USERNAME} if len(others) == 1 else {})


def from_form(form: Form, role: Role) -> Template:
    template: Template = {name: TOTP for name in form.text_fields if role.totp_secret and is_totp_field(name)}
    users = list(filter(_is_user_field, form.text_fields)) or form.text_fields
    return template | _best(users, role) | {form.password_fields[0]: PASSWORD}


def guess(role: Role) -> Template:
    """Both usual names at once, so that one attempt covers them."""
    return {
        "username": USERNAME,
        **({"email": EMAIL} if _has_address(role) or role.email else {}),
        "password": PASSWORD,
    }


def value_for(name: str, field: JsonSchema, role: Role) -> Any:
    """For a field that a login requires."""
    if PASSWORD_FIELD.fullmatch(squashed(name)):
        return PASSWORD
    if role.totp_secret and is_totp_field(name):
        return TOTP
    if _is_user_field(name) and _takes_any_text(field):
        return _user_value(name)
    if name in _USUAL_VALUES:
        return _USUAL_VALUES[name]
    if "default" in field:
        return field["default"]
    return next(iter(options_of(field)), _PLAIN_VALUES.get(type_of(field), "api-mcp"))


def is_totp_field(name: str) -> bool:
    return bool(TOTP_FIELD.fullmatch(squashed(name))) and not CHALLENGE_FIELD.search(name)


def filled(template: Any, role: Role) -> Any:
    if isinstance(template, dict):
        return {name: filled(value, role) for name, value in template.items()}
    if isinstance(template, list):
        return [filled(value, role) for value in template]
    if not isinstance(template, str):
        return template
    values = {USERNAME: role.username or role.email, EMAIL: role.email or role.username, PASSWORD: role.password}
    return re.sub(
        r"\{(username|email|password|totp)\}", lambda hole: values.get(hole[0]) or _code(hole[0], role), template
    )


def seconds_to_next_code(role: Role) -> float:
    period = _totp(role).interval
    return period - time.time() % period + _CLOCK_SKEW


def _code(placeholder: str, role: Role) -> str:
    return _totp(role).now() if placeholder == TOTP and role.totp_secret else ""


def _totp(role: Role) -> pyotp.TOTP:
    secret = role.totp_secret.replace(" ", "")
    try:
        generator = pyotp.parse_uri(secret) if secret.startswith("otpauth:") else pyotp.TOTP(secret)
        if isinstance(generator, pyotp.TOTP) and generator.interval > 0 and generator.byte_secret():
            return generator
    except ValueError:
        pass
    raise LoginError("Its totpSecret cannot be read.", "Give the base32 secret, or the otpauth://totp link.")


def _is_user_field(name: str) -> bool:
    return bool(USER_FIELD.fullmatch(squashed(name))) and not NOT_THE_USER.fullmatch(squashed(name))


def _is_named_otherwise(name: str) -> bool:
    """Than a password may be."""
    return _is_user_field(name) or is_totp_field(name) or bool(NOT_THE_USER.fullmatch(squashed(name)))


def _takes_any_text(field: JsonSchema) -> bool:
    return type_of(field) in ("string", "") and not options_of(field)


def _has_address(role: Role) -> bool:
    return "@" in role.email + role.username


def _best(user_fields: list[str], role: Role) -> Template:
    """The one field that suits what the role has: an e-mail address or a user name."""
    ranked = sorted(user_fields, key=lambda name: ("mail" in name.lower()) != _has_address(role))
    return {name: _user_value(name) for name in ranked[:1]}


def _user_value(name: str) -> str:
    return EMAIL if "mail" in name.lower() else USERNAME
