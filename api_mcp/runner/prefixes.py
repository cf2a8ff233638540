"""What may stand between the origin and an endpoint's path."""

import re
from collections import Counter

from api_mcp.paths import segments
from detectors.model import Inventory

_API_PREFIX = re.compile(r"(/(api|rest|v\d+(\.\d+)?))+(?=/)")
_USUAL_PREFIXES = ("/api", "/api/v1", "/v1")


def common_prefixes(inventory: Inventory) -> list[str]:
    """The commonest openings of the endpoints' paths, such as `/api/v2`."""
    matches = (_API_PREFIX.match(endpoint.path) for endpoint in inventory.endpoints)
    return [prefix for prefix, _ in Counter(match[0] for match in matches if match).most_common(2)]


def candidate_prefixes(given: str, inventory: Inventory) -> list[str]:
    """Most likely first. `given` is the base URL's path, which may repeat what the endpoints' paths open with."""
    stem = _without_overlap(given, inventory)
    declared = [_tidy(path) for path in inventory.base_paths if "{" not in path]
    completed = [path if path.startswith(given) else stem + path for path in declared if not given.endswith(path)]
    opened = sum(bool(_API_PREFIX.match(endpoint.path)) for endpoint in inventory.endpoints)
    usual = () if opened > len(inventory.endpoints) / 2 else (stem + prefix for prefix in _USUAL_PREFIXES)
    return list(dict.fromkeys([stem, given, *completed, *declared, "", *usual]))


def _without_overlap(given: str, inventory: Inventory) -> str:
    parts = segments(given)
    for start in range(len(parts)):
        overlap = parts[start:]
        if any(segments(endpoint.path)[: len(overlap)] == overlap for endpoint in inventory.endpoints):
            return _tidy("/".join(parts[:start]))
    return given


def _tidy(path: str) -> str:
    return "".join(f"/{part}" for part in segments(path))
