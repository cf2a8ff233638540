import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.routing.resources import plural, singular
from tests.detectors.harness import body_schema, endpoint, lines, scan_files, scan_fixture

ROUTES_BY_ACTION = {
    "index": ["GET /notes"],
    "new": ["GET /notes/new"],
    "create": ["POST /notes"],
    "show": ["GET /notes/{id}"],
    "edit": ["GET /notes/{id}/edit"],
    "update": ["PATCH /notes/{id}", "PUT /notes/{id}"],
    "destroy": ["DELETE /notes/{id}"],
}
ACTIONS = st.sets(st.sampled_from(sorted(ROUTES_BY_ACTION)))


@pytest.fixture(scope="module")
def blog():
    return scan_fixture("rails")


def scan_routes(folder, body):
    return scan_files(folder, {"config/routes.rb": f"Rails.application.routes.draw do\n{body}\nend\n"})


def test_strong_parameters_give_the_body(blog):
    place = {"type": "object", "properties": {"city": {}}}
    post = {"title": {}, "text": {}, "tags": {"type": "array", "items": {}}, "place": place}
    links = {"type": "array", "items": {"type": "object", "properties": {"url": {}}}}

    assert body_schema(blog, "POST /posts")["properties"] == {"post": {"type": "object", "properties": post}}
    assert body_schema(blog, "PUT /posts/{id}")["properties"]["post"]["properties"] == {"title": {}, "links": links}


def test_a_constraint_types_a_parameter_and_a_deletion_is_an_effect(blog):
    purge = endpoint(blog, "GET /posts/{id}/purge")

    assert [(one.name, one.schema) for one in purge.parameters] == [("id", {"type": "integer"})]
    assert [effect.rpartition(".")[2] for effect in purge.effects] == ["destroy!"]
    assert purge.guard.evidence == "before_action :require_login"


@settings(derandomize=True, max_examples=25, deadline=None)
@given(only=ACTIONS, left_out=ACTIONS)
def test_only_and_except_choose_the_actions(tmp_path_factory, only, left_out):
    line = f"resources :notes, only: %i[{' '.join(only)}], except: %i[{' '.join(left_out)}]"

    found = lines(scan_routes(tmp_path_factory.mktemp("app"), line))

    assert found == sorted(route for action in only - left_out for route in ROUTES_BY_ACTION[action])


def test_a_concern_that_uses_itself_ends(tmp_path):
    assert lines(scan_routes(tmp_path, "concern(:loop) { get 'a'; concerns :loop }\nconcerns :loop")) == ["GET /a"]


@pytest.mark.parametrize(
    ("one", "many"),
    [("post", "posts"), ("category", "categories"), ("box", "boxes"), ("address", "addresses"), ("status", "statuses")],
)
def test_names_are_inflected(one, many):
    assert (singular(many), singular(one), plural(one), plural(many)) == (one, one, many, many)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("", "GET /notes signed-in"),
        ("with_options(only: :index) { skip_before_action :authenticate_user! }", "GET /notes public"),
        ("with_options(only: :show) { skip_before_action :authenticate_user! }", "GET /notes signed-in"),
        ("skip_before_action :authenticate_user!, only: Site.open_actions", "GET /notes"),
        ("before_action :authenticate_user!, except: Site.open_actions", "GET /notes"),
        ("def authenticate_user! = (head 401 unless action_name == 'index' || current_user)", "GET /notes"),
        ("skip_before_action :authenticate_user!; before_action :check_access", "GET /notes"),
    ],
)
def test_a_guard_is_claimed_or_lifted_only_when_that_is_sure(tmp_path, statements, expected):
    files = {
        "config/routes.rb": "Rails.application.routes.draw { resources :notes, only: :index }",
        "app/controllers/base_controller.rb": "class BaseController; before_action :authenticate_user!; end",
        "app/controllers/notes_controller.rb": f"class NotesController < BaseController\n{statements}\nend",
    }

    assert lines(scan_files(tmp_path, files)) == [expected]


@pytest.mark.parametrize(
    ("test", "expected"), [("->(user) { user.admin? }", "roles=admin"), ("->(user) { user.paid? }", "signed-in")]
)
@pytest.mark.parametrize("method", ["authenticate", "authenticated"])
def test_authenticate_may_test_the_user(tmp_path, method, test, expected):
    inventory = scan_routes(tmp_path, f"{method} :user, {test} do\nget 'stats', to: 'stats#show'\nend")

    assert lines(inventory) == [f"GET /stats {expected}"]


def test_token_authentication_has_a_way_to_log_in(tmp_path):
    mount = "mount_devise_token_auth_for 'User', at: 'account', skip: [:registrations, :passwords]"

    assert lines(scan_routes(tmp_path, mount)) == [
        "DELETE /account/sign_out",
        "GET /account/validate_token",
        "POST /account/sign_in",
    ]
