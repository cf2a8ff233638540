"""Flask, and the extensions that add routers to it: Flask-RESTful, Flask-RESTX, flask-smorest and APIFlask."""

from __future__ import annotations

import re

from detectors.engine.call import Call, Place
from detectors.engine.text import concatenate, string
from detectors.engine.values import Native, Symbol, Unknown, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.routing.routers import Router
from detectors.servers.flask.arguments import RequestParser
from detectors.servers.flask.routers import Api, Blueprint
from detectors.servers.python.framework import ROUTE_DECORATOR, PythonFramework, library_name

LIBRARIES = ("flask", "apiflask", "quart")
APPS = {"Flask", "APIFlask", "Quart", "OpenAPI"}
BLUEPRINTS = {"Blueprint", "APIBlueprint"}
PARSERS = [f"{library}.reqparse.RequestParser" for library in ("flask_restful", "flask_restx", "flask_restplus")]


class Flask(PythonFramework):
    markers = (b"flask", b"quart")
    trigger = re.compile(
        ROUTE_DECORATOR + rb"|(?:Flask|Quart|Blueprint|Api|RequestParser)\("
        rb"|\.(?:register_blueprint|add_url_rule|add_\w{0,20}resource|add_namespace|before_(?:app_)?request)\b"
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self.python.provided |= dict.fromkeys(PARSERS, Native(lambda call: RequestParser(scan)))

    def on_call(self, call: Call) -> Value | None:
        name = library_name(call.callee, *LIBRARIES)
        if name in APPS:
            app = Blueprint(self, call.place)
            app.is_app = True
            return app
        if name in BLUEPRINTS:
            return Blueprint(self, call.place, call.argument(None, "url_prefix"))
        if name == "Namespace" and "socketio" not in call.symbol:
            return self.namespace(call)
        if name == "Api":
            api = Api(self, call, call.argument(None, "prefix"))
            self.defer(call, lambda: api.attach(call))
            return api
        return None

    def namespace(self, call: Call) -> Api:
        default = concatenate(["/", string(call.argument(0, "name")) or ""])
        return Api(self, call, call.argument(2, "path") or default)

    def on_type(self, kind: Value, value: Unknown, place: Place) -> Router | None:
        is_router = isinstance(kind, Symbol) and library_name(kind, *LIBRARIES) in APPS | BLUEPRINTS
        return Blueprint(self, place) if is_router else None
