"""Turns REST framework's permission classes into tests of the request, which are then tried like any guard."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import class_of, field_of, flatten
from detectors.engine.scope import Scope
from detectors.engine.text import string
from detectors.engine.values import (
    FALSE,
    TRUE,
    Applied,
    Class,
    Const,
    Either,
    Function,
    Items,
    Native,
    Obj,
    Symbol,
    Unknown,
    Value,
    options,
)
from detectors.languages.python import Namespace, snippets
from detectors.model import Guard, SecurityScheme
from detectors.routing.routers import Middleware
from detectors.servers.django.settings import Settings
from detectors.servers.python.framework import PythonFramework

SAFE_METHODS = Items([Const("GET"), Const("HEAD"), Const("OPTIONS")])
DEFAULT = "DEFAULT_PERMISSION_CLASSES"
SIGNED_IN = "request.user.is_authenticated"
SIGNED_IN_TO_WRITE = f"request.method in ('GET', 'HEAD', 'OPTIONS') or {SIGNED_IN}"
LIBRARY_TESTS = {
    "AllowAny": "True",
    "BasePermission": "True",
    "IsAuthenticated": SIGNED_IN,
    "DjangoModelPermissions": SIGNED_IN,
    "DjangoObjectPermissions": SIGNED_IN,
    "IsAdminUser": "request.user.is_staff",
    "IsAuthenticatedOrReadOnly": SIGNED_IN_TO_WRITE,
    "DjangoModelPermissionsOrAnonReadOnly": SIGNED_IN_TO_WRITE,
}
EXTENDED_TESTS = ("IsAuthenticated", "IsAdminUser", "IsAuthenticatedOrReadOnly")
SCHEMES = {
    "TokenAuthentication": SecurityScheme(kind="bearer", name="Token"),
    "JWTAuthentication": SecurityScheme(kind="bearer"),
    "JSONWebTokenAuthentication": SecurityScheme(kind="bearer", name="JWT"),
    "OAuth2Authentication": SecurityScheme(kind="bearer"),
    "BasicAuthentication": SecurityScheme(kind="basic"),
    "SessionAuthentication": SecurityScheme(kind="cookie", name="sessionid"),
}
# These views set their own, empty, permission classes.
OPEN_VIEWS = ("Token", "ObtainAuthToken")


class PermissionsModule(Namespace):
    """Stands for `rest_framework.permissions`."""

    def member(self, name: str) -> Value:
        return SAFE_METHODS if name == "SAFE_METHODS" else Symbol.named(f"rest_framework.permissions.{name}")


class Permissions:
    def __init__(self, framework: PythonFramework, settings: Settings) -> None:
        self._ev = framework.ev
        self._python = framework.python
        self._framework = framework
        self._settings = settings
        for name in EXTENDED_TESTS:
            self._python.provided[f"rest_framework.permissions.{name}.has_permission"] = self._inherited_test(name)

    def _inherited_test(self, name: str) -> Native:
        """For `super().has_permission(request, view)`."""

        def run(call: Call) -> Value:
            test = snippets.function(snippets.expression(f"lambda request: {LIBRARY_TESTS[name]}"), call.scope)
            return self._ev.call(test, call.held, at=call)

        return Native(run)

    def of_view(self, chooser: Obj, view: Obj, place: SourceLocation) -> list[Middleware]:
        """`chooser` is the view as `get_permissions` sees it, with the request's method known."""
        assert view.cls is not None
        method = self._ev.find(chooser, "get_permissions")
        returned = options(self._ev.call(method, [])) if isinstance(method, Function) else [None]
        classes = self._ev.find(chooser, "permission_classes")
        if classes is None and any(base.name.startswith(OPEN_VIEWS) for base in view.cls.library_bases()):
            return []
        classes = classes or self._default(view.cls.scope)
        chosen = [classes if one is None or one.name == "get_permissions" else one for one in returned]
        if self._ev.find(view, "check_permissions") or None in chosen:
            return []
        known = tuple(one for one in chosen if one)
        classes = known[0] if len(known) == 1 else Either(known)
        return self.middleware(classes, view.cls.scope, view, place, self._ev.find(chooser, "request"))

    def decorated(self, target: Value | None) -> Call | None:
        """The `@permission_classes(...)` on a function, or on a class whose nearer ancestors set none themselves."""
        for owner in target.lineage() if isinstance(target, Class) else [target]:
            if call := self._framework.decorators.call_of(owner, "permission_classes"):
                return call
            if isinstance(owner, Class) and any(one.name == "permission_classes" for one in owner.definition.fields):
                break
        return None

    def middleware(
        self, classes: Value | None, scope: Scope, view: Value, place: SourceLocation, request: Value | None = None
    ) -> list[Middleware]:
        self._note_schemes(scope)
        default = self._default(scope)
        classes = classes or default
        if classes is None:
            return []
        evidence = _spelled(classes)
        is_default = default is not None and not set(options(classes)).isdisjoint(options(default))
        switch = self._settings.doubt_about(DEFAULT, scope.module.file) if is_default else ""
        if evidence in ("[]", "[AllowAny]"):
            return [] if is_default else [Middleware(None, place, Guard(access="public", evidence=evidence))]
        variables: dict[str, Value] = {"view": view}
        body = [ir.Return(self._test(classes, scope, variables))]
        # The last name tells what a broken class was meant to ask for.
        name = _spelled(classes.items[-1]) if isinstance(classes, Items) else ""
        test = snippets.function(ir.FunctionDef("", [ir.Variable("request")], lambda: body), scope, name, **variables)
        method = field_of(request, "method") or Unknown("method")
        user = Obj({"is_authenticated": TRUE, "is_active": TRUE, "is_anonymous": FALSE}, open=True)
        rights = self._beyond_login(classes, scope, Obj({"method": method, "user": user}, open=True), view)
        check = Middleware(test, place, arguments=[Symbol.named("$0")], evidence=evidence, rights=rights)
        return [replace(check, switch=switch, indirect=is_default)]

    def _beyond_login(self, permission: Value, scope: Scope, request: Obj, view: Value) -> list[str]:
        """The classes that are not shown to admit everyone who is signed in."""
        operator, parts = _composition(permission)
        if operator:
            found = [self._beyond_login(part, scope, request, view) for part in parts]
            return [name for names in found for name in names] if operator == "and" or all(found) else []
        if permission.name.startswith("DjangoModelPermissions") and request.get("method") not in SAFE_METHODS.items:
            return [permission.name]
        variables: dict[str, Value] = {"view": view, "request": request}
        body = [ir.Return(self._test(permission, scope, variables))]
        test = snippets.function(ir.FunctionDef("", [], lambda: body), scope, "", **variables)
        return [] if self._ev.call(test, []).truth() else [_spelled(permission) or "a permission class"]

    def _default(self, scope: Scope) -> Value | None:
        return self._settings.of_rest_framework(DEFAULT, scope.module.file)

    def _note_schemes(self, scope: Scope) -> None:
        for name in flatten([self._settings.of_rest_framework("DEFAULT_AUTHENTICATION_CLASSES", scope.module.file)]):
            cls = self._python.dotted(string(name) or "", scope.module)
            for base in cls.library_bases() if isinstance(cls, Class) else [cls]:
                if scheme := SCHEMES.get(base.name):
                    self._framework.note_scheme(scheme)

    def _test(self, permission: Value, scope: Scope, variables: dict[str, Value]) -> ir.Node:
        if isinstance(permission, Const) and (dotted := string(permission)):
            permission = self._python.dotted(dotted, scope.module)
        if isinstance(permission, Unknown) and permission.call and isinstance(permission.call.callee, Applied):
            permission = permission.call.callee
        operator, parts = _composition(permission)
        if operator:
            tests = [self._test(part, scope, variables) for part in parts]
            return reduce(lambda left, right: ir.Binary(operator, left, right), tests) if tests else ir.Constant(True)
        instance = Obj(cls=permission, open=True) if isinstance(permission, Class) else permission
        if isinstance(instance, Obj) and instance.cls:
            if method := self._ev.find(instance, "has_permission"):
                name = f"permission{len(variables)}"
                variables[name] = method
                return snippets.expression(f"{name}(request, view)")
            permission = next(iter(instance.cls.library_bases()), permission)
        return snippets.expression(LIBRARY_TESTS[permission.name]) if permission.name in LIBRARY_TESTS else ir.Opaque()


def _composition(permission: Value) -> tuple[str, list[Value]]:
    """Where the code may choose between permissions, passing either is taken to be enough."""
    if isinstance(permission, Items):
        return "and", permission.items
    if isinstance(permission, Either):
        return "or", list(permission.options)
    if isinstance(permission, Applied):
        return ("or" if permission.name == "Union" else "and"), permission.arguments
    return "", []


def _spelled(permission: Value) -> str:
    operator, parts = _composition(permission)
    if isinstance(permission, Items):
        return f"[{', '.join(map(_spelled, parts))}]"
    if operator:
        return f"({f' {operator} '.join(map(_spelled, parts))})"
    named = class_of(permission) or permission
    return (string(named) or named.name).rpartition(".")[2]
