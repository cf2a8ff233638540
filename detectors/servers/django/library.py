"""What the views of Django, REST framework and its common token libraries provide."""

from functools import partial

from detectors.engine.call import SourceLocation
from detectors.engine.values import Class, Const
from detectors.model import FORM, JSON, Behavior, Body, Endpoint
from detectors.routing.routers import Route
from detectors.schemas.shapes import required_strings
from detectors.servers.python.views import base_names

_VIEWS_BY_METHODS = {
    "GET": "TemplateView ListView DetailView RedirectView ListAPIView RetrieveAPIView",
    "POST": "CreateAPIView LogoutView ObtainAuthToken obtain_auth_token obtain_jwt_token refresh_jwt_token "
    "TokenObtainPairView TokenRefreshView TokenVerifyView TokenBlacklistView TokenViewBase",
    "GET POST": "FormView CreateView UpdateView LoginView PasswordChangeView PasswordResetView "
    "PasswordResetConfirmView ListCreateAPIView",
    "GET POST DELETE": "DeleteView",
    "DELETE": "DestroyAPIView",
    "PUT PATCH": "UpdateAPIView",
    "GET PUT PATCH": "RetrieveUpdateAPIView",
    "GET DELETE": "RetrieveDestroyAPIView",
    "GET PUT PATCH DELETE": "RetrieveUpdateDestroyAPIView",
}
VIEWS = {name: methods.split() for methods, names in _VIEWS_BY_METHODS.items() for name in names.split()}

ACTIONS = {
    "ListModelMixin": ["list"],
    "CreateModelMixin": ["create"],
    "RetrieveModelMixin": ["retrieve"],
    "UpdateModelMixin": ["update", "partial_update"],
    "DestroyModelMixin": ["destroy"],
    "ReadOnlyModelViewSet": ["list", "retrieve"],
    "ModelViewSet": ["list", "create", "retrieve", "update", "partial_update", "destroy"],
}

# The methods that a generic view's method hands the request to.
DELEGATES = {
    "post": ["create"],
    "put": ["update"],
    "patch": ["partial_update", "update"],
    "partial_update": ["update"],
    "delete": ["destroy"],
}

LOGIN_FIELDS = ["username", "password"]
BODIES = {
    "LoginView": LOGIN_FIELDS,
    "ObtainAuthToken": LOGIN_FIELDS,
    "obtain_auth_token": LOGIN_FIELDS,
    "obtain_jwt_token": LOGIN_FIELDS,
    "TokenObtainPairView": LOGIN_FIELDS,
    "TokenRefreshView": ["refresh"],
    "TokenBlacklistView": ["refresh"],
    "TokenVerifyView": ["token"],
}

# The ways to log in that a library's URL configuration has, by its module. Its other routes are not read.
LOGIN_PATHS = {
    "djoser.urls.jwt": "jwt/create/",
    "djoser.urls.authtoken": "token/login/",
    "dj_rest_auth.urls": "login/",
    "rest_auth.urls": "login/",
}


def login_route(module: str, place: SourceLocation) -> Route | None:
    if module not in LOGIN_PATHS:
        return None
    return Route(["POST"], Const(LOGIN_PATHS[module]), place, describe=partial(describe, ["ObtainAuthToken"]))


def handler_names(cls: Class, action: str) -> list[str]:
    """The methods that a request passes through, outermost first. The first that the project defines is its handler."""
    bases = " ".join(base_names(cls))
    if action == "get" and "APIView" in bases:
        return [action, "list" if "List" in bases else "retrieve"]
    return [action, *DELEGATES.get(action, ())] if "APIView" in bases or action == "partial_update" else [action]


def describe(views: list[str], endpoint: Endpoint) -> None:
    """Not as declared, since a project's own user model may rename the fields."""
    name = next((view for view in views if view in BODIES), None)
    if name and endpoint.method == "POST" and BODIES[name] is LOGIN_FIELDS:
        endpoint.behavior = Behavior(issues_credential=True, checks_password=True)
    if name and endpoint.method == "POST" and endpoint.body is None:
        schema = required_strings(BODIES[name])
        media_type = FORM if name == "LoginView" else JSON
        endpoint.body = Body(schema=schema, media_type=media_type, declared=False)
