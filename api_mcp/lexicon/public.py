"""Words of the routes that are open by custom. All are in `squashed` form."""

OPEN_ROUTES = frozenset({
    "login", "logon", "signin", "logout", "signout", "signup", "register", "forgot", "callback", "csrf", "captcha",
    "health", "healthz", "healthcheck", "livez", "liveness", "readyz", "readiness", "ping", "heartbeat",
    "openapi", "oas", "swagger", "redoc", "jwks", "robots", "favicon", "sitemap",
})  # fmt: skip
OPEN_PAGES = frozenset({
    "auth", "oauth", "sso", "token", "refresh", "version", "status", "info", "about", "docs", "ready", "live",
    "server", "app", "meta",
})  # fmt: skip
"""Open only where the path holds nothing else: `/status`, but not `/orders/status`."""
SPEC_PAGES = frozenset({"api", "schema", "json", "yaml"})
CSRF_PAGES = frozenset({"csrf", "xsrf"})
PASSWORD_RECOVERY = frozenset({"reset", "forgot", "request"})
"""Open only beside the word `password`."""
COMMON_PAGES = frozenset({"health", "healthz", "ping", "status", "metrics", "version", "docs", "ready"})
