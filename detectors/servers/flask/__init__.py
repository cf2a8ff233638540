"""Flask, and the extensions that add routers to it: Flask-RESTful, Flask-RESTX, flask-smorest and APIFlask."""

from __future__ import annotations

from detectors.engine.call import Call, SourceLocation
from detectors.engine.text import concatenate, string
from detectors.engine.values import FALSE, Const, Native, Obj, Symbol, Unknown, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.languages.python import snippets
from detectors.model import SecurityScheme
from detectors.routing.routers import Mount, Router
from detectors.servers.flask.arguments import RequestParser, submit_form
from detectors.servers.flask.routers import Api, Blueprint, WithNamespaces
from detectors.servers.python.framework import library_name, routers_in

LIBRARIES = ("flask", "apiflask", "quart")
APPS = {"Flask", "APIFlask", "Quart", "OpenAPI"}
BLUEPRINTS = {"Blueprint", "APIBlueprint"}
SCHEMES = {
    "JWTManager": SecurityScheme(kind="bearer"),
    "HTTPTokenAuth": SecurityScheme(kind="bearer"),
    "HTTPBasicAuth": SecurityScheme(kind="basic"),
}
VERIFY_JWT = "request.jwt or abort(401)"
PARSERS = [f"{library}.reqparse.RequestParser" for library in ("flask_restful", "flask_restx", "flask_restplus")]


class Flask(WithNamespaces):
    markers = (b"from flask", b"import flask", b"from apiflask", b"from quart")
    declarations = (
        rb"Flask\(",
        rb"def create_app\(",
        rb"DispatcherMiddleware\(",
        rb"Quart\(",
        rb"Blueprint\(",
        rb"Api\((?<!\wApi\()",
        rb"RequestParser\(",
        rb"JWTManager\(",
        rb"HTTP(?:Token|Basic)Auth\(",
        rb"\.register_(?:blueprint|api)\(",
        rb"\.add_(?:url_rule|\w{0,20}resource|namespace)\(",
        rb"\.before_(?:app_)?request\b",
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self.python.provided |= dict.fromkeys(PARSERS, Native(lambda call: RequestParser(scan)))
        self.python.provided[".validate_on_submit"] = Native(lambda call: submit_form(scan, call))
        self.python.provided["flask_jwt_extended.verify_jwt_in_request"] = Native(self._verify_jwt)

    def _verify_jwt(self, call: Call) -> Value | None:
        """While a guard is tried, it refuses a caller with no token."""
        is_optional = call.argument(0, "optional") not in (None, FALSE)
        if is_optional or not call.context.watcher:
            return None
        scope = call.scope.child()
        scope.variables |= {name: Symbol.named(f"flask.{name}") for name in ("request", "abort")}
        return self.ev.evaluate(snippets.expression(VERIFY_JWT), scope)

    def on_call(self, call: Call) -> Value | None:
        name = library_name(call.callee, *LIBRARIES)
        if name in SCHEMES:
            self.note_scheme(SCHEMES[name])
        if type(call.receiver) is Unknown and call.name in ("register_blueprint", "register_api", "add_url_rule"):
            return Blueprint(self, call.place).invoke(call.name, call)  # on the app that a plug-in is handed
        if call.name == "DispatcherMiddleware":
            self.defer(call, lambda: self._dispatch(call))
        if name in APPS:
            app = Blueprint(self, call.place)
            app.is_app, app.endpoint_prefix = True, ""
            return app
        if name in BLUEPRINTS:
            blueprint = Blueprint(self, call.place, call.argument(None, "url_prefix"))
            blueprint.endpoint_prefix = f"{own}." if (own := string(call.argument(0, "name"))) else None
            return blueprint
        if name == "Namespace" and "socketio" not in call.symbol:
            return self.namespace(call)
        if name == "Api":
            api = Api(self, call, call.argument(None, "prefix"))
            self.defer(call, lambda: api.attach(call))
            return api
        return None

    def _dispatch(self, call: Call) -> None:
        """Werkzeug's way of serving applications under prefixes. No hook of one reaches another."""
        mounts, server = call.argument(1, "mounts"), Blueprint(self, call.place)
        server.is_app = True
        for prefix, mounted in mounts.entries() if isinstance(mounts, Obj) else ():
            # `app.wsgi_app` is the application too.
            is_method = mounted.name == "wsgi_app"
            for app in routers_in(mounted.parent if isinstance(mounted, Unknown) and is_method else mounted):
                server.add(Mount(app, Const(prefix)))

    def namespace(self, call: Call) -> Api:
        default = concatenate(["/", string(call.argument(0, "name")) or ""])
        return Api(self, call, call.argument(2, "path") or default)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Router | None:
        is_router = isinstance(kind, Symbol) and library_name(kind, *LIBRARIES) in APPS | BLUEPRINTS
        return Blueprint(self, place) if is_router else None
