import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.knowledge.documents import entities_in, identifiers, record, rows
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.words import singular

NOTES = [{"id": 1, "title": "a", "tags": [{"id": 9}]}, {"id": 2, "title": "b", "tags": []}]


@pytest.mark.parametrize(
    "path",
    ["/notes.json", "/api/v1/notes/{id}", "/notes/mine", "/notes/create", "/deleteNote", "/notes/by-slug/{slug}"],
)
def test_one_resource_has_one_name(path):
    assert resource_of(path) == "note"


@pytest.mark.parametrize("path", ["/note-list", "/noteList/{id}", "/createNoteList", "/note_list/search"])
def test_a_name_that_ends_in_a_collective_noun_is_another_resource(path):
    assert (resource_of(path), resource_of("/getNoteList"), resource_of("/notes/list")) == ("notelist", "note", "note")


def test_the_shape_of_a_path_says_where_its_object_is_listed():
    assert collection_above("/shops/{a}/notes/{b}/tags") == "/shops/{}/notes"
    assert collection_above("/notes") == ""
    assert is_item_route("/notes/{id}.json") and not is_item_route("/notes/{id}/tags")


@pytest.mark.parametrize(("plural", "one"), [("aliases", "alias"), ("people", "person"), ("caches", "cache")])
def test_a_plural_and_its_singular_agree(plural, one):
    assert singular(plural) == singular(one) == one


@pytest.mark.parametrize(
    "document",
    [
        NOTES,
        {"count": 2, "next": None, "results": NOTES, "columns": [{"title": "x"}] * 3},
        {"notes": NOTES, "users": [{"id": 7}] * 3},
        {"code": 0, "data": {"list": NOTES, "paging": {"page": 1, "size": 10, "total": 2}}},
        {"tila": "ok", "sivu": {"numero": 1}, "tulokset": NOTES},
        {"_embedded": {"notes": NOTES}, "_links": {"self": {"href": "/notes"}}},
        {"1": {"title": "a"}, "2": {"title": "b", "tags": []}},
    ],
)
def test_rows_are_found_in_any_envelope(document):
    assert [str(row["id"]) for row in rows(document, "note")] == ["1", "2"]
    listed = [each for each in entities_in(document, frozenset({"note"})) if each.listed and each.is_item]
    assert [str(each.fields["id"]) for each in listed] == ["1", "2"]
    assert record(document, "note") == {}


@pytest.mark.parametrize("document", [NOTES[0], {"data": NOTES[0]}, {"exito": True, "datos": NOTES[0]}])
def test_an_object_that_holds_a_list_is_no_listing(document):
    assert rows(document, "note") is None
    assert record(document, "note") == NOTES[0]


def test_the_path_shows_an_object_and_its_key_in_any_language():
    order = {"tunnus": 41, "tekija": 2, "rivit": [{"tuote": 5}]}
    assert record(order, "tilaukset", ["41"]) == order
    assert identifiers(order, "tilaukset") == {"tunnus": "41"}
    assert identifiers({"owner_id": 3, "id": 4, "slug": "a"}, "note") == {"id": "4", "slug": "a"}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.from_regex(r"z[a-y]{4,8}", fullmatch=True), min_size=4, max_size=4, unique=True))
def test_the_words_of_an_envelope_do_not_matter(names):
    status, outer, inner, total = names
    assert rows({status: True, outer: {total: 2, inner: NOTES}}, "note") == NOTES
    assert rows({status: True, outer: {total: 0, inner: []}}, "note") == []


def test_dotted_names_of_collections_stay_apart():
    assert resource_of("/api/res.partner/{id}") == resource_of("/api/res.partner") != resource_of("/api/res.users/{id}")
    assert resource_of("/api/notes.lookup") == resource_of("/api/notes.update") == "note"


def listed_in(document):
    return [each.content for each in entities_in(document, frozenset({"note"})) if each.listed and each.is_item]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"omat": NOTES[:1], "jaetut": NOTES[1:]}, NOTES),
        ({"data": {"owned": [], "shared": NOTES}}, NOTES),
        ({"tulokset": NOTES, "kirjoittajat": [{"id": 7, "nimi": "Ann"}]}, NOTES),
    ],
)
def test_lists_of_one_form_are_one_listing_and_others_only_stand_beside_it(document, expected):
    assert rows(document, "note") == expected


_ROWS = st.lists(st.sampled_from([*NOTES, {"id": 7, "name": "Ann"}]), max_size=3)
_ENVELOPES = st.recursive(
    _ROWS,
    lambda inner: st.dictionaries(st.sampled_from(["data", "notes", "meta", "omat", "muut"]), inner, min_size=1),
    max_leaves=5,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(_ENVELOPES)
def test_every_row_that_counts_as_evidence_also_supplies_ids(document):
    assert all(row in listed_in(document) for row in rows(document, "note") or [])
