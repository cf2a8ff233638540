"""Reads the steps of one function: the project's code that each reaches, and what it does by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

from detectors.behavior import acts, libraries, sql
from detectors.behavior.acts import ASSIGN, ASSIGN_KEY, CALL, DELETE, Act, Finding, Where
from detectors.behavior.conditions import ALWAYS, METHODS, WITH_BODY, When, is_request_method, when
from detectors.behavior.events import EMITS, SIGNALS, Events
from detectors.behavior.hints import hints_at
from detectors.behavior.outline import ANY_KEY, Step, Test, written_text
from detectors.behavior.program import UNKNOWN_METHOD, Body, Outside, Site, Written, is_function
from detectors.behavior.refs import ELEMENT, NEW, PLAIN, UNKNOWN, Frozen, Many, Ref, Refs
from detectors.behavior.shapes import Shape, absence_test, of_assignment, of_update, spelled
from detectors.engine import ir
from detectors.engine.reading import class_of
from detectors.engine.values import Builtin, Class, Items, Obj, Symbol
from detectors.searching import occurs

LOG_LEVELS = {"trace", "debug", "info", "warn", "warning", "error", "exception", "critical", "fatal"}
CHANGE_THEIR_ARGUMENT = {
    **dict.fromkeys(("Object.assign", "setattr", "lodash.merge", "lodash.assign", "lodash.set"), ASSIGN),
    **dict.fromkeys(("delete", "delattr", "unset", "lodash.remove", "lodash.pull"), DELETE),
}
SENDS_REQUEST = {"fetch", "axios", "request", "Request", "NewRequest", "NewRequestWithContext"}
LOOKS_AT_ELEMENTS = re.compile(
    r"(for ?each|each|map|flat map|filter|find|some|every|reduce|select|where|any|all|peek|if present|remove if)\b"
)
PASSES_ITS_RECEIVER = {"then", "tap", "let", "also"}
METHOD_NOT_ALLOWED = re.compile(r"NotAllowed|\b405\b|405_")
ERROR = re.compile(r"(?<!\d)[45]\d\d(?!\d)")
UNAUTHORIZED = re.compile(rb"401\b(?<!\w401)|HTTP_401|Unauthorized|UNAUTHORIZED|:unauthorized")


NEVER = When(frozenset())


class Reaches(Frozen, frozen=True):
    site: Site
    when: When = ALWAYS


Found = Finding | Act | Reaches


class StepReader:
    def __init__(self, body: Body, events: Events) -> None:
        self._body = body
        self._events = events
        self._language = body.language
        self._nowhere = Where("", 0, "", body.language)

    def marks(self) -> Iterator[Finding]:
        """What the function shows as a whole."""
        body = self._body
        if self._language in ("java", "kotlin"):
            written = [*body.definition.annotations, *(body.owner.definition.annotations if body.owner else ())]
            nearest = next((one for one in written if ir.last_name(one) == "Transactional"), None)
            if nearest and "readOnly=True" not in ir.render(nearest):
                yield "commit"
        if occurs(UNAUTHORIZED, body.source):
            yield "says 401"
        for node in body.outline.comparisons:
            sides = (node.left, node.right)
            if ir.Constant not in map(type, sides) and hints_at("password", " ".join(map(spelled, sides))):
                yield "checks password"

    def getters(self) -> Iterator[Site]:
        """The calls that reading an attribute makes, if the getter's own text shows a write."""
        body, catalog = self._body, self._body.classes.catalog
        names = {name for name in catalog.writing_getters(body.language) if f".{name}".encode() in body.source}
        for node in ir.walk(body.definition.body) if names else ():
            if isinstance(node, ir.Member) and node.name in names:
                # An object literal's getter is kept as a plain function.
                yield from (body.site(one, None) for one in body.value(node) if is_function(one))
                for getter, row in product(catalog.methods(node.name, body.file), body.value(node.owner)):
                    cls = class_of(row.value)
                    if getter.definition.kind == "getter" and (cls is None or getter.owner in cls.lineage()):
                        yield body.site(row.holding(getter), None)

    def read(self, step: Step) -> Iterator[Found]:
        if type(step.node) is ir.Call:
            return self._call(step.node, step)
        match step.node:
            case ir.Assign() as node:
                return self._assignment(node, step)
            case ir.Opaque(parts=[ir.Index(owner) | ir.Member(owner) | ir.Call(ir.Member(owner, "slice")) as target]):
                where = self._where(step, f"delete {spelled(target)}")
                return (Act(DELETE, on, None, where) for on in self._body.value(owner))
        return acts.sql_changes(written_text(step.node), self._where(step, ""))

    def method_marks(self, step: Step) -> Iterator[Finding]:
        """For a step that runs only for some methods. An answer that is returned before it may be for any."""
        outline = self._body.outline
        if isinstance(step.node, ir.Call) and METHOD_NOT_ALLOWED.search(ir.render(step.node)):
            is_answered = any(
                one.node in outline.returns
                and not ERROR.search(ir.render(one.node))
                and all(when(self._body, test).methods == METHODS for test in one.tests)
                for one in outline.steps[: outline.steps.index(step)]
            )
            yield "tests method" if is_answered else "refuses method"
        elif step.node not in outline.raised:
            yield "tests method"

    def _where(self, step: Step, evidence: str, shape: Shape = "", field: str = "") -> Where:
        body = self._body
        return Where(
            body.file.path, step.line, evidence, body.language, shape, field, self._commits, self._sweeps(step)
        )

    def _sweeps(self, step: Step) -> bool:
        """Whether it changes every row: in a loop over a stored collection with no test, or by a query with none."""
        match step.node:
            case ir.Assign(ir.Member(row) | ir.Index(row)) if not step.tests:
                looped = [ref for one in self._body.outline.sources.get(row, ()) for ref in self._looped_over(one)]
                return any(one.origin == "shared" and not one.copied and not one.is_row for one in looped)
            case ir.Call(
                ir.Member(
                    ir.Call(ir.Member(ir.Member(_, "objects"), "all")) | ir.Member(_, "objects"), "update" | "delete"
                )
            ):
                return True
            case ir.Call(ir.Member(_, "deleteMany" | "delete_many" | "deleteAll"), [] | [ir.MapOf([])]):
                return True
        return False

    def _looped_over(self, source: ir.Node) -> Refs:
        """The collection, if a variable is the element of a loop or of a `forEach`."""
        body, parent = self._body, self._body.parent
        if isinstance(source, ir.Index) and source.key is ANY_KEY:
            return body.value(source.owner)
        if parent is None or not isinstance(source, ir.Variable):
            return ()
        for node, _, _ in parent.outline.steps:
            match node:
                case ir.Call(ir.Member(items, "forEach" | "ForEach"), [callback]) if callback is body.definition:
                    return parent.value(items)
        return ()

    @cached_property
    def _calls(self) -> list[ir.Call]:
        return [step.node for step in self._body.outline.steps if isinstance(step.node, ir.Call)]

    @cached_property
    def _commits(self) -> bool:
        names = {ir.last_name(call) for call in self._calls}
        return any(libraries.method_of(name, self._language).act == "commits" for name in names)

    @cached_property
    def _wraps_work(self) -> bool:
        """Whether it opens a transaction around code that it is handed, and so has no changes of its own to commit."""
        callees = [call.callee for call in self._calls if isinstance(call.callee, ir.Name)]
        return b"yield" in self._body.source or any(self._body.value(one)[0].is_passed for one in callees)

    def _assignment(self, node: ir.Assign, step: Step) -> Iterator[Act]:
        body, target = self._body, node.target
        if self._language == "go" and isinstance(node.value, ir.Constant) and node.value.value == "":
            return  # a struct is usually a copy, whose secret is blanked before it is sent
        key: ir.Node | None = None
        match target:
            case ir.Name(field):
                holders = self._holders_of(target)
            case ir.Member(owner, field) | ir.Index(owner, ir.Constant(str(field))):
                holders = body.value(owner)
            case ir.Index(owner):
                field, holders, key = "", body.value(owner), target.key
        # A row that is taken out of its session is changed only to be shown.
        is_detached = b".expunge(" in body.source
        if holders := tuple(one for one in holders if not one.is_new and (one.origin == "shared" or not is_detached)):
            shape = of_assignment(body.outline, node, step.tests)
            if shape == "refreshes" and not self._may_be_cached(node, field):
                shape = ""
            where = self._where(step, f"{spelled(target)} =", shape, field).replace(by_key=type(target) is ir.Index)
            for on, given in product(holders, body.value(key) if key else [None]):
                yield Act(ASSIGN_KEY if key else ASSIGN, on, given, where)

    def _may_be_cached(self, node: ir.Assign, name: str) -> bool:
        """Whether the variable starts empty, is filled from no input, and is then used."""
        values = [one.value for one in self._body.value(node.target)]
        has_data = any((isinstance(one, Items) and one.held) or (type(one) is Obj and one.fields) for one in values)
        is_used = self._body.source.count(name.encode()) > 1
        return is_used and not has_data and not self._uses_input(node.value or ir.NULL)

    def _uses_input(self, value: ir.Node) -> bool:
        body = self._body
        for node in ir.walk([value]):
            if isinstance(node, ir.Name) and any(one.is_passed or one.origin == "request" for one in body.value(node)):
                return True
        return any(map(self._uses_input, body.outline.sources.get(value, ())))

    def _holders_of(self, variable: ir.Name) -> Refs:
        body = self._body
        if body.declaring(variable.name):
            return ()
        origin = body.value(variable)[0].origin
        if body.is_member(variable.name):
            return (Ref("shared") if origin == "shared" else Ref("this", body.this),)
        # In a Kotlin block such as `apply { ... }`, it is a field of whatever the block is given.
        return (UNKNOWN if origin == "library" and body.scope.module.language.implicit_this else Ref("shared"),)

    def _call(self, node: ir.Call, step: Step) -> Iterator[Found]:
        body, name = self._body, ir.last_name(node.callee)
        is_logging = name.lower() in LOG_LEVELS and hints_at("log", " ".join(ir.names_along(node.callee)[:-1]))
        if is_logging or (name.startswith("$") and self._language == "go"):
            return
        if node.arguments or node.keywords:
            yield from self._callbacks(node, name, step)
        for listener in self._events.listeners(body, node) if name in EMITS or name in SIGNALS else ():
            yield Reaches(body.site(listener, None, [body.value(one) for one in node.arguments[1:]]))
        if type(node.callee) is ir.Index and is_request_method(body, node.callee.key):
            yield from self._by_method(node, node.callee.owner)
            return
        for target in body.targets(node):
            if isinstance(target, Outside):
                yield from self._outside(target, node, step)
            else:
                yield Reaches(target, When(is_once=True) if _makes_singleton(target.callee) else self._set_up(step))

    def _set_up(self, step: Step) -> When:
        """What a step that runs only once counts for. Behind a flag there may be a real change, as well as a set-up."""
        branches = self._set_up_branches if step.tests else ()
        flags = [is_flag for tests, is_flag in branches if step.tests[: len(tests)] == tests]
        return ALWAYS if not flags else When(is_once=True) if all(flags) else NEVER

    @cached_property
    def _set_up_branches(self) -> list[tuple[tuple[Test, ...], bool]]:
        """Those that fill something that the server keeps, `if (!pool) pool = connect()`, and whether it is a flag."""
        body, found = self._body, []
        for node, tests, _ in body.outline.steps:
            if (
                tests
                and isinstance(node, ir.Assign)
                and (depth := absence_test(body.outline, spelled(node.target), tests)) is not None
            ):
                target = node.target
                holders = self._holders_of(target) if isinstance(target, ir.Name) else ()
                holders = body.value(target.owner) if isinstance(target, ir.Member) else holders
                kept = [one for one in holders if one.origin in ("this", "shared") and not one.is_row]
                if any(not body.classes.store_kind(class_of(one.value)) for one in kept):
                    found.append((tests[: depth + 1], isinstance(node.value, ir.Constant)))
        return found

    def _by_method(self, node: ir.Call, table: ir.Node) -> Iterator[Reaches]:
        """`handlers[request.method](request)`."""
        for method, spell in product(sorted(METHODS), (str.upper, str.lower)):
            for ref in filter(is_function, self._body.program.members(self._body.value(table), spell(method))):
                yield Reaches(self._body.site(ref, node), When(frozenset([method])))

    def _callbacks(self, node: ir.Call, name: str, step: Step) -> Iterator[Found]:
        """A function that is handed on is taken to be called."""
        body = self._body
        for position, argument in enumerate(_given_to(node)):
            if type(argument) in (ir.Constant, ir.Call, ir.Template):
                continue
            inside: list[ir.Node] = []
            if type(argument) is ir.MapOf:
                inside = [value for _, value in argument.entries if type(value) is ir.FunctionDef]
            for one in [argument, *inside] if self._may_be_function(argument) else inside:
                for ref in filter(is_function, body.value(one)):
                    # In `add_task(function, a, b)`, the rest are its arguments.
                    rest = [body.value(later) for later in node.arguments[position + 1 :]]
                    yield Reaches(body.site(ref, None, self._callback_arguments(node, name) or rest))
            if type(argument) is ir.Member and libraries.method_of(name, self._language).name == "for each":
                # `rows.forEach(repository::delete)`
                where = self._where(step, spelled(argument))
                for on, given in product(body.value(argument.owner), self._callback_arguments(node, name)[0]):
                    yield from [Act(argument.name, on, given, where)] * (on.origin == "store")

    def _may_be_function(self, node: ir.Node) -> bool:
        """A quick test, which spares working out the values of most arguments."""
        body = self._body
        if type(node) is ir.Member:
            is_imported = type(node.owner) is ir.Name and not body.declaring(node.owner.name)
            return (is_imported and node.name[:1].islower()) or body.classes.catalog.declares(node.name, body.file)
        if type(node) is ir.Name:
            sources = body.outline.sources.get(node)
            return any(map(self._may_be_function, sources)) if sources else not node.name.isupper()
        return any(map(self._may_be_function, node.items)) if type(node) is ir.ListOf else type(node) is ir.FunctionDef

    def _callback_arguments(self, node: ir.Call, name: str) -> list[Refs]:
        body, method = self._body, libraries.method_of(name, self._language)
        receivers = body.value(node.callee.owner) if isinstance(node.callee, ir.Member) else (UNKNOWN,)
        if LOOKS_AT_ELEMENTS.match(method.name):
            elements = body.program.members(receivers, ELEMENT)
            return [(UNKNOWN,), elements] if method.name == "reduce" else [elements]
        is_handed = method.name in PASSES_ITS_RECEIVER or any(one.origin == "store" for one in receivers)
        return [receivers] if is_handed else []

    def _outside(self, target: Outside, node: ir.Call, step: Step) -> Iterator[Found]:
        on, name = target.receiver, target.name
        if name == UNKNOWN_METHOD:
            yield "doubt"
            return
        written = ".".join(ir.names_along(node.callee)).strip(".")
        path = libraries.path_of(on.value, name) or written
        signs = libraries.signs_of(path) or libraries.signs_of(written)
        yield from signs
        if on.origin == "store":
            yield "database"
        if path in CHANGE_THEIR_ARGUMENT and node.arguments:
            where = self._where(step, f"{written}({spelled(node.arguments[0])})")
            yield from (
                Act(CHANGE_THEIR_ARGUMENT[path], one, None, where) for one in self._body.value(node.arguments[0])
            )
        elif effect := _effect(path, node, on):
            # A temporary file and a log are no data.
            names = f"{ir.render(node)} {self._body.definition.name}"
            if effect in ("external", "exit") or not (hints_at("cache", names) or hints_at("log", names)):
                yield acts.outside_change(effect, self._where(step, spelled(node.callee)))
        elif not isinstance(on.value, (Symbol, Builtin)) or on.origin == "store" or self._may_act(path, signs):
            if not name and (isinstance(on.value, Symbol) or written[:1].isupper()):
                name = ir.last_name(node.callee)
            if target.name or not name[:1].isupper() or self._language == "csharp":  # or else it is a constructor
                yield from self._library_call(on, name, node, step)

    def _may_act(self, path: str, signs: tuple[libraries.Sign, ...]) -> bool:
        is_harmless = libraries.is_builtin(path) and libraries.method_of(path, self._language).act != "external"
        return not signs and not is_harmless and libraries.role_of(path) == "other"

    def _library_call(self, on: Ref, name: str, node: ir.Call, step: Step) -> Iterator[Found]:
        method, outline = libraries.method_of(name, self._language), self._body.outline
        if found := self._annotated_sql(on, name, step):
            yield from found
        elif name == "save" and getattr(dict(node.keywords).get("commit"), "value", None) is False:
            return  # Django's way to make a row from a form
        elif not method.may_write:
            yield from self._call_without_write(on, name, method)
        elif method.act == "commits" and self._wraps_work:
            yield "commit at the end"
        elif not (on.is_new and (on.value is PLAIN or isinstance(on.value, Many | Written))):
            shape, fields = of_update(node) if method.act == "updates" else ("", "")
            place = spelled(node.callee.owner) if isinstance(node.callee, ir.Member) and step.tests else None
            if place and absence_test(outline, place, step.tests) is not None and self._set_up(step) == NEVER:
                return  # it fills what was just made
            if place and absence_test(outline, f"{place}[]", step.tests) is not None:
                shape = "fills"
            where = self._where(step, spelled(node.callee), shape, fields)
            yield from (Act(name, on, one, where) for one in self._first_argument(node, method) or [None])

    def _annotated_sql(self, on: Ref, name: str, step: Step) -> list[Finding]:
        """A repository's method with no body may carry its statement."""
        cls = class_of(on.value)
        declared = self._body.classes.declaration(cls, name) if cls else None
        if not declared or not declared.methods:
            return []
        texts = filter(sql.may_write, map(written_text, ir.walk(declared.methods[-1].annotations)))
        return [one for text in texts for one in acts.sql_changes(text, self._where(step, ""))]

    def _call_without_write(self, on: Ref, name: str, method: libraries.Method) -> Iterator[Act]:
        """It may yet be a method of the project's, or one of unknown effect."""
        body, nowhere = self._body, self._nowhere
        is_untyped = on.value is None and on.is_passed and len(on.path) <= 1 and not on.copied
        if is_untyped and body.classes.catalog.declares(name, body.file):
            yield Act(name, on, None, nowhere)
        elif method.act is None:
            is_attribute = self._language == "ruby" and on.origin == "store" and not name.endswith("!")
            yield from () if is_attribute else [Act(UNKNOWN_METHOD if name else CALL, on, None, nowhere)]

    def _first_argument(self, node: ir.Call, method: libraries.Method) -> Refs:
        first = node.arguments[0] if node.arguments else None
        if first is None:
            return ()
        if isinstance(first, ir.MapOf) and method.act == "saves":
            spread = [value for _, value in first.entries if isinstance(value, ir.Spread)]
            if rows := tuple(one for value in spread for one in self._body.value(value) if one.origin == "store"):
                return rows
        if method.act is None and libraries.MUTATORS.get(method.name) != "upserts":
            # Of what is put into a list, it only matters whether it is an object or the ID of one.
            return (Ref("unknown", None, ("id",)) if ir.last_name(first) == "id" else NEW,)
        return self._body.value(first)


def _given_to(node: ir.Call) -> Sequence[ir.Node]:
    return [*node.arguments, *(value for _, value in node.keywords)] if node.keywords else node.arguments


def _effect(path: str, node: ir.Call, on: Ref) -> libraries.Effect | None:
    if path.rpartition(".")[2] in SENDS_REQUEST or path == "open":
        parts = ir.walk(_given_to(node))
        texts = {one.value for one in parts if isinstance(one, ir.Constant) and isinstance(one.value, str)}
        if path == "open":
            return "file" if texts & {"w", "wb", "a", "ab", "w+"} else None
        return "external" if WITH_BODY & {text.upper() for text in texts} else None
    return libraries.effect_of(path) if on.origin in ("library", "unknown") or on.is_new else None


def _makes_singleton(body: Body) -> bool:
    """Whether it is a constructor that a metaclass of the project calls only on a condition."""
    cls = body.owner if body.definition.kind == "constructor" else None
    node = dict(cls.definition.keywords).get("metaclass") if cls else None
    maker = body.program.ev.evaluate(node, cls.scope) if cls and node else None
    calls = [one for one in maker.definition.methods if one.name == "__call__"] if isinstance(maker, Class) else []
    branches = (node for call in calls for node in ir.walk(call.body) if isinstance(node, ir.If))
    stored = (node.value for branch in branches for node in ir.walk([branch]) if isinstance(node, ir.Assign))
    return any("__call__" in ir.render(value) for value in stored if value)
