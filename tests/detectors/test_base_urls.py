from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.base_urls import find_base_urls
from detectors.base_urls.addresses import clean_url
from tests.support.servers import SAMPLE_APP


def find(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())
    return find_base_urls(root)


@pytest.mark.parametrize(
    ("name", "content", "url", "line"),
    [
        (".env", "DEBUG=1\n\n\nexport API_URL='http://localhost:4000/v1/' # ours\n", "http://localhost:4000/v1", 4),
        (".env", "\ufeffAPI_URL=http://localhost:4000\r\n", "http://localhost:4000", 1),
        (".env.local", "PORT=4100\nAPI_BASE=localhost:${PORT}/api\n", "http://localhost:4100/api", 2),
        ("dev.env", "PORT=4100\n", "http://localhost:4100", 1),
        ("http.ts", "axios.create({\n  baseURL: env.X || 'http://[::1]:9/api',\n});", "http://[::1]:9/api", 2),
        (
            "config.dart",
            "const String baseUrl =\n    'http://10.0.2.2:8080/api/v1';",
            "http://localhost:8080/api/v1",
            2,
        ),
        (
            "env.dart",
            "const u = String.fromEnvironment(\n  'API_HOST',\n  defaultValue: 'https://api.shop.test',\n);",
            "https://api.shop.test",
            3,
        ),
        ("Net.kt", 'Retrofit.Builder()\n  .baseUrl("https://shop.test/v2/")', "https://shop.test/v2", 2),
        ("Net.swift", 'let baseURL = URL(string: "https://shop.test")!', "https://shop.test", 1),
        ("server.js", "app.listen(process.env.PORT || 4200);", "http://localhost:4200", 1),
        ("main.py", "uvicorn.run(app, host='0.0.0.0',\n    port=4300)", "http://localhost:4300", 2),
        ("main.go", 'http.ListenAndServe(":4400", mux)', "http://localhost:4400", 1),
        ("application.yml", "server:\n  ssl:\n    port: 10\n  port: ${PORT:4500}\n", "http://localhost:4500", 4),
        ("vite.config.ts", "proxy: {'/api': {target: 'http://localhost:4600'}}", "http://localhost:4600", 1),
        ("Procfile", "web: gunicorn -b 0.0.0.0:4700 shop.wsgi", "http://localhost:4700", 1),
        ("requirements.txt", "pytest\nFlask==3\n", "http://localhost:5000", 2),
    ],
)
def test_the_address_is_found_with_its_line(tmp_path, name, content, url, line):
    best = find(tmp_path, {name: content})[0]
    assert (best.url, best.file, best.line) == (url, name, line)


def test_loopback_comes_first_and_defaults_last(tmp_path):
    found = find(
        tmp_path,
        {
            ".env": "API_URL=https://api.shop.test\n",
            "package.json": '{"dependencies": {"express": "5"}}',
            "server.js": "app.listen(4200)",
        },
    )
    assert [one.url for one in found] == ["http://localhost:4200", "http://localhost:3000", "https://api.shop.test"]


def test_other_services_comments_and_tests_are_no_candidates(tmp_path):
    files = {
        ".env": "DB_PORT=5432\nREDIS_API_URL=http://localhost:8079\nDATABASE_URL=postgres://u:p@localhost/x\nPORT=99999",
        "links.js": "// baseURL: 'http://localhost:1'\nconst page = {url: 'https://docs.test'};",
        "api.test.js": "const baseURL = 'http://localhost:2';",
    }
    assert find(tmp_path, files) == []


def test_an_env_file_that_git_ignores_is_read(tmp_path):
    found = find(tmp_path, {".gitignore": ".env\n", "api/main.py": "", "api/.env": "PORT=4100"})
    assert [(one.url, one.file) for one in found] == [("http://localhost:4100", "api/.env")]


def test_no_credential_is_shown(tmp_path):
    found = find(
        tmp_path,
        {
            ".env": "API_KEY=plum\nAPI_URL=http://ann:plum@localhost:1/api?key=plum # plum\n"
            "APP_URL=http://localhost:2/${API_KEY}\nBASE_URL=http://plum:12/x@localhost:3\n",
            "http.js": "create({auth: 'plum', baseURL: 'http://localhost:4/hooks/plum4471', key: 'plum'})",
        },
    )
    assert {one.url for one in found} == {"http://localhost:1/api", "http://localhost:2", "http://localhost:4/hooks"}
    assert "plum" not in repr(found)


def test_links_out_of_the_project_are_not_followed(tmp_path):
    outside, project = tmp_path / "outside", tmp_path / "project"
    assert find(outside, {".env": "PORT=4100"})
    project.mkdir()
    try:
        (project / ".env").symlink_to(outside / ".env")
        (project / "linked").symlink_to(outside, target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make symbolic links")
    assert find_base_urls(project) == []


def test_the_sample_app_names_its_prefix():
    assert find_base_urls(SAMPLE_APP)[0].url == "http://127.0.0.1:8077/api"


@settings(derandomize=True, max_examples=100)
@given(st.text(min_size=1), st.booleans())
def test_user_information_never_survives(password, escaped):
    written = quote(password, safe="") if escaped else password
    assert clean_url(f"http://ann:{written}@localhost:80/api") in (None, "http://localhost:80/api")


def test_an_env_file_written_by_powershell_is_read(tmp_path):
    (tmp_path / ".env").write_bytes("API_URL=http://localhost:8123\r\n".encode("utf-16"))
    assert [candidate.url for candidate in find_base_urls(tmp_path)] == ["http://localhost:8123"]
