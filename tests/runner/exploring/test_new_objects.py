"""A new object is made unlike the existing ones, but with the parts that they have."""

import pytest

from detectors.model import Example, Parameter
from tests.support.audits import Notes, body, run_against, unreached, writes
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


class Covers(Notes):
    """A note takes one cover."""

    ITEM = "/notes/{id}/covers/{cover_id}"
    ROUTES = (
        route("POST /notes/{id}/covers", body=Notes.BODY),
        route(f"PUT {ITEM}", body=Notes.BODY),
        f"GET {ITEM}",
        f"DELETE {ITEM}",
    )

    def __init__(self):
        super().__init__()
        self.covers = {}

    def other(self, request):
        note, _, *key = request.path.split("/")[2:] if "/covers" in request.path else ("", "")
        cover = self.covers.get(note)
        if request.method == "POST" and not key and note in self.rows and isinstance(request.json, dict):
            made = {"id": next(self.numbers), "title": request.json.get("title")}
            return (400, {"error": "No"}) if cover else (201, self.covers.setdefault(note, made))
        if not cover or key != [str(cover["id"])]:
            return super().other(request)
        return 200, self.covers.pop(note) if request.method == "DELETE" else cover


def test_a_second_child_of_which_each_parent_takes_one_gets_a_parent_of_its_own():
    api = Covers()
    run, _ = run_against(api, [*Notes.ROUTES, *Covers.ROUTES], include_writes=True)
    assert "not-tested" not in {each.outcome for each in run.results if (each.method, each.path) == ("PUT", api.ITEM)}
    assert (api.rows, api.covers, run.leftovers) == (api.original, {}, [])


def test_an_optional_parent_in_the_query_is_never_an_existing_object():
    class Drafts(Notes):
        """A note that is made from a draft uses the draft up."""

        def __init__(self):
            super().__init__()
            self.drafts = {"7": {"id": 7, "title": "Kept"}}

        def __call__(self, request):
            if request.key == "GET /drafts":
                return 200, [*self.drafts.values()]
            if request.key == "POST /notes" and not self.drafts.pop(request.query.get("draft_id"), None):
                return 500, {}
            return super().__call__(request)

    api = Drafts()
    creation = route("POST /notes", body=Notes.BODY, parameters=[Parameter(name="draft_id", location="query")])
    routes = [creation, *Notes.ROUTES[::2], "GET /drafts", "GET /drafts/{id}"]
    _, mock = run_against(api, routes, include_writes=True, only_valid=True)
    assert "POST /notes" in mock.keys and list(api.drafts) == ["7"]


@pytest.mark.parametrize("beside", [{"similar": [{"id": 3, "title": "Note 3"}]}, {"author": {"id": 2, "a": 1, "b": 2}}])
def test_what_stands_beside_a_new_object_in_its_answer_is_not_taken_for_it(beside):
    api = Notes()
    api.answer_creation = lambda row: (201, {"created": row} | beside)
    run, _ = run_against(api, Notes.ROUTES[1:], include_writes=True, include_destructive=True, only_valid=True)
    assert (api.rows, run.leftovers) == (api.original, [])


@pytest.mark.parametrize("collection", ["/note-list", "/note-batch"])
def test_a_collection_whose_name_only_starts_like_another_has_ids_of_its_own(collection):
    class Lists(Notes):
        def __call__(self, request):
            if not request.path.startswith(collection):
                return super().__call__(request)
            return (201, {"id": 2} | request.json) if request.method == "POST" else (204,)

    api = Lists()
    routes = [route(f"POST {collection}", body=Notes.BODY), f"DELETE {collection}/{{id}}", *Notes.ROUTES[3:]]
    _, mock = run_against(api, routes, include_writes=True, only_valid=True)
    assert f"POST {collection}" in mock.keys and api.rows == api.original


def test_a_parent_that_cannot_be_deleted_is_not_made_again_for_a_second_child():
    def parents_left(*routes):
        api = Covers()
        run_against(api, [*Notes.ROUTES[:3], *routes], include_writes=True)
        return len(api.rows)

    assert parents_left(*Covers.ROUTES) == parents_left() + 1


@pytest.mark.parametrize(("routes", "left"), [(Notes.ROUTES, 0), (Notes.ROUTES[1:2] + Notes.ROUTES[3:], 1)])
def test_where_nothing_tells_the_new_object_from_its_author_neither_is_changed(routes, left):
    api = Notes()
    api.answer_creation = lambda row: (201, {"author": {"id": 2, "name": "Ann"}, "created": {"id": row["id"]}})
    run, mock = run_against(api, routes, include_writes=True, only_valid=True)
    assert not {"/notes/2", "/notes/Ann"} & {request.path for request in writes(mock)}
    assert len(run.leftovers) == len(api.rows) - len(api.original) == left


def test_a_list_is_not_deleted_in_bulk_as_if_it_were_a_note():
    class Lists(Notes):
        def __call__(self, request):
            if request.key == "DELETE /notes":
                return 200, [self.rows.pop(str(key), None) for key in request.json["ids"]]
            return (201, {"id": 2} | request.json) if request.key == "POST /note-list" else super().__call__(request)

    api = Lists()
    in_bulk = route("DELETE /notes", body=body("ids", ids={"type": "array", "items": {"type": "integer"}}))
    routes = [route("POST /note-list", body=Notes.BODY), "GET /note-list/{id}", in_bulk]
    run, _ = run_against(api, routes, include_writes=True, only_valid=True)
    assert (api.rows, len(run.leftovers)) == (api.original, 1)


def test_a_recorded_parent_in_the_query_is_kept():
    class Drafts(Notes):
        def __call__(self, request):
            if request.key == "GET /drafts":
                return 200, [{"id": 7, "title": "Kept"}]
            lacks_draft = request.key == "POST /notes" and request.query.get("draft_id") != "7"
            return (500, {}) if lacks_draft else super().__call__(request)

    recorded = {"example": Example(query={"draft_id": 7}, body={"title": "A b c"})}
    query = [Parameter(name="draft_id", location="query")]
    routes = [route("POST /notes", body=Notes.BODY, parameters=query, **recorded), *Notes.ROUTES[::2], "GET /drafts"]
    run, _ = run_against(Drafts(), [*routes, "GET /drafts/{id}"], include_writes=True, only_valid=True)
    assert "POST /notes" not in unreached(run) and run.findings == []
