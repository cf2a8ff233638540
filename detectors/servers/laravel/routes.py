"""Turns declarations into routes."""

import re
from collections.abc import Iterator

from detectors.engine.builtins import join, map_text
from detectors.engine.text import string
from detectors.engine.values import Const, Value, field_of
from detectors.routing import resources
from detectors.routing.routers import Route
from detectors.servers.laravel.controllers import Controllers
from detectors.servers.laravel.declarations import Declaration, Named
from detectors.servers.laravel.middleware import GLOBAL, Kernel
from detectors.servers.laravel.registrar import RESOURCES

ACTIONS = resources.actions("index create store edit show update destroy")
# `{post:slug}` names the column to look the model up by.
BINDING_COLUMN = re.compile(r"(?<=\w):\w+(?=\??\})")


def routes_of(declaration: Declaration, controllers: Controllers, kernel: Kernel) -> Iterator[Route]:
    lineage, call = declaration.attributes.lineage(), declaration.call
    controller, method = controllers.target(declaration.action, declaration.attributes, call.scope.module.file)
    parts = (
        _resource(declaration) if declaration.kind in RESOURCES else [(declaration.methods, declaration.path, method)]
    )
    for methods, path, action in parts:
        whole = join([*(one.prefix for one in lineage if one.prefix != Const("")), path], "/")
        rules = {name: rule for one in lineage for name, rule in one.rules.items()}
        used = [Named(Const(GLOBAL), call.place, {}), *(each for one in lineage for each in one.middleware)]
        excluded = [each for one in lineage for each in one.excluded]
        yield Route(
            methods,
            resources.with_rules(map_text(whole, lambda text: BINDING_COLUMN.sub("", text)), rules),
            call.place_of(declaration.path),
            controllers.handler(controller, action),
            kernel.stack(
                _for(action, used + controllers.middleware(controller)), _for(action, excluded, in_doubt=True)
            ),
        )


def _for(action: str, middleware: list[Named], *, in_doubt: bool = False) -> list[Named]:
    return [one for one in middleware if resources.applies(action, one.options, in_doubt=in_doubt)]


def _resource(declaration: Declaration) -> Iterator[tuple[list[str], Value, str]]:
    options, name = declaration.attributes.options, string(declaration.path)
    if name is None:
        yield [], declaration.path, ""
        return
    prefix, _, dotted = name.rpartition("/")
    *parents, last = dotted.split(".")

    def parameter(segment: str) -> str:
        given = options.get(f"parameter {segment}") or field_of(options.get("parameters"), segment)
        return "{" + (string(given) or resources.singular(segment.replace("-", "_"))) + "}"

    collection = "/".join([prefix, *(f"{parent}/{parameter(parent)}" for parent in parents), last])
    member = f"{f'{prefix}/{last}' if 'shallow' in options else collection}/{parameter(last)}"
    offered = ACTIONS
    if declaration.kind.lower().endswith("singleton"):
        extra = ["create", "store", "destroy"] if "creatable" in options else ["destroy"] * ("destroyable" in options)
        offered, member = [one for one in ACTIONS if one.name in ("show", "edit", "update", *extra)], collection
    for action in resources.chosen(offered, options, forms=not declaration.kind.startswith("api")):
        yield list(action.methods), Const(f"{member if action.on_member else collection}/{action.page}"), action.name
