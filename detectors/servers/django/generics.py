"""The input that REST framework's generic views take."""

import re

from detectors.engine.declarations import source_of
from detectors.engine.evaluator import Evaluator
from detectors.engine.text import strings
from detectors.engine.values import Class, Function, Obj, Value, options
from detectors.framework import Scan
from detectors.model import JSON, MULTIPART, Body, Endpoint, Parameter
from detectors.routing.inputs import add_parameter
from detectors.schemas.shapes import is_file, object_schema
from detectors.servers.django import library
from detectors.servers.python.views import base_names

DEFERS_TO_GENERIC = re.compile(rb"super\(.*\)\.|self\.(create|update|partial_update)\(")
LISTING_HOOKS = ("get_queryset", "filter_queryset")
WRITING_HOOKS = {
    "POST": ("perform_create",),
    "PUT": ("perform_update",),
    "PATCH": ("perform_update",),
    "DELETE": ("perform_destroy",),
}


def serializer_of(ev: Evaluator, view: Obj) -> Class | None:
    chooser = ev.find(view, "get_serializer_class")
    chosen = options(ev.call(chooser, [])) if isinstance(chooser, Function) else ()
    return next((one for one in [*chosen, ev.find(view, "serializer_class")] if isinstance(one, Class)), None)


def describe_action(scan: Scan, endpoint: Endpoint, view: Obj, action: str, handler: Value | None) -> None:
    assert view.cls is not None
    if not _is_generic(handler):
        return
    schema = scan.schemas.of(view.get("get_serializer"))
    flat = scan.schemas.resolved(schema)
    fields, bases = flat.get("properties"), base_names(view.cls)
    if fields and library.BODIES.keys().isdisjoint(bases):
        has_file = any(is_file(fields[name]) for name in flat.get("required", ()))
        endpoint.body = Body(
            schema=object_schema(fields, []) if endpoint.method == "PATCH" else schema,
            media_type=MULTIPART if has_file else JSON,
        )
    library.describe(bases, endpoint)
    if _is_listing(view, action):
        for name in _filters(scan.ev, view):
            add_parameter(endpoint, Parameter(name=name, location="query", schema={"type": "string"}))


def hooks_of(ev: Evaluator, view: Obj, method: str, action: str, handler: Value | None) -> list[Value]:
    """The project's methods that a generic handler calls."""
    names = LISTING_HOOKS if _is_listing(view, action) else WRITING_HOOKS.get(method, ())
    return list(filter(None, (ev.find(view, name) for name in names))) if _is_generic(handler) else []


def _is_generic(handler: Value | None) -> bool:
    return not isinstance(handler, Function) or bool(DEFERS_TO_GENERIC.search(source_of(handler)))


def _is_listing(view: Obj, action: str) -> bool:
    bases = base_names(view.cls) if view.cls else ()
    return action == "list" or (action == "get" and any(base.startswith("List") for base in bases))


def _filters(ev: Evaluator, view: Obj) -> list[str]:
    declared = ev.find(view, "filterset_fields")
    names = list(declared.fields) if isinstance(declared, Obj) else strings(declared)
    names += [name for name in ("search", "ordering") if ev.find(view, f"{name}_fields")]
    return [name for name in names if name != "__all__"]
