"""Finds the endpoints of a source tree."""

import gc
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from detectors import fallback
from detectors.clients.listing import list_client_calls
from detectors.engine.call import Budget, Context
from detectors.framework import Framework, Scan
from detectors.model import Inventory
from detectors.project import Project, SourceFile
from detectors.registry import FRAMEWORKS, LANGUAGES
from detectors.routing.resolve import Resolver

# Imports, calls and fluent chains are all followed by recursion.
RECURSION_LIMIT = 10_000
YOUNG_OBJECTS = 30_000
NEVER = 10**9


def scan(root: Path, *, strict: bool = False) -> Inventory:
    """With `strict`, a fault of the scanner's own is raised rather than listed as unread."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    with _young_garbage_only():
        return _scan(root, strict)


@contextmanager
def _young_garbage_only() -> Iterator[None]:
    """What outlives one handler's run lives until the scan ends, so looking at it again only costs time."""
    thresholds, was_enabled = gc.get_threshold(), gc.isenabled()
    gc.set_threshold(YOUNG_OBJECTS, NEVER, NEVER)
    gc.enable()
    try:
        yield
    finally:
        if not was_enabled:
            gc.disable()
        gc.set_threshold(*thresholds)


def _scan(root: Path, strict: bool) -> Inventory:
    suffixes = dict.fromkeys(fallback.SUFFIXES, "")
    suffixes |= {suffix: name for name, (_, listed) in LANGUAGES.items() for suffix in listed.split()}
    state = Scan(Project(root, suffixes, strict=strict))
    wanted = _choose_files(state)
    for file, frameworks in wanted.items():
        module = state.ev.load(file)
        for framework in frameworks:
            with state.ev.guarded(Context(), file):
                framework.on_module(module)
    state.ev.trials.run()
    for framework in state.ev.frameworks:
        with state.ev.guarded(Context(budget=Budget(sys.maxsize)), framework.language.files[0]):
            framework.finish()
    state.ev.trials.run()

    inventory = state.inventory
    inventory.endpoints += Resolver(state).endpoints()
    inventory.endpoints += fallback.find_routes(state)
    list_client_calls(state)
    inventory.endpoints.sort(key=lambda one: (one.kind != "server", one.app, one.file, one.line, one.path, one.method))
    inventory.unread += sorted(state.project.unread.values(), key=lambda one: (one.file, one.line or 0))
    return inventory


def _load(reference: str) -> Any:
    module, name = reference.split(":")
    return getattr(import_module(f"detectors.{module}"), name)


def _choose_files(state: Scan) -> dict[SourceFile, list[Framework]]:
    """Starts the languages and frameworks that the project uses, and gives the files that each wants run."""
    by_language = defaultdict(list)
    for file in state.project.files.values():
        by_language[file.language].append(file)
    for name in sorted(by_language.keys() & LANGUAGES.keys()):
        state.ev.languages[name] = _load(LANGUAGES[name][0])(state.ev, by_language[name])

    wanted: dict[SourceFile, list[Framework]] = defaultdict(list)
    for name, reference in FRAMEWORKS:
        language = state.ev.languages.get(name)
        kind: type[Framework] | None = _load(reference) if language else None
        if language and kind and kind.is_used(language):
            framework = kind(state, language)
            language.frameworks.append(framework)
            state.ev.frameworks.append(framework)
            for file in filter(framework.wants, language.files):
                file.triggers += [framework.trigger] if framework.trigger else []
                wanted[file].append(framework)
    return dict(sorted(wanted.items(), key=lambda pair: (pair[0].path.count("/"), pair[0].path)))
