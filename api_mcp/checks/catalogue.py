"""The one list of the checks: what is the same for all the findings of each, and the modules that make them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, NamedTuple

from api_mcp.model.settings import Severity

Hook = Literal["probe", "probe_last", "review"]
"""What a check's module may define. Each takes the run's `Facts` and an endpoint, and gives `Trial`s.

`probe` sends requests. `probe_last` may change a login's rights or need disposable data, and runs when the others are
done. `review` sends nothing.
"""


class Check(NamedTuple):
    severity: Severity
    classification: str
    fix: str
    modules: tuple[str, ...] = ()
    """In this package. They are named and not imported, since the reports need this list and not the runner."""
    needs_edge_cases: bool = False
    """Its probes look at what the cases with odd values were answered."""
    also_finds: str = ""
    """Another check, whose findings may come from these modules."""


def hooks(name: Hook) -> list[tuple[str, Callable[..., Any]]]:
    """Each check's functions of that name, in the order of the list."""
    modules = [(check, import_module(f"{__package__}.{each}")) for check in KINDS for each in KINDS[check].modules]
    return [(check, getattr(module, name)) for check, module in modules if hasattr(module, name)]


# Crashes are probed last, so that those which the other checks' requests cause are repeated too.
KINDS = {
    "missing-auth": Check(
        "high",
        "API2:2023 Broken Authentication",
        "Make the guard run before this handler, and end the request when there is no valid credential.",
        ("missing_auth",),
    ),
    "role-bypass": Check(
        "high",
        "API5:2023 Broken Function Level Authorization",
        "Test the caller's role before this handler runs, and end the request with a 403 when it does not match.",
        ("role_bypass", "members"),
    ),
    "object-access": Check(
        "high",
        "API1:2023 Broken Object Level Authorization",
        "Look the object up among the caller's own, or compare its owner with the caller before using it.",
        ("object_access.reads", "object_access.leaks", "object_access.writes"),
        also_finds="missing-auth",
    ),
    "secret-exposure": Check(
        "high",
        "API3:2023 Broken Object Property Level Authorization",
        "Build the response from a list of fields to show, which leaves this one out.",
        ("secret_exposure",),
    ),
    "token-not-verified": Check(
        "critical",
        "API2:2023 Broken Authentication",
        "Look the credential up, or verify its signature with a fixed algorithm, before trusting it.",
        ("token_check",),
    ),
    "cors": Check(
        "high",
        "API8:2023 Security Misconfiguration",
        "Allow credentials only for a fixed list of origins, instead of repeating the request's Origin.",
        ("cors",),
    ),
    "mass-assignment": Check(
        "high",
        "API3:2023 Broken Object Property Level Authorization",
        "Copy only the declared fields from the request, and set the others on the server.",
        ("mass_assignment", "own_rights"),
    ),
    "invalid-input-accepted": Check(
        "medium",
        "CWE-20 Improper Input Validation",
        "Validate the body against its schema before storing it, and answer 400 or 422 when it does not fit.",
        ("invalid_input",),
        needs_edge_cases=True,
    ),
    "stack-trace": Check(
        "low",
        "CWE-209 Generation of Error Message Containing Sensitive Information",
        "Log the error on the server, answer with a plain message, and switch debug mode off.",
        ("stack_trace",),
    ),
    "schema-mismatch": Check(
        "low",
        "API9:2023 Improper Inventory Management",
        "Change the response or its declared schema so that they agree.",
        ("schema_mismatch",),
    ),
    "server-error": Check(
        "medium",
        "CWE-248 Uncaught Exception",
        "Handle this input in the handler, or reject it with a 4xx before the handler runs.",
        ("server_error.crashes",),
        needs_edge_cases=True,
    ),
    "not-in-policy": Check(
        "medium",
        "API9:2023 Improper Inventory Management",
        "If this access is meant, run `api-mcp policy save` and commit the file. Otherwise guard the endpoint.",
    ),
    "locked-out": Check(
        "medium",
        "CWE-863 Incorrect Authorization",
        "Let the role in again. If it is meant to be refused, write `none` for it in the policy file.",
    ),
    "client-server-drift": Check(
        "medium",
        "API9:2023 Improper Inventory Management",
        "Point the call at the route that replaced this one, or add the route to the server.",
    ),
    "expectation": Check(
        "high",
        "CWE-684 Incorrect Provision of Specified Functionality",
        "Make the endpoint answer as the test expects, or correct the test if the API is right.",
    ),
    "server-crash": Check(
        "high",
        "CWE-248 Uncaught Exception",
        "Catch the failure inside the tool, and answer with an error instead of ending the process.",
    ),
    "hang": Check(
        "medium",
        "CWE-400 Uncontrolled Resource Consumption",
        "Give the work a deadline, and report progress while it runs. If it is only slow, raise timeoutMs.",
    ),
    "stdout-noise": Check(
        "medium",
        "CWE-684 Incorrect Provision of Specified Functionality",
        "Log to stderr. On stdio, stdout carries the protocol.",
    ),
    "host-schema": Check(
        "medium",
        "CWE-684 Incorrect Provision of Specified Functionality",
        "List the tool with an object schema that has its references inlined, one type a property and typed items.",
    ),
}
