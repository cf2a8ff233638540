"""Tells whether a POST only adds something, or also changes an object that exists already."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal

from detectors.engine import ir
from detectors.engine.call import Context
from detectors.engine.evaluator import Evaluator
from detectors.engine.values import Function, Value
from detectors.languages.go import Go
from detectors.routing.effects import CHANGES_OWNER
from detectors.routing.guard_names import words
from detectors.routing.stores import BOOKKEEPING, MUTATORS, Body, spelled

MAX_HELPER_DEPTH = 3
ADDS = re.compile(r"push|unshift|append|set|add|insert(_?one)?|create|save", re.IGNORECASE)
ALTERS = re.compile(
    r"(update|increment|decrement)(One|Many|_one|_many)?|find\w+AndUpdate|(Update|Increment|Decrement)\w*"
)
ALTERING_SQL = re.compile(r"\s*UPDATE\s+\S+\s+SET\s+(\S+)", re.IGNORECASE)
LOOKS_UP = re.compile(r"[fF]ind\w*|get|Get[A-Z]\w*|get\w*(_or_404|ById|_by_id)|[fF]irst\w*|one|scalar\w*|\w+ByI[dD]")
FILLS_ITS_ARGUMENT = frozenset({"First", "Take", "Find"})
NUMBERING = re.compile(r"(?<!by )\b(id|no|number|seq|sequence|next|last)s?\b")
CHANGES_NO_DATA = re.compile(
    r"(?i:get|find|list|is|has|can|new|parse|decode|bind|should|valid\w*|check|read|write|respond|render|json|log|error"
    r"|string|send)(?![a-z])"
)
"""Helpers with such names are not read, which spares most files."""


def storing_of(ev: Evaluator, handler: Function) -> Literal["unknown", "adds", "alters"]:
    with ev.guarded(Context(), handler.scope.module.file, handler.definition.line):
        body = _Storing(ev, handler)
        return "alters" if body.alters({handler.definition}) else "adds" if body.adds() else "unknown"
    return "unknown"


class _Storing(Body):
    def __init__(self, ev: Evaluator, function: Function, existing: Collection[str] = ()) -> None:
        """`existing` names the parameters that are given an existing object, and `this` if it is called on one."""
        super().__init__(ev, function)
        self._existing = existing

    def alters(self, seen: set[ir.FunctionDef], depth: int = 0) -> bool:
        """Whether it changes an object that exists already, in memory or in a database."""
        if any(self._is_alteration(node) for node in self._nodes):
            return True
        calls = [node for node in self._nodes if isinstance(node, ir.Call)] if depth < MAX_HELPER_DEPTH else []
        for call in calls:
            for helper in self._helpers(call):
                existing = self._existing_in(call, helper)
                if existing or helper.definition not in seen:
                    seen.add(helper.definition)
                    if _Storing(self._ev, helper, existing).alters(seen, depth + 1):
                        return True
        return False

    def adds(self) -> bool:
        """Whether it stores something by itself. What a service does is out of sight."""
        for node in self._nodes:
            match node:
                case ir.Assign(ir.Index(owner)) if self._is_stored(owner):
                    return True
                case ir.Call(ir.Member(owner, name)) if ADDS.fullmatch(name):
                    is_local = isinstance(owner, ir.Name) and owner.name in self._locals and name in MUTATORS - {"add"}
                    if not is_local and not re.search("(?i)service|^res", spelled(owner)):
                        return True
                case ir.Call(ir.Name(name)) if ADDS.fullmatch(name):
                    return True
        return False

    def _helpers(self, call: ir.Call) -> list[Function]:
        """What the call may reach. Go's stores are followed; elsewhere, only a function that is given an object."""
        name, language = ir.last_name(call), self._function.scope.module.language
        if name.startswith("$") or CHANGES_NO_DATA.match(name) or BOOKKEEPING.search(words(name)):
            return []
        if not isinstance(language, Go):
            is_given_one = isinstance(call.callee, ir.Name) and any(map(self._is_fetched, call.arguments))
            helper = self._helper(call.callee) if is_given_one else None
            return [helper] if isinstance(helper, Function) else []
        if isinstance(helper := self._outer_value(call.callee), Function):
            return [helper]
        # The type of a variable is not known here, and a field's may be an interface.
        if isinstance(call.callee, ir.Member) and (self._exists(call.callee.owner) or self._is_own(call.callee.owner)):
            return language.methods_in_package(name, self._function.scope.module)
        return []

    def _helper(self, callee: ir.Node) -> Value | None:
        is_go = isinstance(self._function.scope.module.language, Go)
        is_followed = is_go and not CHANGES_NO_DATA.match(ir.last_name(callee))
        return self._outer_value(callee) if is_followed else super()._helper(callee)

    def _is_own(self, node: ir.Node) -> bool:
        """Whether it is a field of the receiver."""
        return isinstance(node, ir.Member) and self._holds_this(spelled(node.owner))

    def _existing_in(self, call: ir.Call, helper: Function) -> list[str]:
        given = zip(helper.definition.parameters, call.arguments, strict=False)
        names = [parameter.name for parameter, argument in given if self._exists(argument)]
        owner = call.callee.owner if isinstance(call.callee, ir.Member) else None
        return [*names, "this"] if isinstance(owner, ir.Name) and self._exists(owner) else names

    def _exists(self, node: ir.Node) -> bool:
        """Whether a variable or an item holds an object that was there before the request."""
        is_local = isinstance(node, ir.Name) and node.name in self._locals
        return (is_local or isinstance(node, ir.Index)) and (self._is_fetched(node) or self._is_stored(node))

    def _is_alteration(self, node: ir.Node) -> bool:
        match node:
            case ir.Assign(ir.Member(), ir.Constant("")) if self._function.scope.module.file.language == "go":
                return False  # a secret is blanked before it is sent
            case ir.Assign(ir.Member(owner) | ir.Index(owner, ir.Constant()) as target, value):
                name = words(spelled(target))
                if BOOKKEEPING.search(name) or isinstance(value, ir.ListOf):
                    return False
                return self._is_fetched(owner) or (not NUMBERING.search(name) and self._is_stored(owner))
            case ir.Assign(ir.Index(owner), ir.Binary("+" | "-") | ir.Opaque(""), declares=False):
                name = words(spelled(owner))  # as in `stock[item] -= 1`
                return not BOOKKEEPING.search(name) and not NUMBERING.search(name) and self._is_stored(owner)
            case ir.Call(ir.Member(owner, name)) if ALTERS.fullmatch(name):
                is_model = isinstance(owner, ir.Member) or spelled(owner).istitle() or spelled(owner) == "filter"
                is_aside = BOOKKEEPING.search(words(f"{spelled(owner)}.{name}"))
                return not is_aside and (is_model or name[0].isupper() or self._is_fetched(owner))
            case ir.Call(ir.Member(owner, name)) if CHANGES_OWNER.match(name):
                return not BOOKKEEPING.search(words(spelled(owner)))
            case ir.Call(_, arguments):
                texts = [one.value for one in arguments if isinstance(one, ir.Constant) and isinstance(one.value, str)]
                return any(
                    not BOOKKEEPING.search(words(sql[1])) for sql in filter(None, map(ALTERING_SQL.match, texts))
                )
        return False

    def _is_fetched(self, node: ir.Node) -> bool:
        """Whether it is the result of a look-up, or a variable that never holds anything else."""
        if not isinstance(node, ir.Name):
            return _is_lookup(node)
        if node.name in self._existing or ("this" in self._existing and self._holds_this(node.name)):
            return True
        values: list[ir.Node] = []
        for one in self._nodes:
            match one:
                case ir.Call(ir.Member(_, name), [ir.Assign(ir.Name(node.name)), *_]) if name in FILLS_ITS_ARGUMENT:
                    return True  # as in `db.First(&note, id)`
                case ir.Assign(ir.ListOf([ir.Name(node.name), *_]), ir.Call(ir.Name("$unpack"), [value, *_])):
                    values.append(value)
                case ir.Assign(ir.Name(node.name), value) if value and ir.last_name(value) not in ("$address", "$nil"):
                    values.append(value)
        return bool(values) and all(map(_is_lookup, values))


def _is_lookup(node: ir.Node) -> bool:
    if isinstance(node, ir.Binary):
        return _is_lookup(node.left)
    is_input = isinstance(node, ir.Call) and re.search("(?i)request|body|json|payload", spelled(node.callee))
    return isinstance(node, ir.Call) and not is_input and LOOKS_UP.fullmatch(ir.last_name(node)) is not None
