"""Requests that reach beyond the run's own objects: only on leave, last, and changing as little as they can."""

from api_mcp.model.settings import Role
from tests.support.audits import Notes, body, run_against, unreached
from tests.support.sessions import route

LOGIN = body("username password", username="string", password="string")
ROUTES = [
    *Notes.ROUTES,
    route("POST /login", body=LOGIN),
    route("POST /register", body=LOGIN),
    route("POST /logout", body=body("", refresh_token="string")),
    route("POST /me/password", body=body("password", password="string")),
    route("PUT /users/{username}/email", body=body("email", email="string")),
    "DELETE /users/{username}",
    route("PUT /me/theme", body=body("colour", colour="string")),
    "GET /settings",
    route("PATCH /settings", body=body("title", title="string")),
]
ROLES = [Role(role="admin", username="ada", password="plum-4471")]


class Accounts(Notes):
    def __init__(self):
        super().__init__()
        self.passwords = {"ada": "plum-4471"}
        self.settings = {"title": "Desk"}
        self.changed = []

    def __call__(self, request):
        sent = request.json if isinstance(request.json, dict) else {}
        user = (request.headers["Authorization"] or "").removeprefix("Bearer token-of-")
        if request.key == "POST /login" and self.passwords.get(str(sent.get("username")), 0) == sent.get("password"):
            return 200, {"token": f"token-of-{sent['username']}", "refresh_token": "refresh-4471-abc"}
        if request.key == "POST /register" and sent.keys() == {"username", "password"}:
            self.passwords[sent["username"]] = sent["password"]
            return 200, {"message": "Welcome"}
        return self.as_user(request, sent, user) if user in self.passwords else (401, {"error": "Log in"})

    def as_user(self, request, sent, user):
        if request.path.endswith(("/password", "/email", "/theme")):
            self.changed.append(user)
            return (204,)
        if request.method == "DELETE" and self.passwords.pop(request.path.removeprefix("/users/"), None):
            return (204,)
        if request.path == "/settings":
            self.settings |= sent
            return 200, self.settings
        if request.key == "POST /logout":
            return (204,) if sent.get("refresh_token") == "refresh-4471-abc" else (400, {})
        return super().__call__(request)


def test_writes_alone_send_none_of_them():
    _, mock = run_against(Accounts(), ROUTES, roles=ROLES, include_writes=True, only_valid=True)
    assert {key for key in mock.keys if not key.startswith("GET") and "/notes" not in key} == {"POST /login"}


def test_they_are_reached_last_and_leave_the_given_login_and_the_settings_as_they_were():
    api = Accounts()
    run, mock = run_against(api, ROUTES, roles=ROLES, include_writes=True, include_destructive=True, only_valid=True)
    assert unreached(run) == {}
    assert (api.passwords, api.settings, api.rows) == ({"ada": "plum-4471"}, {"title": "Desk"}, api.original)
    assert len(api.changed) == 3 and "ada" not in api.changed
    assert mock.keys.index("POST /register") > mock.keys.index("POST /notes")
    assert not any(key.startswith("DELETE") for key in mock.keys[mock.keys.index("POST /logout") :])


def test_no_edge_case_changes_a_setting():
    api = Accounts()
    run_against(api, ROUTES, roles=ROLES, include_writes=True, include_destructive=True, include=["* /settings"])
    assert api.settings == {"title": "Desk"}


def test_a_request_that_ends_the_session_does_not_use_up_the_logins():
    class FewLogins(Accounts):
        logins = 0
        is_signed_in = False

        def __call__(self, request):
            if request.key == "POST /login":
                self.logins += 1
                if self.logins > 3:
                    return 429, {"error": "Too many requests"}
                self.is_signed_in = True
            elif request.key == "POST /recover":
                self.is_signed_in = False
            return super().__call__(request) if self.is_signed_in else (401, {"error": "Log in"})

    routes = ["GET /notes", route("POST /login", body=LOGIN), "POST /recover"]
    options = {"include_writes": True, "include_destructive": True, "include": ["GET *", "POST /recover"]}
    run, mock = run_against(FewLogins(), routes, roles=ROLES, only_valid=True, **options)
    assert mock.keys.count("POST /recover") == 2
    assert not any("stopped working" in problem for problem in run.problems)
