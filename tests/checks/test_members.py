"""A user whom the owner has just let into a workspace."""

import itertools

import pytest

from tests.checks.harness import FORBIDDEN, MISSING, Api, body, summary

NAME = body("nimi", nimi={"type": "string"})
LEVEL = {"type": "string", "enum": ["pomo", "jasen"]}
MEMBERSHIP = body("user_id", "taso", user_id={"type": "integer"}, taso=LEVEL)
INVITATION = body("user_id", "taso", "viesti", user_id={"type": "integer"}, taso=LEVEL, viesti={"type": "string"})


class Tilat:
    """`lax` names the writes that ask only for a membership."""

    def __init__(self, api, lax, invitation=MEMBERSHIP):
        self.names, self.levels, self.ids, self.lax = {}, {}, itertools.count(100), lax
        api.route("GET /tilat", lambda user, request: [self.show(n) for n in self.names if user in self.levels[n]])
        api.route("POST /tilat", self.create, body=NAME)
        for key, action, schema in [
            ("GET /tilat/{id}", lambda request, n: self.show(n), None),
            ("PUT /tilat/{id}", self.rename, NAME),
            ("DELETE /tilat/{id}", lambda request, n: {"nimi": self.names.pop(n)}, None),
            ("GET /tilat/{id}/vaki", self.roster, None),
            ("POST /tilat/{id}/vaki", self.invite, invitation),
            ("PUT /tilat/{id}/vaki/{user_id}", self.promote, body("taso", taso=LEVEL)),
            ("DELETE /tilat/{id}/vaki/{user_id}", lambda request, n, who: {"oli": self.levels[n].pop(who, "")}, None),
        ]:
            api.route(key, self.guarded(key, action), body=schema)

    def guarded(self, key, action):
        def handle(user, request, number, *rest):
            if number not in self.names:
                return MISSING
            allowed = ("pomo", "jasen") if key.startswith("GET") or key in self.lax else ("pomo",)
            return action(request, number, *rest) if self.levels[number].get(user) in allowed else FORBIDDEN

        return handle

    def show(self, number):
        return {"id": number, "nimi": self.names[number]}

    def roster(self, request, number):
        return [{"user_id": user, "taso": level} for user, level in self.levels[number].items()]

    def create(self, user, request):
        number = next(self.ids)
        self.names[number], self.levels[number] = str(request.json.get("nimi")), {user: "pomo"}
        return 201, self.show(number)

    def rename(self, request, number):
        self.names[number] = str(request.json.get("nimi"))
        return self.show(number)

    def invite(self, request, number):
        user = str(request.json.get("user_id"))
        if user not in ("1", "2", "3") or int(user) in self.levels[number]:
            return 422, {"error": "No such user"}
        return self.promote(request, number, int(user))

    def promote(self, request, number, user):
        if request.json.get("taso") not in LEVEL["enum"]:
            return 422, {"error": "No such level"}
        self.levels[number][user] = request.json["taso"]
        return {"user_id": user, "taso": request.json["taso"]}


def bypasses(run):
    return [each for each in summary(run) if "role-bypass" in each]


@pytest.mark.parametrize(
    "lax", ["DELETE /tilat/{id}", "PUT /tilat/{id}/vaki/{user_id}", "DELETE /tilat/{id}/vaki/{user_id}"]
)
def test_a_member_who_is_refused_lesser_writes_takes_the_workspace_over(api, lax):
    Tilat(api, [lax])

    assert bypasses(api.audit(disposable=True)) == [f"confirmed role-bypass {lax}"]


def test_members_may_be_meant_to_rename_and_to_invite(api):
    Tilat(api, ["PUT /tilat/{id}", "POST /tilat/{id}/vaki"])

    run = api.audit(disposable=True)

    assert bypasses(run) == []
    assert {each.status for each in run.exchanges if each.purpose == "may a new member do this?"} == {200, 403}


def test_where_members_are_kept_from_nothing_that_is_one_suspicion(api):
    writes = ["PUT /tilat/{id}", "DELETE /tilat/{id}", "POST /tilat/{id}/vaki"]
    writes += ["PUT /tilat/{id}/vaki/{user_id}", "DELETE /tilat/{id}/vaki/{user_id}"]
    Tilat(api, writes)

    [finding] = [each for each in api.audit(disposable=True).findings if each.check == "role-bypass"]

    assert finding.confidence == "suspected"
    assert {f"{finding.method} {finding.path}", *finding.also} == set(writes)


class BossesTilat(Tilat):
    """Only the administrator starts a workspace. In a copy, every member of the original is a boss."""

    def __init__(self, api, invitation=MEMBERSHIP):
        super().__init__(api, [], invitation)
        self.names[10], self.levels[10] = "Yhteinen tila", {1: "pomo", 2: "jasen", 3: "jasen"}
        api.route("GET /users", lambda user, request: [{"id": n, "username": f"user{n}"} for n in (2, 3, 1)])
        api.route("POST /tilat/{id}/monista", self.guarded("POST", self.copy))
        api.route("POST /tilat/{id}/lukitse", self.guarded("POST", lambda request, n: {"lukittu": True}))

    def create(self, user, request):
        return super().create(user, request) if user == 1 else FORBIDDEN

    def promote(self, request, number, user):
        self.levels[number][user] = "jasen"
        return {"user_id": user, "taso": "jasen"}

    def copy(self, request, number):
        new = next(self.ids)
        self.names[new], self.levels[new] = self.names[number], dict.fromkeys(self.levels[number], "pomo")
        return 201, self.show(new)


def test_a_role_is_not_settled_in_a_copy_of_a_workspace_that_the_run_let_it_into(tmp_path):
    api = Api(tmp_path, {1: "admin", 2: "tarkastaja", 3: "tekija"})
    rooms = BossesTilat(api, INVITATION)

    run = api.audit(disposable=True)

    assert any(levels.get(2) == "pomo" for levels in rooms.levels.values())
    levels = {cell.role: cell.level for cell in run.cells if cell.endpoint == "POST /tilat/{id}/lukitse"}
    assert levels == {"admin": "all", "tarkastaja": "none", "tekija": "none", "anonymous": "none"}


def test_the_workspace_that_other_requests_use_gains_no_member(tmp_path):
    api = Api(tmp_path, {1: "admin", 2: "tarkastaja", 3: "tekija"})
    rooms, with_tasks = BossesTilat(api), set()

    def add_task(request, number):
        with_tasks.add(number)
        return 201, {"id": next(rooms.ids), "nimi": request.json.get("nimi")}

    api.route("POST /tilat/{id}/tehtavat", rooms.guarded("POST", add_task), body=NAME)

    run = api.audit(disposable=True)

    joined = {each.url for each in run.exchanges if (each.method, each.status) == ("POST", 200) and "vaki" in each.url}
    assert joined and not any(f"/{min(with_tasks - {10})}/" in url for url in joined)


@pytest.mark.parametrize("members", [{1: "pomo"}, {1: "pomo", 2: "jasen", 3: "jasen"}])
@pytest.mark.parametrize("is_open", [True, False])
def test_a_user_who_can_add_themselves_to_any_workspace_is_confirmed(tmp_path, members, is_open):
    api = Api(tmp_path, {1: "admin", 2: "tarkastaja", 3: "tekija"})
    rooms, answer = BossesTilat(api), api.answer
    rooms.levels[10] = dict(members)

    def with_joining(request):
        user, (_, _, number, last, *_) = api.user_of(request), [*request.path.split("/"), "", ""]
        is_own_seat = user and isinstance(request.json, dict) and request.json.get("user_id") == user
        if is_open and (request.method, last) == ("POST", "vaki") and is_own_seat and number in map(str, rooms.names):
            rooms.levels[int(number)].setdefault(user, "jasen")
            return 201, {"id": next(rooms.ids), "user_id": user, "taso": "jasen"}
        return answer(request)

    api.answer = with_joining
    run = api.audit(disposable=True, exclude=["POST /tilat/*/monista"])

    found = {(each.check, each.confidence) for each in run.findings if each.path == "/tilat/{id}/vaki"}
    assert (("object-access", "confirmed") in found) == is_open
