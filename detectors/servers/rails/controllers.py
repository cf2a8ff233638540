"""Finds the method that serves a route, and the filters that run before it."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of, source_of
from detectors.engine.evaluator import Evaluator
from detectors.engine.members import class_scope
from detectors.engine.reading import flatten
from detectors.engine.text import string
from detectors.engine.values import (
    FALSE,
    NONE,
    Builtin,
    Class,
    Const,
    Function,
    Lazy,
    Model,
    Obj,
    Symbol,
    Unknown,
    Value,
)
from detectors.model import Guard
from detectors.routing import guard_names, resources, signs
from detectors.routing.adapters import adapted
from detectors.routing.routers import Middleware
from detectors.servers.rails.parameters import INHERITED_FILTER
from detectors.servers.rails.scopes import Options, options_of

ADDS = {f"{where}before_{what}" for where in ("", "prepend_", "append_") for what in ("action", "filter")}
SKIPS = {"skip_before_action", "skip_before_filter", "skip_filter", "skip_action_callback"}
# A name that may be a call on the controller. Comments match too, as empty, so that their words do not.
WORD = re.compile(r"#(?!\{).*|(?:self\.|(?<![.\w@]))([a-z_]\w*[?!]?)")
ABOUT_THE_ROUTE = ("action_name", "controller_name", "controller_path")
CONTROLLER = ir.Name("$controller")
REQUEST = Symbol.named("request")


@dataclass
class Filter:
    target: Value
    """A method's name, or a block."""
    options: Options
    place: SourceLocation
    skips: list[Options] = field(default_factory=list)
    middleware: Middleware | None = None

    @property
    def name(self) -> str:
        return string(self.target) or ""


class ClassBody(Model):
    """What a controller's statements are sent to."""

    def __init__(self, ev: Evaluator, cls: Class) -> None:
        self._ev = ev
        self._cls = cls
        self._defaults: Options = {}
        self.filters: list[Filter] = []

    def invoke(self, method: str, call: Call) -> Value:
        if method in ADDS or method in SKIPS:
            self._change(call, adds=method in ADDS)
        elif method == "with_options" and isinstance(block := call.argument(-1), Function):
            outer, self._defaults = self._defaults, {**self._defaults, **options_of(call.arguments[:1])}
            self._ev.call(block, [self], at=call)
            self._defaults = outer
        elif method == "http_basic_authenticate_with":
            self._add(Const("authenticate_or_request_with_http_basic"), options_of(call.arguments), call)
        elif isinstance(macro := self._ev.find(self._cls, method), Function) and macro.definition.kind == "static":
            self._ev.call(replace(macro, this=self), call.held, at=call)
        return NONE

    def _change(self, call: Call, *, adds: bool) -> None:
        maps: list[Value] = [one for one in call.arguments if isinstance(one, Obj)]
        options = {**self._defaults, **options_of(maps)}
        for target in flatten(one for one in call.arguments if one not in maps):
            if adds:
                self._add(target, options, call)
            else:
                self._skip(target, options)

    def _skip(self, target: Value, options: Options) -> None:
        for one in self.filters:
            if one.target == target:
                one.skips.append(options)

    def _add(self, target: Value, options: Options, call: Call) -> None:
        """To name a filter again replaces it."""
        condition = {"if": Unknown()} if call.scope.frame.open_branches else {}
        self.filters = [one for one in self.filters if one.target != target]
        self.filters.append(Filter(target, {**options, **condition}, call.place))


class Controllers:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._filters: dict[Class, list[Filter]] = {}
        self._methods: dict[Class, dict[str, Function]] = {}
        self._words: dict[ir.FunctionDef, set[str]] = {}
        self._steps: dict[Hashable, Function] = {}

    def handler(self, cls: Class, action: str) -> Function | None:
        method = self._ev.find(cls, action)
        return self._step(method, cls, {}) if isinstance(method, Function) else None

    def middleware(self, cls: Class, action: str) -> list[Middleware]:
        """A skipped guard makes an action public only if nothing that is left may ask who is calling."""
        chosen = [one for one in self._filters_of(cls) if resources.applies(action, one.options)]
        kept = [one for one in chosen if not any(resources.applies(action, skip, in_doubt=True) for skip in one.skips)]
        steps = [self._middleware(one, cls) for one in kept]
        opt_outs = [one for one in chosen if one not in kept and _guard_named(one.name)]
        skips = [skip for one in opt_outs for skip in one.skips]
        is_plain = any(resources.applies(action, skip) and _always_runs(skip, cls) for skip in skips)
        if opt_outs and is_plain and not any(signs.ABOUT_ACCESS.search(one.name) for one in kept):
            guard = Guard(access="public", evidence=f"skip_before_action :{opt_outs[0].name}")
            return [Middleware(None, place_of(cls), guard), *steps]
        return steps

    def _filters_of(self, cls: Class) -> list[Filter]:
        if cls not in self._filters:
            body = ClassBody(self._ev, cls)
            for owner in reversed(cls.lineage()):
                self._ev.run(owner.definition.statements, class_scope(owner, body))
            self._filters[cls] = body.filters
        return self._filters[cls]

    def _middleware(self, one: Filter, cls: Class) -> Middleware:
        if one.middleware is not None:
            return one.middleware
        evidence = f"before_action :{one.name}" if one.name else "before_action"
        middleware = one.middleware = Middleware(None, one.place, evidence=evidence)
        method = self._ev.find(cls, one.name) if one.name else one.target
        if isinstance(method, Function):
            middleware.value = self._step(method, cls, {} if _always_runs(one.options, cls) else one.options)
        elif _always_runs(one.options, cls):
            middleware.guard = _guard_named(one.name)
        if one.place.file != cls.module.file.path:
            middleware.shared, middleware.dialect = True, INHERITED_FILTER
        return middleware

    def _step(self, method: Function, cls: Class, options: Options) -> Function:
        """The method behind its `if` and `unless`, on a controller that is made anew for each run."""
        conditions = [(word, one) for word in ("if", "unless") for one in flatten([options.get(word)])]
        tests = [self._ev.find(cls, string(one) or "") or one for _, one in conditions]
        reach = self._reach([one for one in (method, *tests) if isinstance(one, Function)], cls)
        key = (method.definition, reach, *conditions)
        if key not in self._steps:
            body: ir.Node = ir.Call(ir.Name("$send"), [CONTROLLER, ir.Name("$method")])
            bound: dict[str, Value] = {"$method": method, "$new": Builtin(lambda call: self._instance(cls))}
            for position, ((word, _), test) in enumerate(zip(conditions, tests, strict=True)):
                bound[f"${position}"] = test
                asked = ir.Call(ir.Name("$send"), [CONTROLLER, ir.Name(f"${position}")])
                body = ir.If(asked if word == "if" else ir.Not(asked), [body])
            made = ir.Assign(CONTROLLER, ir.Call(ir.Name("$new")))
            step = self._steps[key] = adapted(method, [], bound | {"$send": Builtin(self._send)}, [made, body])
            # The name of a filter that may not run promises nothing.
            step.name = "" if conditions else step.name
        return self._steps[key]

    def _send(self, call: Call) -> Value:
        controller, target = call.held
        if isinstance(target, Function):
            return self._ev.call(replace(target, this=controller), [])
        return self._ev.evaluate(ir.Call(ir.Member(CONTROLLER, string(target) or "")), call.scope)

    def _reach(self, methods: list[Function], cls: Class) -> frozenset[ir.FunctionDef]:
        """What they may call. Controllers in which that is the same share what is learnt of a filter."""
        if cls not in self._methods:
            self._methods[cls] = {one.name: one for one in self._ev.methods(cls)}
        own, found, pending = self._methods[cls], set(), methods
        while pending:
            function = pending.pop()
            if function.definition not in self._words:
                self._words[function.definition] = set(WORD.findall(source_of(function).decode("utf-8", "replace")))
            called = [own[name] for name in self._words[function.definition] & own.keys()]
            pending += [one for one in called if one.definition not in found]
            found |= {one.definition for one in called}
        return frozenset(found)

    def _instance(self, cls: Class) -> Obj:
        """An earlier filter may have noted who is calling."""

        def caller() -> Value:
            return self._ev.member(REQUEST, "user")

        noted = {
            # A path that answers has ended there.
            "performed?": Builtin(lambda call: FALSE),
            "current_user": Builtin(lambda call: caller()),
            "@current_user": Lazy(caller),
            "@current_user_id": Lazy(caller),
        }
        # A filter that asks which route this is may let some through, whatever its name.
        noted |= dict.fromkeys(ABOUT_THE_ROUTE, Builtin(lambda call: self._ev.member(REQUEST, "config")))
        return Obj(noted, cls, open=True)


def _always_runs(options: Options, cls: Class) -> bool:
    if "if" in options:
        return False
    if "unless" not in options:
        return True
    is_devise = any(base.path.startswith("Devise") for base in cls.library_bases())
    return string(options["unless"]) == "devise_controller?" and not is_devise


def _guard_named(name: str) -> Guard | None:
    """For a filter that a gem supplies."""
    if signs.DEMANDS_LOGIN.fullmatch(name):
        return Guard(access="signed-in")
    return guard_names.judge_library(Unknown(name))
