"""Django Ninja, whose operations declare their inputs as FastAPI's do."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from detectors.engine.builtins import map_text
from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import class_of, flatten
from detectors.engine.text import string
from detectors.engine.values import NONE, Applied, Function, Obj, Symbol, Unknown, Value, options
from detectors.languages.python import snippets
from detectors.model import Endpoint, Guard, SecurityScheme
from detectors.routing.routers import A_CONDITION, HTTP_METHODS, Middleware, Mount, Route, Router, Use
from detectors.servers.django.views import DJANGO
from detectors.servers.fastapi.operations import describe_operation
from detectors.servers.fastapi.signatures import MARKERS, Argument, arguments_of
from detectors.servers.python.framework import PythonFramework, routers_in
from detectors.servers.verbs import methods_in

NINJA = replace(DJANGO, name="Django Ninja")
ROUTERS = ("NinjaAPI", "NinjaExtraAPI", "Router", "RouterPaginated")
CALLS_CHECK = "lambda request: True if check(request) else False"
BRACED = re.compile(r"\{([\w:]+)\}")
ROLES = {"superuser": ["superuser"], "staff": ["staff", "superuser"]}
"""By how the name of one of the library's session checks ends."""
SCHEMES = {"HttpBearer": SecurityScheme(kind="bearer"), "HttpBasicAuth": SecurityScheme(kind="basic")}


class NinjaRouter(Router):
    def __init__(self, framework: Ninja, constructor: Call) -> None:
        super().__init__(framework.scan, NINJA, constructor.place)
        self._framework = framework
        self._auth = Use([])
        self.add(self._auth)
        framework.defer(constructor, partial(self._take_auth, constructor))

    def member(self, name: str) -> Value | None:
        return self if name in ("urls", "default_router") else None

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "add_router":
            self._framework.defer(call, partial(self._mount, call))
        elif method == "add_api_operation":
            self._framework.defer(call, lambda: self._add(call, 0, 1, call.argument(2, "view_func")))
        elif method == "api_operation":
            return self._framework.decorator(call, partial(self._add, call, 1, 0))
        elif method.upper() in HTTP_METHODS:
            return self._framework.decorator(call, partial(self._add, call, 0, None))
        return None

    def _take_auth(self, call: Call) -> None:
        self._auth.middleware = self._framework.auth_of(call) or self._auth.middleware

    def _mount(self, call: Call) -> None:
        given = call.argument(1, "router")
        if dotted := string(given):
            given = self._framework.python.dotted(dotted, call.scope.module).force()
        routers = [router for router in routers_in(given) if isinstance(router, NinjaRouter)]
        if not routers:
            self._framework.note_unread(call)
        for router in routers:
            # The mount's `auth` beats the router's own, which may not have been read yet.
            self._framework.defer(call, partial(router._take_auth, call))
            self.add(Mount(router, _django_path(call.argument(0, "prefix"))))

    def _add(self, call: Call, path_at: int, methods_at: int | None, handler: Value | None) -> None:
        framework, path = self._framework, call.argument(path_at, "path")
        methods = [call.name.upper()] if methods_at is None else methods_in(call.argument(methods_at, "methods"))
        middleware = [*framework.auth_of(call), *framework.decorators.on(handler)]
        describe = partial(self._describe, call, handler)
        self.add(Route(methods, _django_path(path), place_of_path(call, path), handler, middleware, describe))

    def _describe(self, call: Call, handler: Value | None, endpoint: Endpoint) -> None:
        inputs = arguments_of(self.scan.ev, handler)[1:] if isinstance(handler, Function) else []
        response = call.argument(None, "response")
        # Without `response` nothing is promised, and a map of them has one for each status.
        model = NONE if response is None or isinstance(response, Obj) else response
        declaration = replace(call, held_keywords=call.held_keywords | {"response_model": model})
        describe_operation(self.scan, declaration, handler, list(map(_with_source, inputs)), endpoint)


class Ninja(PythonFramework):
    markers = (b"ninja",)
    declarations = (rb"Ninja\w{0,5}API\(", rb"Router\(", rb"\.add_router\(", rb"\.(?:add_)?api_operation\(")

    def on_call(self, call: Call) -> Value | None:
        is_theirs = call.symbol.startswith("ninja") and call.callee.name in ROUTERS
        return NinjaRouter(self, call) if is_theirs else None

    def auth_of(self, call: Call) -> list[Middleware]:
        """An `auth` takes the place of those further out. Passing any one of a list is enough."""
        given = call.keywords.get("auth")
        if given is None or given.name == "NOT_SET":
            return []
        checks = [self._check(one, call.place) for one in flatten([given])]
        if not checks:
            return [Middleware(None, call.place, Guard(access="public", evidence="auth=None"))]
        weakest = min(checks, key=lambda one: (one.guard is not None, bool(one.guard and one.guard.roles)))
        doubts = [one.switch for one in checks] + [A_CONDITION] * (NONE in options(given))
        return [replace(weakest, switch=next(filter(None, doubts), ""), replaces=True)]

    def _check(self, auth: Value, place: SourceLocation) -> Middleware:
        cls = class_of(auth)
        evidence = f"auth={cls.name if cls else auth.name}"
        own = self.ev.find(auth, "__call__") if cls else auth
        if isinstance(own, Function):
            test = snippets.function(snippets.expression(CALLS_CHECK), own.scope, check=own)
            return Middleware(test, place, arguments=[Symbol.named("$0")], evidence=evidence)
        bases = cls.library_bases() if cls else [auth]
        names = [base.name for base in bases if isinstance(base, Symbol) and base.path.startswith("ninja")]
        for name in SCHEMES.keys() & names:
            self.note_scheme(SCHEMES[name])
        roles = next((ROLES[end] for end in ROLES for name in names if name.lower().endswith(end)), [])
        guard = Guard(access="roles" if roles else "signed-in", roles=roles, evidence=evidence)
        is_sure = bool(names) and (bool(SCHEMES.keys() & names) or not self._admits_without_key(auth))
        return Middleware(None, place, guard, switch="" if is_sure else f"what {evidence} does with no credential")

    def _admits_without_key(self, auth: Value) -> bool:
        """The key and session checks call `authenticate` even when the request has no key."""
        method = self.ev.find(auth, "authenticate")
        results = options(self.ev.call(method, [Unknown("request"), NONE])) if isinstance(method, Function) else ()
        return any(one.truth() or one.name == "AnonymousUser" for one in results)


def _django_path(path: Value | None) -> Value:
    """`{int:id}` is Django's `<int:id>`."""
    return map_text(path or Unknown(), lambda text: BRACED.sub(r"<\1>", text))


def _with_source(argument: Argument) -> Argument:
    """`Query[Filters]` says where a value comes from by its type."""
    kind = argument.type
    if isinstance(kind, Applied) and kind.name in MARKERS and kind.arguments:
        return replace(argument, source=kind.name, type=kind.arguments[0])
    if kind and kind.name == "UploadedFile":
        return replace(argument, source="File")
    return replace(argument, source="Supplied") if kind and kind.name == "HttpResponse" else argument
