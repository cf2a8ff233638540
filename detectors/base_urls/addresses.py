"""Which named addresses may be the API's, and what of them is safe to show."""

import re
from itertools import takewhile
from urllib.parse import urlsplit

from detectors.loopback import THIS_MACHINE, is_local
from detectors.words import words

_HOST = re.compile(r"[\w.-]+|[\da-f:]+")
# A token in a path is long or mixes letters and digits; a prefix such as `api` or `v1.2` does neither.
_PREFIX_SEGMENT = re.compile(r"(?:[a-z]{1,16}(?:[-_][a-z]{1,16}){0,2}|[A-Z][a-z]{1,15}|API|[vV]?\d{1,2}(?:\.\d+)?)?")

_API_WORDS = {"api", "backend", "server", "rest", "gateway"}
_GENERAL_WORDS = {"base", "app", "application", "site", "root", "http", "https", "web", "host", "port", "origin"}
_ADDRESS_WORDS = {"url", "uri", "endpoint", "address", "domain", "port", "host", "origin", "base", "root", "api"}
_FILLER_WORDS = {"vite", "next", "nuxt", "react", "vue", "expo", "public", "default", "dev", "local", "k"}
_OTHER_SERVICES = re.compile(
    r"db|database|postgres(ql)?|pg|mysql|maria|mongo(db)?|redis|cache|memcached|smtp|mail(er|hog|pit)?|email|imap|ldap"
    r"|amqp|rabbit(mq)?|kafka|broker|queue|elastic(search)?|meili(search)?|solr|minio|aws|storage|bucket|cdn|assets?"
    r"|images?|sentry|otel|otlp|metrics|prometheus|jaeger|ollama|openai|llm|stripe|supabase|firebase|keycloak|oidc|oauth"
    r"|issuer|webhook|callback|redirect|cors|allowed|ws|websocket|socket|grpc|debug|docs?|frontend|client|ui|proxy|test"
    r"|secret|token|key|password|pass"
)


def relevance(name: str) -> int | None:
    """How strongly a name says "the API's address": 0 for a bare `URL`, None for something else."""
    terms = set(filter(str.isalpha, words(name)))
    if not terms & _ADDRESS_WORDS or any(map(_OTHER_SERVICES.fullmatch, terms)):
        return None
    # Any other word may be the project's name, but is more often another company's.
    is_plain = terms <= _API_WORDS | _GENERAL_WORDS | _ADDRESS_WORDS | _FILLER_WORDS
    if terms & _API_WORDS:
        return 20 if is_plain else 8
    if terms & _GENERAL_WORDS:
        return 10 if is_plain else 4
    return 0 if is_plain else None


def clean_url(text: str) -> str | None:
    """The origin and path prefix, without the user, query or token that the text may carry."""
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    # With an unescaped `/`, `?` or `#` in a password, what parses as the host is the credential.
    misplaced_user = "@" in parts.path + parts.query + parts.fragment
    if parts.scheme not in ("http", "https") or not host or not _HOST.fullmatch(host) or misplaced_user or port == 0:
        return None
    if "://" not in text and not (port and is_local(host)):
        return None
    if host in THIS_MACHINE:
        host = "localhost"
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    prefix = "/".join(takewhile(_PREFIX_SEGMENT.fullmatch, parts.path.split("/")))
    return f"{parts.scheme}://{authority}{prefix.rstrip('/')}"
