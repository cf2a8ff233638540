from api_mcp.openapi.merge import merge
from detectors.model import Body, Endpoint, Guard, Inventory, Parameter
from tests.support.schemas import INTEGER, STRING, record, ref


def endpoint(key, **fields):
    method, path = key.split()
    return Endpoint(method=method, path=path, **fields)


def source(*keys, **fields):
    return Inventory(endpoints=[endpoint(key, file="app.py", line=7, **fields) for key in keys])


def spec(*keys, base_paths=(), **fields):
    endpoints = [endpoint(key, file="api.yaml", origins=["spec"], **fields) for key in keys]
    return Inventory(endpoints=endpoints, base_paths=list(base_paths))


def listed(inventory):
    return {endpoint.key: "+".join(endpoint.origins) for endpoint in inventory.endpoints}


def test_one_endpoint_from_both_keeps_the_sources_place_names_and_guard():
    admin = Guard(access="roles", roles=["admin"])
    scanned = source("PUT /carts/{id}", guard=admin, body=Body(schema=record(a={}), declared=False))
    described = spec(
        "PUT /carts/{cartId}/",
        guard=Guard(access="public", origin="spec"),
        parameters=[Parameter(name="cartId", location="path", schema=INTEGER)],
        body=Body(schema=record(a=STRING)),
        responses={"200": STRING},
    )
    [merged] = merge(scanned, described).endpoints
    assert (merged.path, merged.file, merged.line, merged.guard) == ("/carts/{id}", "app.py", 7, admin)
    assert merged.parameters == [Parameter(name="id", location="path", schema=INTEGER)]
    assert (merged.body, merged.responses) == (Body(schema=record(a=STRING)), {"200": STRING})


def test_each_side_fills_the_others_gaps():
    body, guard = Body(schema=record(a=STRING)), Guard(access="signed-in", origin="spec")
    described = spec("POST /carts", guard=guard, body=Body(schema={"type": "object"}))
    [merged] = merge(source("POST /carts", body=body), described).endpoints
    assert (merged.guard, merged.body) == (guard, body)


def test_the_source_has_the_prefix_that_the_spec_keeps_in_its_server():
    merged = merge(source("GET /v2/carts", "GET /health"), spec("GET /carts", "GET /tills", base_paths=["/shop/v2"]))
    assert listed(merged) == {"GET /v2/carts": "source+spec", "GET /health": "source", "GET /v2/tills": "spec"}
    assert merged.base_paths == ["/shop"]


def test_a_prefix_that_only_the_spec_has_becomes_a_base_path():
    merged = merge(source("GET /carts", "POST /carts"), spec("GET /api/carts", "POST /api/carts", "GET /api/tills"))
    assert listed(merged) == {"GET /carts": "source+spec", "POST /carts": "source+spec", "GET /tills": "spec"}
    assert merged.base_paths == ["/api"]


def test_the_spec_supplies_a_mount_that_the_scan_missed():
    merged = merge(source("GET /carts", "POST /carts"), spec("GET /api/carts", "POST /api/carts", "GET /about"))
    assert listed(merged) == {"GET /api/carts": "source+spec", "POST /api/carts": "source+spec", "GET /about": "spec"}


def test_one_shared_ending_is_no_prefix():
    merged = merge(source("GET /admin/users", "GET /a"), spec("GET /users", "GET /b"), chosen=True)
    assert list(listed(merged)) == ["GET /admin/users", "GET /a", "GET /users", "GET /b"]


def test_a_route_for_any_method_takes_the_specs_methods():
    assert list(listed(merge(source("ANY /carts"), spec("GET /carts", "PUT /carts")))) == ["GET /carts", "PUT /carts"]


def test_the_spec_goes_to_the_app_that_it_describes():
    billing, shop = source("GET /users", app="billing"), source("GET /users", "GET /carts", app="shop")
    merged = merge(Inventory(endpoints=billing.endpoints + shop.endpoints), spec("GET /users", "GET /carts", "GET /x"))
    assert [endpoint.app for endpoint in merged.endpoints if "spec" in endpoint.origins] == ["shop"] * 3


def test_another_services_spec_is_left_out_and_listed():
    foreign = spec("GET /health", "GET /charges", "POST /refunds", base_paths=["/v1"])
    for scanned in (source("GET /health", "GET /carts"), source("GET /a", "GET /b", "GET /c", kind="client")):
        merged = merge(scanned, foreign)
        assert (merged.endpoints, merged.base_paths) == (scanned.endpoints, [])
        assert [unread.file for unread in merged.unread] == ["api.yaml"]
        assert "GET /charges" in listed(merge(scanned, foreign, chosen=True))


def test_definitions_of_the_same_name_stay_apart():
    scanned = source("POST /a", "POST /b", body=Body(schema=ref("Order")))
    tagged = {"propertyName": "kind", "mapping": {"item": "#/$defs/Item"}}
    scanned.definitions = {"Order": {"anyOf": [ref("Item")], "discriminator": tagged}, "Item": STRING}
    described = spec("POST /b", body=Body(schema=ref("Item")))
    described.definitions = {"Item": INTEGER}
    merged = merge(scanned, described)
    assert [endpoint.body.schema for endpoint in merged.endpoints] == [ref("Order"), ref("Item")]
    assert (merged.definitions["Item"], merged.definitions["Item_2"]) == (INTEGER, STRING)
    assert merged.definitions["Order"]["anyOf"] == [ref("Item_2")]
    assert merged.definitions["Order"]["discriminator"]["mapping"] == {"item": "#/$defs/Item_2"}
