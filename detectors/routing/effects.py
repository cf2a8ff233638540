"""Tells by its name whether a call changes something outside the handler."""

import re

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.declarations import source_of
from detectors.engine.scope import Module
from detectors.engine.values import Class, Function, Obj, Symbol, Unknown, Value

EFFECT = re.compile(
    r"(?i:delete|del|destroy|remove|update|upsert|insert|create|save|purge|truncate|revoke|reset|log_?out|sign_?out"
    r"|send_?e?mail|send_?sms|send_?notification|enqueue|commit|force_?delete|deliver_(now|later)|perform_(later|async)"
    r"|persist"
    r"|execute(update|delete)|(find(one|byid)and)(update|delete|remove))(?![a-z])"
)
CHANGES_OWNER = re.compile(r"(?:consume|redeem|spend|approve|archive|mark(?!_safe|$))(?![a-z])")
"""The methods by which a model changes itself, as in `voucher.redeem()`."""
SIGNS_OUT = re.compile(r"(?i)(log|sign)_?out")
INSERTS = re.compile(rb"(?i)(?:\.|::|->)(?:\w*create|insert|add|save|persist)")
WRITES = re.compile(rb"\.(?:commit|save|destroy|update(?:One|Many)?|delete(?:One|Many)?)\(")
COLLECTION_NAME = re.compile(
    r"(?i)\w*(data|results?|kwargs|args|options|filters?|payload|values|dict|map|_set|extra|info|meta|seen|ids|keys)"
)
HARMLESS = re.compile(
    r"(?i)hash|limiter|hmac|cipher|stream|client|logger|log\b|url|params|header|listener|cache|cookie|error|exception|response"
    r"|query_?builder|element|context(?!\.(save|remove|update))|(form|result|node|prefix|suffix|scope)$"
    r"|create_?(access|refresh|jwt|instance)|provider|\b(Object|Date|Buffer|axios|crypto)\."
)


def may_write(function: Value) -> bool:
    """Whether its own text shows a write to a database, whatever it is called."""
    return isinstance(function, Function) and WRITES.search(source_of(function)) is not None


def effect_of(call: Call) -> str | None:
    """Such as `db.delete` or `send_mail`."""
    is_named_so = EFFECT.match(call.name) or (isinstance(call.receiver, Unknown) and CHANGES_OWNER.match(call.name))
    if not is_named_so or not isinstance(call.receiver, Unknown | Obj | Class | Module | None):
        return None
    # A helper that finds out who is calling signs them out if their session has gone stale.
    is_aside = len(call.context.stack) > 1 and SIGNS_OUT.match(call.name)
    if is_aside or _is_factory(call) or _is_collection(call):
        return None
    names = re.sub(r"\(.*\)|\[.*\]", "", ir.render(call.node.callee)).split(".")
    label = ".".join(names[-2:])
    return None if HARMLESS.search(label) else label


def _is_factory(call: Call) -> bool:
    """Such as `createLogger()`, or a `Summary.create()` that is seen to write nothing."""
    if not call.name.lower().startswith("create"):
        return False
    if isinstance(call.receiver, Class) and isinstance(call.callee, Function):
        return not may_write(call.callee) and not INSERTS.search(source_of(call.callee))
    return isinstance(call.receiver, Module | None)


def _is_collection(call: Call) -> bool:
    """Whether the call only changes a map or a set that the handler has made."""
    receiver = call.receiver
    if isinstance(receiver, Obj):
        return receiver.cls is None and not isinstance(call.callee, Function)
    if isinstance(receiver, Symbol) and receiver.path in ("dict()", "set()", "Map()", "Set()"):
        return True
    target = call.node.callee
    name = target.owner.name if isinstance(target, ir.Member) and isinstance(target.owner, ir.Name) else ""
    return call.name in ("update", "remove", "delete") and COLLECTION_NAME.fullmatch(name) is not None
