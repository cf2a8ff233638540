from api_mcp.openapi.find import SpecFile, find_specs, with_project_specs
from detectors.model import Inventory
from tests.support.projects import write_files

SPEC = "openapi: 3.0.3\ninfo: {title: Shop}\npaths:\n  /carts: {get: {}, post: {}, parameters: []}\n"


def test_specs_are_found_by_content_outside_tests_and_vendored_code(tmp_path):
    elsewhere = ["tests", "src/__fixtures__", "vendor/pay", "node_modules/x", ".api-mcp", "ignored"]
    files = {f"{folder}/openapi.yaml": SPEC for folder in elsewhere} | {
        "spec/shop.yml": SPEC,
        ".gitignore": "ignored",
        "package.json": '{"dependencies": {"swagger": "^1.0"}}',
        "config.yaml": "tools:\n  openapi: 3\n  paths: []",
        "broken.json": "{",
    }
    root = write_files(tmp_path / "tests", files)
    assert find_specs(root) == [SpecFile(file="spec/shop.yml", version="3.0.3", title="Shop", operations=2)]


def test_a_spec_saved_as_utf_16_is_found_by_its_name(tmp_path):
    (tmp_path / "openapi.yaml").write_text(SPEC, encoding="utf-16")
    assert [spec.operations for spec in find_specs(tmp_path)] == [2]


def test_a_broken_spec_is_listed_and_the_others_are_used(tmp_path):
    root = write_files(tmp_path, {"a.yaml": SPEC + "  /x: [", "b.yaml": SPEC, "copy.yaml": SPEC})
    inventory = with_project_specs(Inventory(), root)
    assert [endpoint.key for endpoint in inventory.endpoints] == ["GET /carts", "POST /carts"]
    assert [(unread.file, "not valid YAML" in unread.reason) for unread in inventory.unread] == [("a.yaml", True)]


def test_a_spec_of_any_name_is_found_however_it_was_saved(tmp_path):
    spec = "openapi: 3.0.3\npaths: {/a: {get: {}}}\n"
    (tmp_path / "downloaded.yaml").write_text(spec, encoding="utf-16")
    (tmp_path / "pasted.yaml").write_text(spec.replace(" ", "\N{NO-BREAK SPACE}", 1), encoding="utf-8")
    found = {spec.file: spec for spec in find_specs(tmp_path)}
    assert found["downloaded.yaml"].operations == 1
    assert "not valid YAML" in found["pasted.yaml"].problem
