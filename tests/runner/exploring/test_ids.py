"""The right ID in the right place, on read-only runs."""

import pytest

from api_mcp.knowledge.documents import Entity
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.routes import Routes
from api_mcp.knowledge.slots import slot_named
from api_mcp.model.settings import Role
from detectors.model import Parameter
from tests.support.audits import Notes, run_against, unreached
from tests.support.sessions import behavior, route


def reach(replies, *routes, **options):
    run, mock = run_against(replies, routes, only_valid=True, **options)
    assert unreached(run) == {}
    return mock


@pytest.mark.parametrize(
    "listing",
    [
        [{"id": "k7"}],
        ["k7"],
        {"code": 0, "data": {"items": [{"_id": "k7", "owner": {"id": "u1"}}], "total": 1}},
        {"_embedded": {"courses": [{"courseId": "k7"}]}},
        {"data": [{"id": "k7", "type": "course", "attributes": {"name": "Maths"}}]},
        {"edges": [{"node": {"slug": "k7"}}]},
        [{"id": 1, "slug": "k7"}],
        {"data": [{"code": "k7", "room": 4, "teacher": {"id": "t1"}}]},
    ],
)
def test_an_id_is_found_in_any_envelope(listing):
    reach({"GET /courses": (200, listing), "GET /courses/k7": (200, {"a": 1})}, "GET /courses/{id}", "GET /courses")


def test_each_member_of_a_nested_map_may_fill_the_parameter_that_the_map_is_named_for():
    tables = {"A": {"slug": "k1", "size": 1, "label": "a"}, "B": {"slug": "k2"}}
    replies = {"GET /about": (200, {"name": "Shop", "tables": tables}), "GET /data/k2": (200, {"a": 1})}
    reach(replies, "GET /about", "GET /data/{table}")


def test_a_link_stands_in_for_an_id():
    replies = {"GET /tags": (200, [{"url": "http://example.test/tags/12/"}]), "GET /tags/12": (200, {"a": 1})}
    reach(replies, "GET /tags", "GET /tags/{id}")


def test_each_parameter_takes_its_own_resources_id_at_the_first_try():
    replies = {
        "GET /courses": (200, [{"id": 11, "teacher": {"id": 33}}]),
        "GET /comments": (200, [{"id": 22}]),
        "GET /comments/of/11": (200, [1]),
        "GET /teachers/33": (200, {"a": 1}),
    }
    mock = reach(replies, "GET /comments/of/{courseId}", "GET /teachers/{id}", "GET /comments", "GET /courses")
    assert {key for key in mock.keys if key[-1].isdigit()} == {"GET /comments/of/11", "GET /teachers/33"}


def test_a_nested_path_takes_one_chain_even_when_the_first_parent_has_no_children():
    replies = {
        "GET /shops": (200, [{"id": 1}, {"id": 2}]),
        "GET /shops/1/orders": (200, []),
        "GET /shops/2/orders": (200, [{"id": 5, "lines": [{"id": 9}]}]),
        "GET /shops/2/orders/5/lines/9": (200, {"a": 1}),
    }
    mock = reach(replies, "GET /shops/{s}/orders/{orderId}/lines/{id}", "GET /shops/{id}/orders", "GET /shops")
    assert {key for key in mock.keys if "lines" in key} == {"GET /shops/2/orders/5/lines/9"}


def test_a_required_query_parameter_takes_a_harvested_id():
    replies = {
        "GET /teams": (200, [{"id": 41}]),
        "GET /stats": lambda request: (200, {"a": 1}) if request.query == {"team_id": "41"} else (404, {"a": "none"}),
    }
    reach(
        replies,
        route("GET /stats", parameters=[Parameter(name="team_id", location="query", required=True)]),
        "GET /teams",
    )


def test_a_listed_option_fills_its_parameter():
    period = Parameter(name="period", location="path", schema={"enum": ["week", "year"]})
    reach({"GET /totals/week": (200, {"a": 1})}, route("GET /totals/{period}", parameters=[period]))


def test_each_role_is_sent_what_it_has_seen_itself():
    own = {"Bearer first-token": 1, "Bearer other-token": 2}

    def handle(request):
        if (number := own.get(request.headers["Authorization"])) is None:
            return 401, {"error": "Log in"}
        return {"/carts": (200, [{"id": number}]), f"/carts/{number}": (200, {"id": number})}.get(
            request.path, (404, {})
        )

    roles = [Role(role="admin", token="first-token"), Role(role="buyer", token="other-token")]
    run, _ = run_against(handle, ["GET /carts", "GET /carts/{id}"], roles=roles, only_valid=True)
    assert [result.outcome for result in run.results] == ["passed"] * 4


def test_sample_values_win_and_can_be_scoped():
    samples = {"id": 3, "GET /notes": {"flavour": "mint"}}
    mock = reach(Notes(), "GET /notes", "GET /notes/{id}", sample_values=samples)
    assert {"/notes?flavour=mint", "/notes/3"} <= {request.target for request in mock.requests}
    assert "GET /notes/1" not in mock.keys


def test_an_included_endpoint_gets_its_ids_from_a_listing_that_is_not_tested():
    run, mock = run_against(Notes(), [*Notes.ROUTES, "GET /other"], include=["GET /notes/{id}"])
    assert (run.coverage.endpoints, run.coverage.reached) == (1, 1)
    assert {result.path for result in run.results} == {"/notes/{id}"}
    assert "GET /notes/1" in mock.keys


def test_the_id_of_a_deleted_object_is_not_handed_out():
    reader, user = route("GET /notes/{id}"), Identity("ann", "clerk")
    routes = Routes([reader], {})
    pool, (slot,) = Pool(routes), routes.slots(reader)
    deleted, kept = (Entity(frozenset({"note"}), {"id": number}, listed=True) for number in (4, 5))
    for entity in (deleted, kept):
        pool.keep(entity, user, "/notes")
    deleted.gone = True
    assert {value for _, value in pool.find(slot, user)} == {5}
    assert list(pool.own(slot, user)) == [kept]


def test_a_parameter_named_key_falls_back_on_a_uuid():
    routes = {"GET /bills": (200, [{"uuid": "b-7", "total": 4}]), "GET /bills/b-7": (200, {"total": 4})}
    run, _ = run_against(routes, ["GET /bills", "GET /bills/{key}"], only_valid=True)
    assert not unreached(run)


@pytest.mark.parametrize("message", ["No Team matches the given query.", "Neither team nor view was given"])
def test_a_listing_that_misses_without_a_filter_is_given_the_one_that_it_names(message):
    replies = {
        "GET /teams": (200, [{"id": 41}]),
        "GET /teams/41": (200, {"id": 41}),
        "GET /stats": lambda request: (200, [1]) if request.query == {"team": "41"} else (404, {"detail": message}),
    }
    filters = [Parameter(name=name, location="query") for name in ("team", "view") if "Neither" in message]
    reach(replies, "GET /teams", "GET /teams/{id}", route("GET /stats", parameters=filters))


def test_what_a_made_up_id_seemed_to_teach_is_dropped_once_a_real_one_is_known():
    missed = (404, {"detail": "Neither team nor view was given"})
    replies = {
        "GET /leagues": (200, [{"id": 3}]),
        "GET /leagues/3/teams": (200, [{"id": 41}]),
        "GET /teams/41": (200, {"id": 41}),
        "GET /stats": lambda request: (200, [1]) if request.query == {"team": "41"} else missed,
    }
    stats = route("GET /stats", parameters=[Parameter(name=name, location="query") for name in ("team", "view")])
    reach(replies, stats, "GET /leagues", "GET /leagues/{id}/teams", "GET /teams/{id}")


def test_an_id_in_the_query_is_of_what_the_path_is_about():
    replies = {
        "GET /note/list": (200, {"list": [{"id": "k7"}]}),
        "GET /note/detail": lambda request: (200, {"a": 1}) if request.query == {"id": "k7"} else (404, {"a": 0}),
    }
    reach(replies, "GET /note/list", route("GET /note/detail", parameters=[Parameter(name="id", location="query")]))


def test_an_empty_listing_is_read_under_the_next_parent_if_its_members_have_a_path_elsewhere():
    replies = {
        "GET /docs": (200, [{"id": 1}, {"id": 2}]),
        "GET /docs/1/links": (200, []),
        "GET /docs/2/links": (200, [{"id": 8}]),
        "GET /links/8": (200, {"a": 1}),
    }
    reach(replies, "GET /docs", "GET /docs/{id}/links", "GET /links/{linkId}")


def test_a_parameter_with_two_kinds_of_key_is_about_its_collection():
    assert slot_named("id_or_slug", {"board"}, prefix="/boards/{}").nouns == ("board",)


def test_declared_text_is_no_key_of_a_resource_with_numbered_objects():
    numbered = route("GET /titles/{id}", parameters=[Parameter(name="id", location="path", schema={"type": "integer"})])
    api = Notes()

    def server(request):
        return (200, [{"id": 41}]) if request.path == "/titles" else api(request)

    _, mock = run_against(server, ["GET /titles", numbered, *Notes.ROUTES], include_writes=True, only_valid=True)
    titles = [request.json["title"] for request in mock.requests if request.key == "POST /notes"]
    assert titles and "41" not in titles


def test_a_link_that_fits_a_route_gives_its_parameters():
    page = '<a href="/tietoa">?</a> <a href="/talo/kulut/71">Ruoka</a> <a href="https://elsewhere.test/x/kulut/1">'
    server = {"GET /": (200, page), "GET /tietoa": (200, "<p>Tietoa"), "GET /talo/kulut/71": (200, {"summa": 3})}
    server |= {"GET /api/ryhmat/talo": (200, {"nimi": "Talo"})}
    routes = ["GET /", "GET /tietoa", "GET /{ryhma_id}/kulut/{id}", "GET /api/ryhmat/{ryhma_id}"]
    run, _ = run_against(server, routes, only_valid=True)
    assert run.coverage.unreached == []


def test_a_parameter_that_a_wrapped_error_names_is_added():
    def look_up(request):
        wrapped = {"id": 1, "result": {"error": {"code": 905, "message": "ERR905: Missing parameter: host"}}}
        return (200, {"a": 1}) if "host" in request.query else (400, wrapped)

    run, _ = run_against({"GET /machine": look_up}, ["GET /machine"], only_valid=True)
    assert run.coverage.unreached == []


FOUND = (200, {"a": 1})


def test_a_catch_all_lists_its_own_values_and_lends_them_to_its_namesakes():
    replies = {
        "GET /search/": (200, {"data": [{"id": "spectra"}, {"id": "prices"}]}),
        "GET /search/spectra": FOUND,
        "GET /table/prices": FOUND,
    }
    reach(replies, "GET /search/{path}", "GET /table/{path}")


def test_an_excluded_listing_is_not_asked_for():
    replies = {"GET /notes/": (200, ["k7"]), "GET /notes/k7": FOUND, "GET /about": FOUND}
    _, mock = run_against(replies, ["GET /about", "GET /notes", "GET /notes/{id}"], exclude=["/notes"])
    assert not [each for each in mock.requests if each.path.rstrip("/") == "/notes"]


@pytest.mark.parametrize(
    ("template", "complaint"), [("/kurssit/kuva/{id}", "Ei löydy"), ("/virheet/{id}", "kurssit: ei löydy")]
)
def test_an_id_is_of_the_resource_that_the_path_or_the_complaint_names(template, complaint):
    replies = {
        "GET /kurssit": (200, [{"id": "k7"}]),
        "GET /kurssit/k7": FOUND,
        f"GET {template.format(id='k7')}": FOUND,
    }

    def handle(request):
        return replies.get(request.key, (404, {"error": complaint}))

    reach(handle, "GET /kurssit", "GET /kurssit/{id}", f"GET {template}")


def test_the_first_number_is_tried_where_a_listing_shows_no_ids():
    reach({"GET /days": (200, [{"day of week": "a b"}]), "GET /days/1": FOUND}, "GET /days", "GET /days/{pk}")


def test_a_link_to_an_unknown_route_still_shows_the_ids_along_it():
    page = (200, '<a href="/issues/k7/event/last/">Last</a>', {"Content-Type": "text/html"})
    reach({"GET /home": page, "GET /issues/k7/tags": FOUND}, "GET /home", "GET /issues/{issue}/tags")


def test_a_redirect_shows_ids():
    replies = {"GET /home": (302, "", {"Location": "/teams/k7/"}), "GET /teams/k7/people": FOUND}
    run, _ = run_against(replies, ["GET /home", "GET /teams/{team}/people"], only_valid=True)
    assert list(unreached(run)) == ["GET /home"]


@pytest.mark.parametrize("declared", [True, False])
def test_parameters_are_learnt_from_a_complaint_in_any_language(declared):
    def report(request):
        if lacking := [name for name in ("alku", "loppu") if name not in request.query]:
            return 412, {"detail": f"Puuttuu {lacking[0]}, anna se" if declared else f"Puuttuu: {', '.join(lacking)}"}
        is_date = "2024-" in str(request.query["alku"])
        return FOUND if is_date else (400, {"detail": "Kentän alku arvo ei kelpaa"})

    parameters = [Parameter(name=name, location="query") for name in (*"abcdefg", "alku", "loppu") if declared]
    reach({"GET /report": report}, route("GET /report", parameters=parameters))


@pytest.mark.parametrize("wanted", ["application/json", "text/html"])
def test_another_accept_header_follows_a_406(wanted):
    reach({"GET /notes": lambda request: FOUND if request.headers["Accept"] == wanted else (406,)}, "GET /notes")


def test_an_optional_header_that_names_an_object_is_filled():
    replies = {
        "GET /files": (200, [{"id": "k7"}]),
        "GET /content": lambda request: FOUND if request.headers["x-file-id"] == "k7" else (400, "Ei"),
    }
    reach(replies, "GET /files", route("GET /content", parameters=[Parameter(name="x-file-id", location="header")]))


@pytest.mark.parametrize(
    "message", ["Missing value for required parameter 'username'.", 'Anna "username" kyselyssä', "Puuttuu: username"]
)
def test_a_read_that_asks_for_a_user_name_is_given_the_callers(message):
    replies = {
        "GET /users": (200, [{"id": 1, "username": "ann"}]),
        "GET /rights": lambda request: FOUND if "username=ann" in request.target else (400, {"message": message}),
    }
    reach(replies, "GET /users", "GET /rights")


def test_a_tenant_without_which_a_listing_is_empty_goes_to_its_items_too():
    def scoped(reply, otherwise):
        return lambda request: reply if "projectId=p7" in request.target else otherwise

    replies = {
        "GET /projects": (200, [{"id": "p7"}]),
        "GET /runs": scoped((200, [{"id": "r9"}]), (200, [])),
        "GET /runs/r9": scoped(FOUND, (404, {"error": "Ei"})),
        "GET /views": (200, [{"id": "v1"}]),
    }
    tenant = [Parameter(name="projectId", location="query")]
    routes = [route(f"GET {path}", parameters=tenant) for path in ("/runs", "/runs/{id}", "/views")]
    mock = reach(replies, *routes, "GET /projects")
    assert {each.target for each in mock.requests if each.path == "/views"} == {"/views"}


def test_a_parameters_other_options_are_tried():
    formats = [Parameter(name="format", location="path", schema={"enum": ["pdf", "rtf", "xml"]})]
    reach(
        {"GET /export/pdf": (500, "No printer"), "GET /export/xml": FOUND},
        route("GET /export/{format}", parameters=formats, behavior=behavior()),
    )


def test_routes_that_the_server_lacks_are_counted_apart():
    run, _ = run_against({"GET /notes": FOUND}, ["GET /notes", "GET /tags", "GET /tags/{id}"], only_valid=True)
    assert "this server does not have 2: GET /tags, GET /tags/{id}." in " ".join(run.notes)


@pytest.mark.parametrize("listing", [{"core": [], "custom": []}, {"data": {"core": "on", "level": 3}}])
def test_the_keys_of_a_map_name_its_sections(listing):
    section = route("GET /options/{section}", behavior=behavior())
    reach({"GET /options": (200, listing), "GET /options/core": FOUND}, "GET /options", section)


def test_code_that_was_not_read_whole_is_given_no_word_to_try():
    orders = [Parameter(name="order", location="path", schema={"enum": ["loki", "sammuta"]})]
    routes = ["GET /tasks", "GET /tasks/{name}", route("GET /server/{order}", parameters=orders)]
    _, mock = run_against({"GET /tasks": (200, {"siivoa": "a", "nollaa": "b"})}, routes, only_valid=True)
    sent = {each.path for each in mock.requests}
    assert sent & {"/server/loki", "/server/sammuta", "/tasks/siivoa", "/tasks/nollaa"} == {"/server/loki"}


def test_a_value_that_spells_a_writes_path_is_not_sent():
    replies = {"GET /rpc": (200, ["nollaa", "tila"]), "GET /rpc/nollaa": FOUND, "GET /rpc/tila": FOUND}
    _, mock = run_against(replies, ["GET /rpc", "GET /rpc/{function}", "POST /rpc/nollaa"], only_valid=True)
    assert {"/rpc/tila", "/rpc/nollaa"} & {each.path for each in mock.requests} == {"/rpc/tila"}


def test_the_reason_is_the_answer_to_the_likeliest_id():
    replies = {
        "GET /notes": (200, [{"id": "k7", "name": "first"}]),
        "GET /notes/k7/image": (404, {"error": "It has no image"}),
        "GET /notes/first/image": (500, {"error": "Not an ID"}),
    }
    run, _ = run_against(replies, ["GET /notes", "GET /notes/{id}/image"], only_valid=True)
    assert unreached(run)["GET /notes/{id}/image"].reason == "It answered 404: It has no image."


def test_an_envelopes_key_says_nothing_of_what_it_holds():
    replies = {"GET /notes": (200, {"items": [{"id": "k7"}]}), "GET /notes/k7": FOUND}
    _, mock = run_against(replies, ["GET /notes", "GET /notes/{item_id}", "GET /hooks/{item_id}"], only_valid=True)
    assert {"/notes/k7", "/hooks/k7"} & {each.path for each in mock.requests} == {"/notes/k7"}


@pytest.mark.parametrize(
    ("listing", "item"),
    [
        ("/course/list", "/course/get/{id}"),
        ("/courses/all", "/courses/edit/{id}"),
        ("/getCourses", "/getCourse/{id}"),
        ("/courses.php", "/course.php/{id}"),
        ("/reading-lists", "/reading-list/{id}"),
    ],
)
def test_a_listing_fills_a_path_that_spells_its_resource_otherwise(listing, item):
    replies = {f"GET {listing}": (200, [{"id": 4711}]), f"GET {item.format(id=4711)}": (200, {"a": 1})}
    reach(replies, f"GET {item}", f"GET {listing}")
