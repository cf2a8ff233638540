"""Route decorators that no framework accounts for: another library's, and the project's own."""

from detectors.engine import functions, ir
from detectors.engine.call import Call
from detectors.engine.reading import base_of, made_by
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Function, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, Dialect, Route, Router
from detectors.servers.python.framework import PythonFramework
from detectors.servers.registries import run_if_registering
from detectors.servers.verbs import methods_in

UNKNOWN = Dialect("Python", trailing_slash=True)


class DecoratedRoutes(PythonFramework):
    # `@router.get(`, `@bp.route(`, and any other decorator that is given a path. These files serve every framework.
    declarations = (
        rb"@[\w.]{1,80}\.(?:get|post|put|patch|delete|head|options|\w{0,20}route)\(",
        rb"@[\w.]{1,80}\(\s{0,20}f?[\"']/",
    )

    def on_call(self, call: Call) -> Value | None:
        declaration = made_by(call.callee)
        if declaration is None or not isinstance(view := call.argument(0), Function):
            return None
        name, path = declaration.name.upper(), declaration.argument(0, "path", "rule")
        if path and (string(path) or "").startswith("/") and name in (*HTTP_METHODS, "ROUTE"):
            methods = methods_in(declaration.argument(None, "methods", "method")) if name == "ROUTE" else [name]
            self.defer(call, lambda: self._add(declaration, methods or ["GET"], path, view))
        return None

    def on_project_call(self, call: Call) -> Value | None:
        """Applies a decorator such as `@protected(router.get, "/x")` now, since nothing will ask for its result."""
        factory = call.callee.call if isinstance(call.callee, Function) else None
        if factory and any(map(_is_router_or_its_method, factory.held)):
            return functions.enter(self.ev, call)
        return run_if_registering(self.ev, call)

    def on_module(self, module: Module) -> None:
        """Applies the file's own bare decorators that declare routes. Others are applied where they stand."""
        variables = module.scope.variables
        for view in [one for one in variables.values() if isinstance(one, Function)]:
            for node in view.definition.annotations:
                decorator = variables.get(node.name) if isinstance(node, ir.Name) else None
                if isinstance(decorator, Function) and self.ev.speculator.is_triggered(decorator):
                    self.ev.call(decorator, [view])

    def _add(self, declaration: Call, methods: list[str], path: Value, view: Function) -> None:
        router = Router(self.scan, UNKNOWN, declaration.place)
        router.add(Route(methods, path, declaration.place, view, self.decorators.on(view), sure=False))


def _is_router_or_its_method(value: Value) -> bool:
    return isinstance(value.parent if isinstance(value, Unknown) else base_of(value), Router)
