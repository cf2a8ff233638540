"""The customary names of logins, and of the routes around them. Words are in `squashed` form."""

import re

SIGNING_IN = frozenset({"login", "logon", "signin", "authenticate"})
SESSIONS = frozenset({
    "session", "auth", "authentication", "token", "jwt", "accesstoken", "authtoken", "gettoken", "obtaintoken",
    "tokenauth", "apitokenauth",
})  # fmt: skip
"""A login may be named for what it gives, but so may an ordinary collection."""
SECOND_FACTOR = frozenset({"2fa", "mfa", "tfa", "otp", "totp", "twofactor"})
REFRESHING = frozenset({"refresh", "renew"})
OTHER_BUSINESS = frozenset({
    "register", "signup", "registration", "join", "invite", "setup", "generate", "enroll", "logout", "logoff",
    "signout", "forgot", "reset", "change", "update", "send", "resend", "magic", "delete", "remove", "revoke",
    "rotate", "regenerate", "enable", "disable", "deactivate", "impersonate", "blacklist", "introspect",
})  # fmt: skip
"""A route with one of these in its path is not taken for a login on the strength of its name."""

PAGE_PATHS = (
    "/login", "/accounts/login/", "/users/sign_in", "/session/new", "/api-auth/login/", "/Account/Login",
    "/admin/login/",
)  # fmt: skip
"""Where frameworks put their login forms."""
API_PATHS = (
    "/auth/login", "/login", "/auth/token", "/token", "/auth/signin", "/signin", "/users/login", "/user/login",
    "/oauth/token", "/authenticate", "/auth/local", "/auth/login/", "/token/", "/auth/token/", "/auth/jwt/create/",
    "/auth/token/login/", "/api-token-auth/", "/auth/jwt/login", "/auth/sign-in/email", "/auth/sign_in",
    "/users/sign_in", "/login_check", "/authentication", "/connect/token", "/security/login",
)  # fmt: skip
"""Where frameworks and their libraries put logins that take JSON or a form."""
FURTHER_FIELDS = {"/security/login": {"provider": "db"}, "/authentication": {"strategy": "local"}}
"""What Flask-AppBuilder and Feathers want besides a user and a password."""

KEY_PAGES = (frozenset({"key", "apikey", "token"}), frozenset({"setting", "preference", "profile", "account", "auth"}))
"""Where an app may show users their API key, likeliest first."""
LOGIN_URL = re.compile(
    r"(?<![a-z])(log[-_]?[io]n|sign[-_]?in|sso|authorize|authenticate|oauth2?|sessions?/new|access-?denied"
    r"|unauthori[sz]ed|forbidden)(?![a-z])|/auth/?(\?|$)|[?&](next|return_?(url|to)|redirect_?to)=",
    re.IGNORECASE,
)
USUAL_SEGMENT = re.compile(r"api|rest|v\d+|user|account|oauth2?|local|email|password|create")
