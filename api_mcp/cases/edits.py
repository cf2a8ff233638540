"""Carries what a person did to a saved plan over to a newly generated one."""

import hashlib
import json
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from api_mcp.model.plan import Case, Plan

_DEFAULTS = asdict(Case(method="", path=""))


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode("ascii")).hexdigest()[:12]


def content_digest(case: Case) -> str:
    content = asdict(replace(case, id="", origin="generated", enabled=True))
    return digest(msgspec.to_builtins({name: value for name, value in content.items() if value != _DEFAULTS[name]}))


def with_edits(fresh: list[Case], saved: Plan) -> Plan:
    """Changed and added cases stay as they are. Disabled ones stay off, and removed ones come back switched off."""
    generated = {case.id: content_digest(case) for case in fresh}
    as_generated = generated | saved.generated
    kept: dict[str, Case] = {}
    for case in saved.cases:
        if not case.id or case.id in kept:  # written by hand, or copied from its neighbour
            case = replace(case, id=f"own-{content_digest(case)}", origin="caller")
        elif case.origin == "generated" and content_digest(case) != as_generated.get(case.id):
            case = replace(case, origin="edited")
        kept[case.id] = case

    cases = []
    for case in fresh:
        earlier = kept.pop(case.id, None)
        if earlier is None:
            cases.append(replace(case, enabled=False) if case.id in saved.generated else case)
        elif earlier.origin == "generated":
            cases.append(replace(case, enabled=earlier.enabled))
        else:
            cases.append(earlier)
    # An endpoint may be gone for just one run, as when only the running server's spec lists it.
    cases += [case for case in kept.values() if case.origin != "generated" or not case.enabled]
    listed = {case.id for case in saved.cases if case.origin == "generated" and case.enabled}
    remembered = {case_id: value for case_id, value in saved.generated.items() if case_id not in listed}
    return Plan(cases=cases, generated=remembered | generated)
