"""The methods that `routes.rb` is written with."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import flatten
from detectors.engine.scope import Module
from detectors.engine.text import is_text, spell, string, strings
from detectors.engine.values import NONE, TRUE, Class, Const, Function, Items, Model, Obj, Value
from detectors.framework import Scan
from detectors.routing import resources
from detectors.routing.routers import HTTP_METHODS
from detectors.servers.rails import devise
from detectors.servers.rails.scopes import Options, Position, Resource, options_of
from detectors.servers.verbs import methods_in

ACTIONS = resources.actions("index new create edit show update destroy")
AT_THE_SCOPE_ITSELF = {"index", "create", "new", "show", "update", "destroy"}
OPTION_NAMES = {"to", "via", "as", "on", "at", "path", "action", "controller", "constraints", "defaults", "format"}
SCOPE_OPTIONS = ("module", "shallow", "shallow_path", "path_names", "format")
MAX_DEPTH = 40


@dataclass(frozen=True)
class Drawn:
    methods: Sequence[str]
    path: Value
    controller: str
    action: str
    position: Position
    place: SourceLocation


@dataclass(frozen=True)
class Line:
    """A call, with its arguments sorted."""

    call: Call
    names: list[Value]
    options: dict[str, Value]
    block: Function | None

    @classmethod
    def read(cls, call: Call) -> Line:
        given = call.arguments
        block = given.pop() if given and isinstance(given[-1], Function) else None
        names = [one for one in flatten(given) if not isinstance(one, Obj | Function)]
        return cls(call, names, options_of(given), block if isinstance(block, Function) else None)

    def pair(self) -> tuple[str, Value] | None:
        """The first option, if it is `"path" => "controller#action"`."""
        first = next(iter(self.options.items()), None)
        return first if first and not self.names and first[0] not in OPTION_NAMES else None


def _picked(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def _with_inherited(inherited: Options, own: Options) -> Options:
    """A resource's own `only` or `except` takes the place of both."""
    if "only" in own or "except" in own:
        inherited = {name: held for name, held in inherited.items() if name not in ("only", "except")}
    return {**inherited, **own}


class Mapper(Model):
    """The routes of an application or an engine. A line such as `scope` goes to the method `on_scope`."""

    def __init__(self, scan: Scan, position: Position, *, api_only: bool) -> None:
        self._scan = scan
        self._api_only = api_only
        self._here = position
        self._concerns: dict[str, Function] = {}
        self._depth = 0
        self.drawn: list[Drawn] = []
        self.mounted: list[tuple[Value, Value, Position, SourceLocation]] = []

    def invoke(self, method: str, call: Call) -> Value:
        line = Line.read(call)
        if method.upper() in HTTP_METHODS:
            self._match(replace(line, options={**line.options, "via": Const(method)}))
        elif isinstance(helper := call.scope.module.scope.variables.get(method), Function):
            return self._scan.ev.call(replace(helper, this=self), call.held, at=call)
        else:
            handler: Callable[[Line], None] = getattr(self, f"on_{method}", self._otherwise)
            handler(line)
        return NONE

    @contextmanager
    def _inside(self, position: Position) -> Iterator[None]:
        outer, self._here = self._here, position
        self._depth += 1
        try:
            yield
        finally:
            self._here = outer
            self._depth -= 1

    def _run(self, block: Function | None, position: Position, call: Call, given: Value | None = None) -> None:
        if block and self._depth < MAX_DEPTH:
            with self._inside(position):
                self._scan.ev.call(replace(block, this=self), [given or self], at=call)

    def _otherwise(self, line: Line) -> None:
        self._run(line.block, self._here, line.call)

    def on_direct(self, line: Line) -> None:
        """Its block makes URLs, not routes."""

    on_resolve = on_redirect = on_direct

    def on_scope(self, line: Line) -> None:
        path = {"path": line.names[0]} if line.names else {}
        self._run(line.block, self._here.scoped({**line.options, **path}), line.call)

    on_with_options = on_scope

    def on_namespace(self, line: Line) -> None:
        outer = self._here.for_children()
        for name in line.names[:1]:
            defaults = {"module": name, "path": name, "shallow_path": line.options.get("path", name)}
            self._run(line.block, outer.scoped(defaults | line.options), line.call)

    def on_controller(self, line: Line) -> None:
        self._run(line.block, self._here.scoped({"controller": line.call.arguments[0]}), line.call)

    def on_shallow(self, line: Line) -> None:
        self._run(line.block, self._here.scoped({"shallow": TRUE}), line.call)

    def on_constraints(self, line: Line) -> None:
        self._run(line.block, self._here.constrained({"constraints": line.call.arguments[0]}), line.call)

    def on_authenticated(self, line: Line) -> None:
        """Others find no route here, or another of the same path."""
        with self._inside(replace(self._here, conditions=self._here.conditions + 1)):
            self.on_authenticate(line)

    def on_authenticate(self, line: Line) -> None:
        added = devise.authentication(line.call)
        self._run(line.block, replace(self._here, middleware=(*self._here.middleware, *added)), line.call)

    def on_member(self, line: Line) -> None:
        self._run(line.block, self._here.at(line.call.name), line.call)

    on_collection = on_new = on_nested = on_member

    def on_concern(self, line: Line) -> None:
        if line.names and line.block:
            self._concerns[spell(line.names[0])] = line.block

    def on_concerns(self, line: Line) -> None:
        for name in line.names:
            self._run(self._concerns.get(spell(name)), self._here, line.call, Obj(line.options))

    def on_draw(self, line: Line) -> None:
        """Runs a file of `config/routes/` where the call stands."""
        caller = line.call.scope.module
        folder = posixpath.join(caller.file.path.rpartition("config/")[0], "config/routes")
        file = self._scan.project.files.get(f"{folder}/{string(line.call.argument(0))}.rb")
        if file is None:
            self._scan.project.skip(caller.file.path, "a file of routes that was not found", line.call.place.line)
        elif self._depth < MAX_DEPTH:
            module = Module(file, caller.language)
            module.scope.this = self
            with self._inside(self._here):
                self._scan.ev.run(module.statements, module.scope)

    def on_resources(self, line: Line) -> None:
        for name in line.names:
            self._draw_resource(name, line)

    def _draw_resource(self, name: Value, line: Line) -> None:
        is_single, outer = line.call.name == "resource", self._here.for_children()
        options = _with_inherited(outer.options, line.options)
        inner = outer.scoped(_picked(line.options, *SCOPE_OPTIONS)).constrained(line.options)
        resource = Resource(
            path=options.get("path", name),
            name=string(options.get("as")) or spell(name),
            parameter=string(options.get("param")) or "id",
            is_single=is_single,
            is_shallow=inner.shallow and not is_single,
        )
        default_controller = resources.plural(spell(name)) if is_single else spell(name)
        controller = string(options.get("controller")) or default_controller
        inner = replace(inner, resource=resource, level="resource", controller=controller)
        self._run(line.block, inner, line.call)
        for concern in strings(options.get("concerns")):
            self._run(self._concerns.get(concern), inner, line.call, Obj())
        self._standard_routes(inner, options, line.call.place)

    on_resource = on_resources

    def _standard_routes(self, position: Position, options: Options, place: SourceLocation) -> None:
        is_single = position.resource is not None and position.resource.is_single
        offered = [action for action in ACTIONS if not (is_single and action.name == "index")]
        for action in resources.chosen(offered, options, forms=not self._api_only):
            where = position.at("member" if action.on_member else "collection")
            controller, _ = where.target(Const(action.name), {})
            path = where.full_path(where.page(action.page))
            self.drawn.append(Drawn(action.methods, path, controller, action.name, where, place))

    def _match(self, line: Line) -> None:
        options, names = {**self._here.options, **line.options}, line.names
        if options.get("path") == NONE:
            del options["path"]
        if pair := line.pair():
            names, options = [Const(pair[0])], options | {"to": pair[1]}
        where = self._here.constrained(options).scoped(_picked(options, "module", "format"))
        where = where.at(level) if (level := string(options.get("on"))) else where.for_children()
        is_symbol = any(isinstance(node, ir.Cast) for node in line.call.node.arguments)
        for name in names or [options.get("path", NONE)]:
            # `get :show` is the action of that name, and `get "show"` is a path.
            is_standard = is_symbol and string(name) in AT_THE_SCOPE_ITSELF
            is_implied = is_standard and where.level in ("collection", "member", "new")
            segment = options.get("path") or (Const("") if is_implied else name)
            path = where.full_path(segment) if is_text(segment) else segment
            controller, action = where.target(name, options)
            self.drawn.append(Drawn(methods_in(options.get("via")), path, controller, action, where, line.call.place))

    on_match = _match

    def on_root(self, line: Line) -> None:
        options = {"via": Const("get"), **line.options, **({"to": line.names[0]} if line.names else {})}
        where = self._here.at("collection") if self._here.level == "resource" else self._here
        with self._inside(where):
            self._match(replace(line, names=[Const("")], options=options))

    def on_mount(self, line: Line) -> None:
        written = line.call.node.arguments[0] if line.call.node.arguments else None
        if isinstance(written, ir.MapOf) and written.entries:
            app, path = (self._scan.ev.evaluate(node, line.call.scope) for node in written.entries[0])
        else:
            app, path = next(iter(line.names), NONE), line.options.get("at", NONE)
        if isinstance(app, Class):
            self.mounted.append((app, self._here.full_path(path), self._here, line.call.place))

    def on_mount_devise_token_auth_for(self, line: Line) -> None:
        base = self._here.scoped({"path": line.options.get("at", Const("auth"))})
        for methods, page, controller, action in devise.token_routes(line.options):
            self.drawn.append(Drawn(methods, base.full_path(page), controller, action, base, line.call.place))

    def on_devise_for(self, line: Line) -> None:
        for name in strings(Items(line.names)):
            base = self._here.scoped({"path": line.options.get("path", Const(name))})
            for methods, page, controller, action in devise.routes(self._scan.project, name, line.options):
                self.drawn.append(Drawn(methods, base.full_path(page), controller, action, base, line.call.place))
