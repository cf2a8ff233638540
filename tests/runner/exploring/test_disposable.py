"""On data that can be thrown away everything is sent, in an order that keeps the logins alive."""

import shlex
import sys
from dataclasses import replace

import pytest

from api_mcp.errors import InputError
from api_mcp.model.plan import Case
from api_mcp.model.settings import LoginRecipe, Role
from tests.support.audits import Notes, body, run_against, run_at, served, unreached
from tests.support.sessions import route

LOGIN = body("username password", username="string", password="string")
ROUTES = [
    "GET /notes",
    "GET /notes/{id}",
    route("PUT /notes/{id}", body=Notes.BODY),
    "DELETE /notes/{id}",
    "GET /users",
    "DELETE /users/{id}",
    route("POST /login", body=LOGIN),
    route("PUT /motto", body=body("text", text="string")),
    "POST /sessions/purge",
    "POST /db/reset",
]
ROLES = [Role(role=name, username=name, password="plum-4471") for name in ("admin", "clerk")]


class Office(Notes):
    """Nothing can be created here, so every write is to existing data."""

    def __init__(self):
        super().__init__()
        self.restore()

    def restore(self):
        self.rows = {key: dict(row) for key, row in self.original.items()}
        self.users = {"1": "admin", "2": "clerk"}
        self.sessions = {}

    def __call__(self, request):
        sent = request.json if isinstance(request.json, dict) else {}
        if request.key == "GET /restore":
            self.restore()
            return 200, {}
        if request.key == "POST /login" and sent.get("username") in self.users.values():
            token = f"token-{next(self.numbers):012}"
            self.sessions[f"Bearer {token}"] = sent["username"]
            return 200, {"token": token}
        if self.sessions.get(request.headers["Authorization"]) not in self.users.values():
            return 401, {"error": "Log in"}
        if request.key == "GET /users":
            return 200, [{"id": int(key), "username": name} for key, name in self.users.items()]
        if request.method == "DELETE" and self.users.pop(request.path.removeprefix("/users/"), None):
            return (204,)
        emptied = {"POST /sessions/purge": self.sessions, "POST /db/reset": self.rows, "PUT /motto": {}}
        if request.key in emptied:
            emptied[request.key].clear()
            return (204,)
        return super().__call__(request)


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def test_everything_is_reached_and_the_administrator_outlives_the_run():
    api = Office()
    run, mock = run_against(api, ROUTES, roles=ROLES, disposable=True, only_valid=True)
    assert (unreached(run), run.problems) == ({}, [])
    assert api.users == {"1": "admin"}
    order = [mock.keys.index(key) for key in ("PUT /notes/1", "DELETE /notes/1", "POST /db/reset", "DELETE /users/2")]
    assert order == sorted(order)


def test_both_switches_send_none_of_it():
    api = Office()
    run, _ = run_against(api, ROUTES, roles=ROLES, include_writes=True, include_destructive=True, only_valid=True)
    assert (api.rows, len(api.users)) == (api.original, 2)
    assert "disposable" in unreached(run)["DELETE /notes/{id}"].remedy


def test_exclude_still_holds():
    _, mock = run_against(Office(), ROUTES, roles=ROLES, disposable=True, only_valid=True, exclude=["DELETE /notes/1"])
    assert "DELETE /notes/2" in mock.keys and "DELETE /notes/1" not in mock.keys


def test_a_written_case_may_change_an_existing_object():
    case = Case(
        id="mine", method="PUT", path="/notes/{id}", path_values={"id": 2}, body={"title": "New"}, origin="user",
        intent="custom", category="happy-path", reason="", expect_status=[200],
    )  # fmt: skip
    api = Notes()
    run, _ = run_against(api, Notes.ROUTES, disposable=True, only_valid=True, cases=[case])
    assert [result.outcome for result in run.results if result.case_id == "mine"] == ["passed"]
    assert api.rows["2"]["title"] == "New"


def test_a_reset_restores_the_data_between_steps_and_at_the_end():
    api = Office()
    with served(api) as mock:
        call = f"c = HTTPConnection({mock.url[7:]!r}); c.request('GET', '/restore'); c.getresponse()"
        reset = python(f"from http.client import HTTPConnection; {call}")
        routes = [*ROUTES[:4], ROUTES[6]]
        run = run_at(mock.url, routes, roles=ROLES, disposable=True, reset=reset, only_valid=True)
    assert (unreached(run), run.problems, api.rows) == ({}, [], api.original)
    served_deletes = [each.identity for each in run.exchanges if (each.method, each.status) == ("DELETE", 204)]
    assert {*served_deletes} == {"admin", "clerk"} and mock.keys.count("DELETE /notes/1") >= 2


def test_a_failing_reset_stops_the_run_with_its_output():
    reset = python("raise SystemExit('no snapshot here')")
    run, mock = run_against(Office(), ROUTES, roles=ROLES, disposable=True, reset=reset, only_valid=True)
    assert "status 1" in run.problems[0] and "no snapshot here" in run.problems[0]
    assert run.exit_status == 2
    assert not any(key.startswith("DELETE") for key in mock.keys)


@pytest.mark.parametrize("setting", ["exclude", "allow"])
def test_a_pattern_that_matches_nothing_is_an_error(setting):
    with pytest.raises(InputError, match=f"{setting} matches no endpoint.*GET /notes"):
        run_against(Notes(), Notes.ROUTES, **{setting: ["GET /api/notes"]})


def test_an_id_that_only_an_action_gives_opens_up_a_read():
    started = []

    def start(request):
        started.append("job-8f3a91c2")
        return 200, {"job_id": started[0]}

    def status(request):
        return (200, {"job_id": started[0], "state": "done"}) if started else (404, {"error": "No such job"})

    handlers = {"POST /index/rebuild": start, "GET /status/job-8f3a91c2": status}
    run, _ = run_against(handlers, ["POST /index/rebuild", "GET /status/{job_id}"], disposable=True)
    assert unreached(run) == {}


def test_edge_cases_wait_until_each_endpoint_has_had_a_valid_request():
    routes = [*ROUTES[:3], route("PATCH /notes/{id}", body=Notes.BODY)]
    _, mock = run_against(Notes(), routes, disposable=True)
    writes = [each for each in mock.requests if each.path == "/notes/1" and each.method != "GET"]
    first_empty = [each.json for each in writes].index({})
    assert {each.method for each in writes[:first_empty]} == {"PUT", "PATCH"}


@pytest.mark.parametrize("disposable", [True, False])
def test_the_routes_of_a_spec_go_first_only_on_disposable_data(disposable):
    documented = [route(each, origins=["spec"]) for each in ("GET /notes", "GET /notes/{id}")]
    routes = [*documented, route("POST /notes", body=Notes.BODY, origins=["spec"]), "GET /notes/{id}/history"]
    _, mock = run_against(Notes(), routes, include_writes=True, disposable=disposable, only_valid=True)
    assert (mock.keys.index("POST /notes") < mock.keys.index("GET /notes/1/history")) == disposable


SHELVES = 40


class Accounts(Office):
    """A new password ends the user's sessions."""

    CHANGE = body("old_password new_password", old_password="string", new_password="string")
    ROUTES = (
        *ROUTES[:1],
        ROUTES[6],
        route(
            "POST /me/password", body=body("old_password new_password", old_password="string", new_password="string")
        ),
        *(route(f"POST /shelf{number}/purge") for number in range(SHELVES)),
    )

    def __init__(self):
        super().__init__()
        self.passwords = {role.username: role.password for role in ROLES}
        self.failed_logins = 0
        self.purgers = set()

    def __call__(self, request):
        sent = request.json if isinstance(request.json, dict) else {}
        user = self.sessions.get(request.headers["Authorization"])
        if request.key == "POST /login" and self.passwords.get(str(sent.get("username"))) != sent.get("password"):
            self.failed_logins += 1
            return 401, {"error": "No"}
        if user and request.key == "POST /me/password":
            if sent.get("old_password") != self.passwords[user]:
                return 400, {"error": "No"}
            self.passwords[user] = self.stored(sent.get("new_password"))
            self.sessions = {token: each for token, each in self.sessions.items() if each != user}
            return (204,)
        if user and request.path.startswith("/shelf"):
            self.purgers.add(user)
            return (204,)
        return super().__call__(request)

    def stored(self, password):
        return password


def test_a_user_whose_password_the_run_changed_logs_in_with_the_new_one():
    api = Accounts()
    run, _ = run_against(api, api.ROUTES, roles=ROLES, disposable=True, only_valid=True)
    assert "plum-4471" not in api.passwords.values()
    assert (run.problems, unreached(run), set(api.sessions.values())) == ([], {}, {"admin", "clerk"})
    assert not any(password in str(run) for password in api.passwords.values())


def test_a_lost_login_is_not_tried_again_after_every_step():
    api = Accounts()
    api.stored = lambda password: "unknown" if api.passwords["clerk"] == "plum-4471" else api.passwords["admin"]
    run_against(api, api.ROUTES, roles=ROLES, disposable=True, only_valid=True)
    assert api.purgers == {"admin"}
    assert api.failed_logins < SHELVES / 2


def test_a_login_that_the_closing_logouts_end_for_good_leaves_the_run_complete():
    class Closing(Office):
        def __call__(self, request):
            if request.path.endswith("/logout") and self.sessions.pop(request.headers["Authorization"], None):
                self.users.clear()
                return (204,)
            return super().__call__(request)

    routes = [*ROUTES[:2], ROUTES[6], "POST /logout", "POST /v2/logout"]
    run, mock = run_against(Closing(), routes, roles=ROLES, disposable=True, only_valid=True)
    assert "POST /v2/logout" in mock.keys and run.problems == []


def test_a_changed_password_is_hidden_whatever_the_login_calls_its_field():
    class Portuguese(Accounts):
        def __call__(self, request):
            if request.key == "POST /login" and isinstance(request.json, dict):
                request = replace(request, body=request.body.replace(b"senha", b"password"))
            if request.key == "POST /shelf0/purge" and request.headers["Authorization"] in self.sessions:
                return 500, {"error": f"No shelf for {' or '.join(self.passwords.values())}"}
            return super().__call__(request)

    api = Portuguese()
    recipe = LoginRecipe(url="/login", body={"username": "{username}", "senha": "{password}"})
    login = route("POST /login", body=body("username senha", username="string", senha="string"))
    routes = [api.ROUTES[0], login, *api.ROUTES[2:4]]
    run, _ = run_against(api, routes, roles=ROLES, login=recipe, disposable=True)
    assert "plum-4471" not in api.passwords.values() and run.problems == []
    assert not any(password in str(run) for password in api.passwords.values())


def test_the_given_password_is_tried_again_after_the_api_has_reset_itself():
    class Resetting(Accounts):
        def __call__(self, request):
            answer = super().__call__(request)
            if request.path.startswith("/shelf") and answer == (204,):
                self.passwords, self.sessions = dict.fromkeys(self.passwords, "plum-4471"), {}
            return answer

    api = Resetting()
    run, _ = run_against(api, api.ROUTES[:6], roles=ROLES, disposable=True, only_valid=True)
    assert (run.problems, unreached(run)) == ([], {})


def test_a_password_that_was_set_for_nobody_known_costs_no_failed_login():
    class Inviting(Accounts):
        def __call__(self, request):
            answer = super().__call__(request)
            if request.key == "POST /invitations" and answer[0] != 401:
                self.sessions.clear()
                return (204,)
            return answer

    api = Inviting()
    routes = [*api.ROUTES[:2], route("POST /invitations", body=body("password", password="string")), *api.ROUTES[3:5]]
    _, mock = run_against(api, routes, roles=ROLES, disposable=True, only_valid=True)
    tried = [each.json for each in mock.requests if each.key == "POST /login" and isinstance(each.json, dict)]
    assert "POST /invitations" in mock.keys and api.purgers
    assert {each["password"] for each in tried if each.get("username") in api.passwords} == {"plum-4471"}


def test_a_changed_password_is_remembered_while_a_refresh_token_renews_the_login():
    class Refreshing(Accounts):
        def __init__(self):
            super().__init__()
            self.refresh = {}

        def __call__(self, request):
            sent = request.json if isinstance(request.json, dict) else {}
            token = f"token-{next(self.numbers):012}"
            if request.key == "POST /refresh":
                self.sessions[f"Bearer {token}"] = user = self.refresh.get(str(sent.get("refresh_token")))
                return (200, {"token": token}) if user else (401, {"error": "No"})
            if request.key == "DELETE /me/sessions" and (
                user := self.sessions.pop(request.headers["Authorization"], None)
            ):
                self.refresh = {key: each for key, each in self.refresh.items() if each != user}
                return (204,)
            answer = super().__call__(request)
            if request.key == "POST /login" and answer[0] == 200:
                self.refresh[token], answer[1]["refresh_token"] = sent["username"], token
            return answer

    api = Refreshing()
    refresh = route("POST /refresh", body=body("refresh_token", refresh_token="string"))
    routes = [*api.ROUTES[:5], refresh, "DELETE /me/sessions"]
    _, mock = run_against(api, routes, roles=ROLES, disposable=True, only_valid=True)
    after = mock.requests[mock.keys.index("DELETE /me/sessions") :]
    assert next(each.json["password"] for each in after if each.key == "POST /login") in api.passwords.values()
    assert "plum-4471" not in api.passwords.values()
