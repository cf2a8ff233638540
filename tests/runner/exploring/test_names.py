"""APIs whose paths take names although their objects have IDs, as code hosts and registries do."""

from itertools import count

import pytest

from tests.support.audits import Notes, body, run_against, unreached
from tests.support.sessions import NOT_FOUND, route

NAME = body("name", name="string")
REPO = "/repos/{owner}/{repo}"
ROUTES = ["GET /user/repos", route("POST /user/repos", body=NAME), f"GET {REPO}", f"DELETE {REPO}"]


class Forge:
    """Ann's repositories, at `/repos/ann/NAME`."""

    def __init__(self, *names):
        self.repos = {}
        self.numbers = count(1)
        for name in names:
            self.add(name)

    def add(self, name):
        self.repos[name] = {"id": next(self.numbers), "name": name, "owner": {"id": 70, "login": "ann"}}
        return self.repos[name]

    def __call__(self, request):
        match request.method, request.path.split("/")[1:]:
            case "GET", ["user", "repos"]:
                return 200, [*self.repos.values()]
            case "POST", ["user", "repos"]:
                return 201, self.add(request.json["name"])
            case method, ["repos", "ann", name, *rest] if name in self.repos:
                return self.on_repo(request, (method, *rest), name)
        return NOT_FOUND

    def on_repo(self, request, operation, name):
        if operation == ("DELETE",):
            return 200, self.repos.pop(name)
        if operation == ("POST", "rename"):
            self.repos[request.json["new_name"]] = self.repos.pop(name) | {"name": request.json["new_name"]}
            return (204,)
        if operation == ("POST", "forks"):
            return 202, self.add(request.json["name"])
        return 200, self.repos[name] if operation == ("GET",) else [operation[1]]


def test_what_one_path_shows_about_names_spares_the_others_a_miss():
    deeper = f"GET {REPO}/trees/{{kind}}"
    run, mock = run_against(Forge("site"), [*ROUTES[::2], deeper], sample_values={"kind": "all"}, only_valid=True)
    assert unreached(run) == {}
    assert [key for key in mock.keys if key.endswith("/all")] == ["GET /repos/ann/site/trees/all"]


@pytest.mark.parametrize("existing", [["site"], []], ids=["with data", "empty"])
@pytest.mark.parametrize(
    "action",
    [route(f"POST {REPO}/rename", body=body("new_name", new_name="string")), route(f"POST {REPO}/forks", body=NAME)],
    ids=["renamed", "forked"],
)
def test_a_named_object_is_changed_and_removed(existing, action):
    api = Forge(*existing)
    run, _ = run_against(api, [*ROUTES, action], include_writes=True, only_valid=True)
    assert (unreached(run), run.leftovers, [*api.repos]) == ({}, [], existing)


def test_an_object_keeps_its_home_among_many_paths_that_name_it():
    links = [f"GET /{place}/{{owner}}/{{repo}}" for place in ("stars", "watched", "pinned", "mirrors")]
    api = Forge("site")
    run, _ = run_against(api, [*links, *ROUTES], include_writes=True, only_valid=True)
    assert (unreached(run).keys(), run.leftovers, [*api.repos]) == ({*links}, [], ["site"])


@pytest.mark.parametrize("way", ["name", "by-name"])
def test_a_segment_that_says_how_an_object_is_named_is_no_resource(way):
    class Named(Notes):
        def add(self, title):
            row = super().add(title)
            row["name"] = title
            return row

    api = Named()

    def handle(request):
        if not request.path.startswith(f"/notes/{way}/"):
            return api(request)
        key = next((key for key, row in api.rows.items() if request.path.endswith(f"/{row['name']}")), None)
        return NOT_FOUND if key is None else (api.read if request.method == "GET" else api.delete)(request, key)

    api.rows = {key: row | {"name": f"n{key}"} for key, row in api.rows.items()}
    routes = [*Notes.ROUTES, f"GET /notes/{way}/{{name}}", f"DELETE /notes/{way}/{{name}}"]
    run, mock = run_against(handle, routes, include_writes=True, only_valid=True)
    assert (unreached(run), run.leftovers, [*api.rows]) == ({}, [], ["1", "2", "3"])
    assert sum(request.method == "DELETE" for request in mock.requests) == next(api.numbers) - 4


def test_an_object_is_addressed_by_its_number_where_that_is_not_its_id():
    class Numbered(Notes):
        def add(self, title):
            row = super().add(title)
            row |= {"id": row["id"] + 100, "number": row["id"]}
            return row

    api = Numbered()
    routes = [*Notes.ROUTES[:2], "GET /notes/{index}", "DELETE /notes/{index}"]
    run, _ = run_against(api, routes, include_writes=True, only_valid=True)
    assert (unreached(run), run.leftovers, api.rows) == ({}, [], api.original)
