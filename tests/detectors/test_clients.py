"""What the client fixtures' lists do not show: places, media types, limits and awkward input."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.clients.addresses import addresses
from detectors.engine.text import concatenate
from detectors.engine.values import Unknown
from detectors.scan import scan
from tests.detectors.harness import FIXTURES, body_schema, endpoint, lines, scan_files, scan_fixture

FORM, JSON, MULTIPART = "application/x-www-form-urlencoded", "application/json", "multipart/form-data"


@pytest.mark.parametrize(
    ("fixture", "key", "file", "line"),
    [
        ("fetch", "GET /api/notes/{noteId}", "src/notes.ts", 6),
        ("rtk-query", "PATCH /api/shop/items/{id}", "src/items.ts", 6),
        ("dart-http", "GET /api/shelves", "lib/shelves.dart", 22),
        ("retrofit", "POST /auth/session", "app/MembersApi.kt", 8),
        ("alamofire", "POST /v2/plants/{id}/water", "App/Router.swift", 14),
    ],
)
def test_a_call_is_placed_where_its_path_is_given(fixture, key, file, line):
    found = endpoint(scan_fixture(f"clients/{fixture}"), key)
    assert (found.file, found.line) == (file, line)


@pytest.mark.parametrize(
    ("fixture", "media_types"),
    [
        ("fetch", {"POST /api/login": JSON, "POST /api/attachments": MULTIPART}),
        ("jquery", {"POST /api/polls/{poll}/votes": FORM, "PUT /api/polls/{pollId}": JSON}),
        ("dart-http", {"POST /v1/token": FORM, "POST /api/shelves/{id}/jars": JSON, "PUT /v1/photo": MULTIPART}),
        ("retrofit", {"PUT /status": FORM, "POST /auth/session": JSON}),
        ("alamofire", {"POST /v2/login": JSON, "POST /v2/seeds": JSON}),
    ],
)
def test_a_body_has_the_media_type_that_the_library_sends(fixture, media_types):
    inventory = scan_fixture(f"clients/{fixture}")
    assert {key: endpoint(inventory, key).body.media_type for key in media_types} == media_types


@pytest.mark.parametrize("fixture", ["dart-http", "retrofit", "alamofire"])
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, fixture):
    copy = shutil.copytree(FIXTURES / "clients" / fixture, tmp_path / fixture)
    for file in filter(lambda path: path.is_file(), copy.rglob("*")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert lines(scan(copy, strict=True)) == lines(scan_fixture(f"clients/{fixture}"))


def test_a_fixed_word_is_kept_but_no_credential(tmp_path):
    source = 'axios.post("/token", {grant_type: "password", client_secret: "plum", password: "plum", tags: ["a"]})'
    inventory = scan_files(tmp_path, {"login.js": f'import axios from "axios";\n{source}'})
    properties = body_schema(inventory, "POST /token")["properties"]
    assert properties["grant_type"] == {"type": "string", "default": "password"}
    assert properties["tags"] == {"type": "array", "items": {"type": "string"}}
    assert "plum" not in repr(inventory)


def test_a_method_that_no_caller_names_is_any_with_low_confidence(tmp_path):
    inventory = scan_files(tmp_path, {"api.js": "export const ping = (method) => fetch('/ping', {method});"})
    assert lines(inventory) == ["client ANY /ping low"]


def test_wrappers_that_call_each_other_come_to_an_end(tmp_path):
    source = """
        export function first(path) { fetch(path); return second(path + "/more"); }
        export function second(path) { return first(path); }
        export const start = () => first("/start");
    """
    assert "client GET /start" in lines(scan_files(tmp_path, {"loop.js": source}))


def test_every_caller_of_a_busy_wrapper_is_listed(tmp_path):
    files = {f"f{n}.js": f"import {{load}} from './http';\nexport const f = () => load('/r{n}');" for n in range(400)}
    inventory = scan_files(tmp_path, files | {"http.js": "export const load = (path) => fetch('/api' + path);"})
    assert {one.path for one in inventory.endpoints} == {f"/api/r{n}" for n in range(400)}


PIECES = st.sampled_from(["/", "//", "?", "#", "https://", ":", "@", "a.test", "api", "..", "{x}", "=", " ", "é"])
HOLES = st.sampled_from(["id", "url", "params", "protocol", ""]).map(Unknown)


@settings(derandomize=True, max_examples=300)
@given(st.lists(PIECES | HOLES, min_size=1, max_size=8))
def test_any_url_gives_a_clean_path_that_names_each_hole_once(parts):
    for address in addresses(concatenate(parts)):
        assert address.path.startswith("/")
        assert not {"?", "#", " "} & set(address.path)
        assert "@" not in address.origin
        assert all(address.path.count(f"{{{name}}}") == 1 for name in address.holes)


def test_a_client_folder_needs_no_manifest_of_its_own(tmp_path):
    files = {
        "package.json": '{"dependencies": {"express": "4"}}',
        "app.js": "const app = require('express')(); app.get('/api/accounts', list);",
        "client/bank.js": "const ask = (path) => fetch('/api' + path); export const cards = () => ask('/cards');",
    }
    assert lines(scan_files(tmp_path, files)) == ["GET /api/accounts", "client GET /api/cards"]


def test_an_object_literal_is_the_this_of_its_methods(tmp_path):
    source = "export const notes = {url: '/api/notes', read() { return fetch(this.url + '/' + this.noteId); }};"
    assert lines(scan_files(tmp_path, {"notes.js": source})) == ["client GET /api/notes/{noteId}"]


def test_a_model_s_blank_id_is_a_parameter(tmp_path):
    source = """
        class User { id = ""; }
        const user = new User();
        export const absences = () => fetch(`/users/${user.id}/absences`);
    """
    assert lines(scan_files(tmp_path, {"user.js": source})) == ["client GET /users/{id}/absences"]


def test_an_optional_last_segment_gives_two_endpoints(tmp_path):
    source = "export const read = (name, sort) => fetch(sort ? `/topics/${name}/${sort}` : `/topics/${name}`);"
    found = lines(scan_files(tmp_path, {"topics.js": source}))
    assert found == ["client GET /topics/{name}", "client GET /topics/{name}/{sort}"]


def test_a_path_that_may_lack_its_slash_gives_one_endpoint(tmp_path):
    source = """
        export function read(parts) {
            const rest = parts.join("/");
            return fetch("/files" + (rest[0] === "/" ? rest : "/" + rest));
        }
    """
    assert lines(scan_files(tmp_path, {"files.js": source})) == ["client GET /files/{rest}"]


@pytest.mark.parametrize(("calls", "own"), [(2, 0), (8, 8)])
def test_a_development_server_does_not_make_the_main_api_a_third_party(tmp_path, calls, own):
    files = {
        "package.json": '{"dependencies": {"react-dom": "19"}, "devDependencies": {"express": "4"}}',
        "preview.js": "const app = require('express')(); app.get('/index.html', send);",
        "src/api.js": "\n".join(f"export const f{n} = () => fetch(`${{process.env.API}}/r{n}`);" for n in range(calls)),
    }
    inventory = scan_files(tmp_path, files)
    assert sum(one.kind == "client" for one in inventory.endpoints) == own
    assert len(inventory.third_party) == calls - own


def test_a_description_takes_the_address_of_the_service_that_it_names(tmp_path):
    source = """
        class Service { class var baseURL: String { "https://fair.test/" } }
        class Rides: Service {
            override class var baseURL: String { super.baseURL + "rides/" }
            static func queue() -> Request { Request(service: self, endpoint: "queue", method: .POST) }
        }
    """
    assert lines(scan_files(tmp_path, {"Rides.swift": source})) == ["client POST /rides/queue"]


@pytest.mark.parametrize(
    ("expression", "path"),
    [
        ('kind == "a" || kind == "b" ? "/yes" : "/no"', "/yes"),
        ('kind != "b" && kind == "a" ? "/yes" : "/no"', "/no"),
        ('kind == "a" ? "/first" : kind == "b" ? "/second" : "/third"', "/second"),
        ('missing ?? "/left" + "/right"', "/left/right"),
    ],
)
def test_swift_operators_have_their_precedence(tmp_path, expression, path):
    source = f"""
        import Alamofire
        func load() {{
            let kind = "b"
            let missing: String? = nil
            AF.request({expression})
        }}
    """
    assert lines(scan_files(tmp_path, {"Load.swift": source})) == [f"client GET {path}"]


def test_a_base_for_each_environment_gives_one_endpoint(tmp_path):
    source = """
        import axios from "axios";
        axios.defaults.baseURL = process.env.DEV ? "/api" : "https://shop.test/admin-api/v1";
        export const orders = () => axios.get("/orders");
    """
    assert lines(scan_files(tmp_path, {"api.js": source})) == ["client GET /admin-api/v1/orders"]


def test_a_router_s_base_may_hold_the_resource(tmp_path):
    source = """
        enum Stamps: TargetType {
            case all, one(Int)
            var baseURL: URL { URL(string: "https://post.test/stamps")! }
            var method: Moya.Method { .get }
            var path: String {
                switch self {
                case .all: return ""
                case .one(let id): return "/\\(id)"
                }
            }
        }
    """
    assert lines(scan_files(tmp_path, {"Stamps.swift": source})) == ["client GET /stamps/", "client GET /stamps/{id}"]


def test_a_wrapper_is_found_on_an_object_that_is_named_after_its_class(tmp_path):
    files = {
        "lib/api.dart": """
            import 'package:http/http.dart' as http;
            class ApiService { get(String path) => http.get(Uri.parse('https://school.test/$path')); }
        """,
        "lib/news.dart": "load() => services.api.get('news');",
    }
    assert lines(scan_files(tmp_path, files)) == ["client GET /news"]


def test_an_arrow_function_that_makes_a_client_is_followed_to_its_users(tmp_path):
    files = {
        "crud.js": "export const crud = (resource) => ({list: () => fetch(`/api/${resource}`)});",
        "boats.js": "import {crud} from './crud';\nexport const boats = crud('boats');",
    }
    assert lines(scan_files(tmp_path, files)) == ["client GET /api/boats"]


def test_a_prefix_that_is_a_setting_is_no_parameter(tmp_path):
    source = "export const posts = () => fetch(`https://${server.host}/${server.apiPrefix}/posts`);"
    assert lines(scan_files(tmp_path, {"posts.js": source})) == ["client GET /posts"]


def test_a_component_is_called_with_the_address_in_its_props(tmp_path):
    files = {
        "Editor.jsx": """
            const Editor = ({endpoint, id}) => {
                const remove = () => fetch(`/api/${endpoint}/${id}`, {method: "DELETE"});
                return <button onClick={remove} />;
            };
            export default Editor;
        """,
        "Pages.jsx": """
            import Editor from "./Editor";
            export const Drivers = () => <main><Editor endpoint="drivers" /></main>;
            export const Groups = () => <Editor endpoint={"groups"}>Groups</Editor>;
        """,
    }
    assert lines(scan_files(tmp_path, files)) == ["client DELETE /api/drivers/{id}", "client DELETE /api/groups/{id}"]
