"""Tornado, whose routes are pairs of a regular expression and a handler class."""

from __future__ import annotations

from collections.abc import Iterator

from detectors.engine import ir
from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.declarations import place_of
from detectors.engine.reading import flatten, made_by
from detectors.engine.scope import Module
from detectors.engine.text import is_text
from detectors.engine.values import Class, Items, Native, Obj, Symbol, Unknown, Value, options
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.routing.paths import regex_path
from detectors.routing.routers import Dialect
from detectors.servers.python.framework import PythonFramework
from detectors.servers.python.routers import ViewRouter
from detectors.servers.python.views import verb_methods, view_instance

TORNADO = Dialect(
    "Tornado",
    inputs={
        "$0.body": "body",
        "$0.arguments": "any",
        "$0.query_arguments": "query",
        "$0.body_arguments": "form",
        "$0.files": "file",
        "$0.headers": "header",
    },
    trailing_slash=True,
)
RULES = ("url", "URLSpec")


class Application(ViewRouter):
    style = TORNADO

    def add_handler(self, pattern: Value, cls: Class, place: SourceLocation) -> None:
        ev = self.scan.ev
        if not any("WebSocket" in base.name for base in cls.library_bases()):
            self.add_handlers(regex_path(pattern), place, verb_methods(ev, _handler(cls)), cls)


class Tornado(PythonFramework):
    markers = (b"tornado.web", b"from tornado import")
    declarations = (
        rb"Application[(.)]",
        rb"\.add_handlers\(",
        rb"""\(\s{0,40}r?f?["']\^?/[^\n]{0,200}["'],\s+[\w.]*[A-Z]""",
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._modules: list[Module] = []
        self._served: set[Class] = set()

    def on_module(self, module: Module) -> None:
        self._modules.append(module)

    def on_call(self, call: Call) -> Value | None:
        """An application is left unknown, since handlers reach it for everything but routing."""
        positions = {"tornado.web.Application": 0, "tornado.web.Application.__init__": 1}
        position = 1 if call.name == "add_handlers" else positions.get(call.symbol)
        if position is not None:
            self.defer(call, lambda: self._add_table(call, call.argument(position, "handlers", "host_handlers")))
        return None

    def _add_table(self, call: Call, table: Value | None) -> None:
        application = Application(self, call.place, is_app=True)
        for pattern, cls in _rules_in(table):
            self._served.add(cls)
            application.add_handler(pattern, cls, place_of(cls))

    def finish(self) -> None:
        """A rule that was not seen to reach an application is listed as it is written, with low confidence."""
        super().finish()
        for module in self._modules:
            with self.ev.guarded(Context(), module.file):
                rules = filter(_looks_like_rule, ir.walk(module.statements))
                written = Items([self.ev.evaluate(node, module.scope) for node in rules])
                application = Application(self, SourceLocation(module.file.path, 1))
                application.is_whole = False
                for pattern, cls in _rules_in(written):
                    if cls not in self._served and any(base.name.endswith("Handler") for base in cls.library_bases()):
                        application.add_handler(pattern, cls, place_of(cls))


def _looks_like_rule(node: ir.Node) -> bool:
    match node:
        case ir.ListOf([ir.Constant(str(text)) | ir.Template([ir.Constant(str(text)), *_]), _, *_]):
            return text.startswith(("/", "^/"))
    return isinstance(node, ir.Call) and ir.last_name(node) in RULES


def _rules_in(table: Value | None) -> Iterator[tuple[Value, Class]]:
    for listed in options(table or Unknown()):
        for rule in (one for item in (listed.items if isinstance(listed, Items) else ()) for one in options(item)):
            call = made_by(rule) if rule.name in RULES else None
            pattern, *rest = (call.arguments if call else rule.items if isinstance(rule, Items) else []) or [rule]
            if is_text(pattern) and not isinstance(pattern, Items):
                yield from ((pattern, cls) for cls in flatten(rest[:1]) if isinstance(cls, Class))
            elif isinstance(rule, Items):
                yield from _rules_in(rule)


def _handler(cls: Class) -> Obj:
    """An instance, whose `get_argument` and its like read the request."""

    def read(call: Call) -> Value:
        ev = call.scope.module.language.ev
        part = ev.member(Symbol.named("$0"), call.name.removeprefix("get_").removesuffix("s") + "s")
        return ev.call(part, call.held[:1], at=call)

    getters = [f"get_{kind}argument{many}" for kind in ("", "query_", "body_") for many in ("", "s")]
    return view_instance(cls, **dict.fromkeys(getters, Native(read)))
