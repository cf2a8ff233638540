"""The idioms by which servers, tools and manifests give away an address."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Clue:
    files: re.Pattern[str]
    """Searched for in the file's name."""
    pattern: re.Pattern[str]
    """Captures `url` or `port`. With neither it stands for `default_port`."""
    score: int
    label: str
    default_port: int = 0


def _clue(files: str, pattern: str, score: int, label: str, default_port: int = 0) -> Clue:
    return Clue(re.compile(files), re.compile(pattern), score, label, default_port)


def _default(files: str, dependency: str, framework: str, port: int) -> Clue:
    return _clue(files, dependency, 15, f"{framework}'s default port", port)


CODE = r"\.([cm]?[jt]sx?|vue|svelte|dart|swift|kts?|java|py|go|rb|php|cs|gradle)$"
_COMMANDS = r"^(package\.json|Procfile|Makefile|Dockerfile.*|.*compose.*\.ya?ml|pyproject\.toml)$"
_PYTHON_MANIFEST = r"^(requirements.*\.txt|pyproject\.toml|Pipfile|setup\.py)$"

URL = r"""(?P<url>https?://[^\s"'`\\<>]+)"""
_PORT = r"(?P<port>\d{2,5})(?![\w.])"

CLUES = [
    _clue(r"^(vite|vue|webpack|proxy)\.conf", r"""target["']?:[^\n{}]{0,80}?["'`]""" + URL, 60, "proxy target"),
    _clue(r"^package\.json$", r'"proxy":\s*"' + URL, 60, "proxy"),
    _clue(r"^launchSettings\.json$", r'"applicationUrl":\s*"(?:https://[^";]+;)?(?P<url>[^";]+)', 60, "applicationUrl"),
    _clue(CODE, r"""\.listen\(\s*(?:[\w.()]+\s*(?:\|\||\?\?)\s*)?["']?""" + _PORT, 65, "listens on"),
    _clue(CODE, r"""(?:ListenAndServe|\.Run|\.Start|\.Listen)\("[\w.]*:""" + _PORT, 65, "listens on"),
    _clue(CODE, r"""(?:run|run_app|serve|listen)\([^()]{0,200}?\bport\s*[=:]\s*""" + _PORT, 65, "listens on"),
    _clue(CODE, r"""PORT(?<!\wPORT)["'\])]{0,3}\s*(?:\|\||\?\?|,|=|or)\s*["']?""" + _PORT, 50, "PORT"),
    _clue(CODE, r"""["']--port["'][^()]{0,80}?default=""" + _PORT, 55, "--port"),
    _clue(r"^application.*\.properties$", r"\bserver\.port\s*[=:]\s*(?:\$\{\w+:)?" + _PORT, 65, "server.port"),
    _clue(r"^application.*\.ya?ml$", r"(?m)^server:\s*\n(?: .*\n){0,20}? {2}port: *(?:\$\{\w+:)?" + _PORT, 65, "port"),
    _clue(
        _COMMANDS,
        r"""\b(?:uvicorn|gunicorn|flask|fastapi|runserver|rails|artisan|next|nest)\b[^\n]{0,120}?"""
        r"""(?:--port["', =]+|-p |(?:\d|localhost):)""" + _PORT,
        55,
        "starts on port",
    ),
    _clue(r"^Dockerfile", r"(?m)^EXPOSE +" + _PORT, 30, "EXPOSE"),
    _default(r"^package\.json$", r'"express":', "Express", 3000),
    _default(r"^package\.json$", r'"fastify":', "Fastify", 3000),
    _default(r"^package\.json$", r'"koa":', "Koa", 3000),
    _default(r"^package\.json$", r'"hono":', "Hono", 3000),
    _default(r"^package\.json$", r'"@nestjs/core":', "NestJS", 3000),
    _default(r"^package\.json$", r'"next":', "Next.js", 3000),
    _default(_PYTHON_MANIFEST, r"(?i)\bfastapi\b", "FastAPI", 8000),
    _default(_PYTHON_MANIFEST, r"(?i)\bdjango\b", "Django", 8000),
    _default(_PYTHON_MANIFEST, r"(?i)\bflask\b", "Flask", 5000),
    _default(r"^(pom\.xml|build\.gradle(\.kts)?)$", r"spring-boot-starter-web", "Spring Boot", 8080),
    _default(r"^go\.mod$", r"gin-gonic/gin", "Gin", 8080),
    _default(r"^composer\.json$", r'"laravel/framework"', "Laravel", 8000),
    _default(r"^Gemfile$", r"""gem ["']rails["']""", "Rails", 3000),
    _default(r"\.csproj$", r"Microsoft\.NET\.Sdk\.Web", "ASP.NET", 5000),
]
