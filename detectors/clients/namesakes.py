"""Takes a call on an object that cannot be traced, such as an injected one, for a call of a wrapper of that name."""

from collections import defaultdict

from detectors.clients.urls import url_parts
from detectors.clients.usages import COMMON_NAMES, name_of
from detectors.engine.call import Call
from detectors.engine.members import shortest_taking
from detectors.engine.reading import class_of, flatten, unwrap
from detectors.engine.text import is_text
from detectors.engine.values import Function, Obj, Symbol, Unknown, Value

MIN_TELLING_LENGTH = 3


class Namesakes:
    def __init__(self) -> None:
        self._wrappers: dict[str, list[Function]] = defaultdict(list)

    def add(self, wrapper: Function) -> None:
        known = self._wrappers[name_of(wrapper).lstrip("$")]
        if all(one.definition is not wrapper.definition for one in known):
            known.append(wrapper)

    def global_function(self, call: Call) -> Function | None:
        """Plain scripts share their functions without imports."""
        return next((one for one in self._wrappers.get(call.symbol, ()) if not one.owner), None)

    def method(self, call: Call, *, may_be_route: bool) -> Function | None:
        """`may_be_route` if the call may be a server's `app.get(path, handler)`."""
        labels = set(call.held_keywords)
        fitting = [
            one for one in self._wrappers.get(call.name.lstrip("$"), ()) if shortest_taking([one.definition], labels)
        ]
        if related := next((one for one in fitting if _is_related(call.receiver, one)), None):
            return related
        if not fitting or (may_be_route and call.name in COMMON_NAMES and any(map(unwrap, call.arguments))):
            return None
        given = list(flatten([*call.arguments, *call.keywords.values()][:2]))
        is_distinctive = bool(labels) or call.name not in COMMON_NAMES
        return fitting[0] if any(map(_names_request if is_distinctive else _is_path, given)) else None


def _is_related(receiver: Value | None, wrapper: Function) -> bool:
    """Whether the object has an interface of the wrapper's class, or is named after that class."""
    if receiver is None or wrapper.owner is None:
        return False
    declared = class_of(receiver.type if isinstance(receiver, Unknown) else receiver)
    if declared:
        return declared in wrapper.owner.lineage()
    name = receiver.name.strip("_$").lower()
    return len(name) >= MIN_TELLING_LENGTH and name in wrapper.owner.name.lower()


def _is_path(value: Value) -> bool:
    start = url_parts(value)[0]
    return isinstance(start, str) and "/" in start


def _names_request(value: Value) -> bool:
    """A path, an object that describes a request, or Swift's shorthand for one."""
    is_shorthand = isinstance(value, Symbol) and value.path.startswith(".")
    return is_text(value) or isinstance(value, Obj) or is_shorthand or _is_path(value)
