"""`lint-imports` leaves out the imports that only annotations need. A circle of those misleads a reader as much."""

from graphlib import TopologicalSorter

import grimp

# A value holds the call that made it, a call its scope, a scope its language, and a language the evaluator.
RECURSIVE_TYPES = {
    f"detectors.engine.{name}" for name in ("values", "scope", "call", "hooks", "speculation", "evaluator")
}


def test_the_scanner_has_no_import_circle_but_that_of_its_recursive_types():
    graph = grimp.build_graph("detectors", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    for module in RECURSIVE_TYPES:
        imports[module] -= RECURSIVE_TYPES
        assert imports[module] <= {"detectors.engine.ir", "detectors.project"}

    assert set(TopologicalSorter(imports).static_order()) == graph.modules
