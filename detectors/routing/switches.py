"""Finds the conditions in a guard that depend on settings alone, such as `if (!config.authEnabled)`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from detectors.engine import ir
from detectors.engine.scope import Scope
from detectors.engine.values import NONE, Const, Either, Function, Model, Symbol, Unknown, Value
from detectors.routing import signs
from detectors.routing.guard_names import words
from detectors.routing.requests import is_request

# Matched against lower-case words joined by single spaces.
SETTING = re.compile(
    r"\b(env|environ|environment|getenv|settings?|conf|config|configuration|cfg|flags?|features?|mode"
    r"|(en|dis)abled?|debug|dev|development|prod|production|testing|demo|insecure|allow anonymous"
    r"|(no|skip|bypass) (auth\w*|login)|(auth\w*|login) (on|off))\b"
)
PER_REQUEST = re.compile(
    r"GET|POST|META|(?i:query|args|(get_?)?header|cookie|session|body|param|json|form|url|route|context)"
)
"""The members of a request that its caller sends, or that describe its route."""
CONVERSIONS = {"Boolean", "bool", "int", "Number", "String", "str"}
MAX_INDIRECTIONS = 3


@dataclass(frozen=True)
class Site:
    """Where a condition stands."""

    scope: Scope
    function: ir.FunctionDef
    facts: Collection[Value] = ()
    """What is known of the route, which may be called `config` too."""


def setting_in(node: ir.Node, site: Site, depth: int = MAX_INDIRECTIONS) -> str:
    """The setting that an expression reads, if it reads nothing else."""
    found = []
    for read in _reads(node):
        if not (setting := _setting(read, site, depth)):
            return ""
        found.append(setting)
    return found[0] if found else ""


def _reads(node: ir.Node) -> Iterator[ir.Node]:
    """Its variables, each with the members and calls that follow it."""
    match node:
        case ir.Constant():
            return
        case ir.Not(inner):
            parts = [inner]
        case ir.Binary(_, left, right):
            parts = [left, right]
        case ir.ListOf(items):
            parts = list(items)
        case ir.Call(ir.Name(name), arguments) if name in CONVERSIONS:
            parts = list(arguments)
        case _:
            yield node
            parts = list(node.arguments) if isinstance(node, ir.Call) else []
    for part in parts:
        yield from _reads(part)


def _setting(read: ir.Node, site: Site, depth: int) -> str:
    if _is_setting(read, site):
        return ir.render(read)
    sources = list(_sources(read, site)) if depth else []
    return setting_in(*sources[0], depth - 1) if len(sources) == 1 else ""


def _sources(read: ir.Node, site: Site) -> Iterator[tuple[ir.Node, Site]]:
    """What a local variable is set to, or what a function with no arguments returns."""
    match read:
        case ir.Name(name):
            for node in ir.walk(site.function.body):
                if isinstance(node, ir.Assign) and node.value and ir.names_along(node.target) == [name]:
                    yield node.value, site
        case ir.Call(ir.Name(name), []) if home := _home_of(name, site.scope):
            if isinstance(helper := home.variables[name].force(), Function):
                returns = (node for node in ir.walk(helper.definition.body) if isinstance(node, ir.Return))
                yield from ((node.value, Site(helper.scope, helper.definition)) for node in returns)


def _varies(name: str) -> bool:
    return PER_REQUEST.match(name) is not None or signs.is_credential(name)


def _home_of(name: str, scope: Scope) -> Scope | None:
    return next((outer for outer in scope.outwards() if name in outer.variables), None)


def _is_setting(read: ir.Node, site: Site) -> bool:
    first, *rest = names = ir.names_along(read)
    is_named_so = [SETTING.search(words(name)) is not None for name in names]
    home = _home_of(first, site.scope)
    if home is None:
        return any(is_named_so) and not signs.is_credential(first)
    root = home.variables[first]
    if isinstance(root, Symbol) and (is_request(root) or signs.holds_credentials(root)):
        # A request, or the `self` of a view, also leads to what all requests share.
        members = [*root.path.split("."), *rest]
        is_header = members[1:2] in (["get"], ["get()"])
        return any(is_named_so) and not is_header and not any(map(_varies, members))
    if isinstance(root, Model) and root.taints:
        return False
    if home.parent is None:
        return any(is_named_so) or (isinstance(read, ir.Name) and isinstance(root.force(), Const | Unknown | Either))
    if home.frame is not site.scope.frame or root is site.scope.this:
        return any(is_named_so)
    # Of a local variable, `settings.open` is a setting and `account.enabled` is not.
    return is_named_so[0] and root != NONE and root not in site.facts
