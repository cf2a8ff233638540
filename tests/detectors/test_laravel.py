import pytest

from tests.detectors.harness import body_schema, endpoint, lines, scan_files, scan_fixture


@pytest.fixture(scope="module")
def blog():
    return scan_fixture("laravel")


def test_a_form_request_gives_the_body(blog):
    pin = {"type": "string", "minLength": 4}
    link = {"type": "object", "properties": {"url": {"type": "string", "format": "uri"}}, "required": ["url"]}

    assert body_schema(blog, "POST /api/v1/posts") == {
        "type": "object",
        "properties": {
            "title": {"type": "string", "maxLength": 80},
            "status": {"type": "string", "enum": ["draft", "live"]},
            "size": {"anyOf": [{"type": "integer", "minimum": 1, "maximum": 5}, {"type": "null"}]},
            "kind": {"type": "string", "enum": ["note", "essay"]},
            "pin": pin,
            "pin_confirmation": pin,
            "links": {"type": "array", "items": link},
        },
        "required": ["title"],
    }


@pytest.mark.parametrize(
    ("key", "name"),
    [("GET /search/{page}", "page"), ("DELETE /api/v1/comments/{comment}", "comment"), ("GET /api/v1/posts", "page")],
)
def test_a_constraint_or_a_cast_types_a_parameter(blog, key, name):
    assert {one.name: one.schema for one in endpoint(blog, key).parameters}[name] == {"type": "integer"}


def test_a_deletion_is_an_effect(blog):
    assert endpoint(blog, "GET /api/v1/posts/{post}/purge").effects == ["$post.delete"]


def test_rules_that_depend_on_a_condition_keep_what_they_share(tmp_path):
    files = {
        "routes/web.php": "<?php Route::post('users', fn (App\\Requests\\Join $form) => 1);",
        "app/Requests/Join.php": """<?php namespace App\\Requests;
class Join {
    function validationData() { return $this->get('user') ?: []; }
    function rules() {
        if ($this->isNew()) { return ['name' => 'required|string', 'age' => 'required|integer']; }
        return ['name' => 'required|string|max:9'];
    }
}""",
    }

    schema = body_schema(scan_files(tmp_path, files), "POST /users")

    user = {"type": "object", "properties": {"name": {"type": "string"}, "age": {}}, "required": ["name"]}
    assert schema == {"type": "object", "properties": {"user": user}, "required": ["user"]}


def test_a_list_that_many_conditions_extend_does_not_double_at_each(tmp_path):
    names = [f"page{number}" for number in range(30)]
    growth = "".join(f"if (shown('{name}')) {{ $all = array_merge($all, ['{name}']); }}\n" for name in names)
    loop = "foreach (array_merge($all, ['help']) as $page) { Route::get($page, 'show'); }"
    routes = f"<?php $all = ['home' => 'home'];\n{growth}{loop}"

    found = scan_files(tmp_path, {"routes/web.php": routes})

    assert {"/home", "/page0", "/help"} <= {one.path for one in found.endpoints}
    assert len(found.endpoints) <= len(names) + 2


def test_lumen_loads_routes_with_a_router_in_scope(tmp_path):
    files = {
        "bootstrap/app.php": """<?php $app = new Laravel\\Lumen\\Application();
$app->routeMiddleware(['member' => Illuminate\\Auth\\Middleware\\Authenticate::class]);
$app->router->group(['prefix' => 'v1'], function ($router) { require __DIR__.'/../routes/web.php'; });""",
        "routes/web.php": "<?php $router->get('me', ['middleware' => 'member', function () {}]);",
    }

    assert lines(scan_files(tmp_path, files)) == ["GET /v1/me signed-in"]


def test_a_file_that_requires_itself_is_read_once(tmp_path):
    files = {"routes/web.php": "<?php Route::get('a', 'A@b'); require __DIR__.'/web.php';"}

    assert lines(scan_files(tmp_path, files)) == ["GET /a"]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("true", "POST /users"),
        ("$this->user()->role === 'admin'", "POST /users roles=admin"),
        ("$this->user() !== null", "POST /users signed-in"),
        ("$this->route('invitation')->isOpen()", "POST /users"),
    ],
)
def test_a_form_request_may_authorize(tmp_path, test, expected):
    files = {
        "routes/web.php": "<?php Route::post('users', fn (App\\Requests\\Join $form) => 1);",
        "app/Requests/Join.php": "<?php namespace App\\Requests;"
        f"class Join {{ function authorize() {{ return {test}; }} }}",
    }

    assert lines(scan_files(tmp_path, files)) == [expected]


@pytest.mark.parametrize("roles", ["admin,editor", "admin|editor", "admin|editor,api"])
def test_a_packages_role_middleware_lists_every_role(tmp_path, roles):
    routes = f"<?php Route::get('drafts', fn () => 1)->middleware('role:{roles}');"

    assert lines(scan_files(tmp_path, {"routes/web.php": routes})) == ["GET /drafts roles=admin,editor"]


@pytest.mark.parametrize(
    ("listing", "file", "expected"),
    [
        ("glob(__DIR__.'/parts/*.php')", "$file", ["GET /api/notes signed-in", "GET /tags"]),
        (
            "File::allFiles(base_path('routes/parts'))",
            "$file->getPathname()",
            ["GET /api/notes signed-in", "GET /api/tags signed-in"],
        ),
    ],
)
def test_files_that_are_listed_from_a_folder_are_in_the_group_that_loads_them(tmp_path, listing, file, expected):
    loop = f"foreach ({listing} as $file) require {file};"
    files = {
        "routes/api.php": f"<?php Route::middleware('auth')->group(function () {{ {loop} }});",
        "routes/parts/notes.php": "<?php Route::get('notes', fn () => 1);",
        "routes/parts/more/tags.php": "<?php Route::get('tags', fn () => 1);",
    }

    assert lines(scan_files(tmp_path, files)) == expected


def test_classes_of_routes_that_the_container_makes_are_in_the_group_that_maps_them(tmp_path):
    provider = r"""<?php
    Route::group(['prefix' => 'api/v1'], function ($router) {
        foreach (glob(app_path('Routes') . '/*.php') as $file) {
            app()->make('App\\Routes\\' . basename($file, '.php'))->map($router);
        }
    });"""
    notes = r"""<?php namespace App\Routes;
use Illuminate\Contracts\Routing\Registrar;
class Notes { public function map(Registrar $router) { $router->get('notes', fn () => 1); } }"""

    found = scan_files(tmp_path, {"routes/web.php": provider, "app/Routes/Notes.php": notes})

    assert lines(found) == ["GET /api/v1/notes"]
