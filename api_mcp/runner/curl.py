"""Writes a request as a `curl` command for a POSIX shell, with environment variables in place of credentials."""

import re
import shlex
from collections.abc import Iterator

from api_mcp.knowledge.messages import READS, Answer, Identity
from api_mcp.lexicon.login_fields import CSRF_NAME
from api_mcp.redaction import Redactor
from api_mcp.redaction.redactor import scheme_of
from api_mcp.runner.encoding import url_of

_LEFT_TO_CURL = ("user-agent", "accept-encoding")


def curl_command(
    answer: Answer, base_url: str, gateway_headers: dict[str, str], redactor: Redactor, program: str = "curl -i"
) -> str:
    request, identity = answer.request, answer.identity
    url = _word(url_of(base_url, request), redactor)
    for index, name in enumerate(identity.query):
        joiner = "&" if index or request.query else "?"
        url += _credential(f"{joiner}{name}=", identity, name, identity.query[name])
    parts = [program]
    if identity.certificate:
        parts.append(f'--cert "${variable(identity.name, "certificate")}"')
    if re.search(r"[][{}]", answer.url):
        parts.append("--globoff")
    if request.method == "HEAD":
        parts.append("--head")
    elif request.method != "GET" or answer.sent_body:
        parts.append(f"-X {shlex.quote(request.method)}")
    parts.append(url)
    parts += (f"-H {header}" for header in header_words(answer, gateway_headers, redactor))
    if not answer.sent_body:
        return " ".join(parts)
    body = answer.sent_body.decode(errors="surrogateescape")
    if body.isprintable():
        return " ".join([*parts, "--data-raw", _word(body, redactor)])
    return f"printf %b {_word(body, redactor, escape=True)} | {' '.join(parts)} --data-binary @-"


def variables_of(answer: Answer, gateway_headers: dict[str, str]) -> dict[str, str]:
    """What goes in each variable that the answer's command may read."""
    name = answer.identity.name
    meanings = {variable("gateway", header): f"The gateway's {header} header." for header in gateway_headers}
    for header, value in answer.sent_headers.items():
        rest = f", after {scheme_of(value).strip()}" if scheme_of(value) else ""
        cookie = next((key for key, held in answer.identity.cookies.items() if held == value), None)
        meanings[variable(name, header)] = (
            f"The {f'cookie {cookie}' if cookie else f'{header} header'} of {name}{rest}."
        )
    meanings |= {variable(name, key): f"The query parameter {key} of {name}." for key in answer.identity.query}
    return meanings | {
        variable(name, "cookie"): f"The cookies that logging in as {name} sets, as name=value; name=value.",
        variable(name, "token"): f"The token that logging in as {name} gives, without any Bearer or such before it.",
        variable(name, "token_altered"): f"The token of {name} with its signature changed.",
        variable(name, "certificate"): f"The PEM file with the client certificate and key of {name}.",
        variable("secret"): "The password or other secret that the request holds.",
    }


def variable(*parts: str) -> str:
    """Such as `API_MCP_ADMIN_TOKEN`."""
    name = "_".join(("API_MCP", *parts)).upper()
    # Role names in other scripts must not all come out the same.
    return re.sub(r"[^A-Z0-9_]", lambda odd: "_" if odd[0].isascii() else f"{ord(odd[0]):X}", name)


def header_words(answer: Answer, gateway_headers: dict[str, str], redactor: Redactor) -> Iterator[str]:
    identity = answer.identity
    for name, value in answer.sent_headers.items():
        is_csrf = CSRF_NAME.search(name) and name not in answer.request.headers
        if name.lower() in _LEFT_TO_CURL or (is_csrf and answer.request.method in READS):
            continue
        if name.lower() == "if-match" and name not in answer.request.headers:
            yield shlex.quote(f"{name}: *")  # the version that the run met is gone
        elif name in identity.context and len(redactor.known.split(value)) == 1:
            yield shlex.quote(f"{name}: {value}")
        elif name in gateway_headers:
            yield shlex.quote(f"{name}: ") + f'"${variable("gateway", name)}"'
        elif name in identity.headers or is_csrf or (name == "Cookie" and identity.cookies):
            yield _credential(f"{name}: ", identity, name, value)
        else:
            yield _word(f"{name}: {value}" if value else f"{name};", redactor)


def _credential(opening: str, identity: Identity, carrier: str, value: str) -> str:
    """The shell word for a header or a parameter. `opening` is what stands before its value."""
    original = identity.forged_from
    is_whole_jar = carrier == "Cookie" and not original
    if not identity.token or identity.token not in value or is_whole_jar:
        return shlex.quote(opening + scheme_of(value)) + f'"${variable(identity.name, carrier)}"'
    name = variable(identity.name, "token")
    token = f'"${name}"'
    if original:
        token = _forgery(name, original.token, identity.token)
    before, _, after = value.partition(identity.token)
    return shlex.quote(opening + before) + token + _quoted(after)


def _forgery(name: str, genuine: str, forged: str) -> str:
    """Build the altered token from the real one, since its unaltered parts are secret too."""
    if forged == genuine[:-1] + forged[-1:]:
        return f'"${{{name}%?}}"' + _quoted(forged[-1:])
    head, *rest = forged.split(".")
    if len(rest) == 1 and genuine.startswith(f"{head}."):
        return f'"${{{name}%.*}}".AAAA'
    if len(rest) != 2 or genuine.split(".")[1:2] != rest[:1]:
        return f'"${name}_ALTERED"'
    signature = ".AAAA" if rest[1] else "."
    if genuine.startswith(f"{head}."):
        return f'"${{{name}%.*}}"{signature}'
    # The header is split in two, or it would be taken for a token and masked.
    return f'{_quoted(head[:2])}""{_quoted(head[2:])}."$(echo "${name}" | cut -d. -f2)"{signature}'


def _word(text: str, redactor: Redactor, escape: bool = False) -> str:
    pieces = redactor.known.split(text)
    return f'"${variable("secret")}"'.join(_quoted(_escaped(piece) if escape else piece) for piece in pieces)


def _quoted(text: str) -> str:
    return shlex.quote(text) if text else ""


def _escaped(text: str) -> str:
    """For `printf %b`, which can write any byte."""
    content = text.encode(errors="surrogateescape")
    return re.sub(rb"[^ -\[\]-~]", lambda byte: b"\\0%03o" % ord(byte[0]), content).decode()
