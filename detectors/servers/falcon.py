"""Falcon."""

from __future__ import annotations

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import flatten, made_by
from detectors.engine.text import string
from detectors.engine.values import Function, Symbol, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, Dialect, Middleware, Router, Use
from detectors.servers.python.framework import PythonFramework
from detectors.servers.python.routers import ViewRouter

FALCON = Dialect(
    "Falcon",
    inputs={
        "$0.media": "body",
        "$0.get_media": "body",
        "$0.params": "query",
        **{f"$0.get_param{kind}": "query" for kind in ("", "_as_int", "_as_bool", "_as_list")},
        "$0.get_header": "header",
    },
    trailing_slash=True,
)
HOOK = Dialect("Falcon hook")
APPS = {"falcon.App", "falcon.API", "falcon.asgi.App"}


class Application(ViewRouter):
    style = FALCON

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "add_route":
            self.framework.defer(call, lambda: self._add_route(call))
        return None

    def _add_route(self, call: Call) -> None:
        """A resource is any object with responders, a module too."""
        ev, path = self.scan.ev, call.argument(0, "uri_template")
        suffix = f"_{written}" if (written := string(call.argument(None, "suffix"))) else ""
        for resource in flatten([call.argument(1, "resource")]):
            if isinstance(resource, Unknown):
                self.framework.note_unread(call)
            for method in HTTP_METHODS:
                if responder := ev.find(resource, f"on_{method.lower()}{suffix}"):
                    hooks = self._hooks(responder)
                    self.add_handlers(path, place_of_path(call, path), {method: responder}, resource, hooks)

    def _hooks(self, responder: Value) -> list[Middleware]:
        """What `@falcon.before` names, on the responder or on its class."""
        owner = responder.owner if isinstance(responder, Function) else None
        written = [value for one in (owner, responder) for value, _ in self.framework.decorators.written_on(one)]
        calls = [call for call in map(made_by, written) if call and call.symbol == "falcon.before"]
        return [Middleware(call.argument(0), call.place, dialect=HOOK) for call in calls if len(call.held) == 1]

    def use(self, call: Call) -> None:
        components = list(flatten([call.argument(None, "middleware")]))
        steps = [self.scan.ev.find(one, "process_request") for one in components]
        self.add(Use([Middleware(step, call.place, dialect=HOOK) for step in steps if step]))


class Falcon(PythonFramework):
    markers = (b"from falcon", b"import falcon")
    declarations = (rb"App\(", rb"API\(", rb"\.add_route\(")

    def on_call(self, call: Call) -> Value | None:
        if call.symbol in APPS:
            application = Application(self, call.place, is_app=True)
            self.defer(call, lambda: application.use(call))
            return application
        if type(call.receiver) is Unknown and call.name == "add_route":
            Application(self, call.place).invoke(call.name, call)  # on the app that a plug-in is handed
        return None

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Router | None:
        return Application(self, place) if isinstance(kind, Symbol) and kind.path in APPS else None
