import re
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.cases.values import Values
from api_mcp.knowledge.markers import UNUSED_UUID
from api_mcp.model.settings import Settings
from api_mcp.runner.gate import Gate
from detectors.model import Body, Parameter
from tests.support.gates import Shown
from tests.support.sessions import inventory_of, route

UUID = "0b0e2f0c-52a1-4c1e-9a55-7d1c5e0b94f2"


def new_register():
    routes = ["POST /notes", "GET /notes/{id}", "GET /users/{id}", "POST /shop/categories", "GET /items/{a}/{id}"]
    return Shown(Gate(inventory_of(*routes), Settings(include_writes=True, include_destructive=True)))


@pytest.fixture
def register():
    return new_register()


def test_only_the_exact_id_of_the_same_resource_may_change(register):
    register.create("POST /notes", 4)
    assert register.allows("DELETE /notes/{id}", id=4)
    assert register.allows("POST /notes/{noteId}/archive", noteId="4")
    assert register.allows("DELETE /admin/notes/{id}", id=4)
    assert register.allows("GET /notes/{id}/delete", id=4)
    for value in (1, "4abc", "04", 4.0, "4,1"):
        assert not register.allows("DELETE /notes/{id}", id=value)
    assert not register.allows("DELETE /users/{id}", id=4)
    assert not register.allows("DELETE /notes/{userId}", userId=4)
    assert not register.allows("DELETE /notes/{id}/tags/{tag}", id=4, tag=1)
    assert not register.allows("DELETE /notes/{id}", query={"ids": [1]}, id=4)


def test_collections_of_one_name_are_told_apart(register):
    register.create("POST /blog/categories", 4)
    assert not register.allows("DELETE /shop/categories/{id}", id=4)
    assert not register.allows("DELETE /forum/categories/{id}", id=4)


def test_an_id_belongs_to_its_parent(register):
    register.answer("GET /items/{table}", {"data": [{"id": 1}]}, table="articles")
    register.create("POST /items/{table}", 1, table="drafts")
    assert register.allows("DELETE /items/{table}/{id}", table="drafts", id=1)
    assert not register.allows("DELETE /items/{table}/{id}", table="articles", id=1)
    assert not register.allows("DELETE /items/{id}", id=1)


def test_a_child_may_be_removed_by_a_shallower_or_deeper_path(register):
    register.create("POST /posts/{post}/comments", 5, post=1)
    assert register.allows("DELETE /comments/{id}", id=5)
    assert register.claim(register.answer("POST /likes", {"id": 6, "postId": 1, "weight": 2}, 201), 6)
    assert register.allows("DELETE /posts/{post}/likes/{id}", post=1, id=6)
    assert not register.allows("DELETE /posts/{post}/likes/{id}", post=2, id=6)


def test_a_post_may_return_an_existing_object(register):
    register.answer("GET /notes", {"items": [{"id": 1, "author": {"id": 4}}]})
    register.answer("GET /notes/{id}", "text", id=2)
    assert not register.claim(register.answer("POST /notes", {"id": 1, "title": register.marker}, 201), 1)
    assert not register.claim(register.answer("POST /notes", {"id": 2}, 201), 2)
    assert not register.claim(register.answer("POST /notes", {"id": 3}), 3)
    assert not register.claim(register.answer("GET /notes", [{"id": 8, "title": register.marker}]), 8)
    assert register.claim(register.answer("POST /notes", {"data": {"id": 4, "title": register.marker}}), 4)


def test_only_the_new_objects_own_identifiers_can_be_claimed(register):
    answer = register.answer("POST /notes", {"id": 57, "number": 3, "ownerId": 1, "folder": {"id": 2}}, 201)
    assert [value for value in (57, 3, 1, 2) if register.claim(answer, value)] == [57, 3]
    assert register.allows("DELETE /notes/{number}", number=3)
    assert not register.allows("DELETE /notes/{id}", id=3)
    assert not register.allows("DELETE /notes/{number}", number=57)


def test_a_parent_that_embeds_the_new_child_is_not_claimed(register):
    answer = register.answer("POST /posts/{id}/comments", {"id": 9, "comments": [{"text": register.marker}]}, id=9)
    assert not register.claim(answer, 9)


def test_an_id_may_come_bare_or_in_the_location(register):
    assert register.claim(register.answer("POST /notes", None, 201, {"Location": "/notes/7"}), 7)
    assert register.claim(register.answer("POST /notes", {"data": 8}, 201), 8)


def test_a_deleted_objects_id_is_foreign_until_it_is_given_out_again(register):
    register.delete(register.create("POST /notes", 4))
    assert not register.allows("DELETE /notes/{id}", id=4)
    register.create("POST /notes", 4)
    assert register.allows("DELETE /notes/{id}", id=4)


def test_a_put_may_create_under_a_fresh_name(register):
    name = f"key-{register.marker}"
    assert register.allows("PUT /flags/{name}", name=name)
    assert not register.allows("PUT /flags/{name}", name=f"1{register.marker}")
    assert not register.allows("DELETE /flags/{name}", name=name)
    assert register.claim(register.answer("PUT /flags/{name}", {}, name=name), name)
    assert register.allows("DELETE /flags/{name}", name=name)


def test_a_body_cannot_overwrite_an_existing_object(register):
    register.answer("GET /notes", [{"id": 1, "slug": "menu"}])
    register.create("POST /notes", 4)
    for body in ({"id": 1}, {"id": 900}, {"slug": "menu"}, [{"_id": "abc"}], {"note": {"id": 1}}, b'{"id": 1}'):
        assert not register.allows("POST /notes", body)
    assert not register.allows("PUT /notes/{id}", {"id": 1}, id=4)
    assert register.allows("PUT /notes/{id}", {"id": 4, "folderId": 1}, id=4)
    assert register.allows("POST /notes", {"slug": "new"})


def test_only_a_uuid_that_the_run_made_up_is_known_to_be_free(register):
    made_up = Values({}, marker=register.marker).valid({"type": "string", "format": "uuid"})
    assert uuid.UUID(made_up).version == 4
    for key, is_free in ((made_up, True), (UNUSED_UUID, True), (UUID, False), (UUID.replace("-", ""), False)):
        assert register.allows("POST /notes", {"id": key}) == register.allows("PUT /notes/{id}", id=key) == is_free


def test_without_a_path_value_only_a_declared_selector_counts(register):
    register.create("POST /notes", 4)
    by_body = route("DELETE /notes", body=Body(schema={"properties": {"ids": {}}}))
    by_list = route("DELETE /notes", body=Body(schema={"type": "array"}))
    by_query = route("DELETE /notes", parameters=[Parameter(name="id", location="query")])
    assert register.allows(by_body, {"ids": [4]})
    assert register.allows(by_list, [4])
    assert register.allows(by_query, query={"id": 4})
    assert not register.allows(by_body, {"ids": [4, 1]})
    assert not register.allows(by_body, {"ids": []})
    assert not register.allows("DELETE /notes", {"ids": [4]})


def test_a_part_of_an_own_object_is_own(register):
    register.create("POST /runs", 4)
    tasks = [{"task_id": "load", "run_id": 4}, {"task_id": "other", "run_id": 1}]
    listing = register.answer("GET /runs/{run}/tasks", {"tasks": tasks}, run=4)
    assert [name for name in ("load", "other") if register.owned.claim_part(listing, name)] == ["load"]
    assert register.allows("PATCH /runs/{run}/tasks/{task_id}", run=4, task_id="load")
    assert not register.allows("PATCH /runs/{run}/tasks/{task_id}", run=1, task_id="load")


def test_an_existing_object_that_is_listed_under_an_own_one_stays_foreign(register):
    register.answer("GET /files", [{"id": 7}])
    register.create("POST /folders", 4)
    assert not register.owned.claim_part(register.answer("GET /folders/{f}/files", [{"id": 7, "folder": 4}], f=4), 7)


def test_an_object_that_only_a_later_read_shows(register):
    register.answer("GET /notes", [{"id": 1}])
    cause = register.answer("POST /notes", None, 201)
    notes = [{"id": 1, "title": register.marker}, {"id": 2, "title": "Menu"}, {"id": 3, "title": register.marker}]
    listing = register.answer("GET /notes", notes)
    assert [value for value in (1, 2, 3) if register.claim(cause, value, listing)] == [3]
    assert register.claim(cause, 3, register.answer("GET /notes/{id}", notes[2], id=3))
    assert register.allows("DELETE /notes/{id}", id=3)


def test_a_link_may_change_only_between_two_own_objects(register):
    register.create("POST /teams", 4)
    register.create("POST /users", 9)
    pairs = [(team, user) for team in (1, 4) for user in (1, 9)]
    link = "PUT /teams/{team}/members/{userId}"
    assert [pair for pair in pairs if register.allows(link, team=pair[0], userId=pair[1])] == [(4, 9)]


def batch(key, *verbs):
    operation = {"properties": {"op": {"enum": list(verbs)}, "name": {}}}
    return route(key, body=Body(schema={"properties": {"requests": {"type": "array", "items": operation}}}))


def test_a_batch_may_only_create_under_marked_keys(register):
    notes, mine = batch("PATCH /notes", "create", "delete"), {"op": "create", "name": register.marker}
    assert register.allows(notes, {"requests": [mine]})
    for other in ({"op": "create", "name": "Menu"}, {"op": "create"}, mine | {"op": "delete"}, {"name": mine["name"]}):
        assert not register.allows(notes, {"requests": [mine, other]})
    assert not register.allows(notes, {"requests": []})
    assert not register.allows(notes, {"requests": [mine], "replace": True})
    assert not register.allows(notes, {"requests": [mine]}, query={"filter": "*"})
    assert not register.allows(batch("PUT /notes", "create"), {"requests": [mine]})
    assert not register.allows(batch("PATCH /notes", "add"), {"requests": [mine | {"op": "add"}]})


def test_no_body_opens_an_existing_object_to_a_write(register):
    operations = {"requests": [{"op": "create", "name": register.marker}]}
    assert not register.allows(batch("PATCH /rules/{id}", "create"), operations, id=1)
    clear = route("POST /notes/{id}/clear", body=Body(schema={"properties": {"dry_run": {"type": "boolean"}}}))
    assert not register.allows(clear, {"dry_run": True}, id=1)


def test_an_own_object_is_never_made_the_default(register):
    register.create("POST /notes", 4)
    assert not register.allows("POST /notes/{id}/default", id=4)
    assert not register.allows("PUT /notes/{id}/make-primary", id=4)
    assert not register.allows("PATCH /notes/{id}", {"isDefaultBilling": True}, id=4)
    assert not register.allows("POST /notes", {"primary": True})
    assert register.allows("POST /notes", {"primary": False, "default_open": True})
    declared = route("POST /notes", body=Body(schema={"properties": {"is_default": {"default": True}}}))
    assert [register.allows(declared, sent) for sent in ({}, {"is_default": False})] == [False, True]


def test_a_read_shows_which_field_a_path_takes(register):
    issue = {"id": 3, "number": 1, "title": register.marker}
    cause = register.answer("POST /issues", issue, 201)
    assert register.claim(cause, 1)
    assert not register.allows("PATCH /issues/{index}", index=1)
    assert register.claim(cause, 1, register.answer("GET /issues/{index}", issue, index=1))
    assert register.allows("PATCH /issues/{index}", index=1)
    assert not register.allows("PATCH /issues/{id}", id=1)


def test_a_list_beside_the_one_that_is_named_for_the_resource_holds_other_things(register):
    register.answer("GET /user-admin", {"users": [{"id": 1}], "roles": [{"id": 3}]})
    created = [
        number for number in (1, 3) if register.claim(register.answer("POST /user-admin", {"id": number}, 201), number)
    ]
    assert created == [3]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([200, 201]), st.integers(1, 6), st.booleans()), max_size=6))
def test_no_answer_to_a_creation_makes_a_listed_object_the_runs_own(creations):
    register = new_register()
    register.answer("GET /notes", [{"id": number} for number in (1, 2, 3)])
    for status, number, is_marked in creations:
        note = {"id": number, "title": register.marker if is_marked else "Menu"}
        creation = register.answer("POST /notes", note, status)
        register.claim(creation, number)
        register.claim(creation, number, register.answer("GET /notes/{id}", note, id=number))
    provable = {number for status, number, is_marked in creations if status == 201 or is_marked}
    assert {number for number in range(1, 7) if register.allows("DELETE /notes/{id}", id=number)} <= provable - {
        1,
        2,
        3,
    }


@pytest.mark.parametrize("parameter", ["id_or_name", "nameOrId", "note_id_or_name"])
def test_a_path_may_take_an_id_or_a_name(register, parameter):
    assert register.claim(register.answer("POST /notes", {"id": 4, "name": "Plan"}, 201), 4)
    assert register.allows(f"DELETE /notes/{{{parameter}}}", **{parameter: 4})
    assert not register.allows(f"DELETE /notes/{{{parameter}}}", **{parameter: 1})
    assert not register.allows("DELETE /notes/{name}", name=4)
    assert not register.allows("DELETE /notes/{user_id_or_email}", user_id_or_email=4)


def test_the_role_within_an_object_is_not_one_of_its_kind(register):
    register.answer("GET /tokens", [{"name": "Guests", "role": {"id": 3}}])
    register.create("POST /tokens", 3)
    assert register.allows("DELETE /tokens/{id}", id=3)


def test_an_own_object_is_not_made_the_systems(register):
    register.create("POST /themes", 3)
    assert not register.allows("PUT /themes/{id}/set_system_dark", id=3)
    assert register.allows("PUT /themes/{id}/set_colour", id=3)


def test_a_list_of_notes_is_no_note():
    routes = ["POST /note-list", "POST /notes", "DELETE /notes/{id}", "DELETE /note-list/{id}"]
    register = Shown(Gate(inventory_of(*routes), Settings(include_writes=True, include_destructive=True)))
    register.create("POST /note-list", 4)
    register.create("POST /notes", 5)
    assert [register.allows("DELETE /notes/{id}", id=key) for key in (4, 5)] == [False, True]
    assert [register.allows("DELETE /note-list/{id}", id=key) for key in (4, 5)] == [True, False]


@pytest.mark.parametrize("pattern", ["^[0-9a-f]{32}$", "^[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}$"])
def test_a_uuid_that_was_made_up_to_fit_a_pattern_is_free_too(register, pattern):
    made_up = Values({}, marker=register.marker).valid({"type": "string", "pattern": pattern})
    assert re.fullmatch(pattern, made_up) and register.allows("PUT /notes/{id}", id=made_up)
