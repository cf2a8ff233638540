"""The apps in this folder are sound. Each fault is one edit; planting them all makes the faulty twin."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    name: str
    check: str
    endpoint: str
    file: str
    sound: str
    faulty: str
    confidence: str = "confirmed"

    @property
    def needs_writes(self):
        return not self.endpoint.startswith(("GET", "*"))


ANYWHERE = "*"

DESK = [
    Fault(
        "divides by a page size of zero",
        "server-error",
        "GET /api/tickets",
        "desk/tickets.py",
        "Query(5, ge=1, le=50)",
        "Query(5, le=50)",
    ),
    Fault(
        "indexes with an unknown ID",
        "server-error",
        "GET /api/articles/{article_id}",
        "desk/decoys.py",
        "return find(articles, article_id)",
        "return articles[article_id]",
    ),
    Fault("runs in debug mode", "stack-trace", ANYWHERE, "desk/main.py", "debug=False", "debug=True"),
    Fault(
        "returns the refusal instead of raising it",
        "missing-auth",
        "GET /api/contacts",
        "desk/auth.py",
        'raise HTTPException(401, "A login is required")',
        'return HTTPException(401, "A login is required")',
    ),
    Fault(
        "lacks the guard that its siblings have",
        "missing-auth",
        "GET /api/admin/revenue",
        "desk/office.py",
        '"/admin/revenue", dependencies=[Depends(require_admin)]',
        '"/admin/revenue"',
        "suspected",
    ),
    Fault(
        "has a role test that is always false",
        "role-bypass",
        "GET /api/reports/workload",
        "desk/auth.py",
        'if user["role"] not in ("manager", "admin"):',
        'if user["role"] not in ("manager", "admin") and not user["id"]:',
    ),
    Fault(
        "asks for a login where its siblings ask for a role",
        "role-bypass",
        "GET /api/admin/audit",
        "desk/office.py",
        '"/admin/audit", dependencies=[Depends(require_admin)]',
        '"/admin/audit", dependencies=[Depends(current_user)]',
        "suspected",
    ),
    Fault(
        "forgets the owner on a sub-resource",
        "object-access",
        "GET /api/tickets/{ticket_id}/notes",
        "desk/tickets.py",
        "notes.get(own_ticket(ticket_id, user)",
        "notes.get(find_ticket(ticket_id)",
    ),
    Fault(
        "forgets the owner of an object that does not name one",
        "object-access",
        "GET /api/invoices/{invoice_id}",
        "desk/office.py",
        'invoice_owners.get(invoice_id) != user["id"]',
        "invoice_id not in invoices",
        "suspected",
    ),
    Fault(
        "forgets the owner on delete",
        "object-access",
        "DELETE /api/tickets/{ticket_id}",
        "desk/tickets.py",
        "del tickets[own_ticket(ticket_id, user)",
        "del tickets[find_ticket(ticket_id)",
    ),
    Fault("stores extra fields", "mass-assignment", "POST /api/tickets", "desk/tickets.py", '"ignore"', '"allow"'),
    Fault(
        "skips the signature in one guard",
        "token-not-verified",
        "GET /api/balance",
        "desk/auth.py",
        'payload = jwt.decode(read_token(request), KEY, algorithms=["HS256"])',
        'payload = jwt.decode(read_token(request), options={"verify_signature": False})',
    ),
    Fault(
        "lists whole user rows",
        "secret-exposure",
        "GET /api/admin/users",
        "desk/office.py",
        "[without_hash(user) for user in users.values()]",
        "list(users.values())",
    ),
    Fault(
        "sidesteps its response model",
        "schema-mismatch",
        "GET /api/quota",
        "desk/office.py",
        '{"used": 3, "limit": 10}',
        '{"used": "three"}',
    ),
    Fault("calls an old path", "client-server-drift", "GET /api/usage", "web/api.js", "/api/quota", "/api/usage"),
    Fault("allows every origin", "cors", ANYWHERE, "desk/main.py", '"https://desk.example.test"', '"*"'),
]

SHOP = [
    Fault(
        "reads a field of a missing user",
        "server-error",
        "GET /api/users/{id}",
        "server.js",
        '  if (!user) return res.status(404).json({ error: "No such user" });\n',
        "",
    ),
    Fault("sends the stack", "stack-trace", ANYWHERE, "server.js", '"Something went wrong"', "error.stack"),
    Fault(
        "mounts the guard too late",
        "missing-auth",
        "GET /api/staff/export",
        "routes/staff.js",
        'router.use(requireAuth);\nrouter.get("/export", (req, res) => res.json(users.map(({ name, email }) => '
        "({ name, email }))));\n",
        'router.get("/export", (req, res) => res.json(users.map(({ name, email }) => ({ name, email }))));\n'
        "router.use(requireAuth);\n",
        "suspected",
    ),
    Fault(
        "tests the function instead of its result",
        "missing-auth",
        "GET /api/coupons",
        "auth.js",
        "if (!userOf(req)) return res.redirect",
        "if (!userOf) return res.redirect",
    ),
    Fault(
        "compares with the wrong spelling of a role",
        "role-bypass",
        "GET /api/staff/sales",
        "routes/staff.js",
        'requireRole("MANAGER")',
        'requireRole("manager")',
    ),
    Fault(
        "negates before it compares",
        "role-bypass",
        "DELETE /api/products/{id}",
        "auth.js",
        'if (req.user.role !== "ADMIN") return res.status(403)',
        'if (!req.user.role === "ADMIN") return res.status(403)',
    ),
    Fault(
        "forgets the owner on read",
        "object-access",
        "GET /api/orders/{id}",
        "routes/orders.js",
        "const found = ownOrder(req);",
        "const found = anyOrder(req);",
    ),
    Fault(
        "checks the parent and not the child",
        "object-access",
        "GET /api/orders/{id}/parcels/{parcelId}",
        "routes/orders.js",
        " || parcel.orderId !== order.id",
        "",
    ),
    Fault(
        "forgets the owner on update",
        "object-access",
        "PUT /api/orders/{id}",
        "routes/orders.js",
        "const order = ownOrder(req);\n  if (!order) return",
        "const order = anyOrder(req);\n  if (!order) return",
    ),
    Fault(
        "spreads the raw body",
        "mass-assignment",
        "POST /api/orders",
        "routes/orders.js",
        "...parsed.data",
        "...req.body",
    ),
    Fault(
        "accepts an unsigned token",
        "token-not-verified",
        ANYWHERE,
        "auth.js",
        "if (signature !== sign",
        "if (signature && signature !== sign",
    ),
    Fault(
        "returns the whole user row",
        "secret-exposure",
        "GET /api/me",
        "server.js",
        "res.json(withoutHash(req.user))",
        "res.json(req.user)",
    ),
    Fault("contradicts its spec", "schema-mismatch", "GET /api/opening-hours", "server.js", "opens: 9", 'opens: "9"'),
    Fault(
        "ignores what the validator says",
        "invalid-input-accepted",
        "POST /api/wishes",
        "routes/catalogue.js",
        "  if (!wish.success) return res.status(400).json({ error: wish.error.issues });\n",
        "",
    ),
    Fault(
        "calls an old path",
        "client-server-drift",
        "GET /api/orders/{id}/tracking",
        "web/api.js",
        "/parcels`",
        "/tracking`",
    ),
    Fault("reflects the origin", "cors", ANYWHERE, "server.js", '"*"', 'req.headers.origin ?? "*"'),
]
