"""The stages of a scan, from a project's files to its inventory."""

import gc
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from detectors import fallback
from detectors.behavior.endpoints import ServedRoutes, describe_behavior
from detectors.clients.listing import list_client_calls
from detectors.engine.call import Budget, Context
from detectors.framework import Framework, Scan
from detectors.misses import find_misses
from detectors.model import Inventory
from detectors.oauth import add_oauth
from detectors.project import Project, SourceFile
from detectors.registry import FRAMEWORKS, LANGUAGES
from detectors.routing.resolve import Resolver
from detectors.templates import add_inline_scripts

# Imports, calls and fluent chains are all followed by recursion.
RECURSION_LIMIT = 10_000
OBJECTS_BETWEEN_COLLECTIONS = 2_000_000
NEVER = 10**9
STACK_SLOTS = 2**17


def take_inventory(project: Project) -> Inventory:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    with _young_garbage_only():
        return _run_stages(project)


def _run_stages(project: Project) -> Inventory:
    add_inline_scripts(project)
    state = Scan(project)
    _start_languages(state)
    _start_frameworks(state)
    _run_wanted_files(state)
    _finish_frameworks(state)
    return _list_endpoints(state)


# CPython keeps frames in 16 KB blocks, and maps or unmaps one whenever recursion crosses a block's end. For a frame
# of 1 MB it maps 2 MB, and the spare half then holds all the frames of a scan.
_run_stages.__code__ = _run_stages.__code__.replace(co_stacksize=STACK_SLOTS)


@contextmanager
def _young_garbage_only() -> Iterator[None]:
    """What outlives one handler's run lives until the scan ends, so looking at it again only costs time."""
    thresholds, was_enabled = gc.get_threshold(), gc.isenabled()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS, NEVER, NEVER)
    gc.enable()
    try:
        yield
    finally:
        if not was_enabled:
            gc.disable()
        gc.set_threshold(*thresholds)


def _start_languages(state: Scan) -> None:
    by_language = defaultdict(list)
    for file in state.project.files.values():
        by_language[file.language].append(file)
    for name in sorted(by_language.keys() & LANGUAGES.keys()):
        reference, _ = LANGUAGES[name]
        language = resolve_name(f"detectors.{reference}")(state.ev, by_language[name])
        state.languages[name] = state.ev.languages[name] = language


def _start_frameworks(state: Scan) -> None:
    for name, reference in FRAMEWORKS:
        if language := state.languages.get(name):
            kind: type[Framework] = resolve_name(f"detectors.{reference}")
            if kind.is_used(language):
                state.add(kind(state, language))


def _run_wanted_files(state: Scan) -> None:
    """Those nearest the top go first, since they load the others with the arguments that these need."""
    wanted: dict[SourceFile, list[Framework]] = defaultdict(list)
    for framework in state.frameworks:
        for file in filter(framework.wants, framework.language.files):
            if framework.trigger:
                file.triggers.append(framework.trigger)
            wanted[file].append(framework)
    for file in sorted(wanted, key=lambda file: (file.path.count("/"), file.path)):
        module = state.ev.load(file)
        for framework in wanted[file]:
            with state.ev.guarded(Context(), file):
                framework.on_module(module)
    state.ev.speculator.run()


def _finish_frameworks(state: Scan) -> None:
    for framework in state.frameworks:
        with state.ev.guarded(Context(budget=Budget(sys.maxsize)), framework.language.files[0]):
            framework.finish()
    state.ev.speculator.run()


def _list_endpoints(state: Scan) -> Inventory:
    inventory = state.inventory
    inventory.endpoints += Resolver(state).endpoints()
    inventory.endpoints += fallback.find_routes(state)
    list_client_calls(state)
    inventory.endpoints.sort(key=lambda one: (one.kind != "server", one.app, one.file, one.line, one.path, one.method))
    inventory.unread += sorted(state.project.unread.values(), key=lambda one: (one.file, one.line or 0))
    # Last, so that the files which only it reads add no routes or calls.
    describe_behavior(state.ev, inventory, state.shared(ServedRoutes))
    add_oauth(state.project, inventory)
    inventory.misses = find_misses(state.project, inventory)
    return inventory
