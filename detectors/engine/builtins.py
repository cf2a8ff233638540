"""The string, list and map functions that paths are built with, under the names that languages give them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from detectors.engine.call import Call
from detectors.engine.flow import elements, perhaps
from detectors.engine.text import concatenate, is_text, parts_of, string, strings
from detectors.engine.values import (
    NONE,
    Const,
    Function,
    Items,
    Model,
    Obj,
    Symbol,
    Text,
    Unknown,
    Value,
    either,
    equal,
    flatten,
    from_truth,
    options,
)

if TYPE_CHECKING:
    from detectors.engine.evaluator import Evaluator

MAX_LIST_LENGTH = 20_000
PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?[sdv@]|\{(\w*)(?:![rs])?(?::[^{}]*)?\}")

# Names are compared in lower case and without underscores.
SAME_VALUE = {"tostring", "tos", "tosym", "freeze", "valueof", "trim", "strip", "tolist", "toarray", "toa", "copy"}
CASE_CHANGES: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("tolowercase", "lower", "tolower", "lowercase", "lowercased", "downcase"), str.lower),
    **dict.fromkeys(("touppercase", "upper", "toupper", "uppercase", "uppercased", "upcase"), str.upper),
}
CONTAINS = {"includes", "contains", "has", "include?", "containskey"}


def contains(collection: Value, wanted: Value) -> bool | None:
    if isinstance(collection, Model):
        return collection.equals(wanted)
    if isinstance(collection, Items):
        answers = {equal(item, wanted) for item in collection.items}
        return True if True in answers else None if None in answers else False
    if isinstance(collection, Obj) and isinstance(wanted, Model) and wanted.truth() is False:
        return False  # a missing credential is no map's key
    if isinstance(collection, Obj) and isinstance(wanted, Const):
        return str(wanted.value) in collection.fields or (None if collection.open else False)
    if isinstance(collection, Const) and isinstance(wanted, Const):
        return str(wanted.value) in str(collection.value)
    return None


def fill(template: Value, positional: list[Value], named: dict[str, Value]) -> Value:
    """`format` in its percent and brace styles. A placeholder with no value stays as it is."""
    remaining = iter(positional)
    pieces: list[Value | str] = []
    for part in parts_of(options(template)[0]):
        if not isinstance(part, str):
            pieces.append(part)
            continue
        end = 0
        for found in PLACEHOLDER.finditer(part):
            key = found[1] or found[2]
            numbered = {str(position): value for position, value in enumerate(positional)}
            value = (numbered | named).get(key) if key else next(remaining, None)
            pieces += [part[end : found.start()], value or found[0]]
            end = found.end()
        pieces.append(part[end:])
    return concatenate(pieces)


def join(items: list[Value], separator: Value | str) -> Value:
    return concatenate([piece for item in items for piece in (separator, item)][1:])


def join_paths(segments: list[Value]) -> Value:
    return map_text(join(segments, "/"), lambda text: re.sub(r"(?<!:)/{2,}", "/", text))


def map_text(value: Value, change: Callable[[str], str]) -> Value:
    """Changes the literal stretches of a string."""
    return either(
        concatenate(change(part) if isinstance(part, str) else part for part in parts_of(option))
        for option in options(value)
    )


def call_method(ev: Evaluator, receiver: Value, call: Call) -> Value | None:
    """The result of a standard method, or None if this is not one."""
    method = call.name.lower().replace("_", "")
    if method in SAME_VALUE and not call.held:
        return receiver
    if isinstance(receiver, Function):
        return _function_method(ev, receiver, method, call)
    if method == "then" and call.held and not isinstance(receiver, Unknown):
        return ev.call(call.arguments[0], [receiver], at=call)
    if method in ("catch", "finally") and not isinstance(receiver, Unknown):
        return receiver
    if method in CONTAINS and call.held and not isinstance(receiver, Unknown):
        return from_truth(contains(receiver, call.arguments[0]))
    if isinstance(receiver, Items):
        return _list_method(receiver, method, call) or _list_callback(ev, receiver, method, call)
    if isinstance(receiver, Obj) and not receiver.cls:
        return _map_method(ev, receiver, method, call)
    if isinstance(receiver, Text | Const) and is_text(receiver):
        return _text_method(receiver, method, call) or _text_edit(receiver, method, call)
    return None


def _function_method(ev: Evaluator, function: Function, method: str, call: Call) -> Value | None:
    if method == "bind":
        return replace(function, this=call.argument(0) or function.this)
    if method == "invoke" or (method == "call" and function.scope.module.language.implicit_this):
        return ev.call(function, call.held, at=call)
    if method in ("call", "apply"):
        arguments = call.held[1:] if method == "call" else elements(call.argument(1) or NONE)
        return ev.call(replace(function, this=call.argument(0) or function.this), arguments, at=call)
    return None


def _text_method(text: Value, method: str, call: Call) -> Value | None:
    first = call.argument(0)
    if method in CASE_CHANGES:
        return map_text(text, CASE_CHANGES[method])
    if method in ("format", "formatted"):
        return fill(text, call.arguments, call.keywords)
    if method in ("concat", "appending", "plus"):
        return concatenate([text, *call.arguments])
    if method == "join" and isinstance(first, Items):
        return join(first.items, text)
    whole, wanted = string(text), string(first)
    if method == "startswith" and whole is not None and isinstance(first, Items):
        starts = strings(first)
        return Const(whole.startswith(tuple(starts))) if len(starts) == len(first.held) else None
    if method in ("startswith", "hasprefix", "endswith", "hassuffix") and wanted:
        at_start = method in ("startswith", "hasprefix")
        edge = parts_of(text)[0 if at_start else -1]
        if isinstance(edge, str) and (whole is not None or len(edge) >= len(wanted)):
            return Const(edge.startswith(wanted) if at_start else edge.endswith(wanted))
    if method == "indexof" and wanted and (whole := string(text)) is not None:
        return Const(whole.find(wanted))
    return _split(text, wanted) if method == "split" and wanted else None


def _split(text: Value, separator: str) -> Items:
    """Holes are taken not to hold the separator."""
    pieces: list[list[Value | str]] = [[]]
    for part in parts_of(text):
        first, *rest = part.split(separator) if isinstance(part, str) else [part]
        pieces[-1].append(first)
        pieces += [[piece] for piece in rest]
    return Items([concatenate(piece) for piece in pieces])


def _text_edit(text: Value, method: str, call: Call) -> Value | None:
    old, parts = string(call.argument(0)), list(parts_of(text))
    if method in ("replace", "replaceall", "replacefirst", "replacingoccurrences", "gsub", "sub"):
        return _replaced(parts, old, call.argument(1, "with") or Unknown()) if old else _without_suffix(text, call)
    if method in ("lstrip", "strip", "trimstart", "removeprefix") and isinstance(parts[0], str):
        parts[0] = parts[0].removeprefix(old or "")
    if method in ("rstrip", "strip", "trimend", "removesuffix", "chomp") and isinstance(parts[-1], str):
        parts[-1] = parts[-1].removesuffix(old or "")
    if method.endswith(("strip", "trimstart", "trimend", "removeprefix", "removesuffix", "chomp")):
        return concatenate(parts)
    bounds = [one.value for one in call.arguments if isinstance(one, Const) and isinstance(one.value, int)]
    if method in ("slice", "substring") and bounds and len(bounds) == len(call.held) and (whole := string(text)):
        return Const(whole[bounds[0] : bounds[1] if bounds[1:] else None])
    return None


def _without_suffix(text: Value, call: Call) -> Value:
    """A regular expression is never run. It nearly always drops a file's suffix, or tidies slashes as paths do."""
    pattern = call.argument(0)
    source = string(pattern.call.argument(0)) if isinstance(pattern, Unknown) and pattern.call else None
    is_suffix = source is not None and source.startswith(r"\.") and source.endswith("$")
    return map_text(text, lambda part: re.sub(r"\.\w+$", "", part)) if is_suffix else text


def _replaced(parts: list[str | Value], old: str, new: Value) -> Value:
    return concatenate(
        join([Const(piece) for piece in part.split(old)], new) if isinstance(part, str) else part for part in parts
    )


def _list_method(items: Items, method: str, call: Call) -> Value | None:
    if method in ("push", "append", "add", "extend", "addall", "unshift", "insert"):
        added = call.held[-1:] if method == "insert" else call.held
        if method in ("extend", "addall"):
            added = [item for value in call.arguments for item in elements(value)]
        if call.scope.frame.open_branches and not call.context.watcher:
            added = [perhaps(item) for item in added]
        position = 0 if method in ("unshift", "insert") else len(items.held)
        items.held[position:position] = added[: MAX_LIST_LENGTH - len(items.held)]
        return NONE
    if method in ("concat", "flat", "flatten"):
        return Items(list(flatten([items, *call.arguments]))[:MAX_LIST_LENGTH])
    if method in ("join", "joined", "jointostring"):
        return join(items.items, call.argument(0, "separator") or ",")
    if method in ("pop", "shift") and items.held:
        return items.held.pop(-1 if method == "pop" else 0)
    if method == "slice":
        bounds = [
            one.value if isinstance(one, Const) and isinstance(one.value, int) else None for one in call.arguments
        ]
        return Items(items.held[slice(*[*bounds, None, None][:2])])
    if method == "keys":
        return Items([Const(position) for position in range(len(items.held))])
    if method in ("indexof", "index") and call.held:
        wanted = call.arguments[0].among(items.items)
        answers = [equal(item, wanted) for item in items.items]
        return Const(answers.index(True)) if True in answers else Unknown() if None in answers else Const(-1)
    return items if method in ("sort", "sorted", "reverse", "values", "stream") else None


def _list_callback(ev: Evaluator, items: Items, method: str, call: Call) -> Value | None:
    callback = call.argument(-1)
    if method not in ("foreach", "each", "map", "flatmap", "filter", "where", "some", "any", "every") or not callback:
        return None
    given = items.items
    results = [ev.call(callback, [item, Const(position)], at=call) for position, item in enumerate(given)]
    if method in ("filter", "where"):
        return Items([item for item, kept in zip(given, results, strict=True) if kept.truth() is not False])
    if method in ("some", "any", "every"):
        answers, decisive = {result.truth() for result in results}, method != "every"
        return from_truth(decisive if decisive in answers else None if None in answers else not decisive)
    return Items(list(flatten(results)) if method == "flatmap" else results)


def _map_method(ev: Evaluator, mapping: Obj, method: str, call: Call) -> Value | None:
    wanted = call.argument(0)
    if method == "get" and isinstance(wanted, Model) and wanted.taints:
        return wanted
    key = string(wanted.among([Const(name) for name in mapping.fields]) if isinstance(wanted, Model) else wanted)
    if method in ("get", "pop", "fetch") and key is not None:
        return mapping.get(key) or call.argument(1) or (Unknown(key) if mapping.open else NONE)
    if method in ("set", "put", "setdefault") and key is not None:
        if method != "setdefault" or key not in mapping.fields:
            ev.store(mapping.fields, key, call.argument(1) or NONE)
        return mapping.get(key)
    if method in ("update", "addall", "putall", "merge"):
        return merge([mapping, *call.arguments, Obj(call.held_keywords)])
    return view(mapping, method)


def view(mapping: Value, method: str) -> Value | None:
    """A map's keys, values or entries."""
    if not isinstance(mapping, Obj):
        return None
    if method == "keys":
        return Items([Const(name) for name in mapping.fields])
    if method in ("items", "entries"):
        return Items([Items([Const(name), value]) for name, value in mapping.fields.items()])
    return Items(list(mapping.fields.values())) if method == "values" else None


def merge(maps: list[Value]) -> Value:
    """Copies the fields of the others into the first."""
    target, *sources = maps
    if isinstance(target, Obj | Function):
        for source in flatten(sources):
            if isinstance(source, Obj):
                target.fields.update(source.fields)
            elif isinstance(source, Symbol) and source.path.startswith("window."):
                # Settings that the page is served with replace their defaults.
                target.fields.update({name: Unknown(name) for name in target.fields})
            if isinstance(target, Obj):
                target.unknown_spreads += source.unknown_spreads if isinstance(source, Obj) else (source,)
                target.open |= not isinstance(source, Obj | Const) or (isinstance(source, Obj) and source.open)
    return target
