"""Finds the conditions in a guard that depend on settings alone, such as `if (!config.authEnabled)`."""

import re
from collections.abc import Collection, Iterator

from detectors.engine import ir
from detectors.engine.scope import Scope
from detectors.engine.values import NONE, Const, Either, Model, Unknown, Value
from detectors.routing import signs
from detectors.routing.guard_names import words
from detectors.routing.requests import is_request

# Matched against lower-case words joined by single spaces.
SETTING = re.compile(
    r"\b(env|environ|environment|getenv|settings?|conf|config|configuration|cfg|flags?|features?|mode"
    r"|(en|dis)abled?|debug|dev|development|prod|production|testing|demo)\b"
)
APPLICATION = {"app", "server"}
"""The members of a request that lead to what all requests share."""


def setting_in(part: ir.Node, scope: Scope, facts: Collection[Value]) -> str:
    """The setting that it reads, if it reads nothing else. `facts` are of the route, and may be called `config` too."""
    reads = list(_reads(part))
    return ir.render(reads[0]) if reads and all(_is_setting(read, scope, facts) for read in reads) else ""


def _reads(node: ir.Node) -> Iterator[ir.Node]:
    """Its variables, each with the members and calls that follow it."""
    match node:
        case ir.Constant():
            pass
        case ir.Binary(_, left, right):
            yield from _reads(left)
            yield from _reads(right)
        case ir.ListOf(given) | ir.Call(ir.Name("Boolean" | "bool" | "int" | "Number" | "String" | "str"), given):
            for one in given:
                yield from _reads(one)
        case ir.Call(_, given):
            yield node
            for one in given:
                yield from _reads(one)
        case _:
            yield node


def _is_setting(read: ir.Node, scope: Scope, facts: Collection[Value]) -> bool:
    first, *rest = names = ir.names_along(read)
    is_named_so = [SETTING.search(words(name)) is not None for name in names]
    home = next((outer for outer in scope.outwards() if first in outer.variables), None)
    if home is None:
        return any(is_named_so) and not signs.is_credential(first)
    root = home.variables[first]
    if is_request(root) or (isinstance(root, Unknown) and signs.holds_credentials(root)):
        return any(is_named_so) and not APPLICATION.isdisjoint(rest)
    if isinstance(root, Model) and root.taints:
        return False
    if home.parent is None:
        return any(is_named_so) or (isinstance(read, ir.Name) and isinstance(root.force(), Const | Unknown | Either))
    if home.frame is not scope.frame or root is scope.this:
        return any(is_named_so)
    # Of a local variable, `settings.open` is a setting and `account.enabled` is not.
    return is_named_so[0] and root != NONE and root not in facts
