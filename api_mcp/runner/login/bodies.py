"""The body of a login request. It is a template, in which {username}, {password} and {totp} stand for a user's."""

import binascii
import re
from typing import Any

import pyotp

from api_mcp.cases.schemas import Definitions, options_of, resolve, type_of, writable_fields
from api_mcp.errors import LoginError
from api_mcp.model.settings import Role
from api_mcp.runner.login.pages import Form
from api_mcp.words import squashed
from detectors.model import JsonSchema

Template = dict[str, Any]

USERNAME, PASSWORD, TOTP = "{username}", "{password}", "{totp}"
EMAIL = "{email}"
"""The role's e-mail address where it has one beside its user name."""

_PASSWORD_FIELD = re.compile(r"(user|login|j)?(password|passwd|pass|pwd|pw|passphrase|secret)")
_USER_FIELD = re.compile(r".*(user|login|mail|ident|account|principal).*|name|handle|phone|mobile|uid")
_TOTP_FIELD = re.compile(r".*(otp|2fa|mfa|tfa|twofactor|onetime|authenticator|verification).*|code")
CHALLENGE_FIELD = re.compile(r"(mfa|2fa|temp|challenge).?(token|id)|ticket|requestverification", re.IGNORECASE)
_COMPLAINED_OF = re.compile(
    r"\b(username|user_name|userName|email|identifier|identity|login|device_name|grant_type)\b(?! (?:or|and|failed))"
)
_UNWANTED = re.compile(
    r"(\w+)\W{0,4} (?:is not allowed|should not exist)|[Uu]nrecognized (?:key|field).{0,20}?['\"](\w+)"
)


def asks_for_password(schema: JsonSchema, definitions: Definitions) -> bool:
    return bool(from_schema(schema, definitions, Role(role="any")))


def from_schema(schema: JsonSchema, definitions: Definitions, role: Role, may_nest: bool = True) -> Template:
    """Empty if the schema has no password field."""
    fields = writable_fields(schema, definitions)
    password = next((name for name in fields if _PASSWORD_FIELD.fullmatch(squashed(name))), None)
    if password is None:
        for name, inner in fields.items() if may_nest else ():
            if template := from_schema(inner, definitions, role, may_nest=False):
                return {name: template}
        return {}
    required = resolve(schema, definitions).get("required", [])
    flat = {name: resolve(field, definitions) for name, field in fields.items() if name != password}
    users = [name for name in flat if _USER_FIELD.fullmatch(squashed(name)) and type_of(flat[name]) in ("string", "")]
    template = {name: _plain_value(name, field) for name, field in flat.items() if name in required}
    template |= {name: _user_value(name) for name in [name for name in users if name in required] or _best(users, role)}
    if role.totp_secret:
        template |= {name: TOTP for name in flat if is_totp_field(name)}
    if "grant_type" in flat:
        template["grant_type"] = "password"
    return (template if users else template | guess(role)) | {password: PASSWORD}


def from_form(form: Form, role: Role) -> Template:
    template: Template = {name: TOTP for name in form.text_fields if role.totp_secret and is_totp_field(name)}
    users = [name for name in form.text_fields if _USER_FIELD.fullmatch(squashed(name))] or form.text_fields
    return template | {name: _user_value(name) for name in _best(users, role)} | {form.password_fields[0]: PASSWORD}


def guess(role: Role) -> Template:
    """Both usual names at once, so that one attempt covers them."""
    has_address = "@" in role.email + role.username
    return {"username": USERNAME, **({"email": EMAIL} if has_address or role.email else {}), "password": PASSWORD}


def amended(template: Template, complaint: str, role: Role) -> Template:
    """The template with the fields that a server's complaint names put in, or taken out if it wants none such."""
    named = set(_COMPLAINED_OF.findall(complaint))
    unwanted = {name for match in _UNWANTED.findall(complaint) for name in match} & named & set(template)
    if unwanted:
        return {name: value for name, value in template.items() if name not in unwanted}
    added = {
        name: _user_value(name) if _USER_FIELD.fullmatch(squashed(name)) else _plain_value(name, {}) for name in named
    }
    if role.totp_secret and (code := re.search(r"\b\w*(otp|mfa_?code)\w*", complaint, re.IGNORECASE)):
        added[code[0].lower().removeprefix("invalid_").removesuffix("_required")] = TOTP
    is_lacking = re.search("required|missing|blank|empty|must|provide|otp", complaint, re.IGNORECASE)
    return added | template if is_lacking else template


def is_totp_field(name: str) -> bool:
    return bool(_TOTP_FIELD.fullmatch(squashed(name))) and not CHALLENGE_FIELD.search(name)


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


def _code(placeholder: str, role: Role) -> str:
    if placeholder != TOTP or not role.totp_secret:
        return ""
    secret = role.totp_secret.replace(" ", "")
    try:
        generator = pyotp.parse_uri(secret) if secret.startswith("otpauth:") else pyotp.TOTP(secret)
        if isinstance(generator, pyotp.TOTP):
            return generator.now()
    except (binascii.Error, ValueError):
        pass
    raise LoginError("Its totpSecret cannot be read.", "Give the base32 secret, or the otpauth://totp link.")


def _best(user_fields: list[str], role: Role) -> list[str]:
    has_address = "@" in role.email + role.username
    return sorted(user_fields, key=lambda name: ("mail" in name.lower()) != has_address)[:1]


def _user_value(name: str) -> str:
    return EMAIL if "mail" in name.lower() else USERNAME


def _plain_value(name: str, field: JsonSchema) -> Any:
    if name == "grant_type":
        return "password"
    if "default" in field or options_of(field):
        return field["default"] if "default" in field else options_of(field)[0]
    return {"boolean": False, "integer": 1, "number": 1, "array": [], "object": {}}.get(type_of(field), "api-mcp")
