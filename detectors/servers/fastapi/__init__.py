"""FastAPI, and the Starlette routes beneath it."""

from __future__ import annotations

from detectors.engine.call import Call, SourceLocation
from detectors.engine.functions import result_of
from detectors.engine.text import string
from detectors.engine.values import NONE, Symbol, Unknown, Value
from detectors.routing.routers import Router
from detectors.servers.fastapi.dependencies import SCHEMES, WithDependencies
from detectors.servers.fastapi.routers import AsgiRouter
from detectors.servers.fastapi.signatures import marker_in
from detectors.servers.python.framework import library_name

LIBRARIES = ("fastapi", "starlette")
APPS = {"FastAPI", "Starlette"}
ROUTERS = {"InferringRouter", "Router"}


class FastApi(WithDependencies):
    markers = (b"fastapi", b"starlette")
    declarations = (
        rb"FastAPI\(",
        rb"Starlette\(",
        rb"Router\(",
        rb"\.include_router\(",
        rb"\.add_(?:api_)?route\(",
        rb"\.mount\((?!\s{0,20}f?.http)",
        rb"\.middleware\(",
    )

    def on_call(self, call: Call) -> Value | None:
        if library_name(call.callee, *LIBRARIES) in SCHEMES:
            return result_of(call)  # so that an instance of a subclass keeps it as its base
        if call.name in ("append", "extend") and self.is_undecided and marker_in(call.argument(0)):
            return NONE  # a dependency that only a setting adds is not claimed
        if type(call.receiver) is Unknown and call.name in ("include_router", "add_api_route"):
            return AsgiRouter(self, call.place).invoke(call.name, call)  # on the app that a plug-in is handed
        return self._router(call.callee, call.place, call)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        return self._router(kind, place, None)

    def _router(self, kind: Value, place: SourceLocation, call: Call | None) -> Router | None:
        name = library_name(kind, *LIBRARIES)
        is_api_router = isinstance(kind, Symbol) and kind.name.endswith("APIRouter")
        if name not in APPS | ROUTERS and not is_api_router:
            return None
        router = AsgiRouter(self, place, call)
        router.is_app = name in APPS
        if call and (root := string(call.argument(None, "root_path"))) and root not in self.scan.inventory.base_paths:
            self.scan.inventory.base_paths.append(root)
        return router
