"""The stand-ins for credentials that guards are tried with."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from detectors.engine.call import Call
from detectors.engine.reading import flatten
from detectors.engine.text import string, strings
from detectors.engine.values import NONE, Const, Function, Model, Native, Obj, Symbol, Unknown, Value

ROLE = re.compile(
    r"(?i)((user|account)_?)?((roles?|groups?|authorities)(_?names?)?|kind|level|rank)|(user|account)_?type"
)
PERSON = re.compile(r"(?i)user|account|member")
PERMISSION = re.compile(r"(?i)permissions?|scopes?|privileges|abilities|rights")
ROLE_FLAG = re.compile(r"(?i)(?:is_?|root_?)?(admin|administrator|super_?user|super_?admin|staff|moderator|manager)\??")
ROLE_TEST = re.compile(r"(?i)(has|is_?in|in)_?(any_?)?(role|group|authority)s?\??")
PERMISSION_TEST = re.compile(r"(?i)can\??|has_?(any_?)?(perm|permission|scope|access)s?\??")
TOKEN_KINDS = {"access", "refresh", "bearer", "access_token", "refresh_token"}
MEMBERSHIP = {"includes", "contains", "has", "include?", "Contains"}


def names_in(value: Value | None) -> list[str]:
    """Strings, and the last names of library constants such as `Role.ADMIN`."""
    symbols = [one.name for one in flatten([value]) if isinstance(one, Symbol) and one.parent and not one.call]
    return strings(value) + [name for name in symbols if not name.islower()]


class Absent(Model):
    """A credential that the request does not carry, and whatever is derived from it."""

    live = False
    taints = True

    def truth(self) -> bool:
        return False

    def equals(self, other: Value) -> bool | None:
        # Some languages give an empty string for a missing header.
        return not other.value if isinstance(other, Const) else False if names_in(other) else None

    def is_below(self, other: Value) -> bool:
        return True

    def member(self, name: str) -> Value:
        return Const(True) if name.lower().replace("_", "") in ("isanonymous", "isempty") else self

    def invoke(self, method: str, call: Call) -> Value:
        is_empty_test = re.fullmatch(r"(?i)(is_?)?(nil|blank|empty|none|anonymous|guest)\??", method)
        return Const(True) if is_empty_test else self


@dataclass
class Asked:
    """The roles and permissions that a guard looked for."""

    roles: list[str] = field(default_factory=list)
    permissions: list[str] = field(default_factory=list)
    ranked: bool = False
    """Whether it looked the role up in a table, so that `roles` holds all that there are."""


class Caller(Model):
    """A caller who is signed in and holds one role or none, and whatever is derived from their credential."""

    live = False
    taints = True

    def __init__(self, asked: Asked, role: str, source: str, *, certain: bool = True) -> None:
        """`source` is the field or the call that gave it."""
        self._source = source
        self._role = role
        self._asked = asked
        self._certain = certain

    def truth(self) -> bool | None:
        return self._certain or None

    def equals(self, other: Value) -> bool | None:
        return False if self._certain and other == NONE else None

    def member(self, name: str) -> Value:
        if flag := ROLE_FLAG.fullmatch(name):
            self._asked.roles.append(flag[1].lower())
            return Const(flag[1].lower() == self._role.lower())
        # A user's type is a role, and a token's is not.
        if ROLE.fullmatch(name) or (name.lower() == "type" and PERSON.search(self._source)):
            return Held(self._asked, self._asked.roles, self._role)
        if PERMISSION.fullmatch(name):
            return Held(Asked(), self._asked.permissions)
        return Caller(self._asked, self._role, name, certain=False)

    def invoke(self, method: str, call: Call) -> Value:
        if ROLE_TEST.fullmatch(method):
            return Held(self._asked, self._asked.roles, self._role).invoke("has", call)
        if PERMISSION_TEST.fullmatch(method):
            return Held(Asked(), self._asked.permissions).invoke("has", call)
        key = string(call.argument(0)) if method == "get" else None
        return self.member(key or method.removeprefix("get").removeprefix("_"))


class Held(Model):
    """The role or right that a caller holds, or the list of them. It notes what it is compared with."""

    live = False

    def __init__(self, asked: Asked, compared: list[str], held: str = "") -> None:
        self._asked = asked
        self._compared = compared
        self._held = held

    def truth(self) -> None:
        return None

    def equals(self, other: Value) -> bool | None:
        names = [name for name in names_in(other) if name and name.lower() not in TOKEN_KINDS]
        self._compared += names
        return self._held in names if names else None

    def is_below(self, other: Value) -> bool | None:
        return True if self.equals(other) is False and not self._held else None

    def among(self, keys: list[Value]) -> Value:
        self._asked.ranked |= bool(keys)
        matching = [key for key in keys if self.equals(key)]
        return matching[0] if matching else Const("(no role)") if keys else self

    def member(self, name: str) -> Value | None:
        return self if name in ("[]", "name", "value", "slug") else None

    def invoke(self, method: str, call: Call) -> Value:
        if method in MEMBERSHIP or method.lower() in ("equals", "intersection"):
            answers = [self.equals(argument) for argument in flatten(call.arguments)]
            return Const(any(answers)) if answers and None not in answers else Unknown()
        if method == "filter" and (name := call.argument(None, "name", "name__in")):
            is_held = self.invoke("has", replace(call, held=[name]))
            return Obj({"exists": Native(lambda _: is_held)}, open=True)
        callback = call.argument(0)
        if method in ("some", "any", "find") and isinstance(callback, Function):
            return call.scope.module.language.ev.call(callback, [self], at=call)
        return self if method.lower() in ("tolowercase", "touppercase", "lower", "upper", "tostring") else Unknown()
