"""Which Python idioms are guards. One that is claimed wrongly becomes a false finding."""

from textwrap import dedent

import pytest

from tests.detectors.harness import scan_files

FASTAPI = """
import jwt
from typing import Annotated
from fastapi import *
from fastapi.security import APIKeyHeader, HTTPBearer, OAuth2PasswordBearer
from fastapi_users import FastAPIUsers

app = FastAPI()
strict, lenient = OAuth2PasswordBearer("token"), HTTPBearer(auto_error=False)
users, SESSIONS = FastAPIUsers(), {}
DENIED = HTTPException(status_code=403)

def current_user(token=Depends(strict)):
    return load(token)
"""
FLASK = """
from functools import wraps
from flask import Flask, abort, g, jsonify, redirect, request, session, url_for
from flask_jwt_extended import get_jwt, get_jwt_identity, jwt_required, verify_jwt_in_request
from flask_login import current_user, login_required

app = Flask(__name__)
"""
DJANGO = """
from django.contrib.admin.views.decorators import staff_member_required
from django.contrib.auth.decorators import login_required, user_passes_test
from django.http import JsonResponse
from django.urls import path
from django.utils.decorators import method_decorator
from django.views import View
from rest_framework.permissions import SAFE_METHODS, BasePermission, IsAuthenticated
from rest_framework.views import APIView
from somewhere import HasLicence
"""


def guard_of(folder, source):
    (found,) = scan_files(folder, {"app.py": source}).endpoints
    return " ".join([found.guard.access, *found.guard.roles])


DEPENDENCIES = {
    "bearer that may be missing": ("unknown", "def check(token=Depends(lenient)): return token and load(token)"),
    "optional user by header": (
        "unknown",
        """
        def check(authorization: str = Header(None)):
            try:
                return jwt.decode(authorization)
            except jwt.InvalidTokenError:
                return None
        """,
    ),
    "header, checked by hand": (
        "signed-in",
        """
        def check(authorization: str = Header("")):
            user = SESSIONS.get(authorization.removeprefix("Bearer "))
            if user is None:
                raise HTTPException(401)
        """,
    ),
    "header under an alias": (
        "signed-in",
        """
        def check(given: Annotated[str | None, Header(alias="X-Api-Key")] = None):
            if given not in KEYS:
                raise HTTPException(401)
        KEYS = {"k1": "ops"}
        """,
    ),
    "scheme and token split apart": (
        "signed-in",
        """
        def check(request: Request):
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or token not in SESSIONS:
                raise HTTPException(401)
        """,
    ),
    "rank of roles": (
        "roles editor admin",
        """
        RANKS = {"viewer": 0, "editor": 1, "admin": 2}
        def at_least(minimum):
            def inner(user: Annotated[dict, Depends(current_user)]):
                if RANKS[user["role"]] < RANKS[minimum]:
                    raise HTTPException(403)
            return inner
        check = at_least("editor")
        """,
    ),
    "role checked by a helper": (
        "roles admin",
        """
        def demand(user, *roles):
            if user.role not in roles:
                raise HTTPException(403)
        def check(user=Depends(current_user)):
            demand(user, "admin")
        """,
    ),
    "session cookie": (
        "signed-in",
        """
        def check(request: Request):
            if "user_id" not in request.session:
                raise HTTPException(status.HTTP_401_UNAUTHORIZED)
        """,
    ),
    "error made beforehand": (
        "roles admin",
        """
        def check(user=Depends(current_user)):
            if user["role"] != "admin":
                raise DENIED
        """,
    ),
    "role from claims": (
        "roles admin auditor",
        """
        def check(user=Depends(current_user)):
            if user.get("role") not in {"admin", "auditor"}:
                raise HTTPException(403)
        """,
    ),
    "roles as sets": (
        "roles admin",
        """
        def check(user=Depends(current_user)):
            if not set(user.roles) & {"admin"}:
                raise HTTPException(403)
        """,
    ),
    "any of the roles": (
        "roles admin",
        """
        def check(user=Depends(current_user)):
            if not any(role.name == "admin" for role in user.roles):
                raise HTTPException(403)
        """,
    ),
    "role looked up from the token": (
        "roles admin",
        """
        def check(token=Depends(strict), db=Depends(get_db)):
            claims = jwt.decode(token)
            user = db.query(User).filter_by(id=claims["sub"]).first()
            if user.role != "admin":
                raise HTTPException(403)
        """,
    ),
    "role of the user that the path names": (
        "signed-in",
        """
        def target_user(user_id: int, caller=Depends(current_user)):
            return load(user_id)
        def check(user=Depends(target_user)):
            if user.role != "guest":
                raise HTTPException(403)
        """,
    ),
    "one role is barred": (
        "signed-in",
        """
        def check(user=Depends(current_user)):
            if user.role == "guest":
                raise HTTPException(403)
        """,
    ),
    "off by a setting": (
        "unknown",
        """
        def check(token=Depends(lenient)):
            if settings().auth_enabled and not token:
                raise HTTPException(401)
        """,
    ),
    "subclass of a scheme": (
        "signed-in",
        """
        class Bearer(HTTPBearer):
            async def __call__(self, request: Request):
                return await super().__call__(request)
        check = Bearer()
        """,
    ),
    "subclass that only looks": (
        "unknown",
        """
        class Bearer(HTTPBearer):
            async def __call__(self, request: Request):
                return request.cookies.get("token")
        check = Bearer()
        """,
    ),
    "subclass that swallows the refusal": (
        "unknown",
        """
        class Bearer(HTTPBearer):
            async def __call__(self, request: Request):
                try:
                    return await super().__call__(request)
                except HTTPException:
                    return None
        check = Bearer()
        """,
    ),
    "fastapi-users": ("roles superuser", "check = users.current_user(active=True, superuser=True)"),
    "fastapi-users, optional": ("unknown", "check = users.current_user(optional=True)"),
}


@pytest.mark.parametrize("name", DEPENDENCIES)
def test_fastapi_dependency(tmp_path, name):
    expected, source = DEPENDENCIES[name]
    route = "\n@app.get('/x', dependencies=[Depends(check)])\ndef read(): ...\n"

    assert guard_of(tmp_path, FASTAPI + dedent(source) + route) == expected


@pytest.mark.parametrize(("path", "expected"), [("/private", "signed-in"), ("/open", "unknown")])
def test_http_middleware_guards_only_the_paths_that_it_checks(tmp_path, path, expected):
    source = f"""
        @app.middleware("http")
        async def authenticate(request, call_next):
            if request.url.path.startswith("/private") and not request.headers.get("Authorization"):
                return JSONResponse({{}}, status_code=401)
            return await call_next(request)

        @app.get("{path}")
        def read(): ...
    """

    assert guard_of(tmp_path, FASTAPI + dedent(source)) == expected


def test_a_middleware_class_is_a_guard(tmp_path):
    source = """
        class Gate(BaseHTTPMiddleware):
            async def dispatch(self, request, call_next):
                if not request.url.path.startswith(("/open", "/docs")) and "authorization" not in request.headers:
                    return Response(status_code=401)
                return await call_next(request)

        app.add_middleware(Gate)

        @app.route("/x")
        def read(request): ...
    """

    assert guard_of(tmp_path, FASTAPI + dedent(source)) == "signed-in"


def test_an_apps_dependencies_do_not_reach_a_mounted_app(tmp_path):
    source = """
        outer = FastAPI(dependencies=[Depends(current_user)])
        outer.mount("/inner", app)

        @app.get("/x")
        def read(): ...
    """

    assert guard_of(tmp_path, FASTAPI + dedent(source)) == "unknown"


@pytest.mark.parametrize(
    "setup",
    [
        "app = FastAPI(dependencies=[Depends(current_user)] if configured() else [])",
        "checks = []\nif configured():\n    checks.append(Depends(current_user))\napp = FastAPI(dependencies=checks)",
        """
        if configured():
            @app.middleware("http")
            async def authenticate(request, call_next):
                return await call_next(request) if request.headers.get("Authorization") else Response(status_code=401)
        """,
    ],
)
def test_a_guard_that_a_setting_adds_is_not_claimed(tmp_path, setup):
    assert guard_of(tmp_path, FASTAPI + dedent(setup) + "\n@app.get('/x')\ndef read(): ...") == "unknown"


WRAPPERS = {
    "session": ("signed-in", "if 'user_id' not in session: return redirect(url_for('auth.login'))"),
    "user on g": ("signed-in", "if g.user is None: return jsonify(error='no'), 401"),
    "flask-login role": ("roles admin", "if not current_user.has_role('admin'): abort(403)"),
    "flask-login flag": ("roles administrator", "if not current_user.is_administrator(): abort(403)"),
    "jwt claim": ("roles admin", "verify_jwt_in_request()\n        if get_jwt()['role'] != 'admin': return {}, 403"),
    "jwt check only": ("signed-in", "verify_jwt_in_request()"),
    "jwt check, optional": ("unknown", "verify_jwt_in_request(optional=True)"),
    "user from the identity": (
        "roles admin",
        "user = User.query.get(get_jwt_identity())\n        if not user or user.role != 'admin': return {}, 403",
    ),
    "admin, or the user in the path": (
        "unknown",
        "if not (kwargs.get('uid') and kwargs['uid'] == current_user.id or current_user.is_admin): abort(403)",
    ),
    "loads the user": ("unknown", "g.user = find(session.get('user_id'))"),
    "content type": ("unknown", "if not request.is_json: abort(403)"),
    "feature switch": ("unknown", "if not app.config['EXPORTS']: abort(403)"),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_flask_decorator(tmp_path, name):
    expected, check = WRAPPERS[name]
    source = f"""
def checked(view):
    @wraps(view)
    def wrapper(*args, **kwargs):
        {check}
        return view(*args, **kwargs)
    return wrapper

@app.get("/x")
@checked
def read(): ...
"""

    assert guard_of(tmp_path, FLASK + source) == expected


def test_a_wrapper_brings_its_own_decorators(tmp_path):
    source = """
        def members(view):
            @login_required
            def wrapper():
                return view(current_user)
            return wrapper

        app.add_url_rule("/x", view_func=members(lambda user: ""))
    """

    assert guard_of(tmp_path, FLASK + dedent(source)) == "signed-in"


VIEWS = {
    "staff": ("roles staff", "@staff_member_required\ndef view(request): ..."),
    "test of the user": ("roles superuser", "@user_passes_test(lambda u: u.is_superuser)\ndef view(request): ..."),
    "wrapped where it is routed": ("signed-in", "def page(request): ...\nview = login_required(page)"),
    "checked in the view": (
        "signed-in",
        """
        def view(request):
            if not request.user.is_authenticated:
                return JsonResponse({}, status=401)
        """,
    ),
    "method decorator": (
        "signed-in",
        """
        @method_decorator(login_required, name="dispatch")
        class Page(View):
            def get(self, request): ...
        view = Page.as_view()
        """,
    ),
    "method decorator for another method": (
        "unknown",
        """
        @method_decorator(login_required, name="post")
        class Page(View):
            def get(self, request): ...
        view = Page.as_view()
        """,
    ),
}


@pytest.mark.parametrize("name", VIEWS)
def test_django_view(tmp_path, name):
    expected, source = VIEWS[name]

    assert guard_of(tmp_path, DJANGO + dedent(source) + "\nurlpatterns = [path('x', view)]") == expected


@pytest.mark.parametrize(
    ("test", "classes", "method", "expected"),
    [
        ("request.user.groups.filter(name='Manager').exists()", "[Own]", "get", "roles Manager"),
        ("bool(request.user and request.user.is_staff)", "[Own]", "get", "roles staff"),
        ("request.method in SAFE_METHODS or request.user.is_staff", "[Own]", "get", "unknown"),
        ("request.method in SAFE_METHODS or request.user.is_staff", "[Own]", "put", "roles staff"),
        ("request.user is not None", "[Own]", "get", "signed-in"),
        ("view.is_open()", "[IsAuthenticated, Own]", "get", "signed-in"),
        ("view.is_open()", "[IsAuthenticated | Own]", "get", "unknown"),
        ("True", "[IsAuthenticated | HasLicence]", "get", "unknown"),
        ("True", "()", "get", "public"),
    ],
)
def test_rest_framework_permission(tmp_path, test, classes, method, expected):
    source = f"""
        class Own(BasePermission):
            def has_permission(self, request, view):
                return {test}

        class Report(APIView):
            permission_classes = {classes}

            def {method}(self, request): ...

        urlpatterns = [path("x", Report.as_view())]
    """

    assert guard_of(tmp_path, DJANGO + dedent(source)) == expected


def test_a_broken_permission_class_asks_for_the_role_that_it_is_named_after(tmp_path):
    source = """
    class IsTeacher(BasePermission):
        def has_permission(self, request, view):
            return request.user.is_authenticated and request.user.groups.filter(name="teacher").exists

    class Grades(APIView):
        permission_classes = [IsAuthenticated, IsTeacher]
        def get(self, request): ...

    urlpatterns = [path("grades", Grades.as_view())]
    """
    assert guard_of(tmp_path, DJANGO + dedent(source)) == "roles teacher"


def test_the_caller_may_be_called_me(tmp_path):
    source = """
    def whoever(token=Depends(strict)):
        return load(token)

    def require(*roles):
        def check(me=Depends(whoever)):
            if me["role"] not in roles and "manager" not in roles:
                raise DENIED
        return check

    @app.get("/x", dependencies=[Depends(require("hr", "manager"))])
    def handle(): ...
    """
    assert guard_of(tmp_path, FASTAPI + dedent(source)) == "roles hr manager"


def test_a_dependency_is_placed_where_it_is_defined_or_else_where_the_route_uses_it(tmp_path):
    source = """\
        from fastapi import Depends, FastAPI, Header, HTTPException
        from fastapi.security import HTTPBearer
        from sso import require_login
        app = FastAPI()
        bearer = HTTPBearer()
        def signed_in(authorization: str = Header(None)):
            if not authorization:
                raise HTTPException(401)
        @app.get("/own", dependencies=[Depends(signed_in)])
        def own(): ...
        @app.get("/scheme", dependencies=[Depends(bearer)])
        def scheme(): ...
        @app.get("/first", dependencies=[Depends(require_login)])
        def first(): ...
        @app.get("/second", dependencies=[Depends(require_login)])
        def second(): ...
    """

    found = scan_files(tmp_path, {"main.py": dedent(source)}).endpoints

    assert {one.path: one.guard.line for one in found} == {"/own": 6, "/scheme": 5, "/first": 13, "/second": 15}


@pytest.mark.parametrize(
    ("test", "answer", "expected"),
    [
        ('user.role != "vet"', '{"error": "vets only"}', "roles vet"),
        ('user["kind"] != "vet"', 'JSONResponse({"success": False})', "roles vet"),
        ('user["kind"] != "access"', '{"error": "wrong token"}', "signed-in"),
        ('user.role != "vet"', '{"error": None, "rows": []}', "signed-in"),
        ('user.role != "vet" and owner() != user.id', '{"error": "not yours"}', "signed-in"),
    ],
)
def test_a_handler_may_refuse_by_returning_an_error(tmp_path, test, answer, expected):
    handler = f"""
    @app.get("/x")
    def read(user=Depends(current_user)):
        if {test}:
            return {answer}
        return load_all()
    """
    assert guard_of(tmp_path, FASTAPI + dedent(handler)) == expected


def test_a_blank_default_does_not_hide_a_missing_credential(tmp_path):
    code = """
from fastapi import Depends, FastAPI, Header, HTTPException
app, users = FastAPI(), {}

def caller(authorization: str = Header(None)):
    if not users.get((authorization or "").removeprefix("Bearer ")):
        raise HTTPException(401)

@app.get("/x")
def x(user=Depends(caller)): ...
"""

    assert [one.guard.access for one in scan_files(tmp_path, {"main.py": code}).endpoints] == ["signed-in"]
