"""Reads what Babel, tsc, swc, esbuild and webpack write as the source that it was made from.

Their helpers are known by name. Run as code, they would be too general to tell anything.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from detectors.engine import ir
from detectors.engine.call import Call, Context
from detectors.engine.members import assign, index
from detectors.engine.reading import field_of
from detectors.engine.text import string
from detectors.engine.values import NONE, Builtin, Function, Lazy, Obj, Symbol, Unknown, Value

DEFAULT_IMPORT = re.compile(
    rb"([\w$]+) = (?:/\*#__PURE__\*/ ?)?[\w$.]*(?:importDefault|RequireDefault|require_default)\w*\(require\("
)
# `for (var _len = arguments.length, rest = new Array(_len), _key = 1; ...) rest[_key - 1] = arguments[_key];`
REST_LOOP = re.compile(r"for ?\(var [^;]*\b_(?:key|i)\d* = (\d+);[^{}]*\{\s*([\w$]+)\[[^\]]*\] = arguments\[")

Rewrite = Callable[[Sequence[ir.Node], int], ir.Node | None]


def _first(arguments: Sequence[ir.Node], line: int) -> ir.Node:
    return arguments[0]


def _default_import(arguments: Sequence[ir.Node], line: int) -> ir.Node | None:
    """The file's uses of `name.default` are lowered to `name`."""
    return ir.Import(arguments[0].module, "default") if isinstance(arguments[0], ir.Import) else None


def _namespace_import(arguments: Sequence[ir.Node], line: int) -> ir.Node:
    if isinstance(arguments[0], ir.Import):
        return ir.Import(arguments[0].module, "*")
    return _builtin("as ES module", arguments, line)


def _export_all(arguments: Sequence[ir.Node], line: int) -> ir.Node | None:
    match arguments[0]:
        case ir.Import(ir.Constant(str(module))):
            return ir.ImportAll(module)
    return None


def _async_body(arguments: Sequence[ir.Node], line: int) -> ir.Node | None:
    """It is always what a function returns, so the generator's body can take its place."""
    match arguments:
        case [_, given, *_, ir.FunctionDef() as generator]:
            return (
                ir.Call(generator, [ir.Spread(given)], line=line) if generator.parameters else ir.Block(generator.body)
            )
    return None


def _merged(arguments: Sequence[ir.Node], line: int) -> ir.Node:
    match arguments:
        case [ir.MapOf([]), ir.Member() as copied]:
            return copied  # reading a field of the copy of `req.body` reads the body
    return ir.MapOf([(ir.NULL, ir.Spread(one)) for one in arguments])


def _joined(arguments: Sequence[ir.Node], line: int) -> ir.Node:
    return ir.ListOf([ir.Spread(one) for one in arguments[:2]])


def _field(arguments: Sequence[ir.Node], line: int) -> ir.Node | None:
    match arguments:
        case [ir.This(), ir.Constant(str(name)), value]:
            return ir.Assign(ir.Member(ir.This(), name), value)
    return None


def _builtin(name: str, arguments: Sequence[ir.Node], line: int) -> ir.Node:
    return ir.Call(ir.Name(name), arguments, line=line)


# By the name in lower case, without underscores and without the number that tells copies apart.
REWRITES: dict[str, Rewrite] = {
    **dict.fromkeys(("importdefault", "interoprequiredefault"), _default_import),
    **dict.fromkeys(("importstar", "interoprequirewildcard", "toesm"), _namespace_import),
    **dict.fromkeys(("asynctogenerator", "toconsumablearray", "slicedtoarray", "tocommonjs"), _first),
    **dict.fromkeys(("awaiter", "async"), _async_body),
    **dict.fromkeys(("objectspread", "objectspreadprops", "spreadvalues", "spreadprops", "assign", "extends"), _merged),
    **dict.fromkeys(("commonjs", "commonjsmin", "esm", "esmmin"), partial(_builtin, "bundled module")),
    **dict.fromkeys(("defineproperty", "publicfield"), _field),
    "exportstar": _export_all,
    "spreadarray": _joined,
    "export": partial(_builtin, "define exports"),
}
WEBPACK_HELPERS = {"d": "define exports", "n": "default getter"}


def restored(callee: ir.Node, arguments: Sequence[ir.Node], line: int) -> ir.Node | None:
    """What a call stands for, if a compiler wrote it."""
    name = ir.last_name(callee)
    if name and not name.startswith("_") and name not in ("call", "apply", *WEBPACK_HELPERS):
        return None
    match callee:
        case ir.Name("__webpack_require__"):
            return _builtin("webpack module", arguments, line)
        case ir.Member(ir.Name("__webpack_require__"), name) if name in WEBPACK_HELPERS:
            return _builtin(WEBPACK_HELPERS[name], arguments, line)
        case ir.Member(ir.Member() | ir.Index() as method, "call" | "apply") if arguments:
            rest = arguments[1:] if callee.name == "call" else [ir.Spread(one) for one in arguments[1:2]]
            return _method_call(method, arguments[0], rest, line)
        case ir.FunctionDef(name="") if len(arguments) == 1:
            return _enum(callee, arguments[0])
        case ir.Name(name) | ir.Member(_, name) if name.startswith("_"):
            if name.startswith("_regenerator") and not arguments:
                return ir.Opaque()  # the runtime of a state machine, whose steps then run in any order
            # A method of the project's own may be called `_assign`.
            is_helper = isinstance(callee, ir.Name) or name.startswith("__")
            rewrite = REWRITES.get(name.lower().replace("_", "").rstrip("0123456789$")) if is_helper else None
            return rewrite(arguments, line) if rewrite and arguments else None
    return None


def _enum(filler: ir.FunctionDef, given: ir.Node) -> ir.Node | None:
    """tsc writes an enum or a namespace as `(function (E) { E.A = "a" })(E || (exports.E = E = {}))`."""
    match given:
        case ir.Binary("or", _, ir.Assign() as table):
            pass
        case ir.Assign(variable, ir.Binary("or", _, ir.Assign() as made)):
            table = ir.Assign(variable, made, declares=False)
        case _:
            return None
    names = [ir.Assign(ir.Name(parameter.name), table) for parameter in filler.parameters[:1]]
    return ir.Block([*names, *filler.body]) if names else None


def _method_call(method: ir.Member | ir.Index, this: ir.Node, rest: Sequence[ir.Node], line: int) -> ir.Node | None:
    """For `app[verb].call(app, ...)`, `(_a = app).get.apply(_a, [...])` and `[].slice.call(list)`."""
    owner = method.owner
    if isinstance(method, ir.Member) and (isinstance(owner, ir.ListOf) or ir.render(owner) == "Array.prototype"):
        return ir.Call(ir.Member(this, method.name), rest, line=line)
    written = ir.render(owner.target if isinstance(owner, ir.Assign) else owner)
    return ir.Call(method, rest, line=line) if written == ir.render(this) and "..." not in written else None


def rest_parameter(loop: str) -> ir.Node | None:
    if not (found := REST_LOOP.match(loop)):
        return None
    return ir.Assign(ir.Name(found[2]), ir.Call(ir.Member(ir.Name("arguments"), "slice"), [ir.Constant(int(found[1]))]))


def _got(getter: Value, call: Call) -> Value:
    """An export's getter is defined before what it returns."""
    ev = call.scope.module.language.ev
    return ev.later(lambda: ev.call(getter, [], at=call), detached=True) if isinstance(getter, Function) else getter


def _define_exports(call: Call) -> Value:
    target, getters = call.argument(0) or NONE, call.argument(1)
    for name, getter in getters.entries() if isinstance(getters, Obj) else ():
        assign(call.scope.module.language.ev, target, name, _got(getter, call))
    return target


def define_property(call: Call) -> Value:
    target, name, descriptor = call.argument(0) or NONE, string(call.argument(1)), call.argument(2)
    getter = field_of(descriptor, "get")
    if name and isinstance(target, Obj) and (value := _got(getter, call) if getter else field_of(descriptor, "value")):
        assign(call.scope.module.language.ev, target, name, value)
    return target


def _as_es_module(call: Call) -> Value:
    exports = call.argument(0) or Unknown()
    has_default = isinstance(exports, Symbol) or (isinstance(exports, Obj) and "default" in exports.fields)
    fields = exports.fields if isinstance(exports, Obj | Function) else {}
    return exports if has_default else Obj({**fields, "default": exports}, open=True)


def _default_getter(call: Call) -> Value:
    exports = call.argument(0) or Unknown()
    return Builtin(lambda _: field_of(exports, "default") or exports)


def _loader(function: Value, call: Call, *, exports_first: bool) -> Builtin:
    """Runs a bundle's module once, as a file's top level would be run."""
    ev, module = call.scope.module.language.ev, Obj({"exports": Obj(open=True)}, open=True)
    arguments = [module, module.fields["exports"]]

    def run() -> Value:
        with ev.guarded(Context(), call.scope.module.file):
            ev.call(function, arguments[::-1] if exports_first else arguments, at=call)
        return NONE

    once = Lazy(run)

    def load(_: Call) -> Value:
        once.force()
        return module.fields["exports"]

    return Builtin(load)


def _bundled_module(call: Call) -> Value:
    given = call.argument(0) or Unknown()
    functions = [held for _, held in given.entries()] if isinstance(given, Obj) else []
    return _loader(next(iter(functions), given), call, exports_first=True)


def _webpack_module(call: Call) -> Value | None:
    ev, loaders = call.scope.module.language.ev, call.scope.module.scope.variables
    key = call.argument(0) or Unknown()
    function = index(ev, ev.lookup("__webpack_modules__", call.scope).force(), key).force()
    if not isinstance(function, Function):
        return None
    loader = loaders.setdefault(f"module at {function.definition.span}", _loader(function, call, exports_first=False))
    return ev.call(loader, [], at=call)


# No identifier has a space in it.
BUILTINS = {
    "define exports": Builtin(_define_exports),
    "as ES module": Builtin(_as_es_module),
    "default getter": Builtin(_default_getter),
    "bundled module": Builtin(_bundled_module),
    "webpack module": Builtin(_webpack_module),
}
