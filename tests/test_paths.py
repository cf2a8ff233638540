import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.paths import PathIndex, fill, fits_path, matches_any, matches_pattern, parameter_names, path_values, shape


def test_templates_that_differ_in_names_have_one_shape():
    assert parameter_names("/a/{x}/b/{y}.{z}") == ["x", "y", "z"]
    assert shape("/a/{x}/") == shape("a//{y}") == "/a/{}"
    assert shape("") == "/"


def test_fill_quotes_values_and_leaves_unbound_parameters():
    assert fill("/a/{x}/{y}/{z}", {"x": "../b?c#d é", "y": True}) == "/a/..%2Fb%3Fc%23d%20%C3%A9/true/{z}"
    assert fill("/a/{ids}", {"ids": [1, 2]}) == "/a/1%2C2"


@pytest.mark.parametrize("value", ["", ".", "..", []])
def test_fill_refuses_a_value_that_would_address_the_collection(value):
    with pytest.raises(ValueError, match="another path"):
        fill("/notes/{id}", {"id": value})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text().filter(fits_path), st.text().filter(fits_path))
def test_any_value_stays_in_its_segment(first, second):
    values = {"x": first, "y": second}
    path = fill("/a/{x}/b/v{y}.json", values)
    assert path_values("/a/{x}/b/v{y}.json", path) == values
    assert PathIndex([("/a/{x}/b/v{y}.json", "found")]).match(path) == ["found"]


def test_path_values_with_several_parameters_in_a_segment():
    assert path_values("/f/{name}.{ext}", "/f/a.tar.gz") == {"name": "a.tar", "ext": "gz"}
    assert path_values("/f/{name}.{ext}", "/f/readme") is None
    assert path_values("/f/{name}", "/g/readme") is None
    assert path_values("/f/{name}", "/f") is None
    assert path_values("/" + "-".join(f"{{p{n}}}" for n in range(40)) + "!", "/" + "-" * 5000) is None


def test_the_most_specific_template_comes_first():
    templates = ["/{kind}/me", "/users/{id}", "/users/{id}.json", "/users/me", "/users"]
    index = PathIndex((template, template) for template in templates)
    assert index.match("/users/me/") == ["/users/me", "/users/{id}", "/{kind}/me"]
    assert index.match("/users/7.json") == ["/users/{id}.json", "/users/{id}"]
    assert index.match("/users/7/posts") == []


@pytest.mark.parametrize(
    ("pattern", "key", "expected"),
    [
        ("GET /orders/*", "GET /orders/{id}/lines", True),
        ("GET /orders/*", "GET /orders", False),
        ("GET /orders/*", "POST /orders/{id}", False),
        ("get /orders*", "GET /orders", True),
        ("/orders/:orderId", "PUT /orders/{id}/", True),
        ("/orders/{id}", "PUT /orders/7", True),
        ("/orders/{id}", "PUT /orders/7/lines", False),
        ("/orders/{id}/*", "PUT /orders/7/lines", True),
        ("PUT,PATCH /a", "PATCH /a", True),
        ("DELETE", "DELETE /a/b", True),
        ("*/admin/*", "GET /api/admin/users", True),
        ("* /a[1]*", "GET /a[1]", True),
        ("POST /echo", "ANY /echo", True),
        ("", "GET /", False),
    ],
)
def test_patterns(pattern, key, expected):
    assert matches_pattern(pattern, *key.split()) is expected
    assert matches_any(["GET /other", pattern], *key.split()) is expected
