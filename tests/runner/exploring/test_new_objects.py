"""A new object is made unlike the existing ones, but with the parts that they have."""

from detectors.model import Parameter
from tests.support.audits import Notes, body, run_against, unreached
from tests.support.sessions import route


def test_a_creation_names_no_existing_object_by_chance_and_repeats_no_unique_choice():
    api = Notes()
    api.rows = {"1": {"id": 1, "title": "a", "paiva": "ma"}, "2": {"id": 2, "title": "b", "paiva": "ti"}}
    fields = {
        "title": "string",
        "paiva": {"enum": ["ma", "ti", "ke"]},
        "osat": {"type": "array", "items": {"type": "integer"}},
    }
    routes = [route("POST /notes", body=body("title paiva osat", **fields)), *Notes.ROUTES[::2]]
    _, mock = run_against(api, routes, include_writes=True, allow=["POST /notes"], only_valid=True)
    first = next(request.json for request in mock.requests if request.method == "POST")
    assert (first["paiva"], min(first["osat"]) > 1000) == ("ke", True)


def test_a_refused_creation_is_tried_with_the_parts_that_listed_objects_have():
    class Tables(Notes):
        def create(self, request):
            return super().create(request) if request.json.get("rakenne") == {} else (403, {"error": "Forbidden"})

    api = Tables()
    api.rows = {"1": {"id": 1, "title": "a", "rakenne": {"sarakkeet": 3}}}
    run, _ = run_against(api, Notes.ROUTES, include_writes=True, only_valid=True)
    assert run.coverage.unreached == []


def test_a_creation_that_fails_is_given_the_parent_that_its_query_may_name():
    class Comments(Notes):
        def __call__(self, request):
            if request.key != "POST /comments":
                return super().__call__(request)
            return (201, {"id": 70} | request.json) if request.query.get("note") in self.rows else (500, {})

    api = Comments()
    optional = [Parameter(name=name, location="query") for name in ("note", "comment_id", "overwrite")]
    routes = [*Notes.ROUTES, route("POST /comments", body=body("text", text="string"), parameters=optional)]
    run, mock = run_against(api, [*routes, "GET /comments/{id}"], include_writes=True, only_valid=True)
    assert "POST /comments" not in unreached(run)
    sent = [request.query for request in mock.requests if request.key == "POST /comments"]
    assert {name for query in sent for name in query} == {"note"} and sent[-1]["note"] not in api.original
