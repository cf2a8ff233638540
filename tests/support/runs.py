"""Factories that give a valid record by default, so that a test names only what differs."""

import json

from api_mcp.model.run import (
    ANONYMOUS,
    AccessCell,
    AccessRow,
    Coverage,
    Evidence,
    Exchange,
    Finding,
    Leftover,
    LoginReport,
    Result,
    Run,
    Unreached,
)
from detectors.model import Body, Endpoint, Guard, Parameter, Unread

BASE_URL = "http://127.0.0.1:8000"


def make_endpoint(method="GET", path="/orders", **changes):
    defaults = {"file": "app/orders.py", "line": 12, "framework": "fastapi"}
    return Endpoint(method=method, path=path, **defaults | changes)


def make_exchange(**changes):
    defaults = {
        "id": 1,
        "identity": "admin",
        "method": "GET",
        "url": f"{BASE_URL}/orders",
        "request_headers": {"Accept": "application/json", "Authorization": "Bearer [redacted]"},
        "status": 200,
        "response_headers": {"content-type": "application/json"},
        "response_body": '[{"id": 7}]',
        "duration_ms": 12.5,
    }
    return Exchange(**defaults | changes)


def make_result(**changes):
    defaults = {
        "case_id": "list-orders",
        "method": "GET",
        "path": "/orders",
        "identity": "admin",
        "category": "happy-path",
        "reason": "A valid request is served.",
        "outcome": "passed",
        "exchange": 1,
    }
    return Result(**defaults | changes)


def make_finding(**changes):
    defaults = {
        "id": "server-error-3f9a1c",
        "check": "server-error",
        "severity": "medium",
        "confidence": "confirmed",
        "method": "GET",
        "path": "/orders",
        "roles": ["admin"],
        "file": "app/orders.py",
        "line": 12,
        "title": "The server crashes on a negative limit",
        "classification": "CWE-248 Uncaught Exception",
        "expected": "A bad value is refused with a 4xx answer.",
        "observed": "limit=-1 was answered with 500, twice. Without it the request is served.",
        "fix": "Validate limit before using it.",
        "repro": f"curl -i '{BASE_URL}/orders?limit=-1' -H \"Authorization: Bearer $ADMIN_TOKEN\"",
        "evidence": [Evidence(label="the crash", exchange=1)],
    }
    return Finding(**defaults | changes)


def make_login(identity="admin", **changes):
    defaults = {"role": identity, "ok": True, "detail": "POST /auth/login; the token is in the body at access_token."}
    return LoginReport(identity=identity, **defaults | changes)


def make_run(**changes):
    """A finished, clean run of one endpoint as one role."""
    defaults = {
        "id": "20270102-093000-4be1",
        "status": "done",
        "project": "shop",
        "base_url": BASE_URL,
        "started": "2027-01-02T09:30:00+00:00",
        "seconds": 4.2,
        "endpoints": [make_endpoint()],
        "logins": [make_login()],
        "results": [make_result()],
        "exchanges": [make_exchange()],
        "coverage": Coverage(endpoints=1, reached=1, requests=1),
    }
    return Run(**defaults | changes)


_CALLERS = {"admin": "admin", "manager": "manager", "customer": "customer", "customer 2": "customer"}
_ROUTES = {
    "/health": Guard(access="public"),
    "/products": Guard(access="public"),
    "/products/{productId}": Guard(access="public"),
    "/me": Guard(access="signed-in"),
    "/orders": Guard(access="signed-in"),
    "/orders/{orderId}": Guard(access="signed-in"),
    "/orders/{orderId}/invoices": Guard(access="signed-in"),
    "/reports/revenue": Guard(access="roles", roles=["admin", "manager"]),
    "/admin/users": Guard(access="roles", roles=["admin"]),
    "/admin/audit-log": Guard(access="roles", roles=["admin"]),
}
_FAULTS = {
    ("/admin/users", ANONYMOUS): 200,
    ("/reports/revenue", "customer"): 200,
    ("/reports/revenue", "customer 2"): 200,
    ("/orders/{orderId}/invoices", "manager"): 403,
    ("/admin/audit-log", "admin"): 500,
}
_BODIES = {
    200: json.dumps([{"id": 7, "name": "Анна 山田 ليلى", "total": 129.5}], ensure_ascii=False),
    401: '{"detail": "Not authenticated"}',
    403: '{"detail": "Forbidden"}',
    422: '{"detail": [{"loc": ["query", "limit"], "msg": "Input should be a valid integer"}]}',
    500: "Internal Server Error",
}


def varied_run():
    """A realistic run with every kind of outcome, finding, matrix cell and gap."""
    logins = [make_login(identity, role=role) for identity, role in _CALLERS.items()]
    run = make_run(endpoints=[], results=[], exchanges=[], logins=logins)
    for number, (path, guard) in enumerate(_ROUTES.items(), 1):
        limit = Parameter(name="limit", location="query")
        run.endpoints.append(make_endpoint("GET", path, guard=guard, line=number * 14, parameters=[limit]))
        cells = {identity: _visit(run, path, guard, identity) for identity in [*_CALLERS, ANONYMOUS]}
        run.matrix.append(AccessRow(method="GET", path=path, cells=cells))
    _add_gaps(run)
    run.findings = _findings({row.path: row.cells for row in run.matrix if row.method == "GET"})
    run.fixed = [make_finding(id="server-error-77d0e2", history="fixed", evidence=[])]
    run.unread = [Unread(file="app/plugins.py", line=31, reason="The path is computed at run time.")]
    run.leftovers = [Leftover(url=f"{BASE_URL}/orders/981", reason="DELETE was answered with 409.")]
    run.notes = ["A second manager would allow ownership checks for that role."]
    return run


def _record(run, path, identity, status, query="", **result):
    number = len(run.exchanges) + 1
    url = BASE_URL + path.format(productId=3, orderId=7) + query
    exchange = make_exchange(id=number, identity=identity, url=url, status=status, response_body=_BODIES[status])
    if identity == ANONYMOUS:
        del exchange.request_headers["Authorization"]
    run.exchanges.append(exchange)
    run.results.append(make_result(case_id=f"case-{number}", path=path, identity=identity, exchange=number, **result))
    return number


def _visit(run, path, guard, identity):
    signed_in = identity != ANONYMOUS
    permitted = guard.access == "public" or (signed_in and (not guard.roles or _CALLERS[identity] in guard.roles))
    right_status = 200 if permitted else 403 if signed_in else 401
    status = _FAULTS.get((path, identity), right_status)
    result = {} if permitted else {"category": "security", "reason": "A caller that the guard excludes is refused."}
    if status != right_status:
        result |= {"outcome": "failed", "detail": f"Expected {right_status}, but the answer was {status}."}
    number = _record(run, path, identity, status, **result)
    if status == right_status == 200:
        _record(run, path, identity, 422, "?limit=x", category="edge-case", reason="A malformed limit is refused.")
    observed = {200: "allowed", 500: "error"}.get(status, "denied")
    expected = "allowed" if permitted else "denied"
    return AccessCell(expected=expected, basis="the guard", observed=observed, status=status, exchange=number)


def _add_gaps(run):
    read_only = ("Writes are off.", "Pass includeWrites.")
    gaps = {
        ("POST", "/orders"): read_only,
        ("PATCH", "/orders/{orderId}"): read_only,
        ("DELETE", "/orders/{orderId}"): read_only,
        ("GET", "/coupons/{code}"): ("No response held a value for code.", "Give one in sampleValues."),
    }
    run.coverage = Coverage(endpoints=len(_ROUTES) + len(gaps), reached=len(_ROUTES) - 1, requests=len(run.exchanges))
    for (method, path), (reason, remedy) in gaps.items():
        body = Body(schema={"type": "object"}) if method in ("POST", "PATCH") else None
        run.endpoints.append(make_endpoint(method, path, guard=Guard(access="signed-in"), body=body))
        run.coverage.unreached.append(Unreached(method=method, path=path, reason=reason, remedy=remedy))
        run.matrix.append(AccessRow(method=method, path=path, cells={name: AccessCell() for name in _CALLERS}))
        untested = {"method": method, "path": path, "outcome": "not-tested", "detail": reason, "exchange": None}
        run.results += [make_result(identity=identity, **untested) for identity in _CALLERS]
    crashed = Unreached(method="GET", path="/admin/audit-log", reason="Every valid request was answered with 500.")
    run.coverage.unreached.append(crashed)


def _findings(cells):
    def access_finding(path, intruder, **changes):
        return make_finding(
            id=f"{changes['check']}-{cells[path][intruder].exchange:06x}",
            path=path,
            roles=[intruder],
            expected=f"{intruder} is refused, as the guard says.",
            observed=f"{intruder} got 200, with the same data as admin.",
            repro=f"curl -i '{BASE_URL}{path.format(orderId=7)}'",
            evidence=[
                Evidence(label=f"{intruder} is served", exchange=cells[path][intruder].exchange),
                Evidence(label="control: admin is served", exchange=cells[path]["admin"].exchange),
            ],
            **changes,
        )

    crash = Evidence(label="the crash", exchange=cells["/admin/audit-log"]["admin"].exchange)
    return [
        make_finding(path="/admin/audit-log", file="app/admin.py", line=58, evidence=[crash]),
        access_finding(
            "/orders/{orderId}",
            "customer 2",
            check="object-access",
            severity="high",
            confidence="suspected",
            title="A customer can read an order that their own list leaves out",
            classification="API1:2023 Broken Object Level Authorization",
            fix="Check that the order belongs to the caller.",
        ),
        access_finding(
            "/admin/users",
            ANONYMOUS,
            check="missing-auth",
            severity="critical",
            title="Anyone can list all users without logging in",
            classification="API2:2023 Broken Authentication",
            fix="Make the guard refuse a request that has no credential.",
            file="app/admin.py",
            line=21,
            guard_file="app/auth.py",
            guard_line=40,
            also=["GET /admin/users/{userId}"],
        ),
        access_finding(
            "/reports/revenue",
            "customer",
            check="role-bypass",
            severity="high",
            title="A customer can read the revenue report",
            classification="API5:2023 Broken Function Level Authorization",
            fix="Enforce the role check before the handler runs.",
            history="known",
        ),
        make_finding(
            id="cors-90c4d1",
            check="cors",
            severity="low",
            path="/me",
            roles=[],
            file="",
            line=0,
            title="Any origin may send cookies",
            classification="API8:2023 Security Misconfiguration",
            expected="Only trusted origins are allowed along with credentials.",
            observed="The origin https://example.test was allowed.",
            fix="List the origins that may call the API.",
            repro="",
            evidence=[],
            accepted="Only the development server does this.",
        ),
    ]


def large_run(endpoints, cases=5):
    """Four roles, each with `cases` results for every endpoint."""
    roles = ["admin", "manager", "clerk", "customer"]
    run = make_run(endpoints=[], results=[], exchanges=[], logins=[make_login(role) for role in roles])
    for index in range(endpoints):
        path = f"/resources-{index}/{{id}}"
        run.endpoints.append(make_endpoint("GET", path, line=index + 1))
        cells = {}
        for role in roles:
            for _ in range(cases):
                number = len(run.exchanges) + 1
                body = json.dumps([{"id": number, "title": f"Item {row} of {index}"} for row in range(10)])
                url = f"{BASE_URL}/resources-{index}/{number}"
                run.exchanges.append(make_exchange(id=number, identity=role, url=url, response_body=body))
                run.results.append(make_result(case_id=f"case-{number}", path=path, identity=role, exchange=number))
            cells[role] = AccessCell(observed="allowed", status=200, exchange=number)
        run.matrix.append(AccessRow(method="GET", path=path, cells=cells))
    run.coverage = Coverage(endpoints=endpoints, reached=endpoints, requests=len(run.exchanges))
    return run
