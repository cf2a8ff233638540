"""The API's login pages as a browser would use them: addresses, forms, cookies, redirects and CSRF values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from html.parser import HTMLParser
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import msgspec

from api_mcp.errors import AuditError, UntrustedHost
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.lexicon.login_fields import CSRF_NAME
from api_mcp.model.settings import LoginRecipe, Role
from api_mcp.paths import PathIndex
from api_mcp.runner.meaning import Fingerprint, fingerprint, is_among
from api_mcp.runner.sender import Sender
from api_mcp.trust import origin_of
from detectors.model import JSON, Endpoint, Inventory

_DEFAULT_KINDS = {"input": "text", "button": "submit"}

MAX_REDIRECTS = 8

_NO_SUCH_LOGIN = "/api-mcp-no-such-login"


@dataclass(frozen=True)
class LoginTarget:
    """Where a request of a login goes."""

    base_url: str
    endpoint: Endpoint
    query: str = ""

    @property
    def method(self) -> str:
        return "POST" if self.endpoint.method == "ANY" else self.endpoint.method

    @property
    def url(self) -> str:
        return self.base_url + self.endpoint.path

    def with_slash(self) -> "LoginTarget":
        return replace(self, endpoint=msgspec.structs.replace(self.endpoint, path=f"{self.endpoint.path}/"))


@dataclass
class Site:
    sender: Sender
    base_url: str
    inventory: Inventory
    recipe: LoginRecipe
    admit: Callable[[str], None]
    """Lets logins go to a URL's origin, or raises `UntrustedHost`."""
    roles: list[Role]
    untrusted: list[str] = field(default_factory=list)
    """Origins of providers that were not contacted."""

    @property
    def origin(self) -> str:
        return self.sender.origin

    def place(self, url: str, method: str = "POST") -> LoginTarget:
        """Its path is relative to the base URL where it can be, since `exclude` and the routes are written so."""
        parts = urlsplit(url)
        origin = origin_of(f"{parts.scheme}://{parts.netloc}")
        full = origin + (parts.path or "/")
        base_url = self.base_url if full.startswith(f"{self.base_url}/") else origin
        return LoginTarget(base_url, Endpoint(method=method, path=full.removeprefix(base_url)), parts.query)

    def admits(self, url: str) -> bool:
        try:
            self.admit(url)
        except UntrustedHost:
            self.untrusted.append(origin_of(url))
            return False
        except AuditError:  # it is no URL
            return False
        return True

    def serves(self, url: str) -> bool:
        return f"{url}/".startswith(f"{self.origin}/")

    def urls(self, path: str) -> list[str]:
        """What a path may mean: it may or may not include the API's prefix."""
        return list(dict.fromkeys(f"{base}/{path.lstrip('/')}" for base in (self.base_url, self.origin)))

    def routes_at(self, url: str) -> list[Endpoint]:
        """The routes that may handle a POST to it, most specific first."""
        return self._posts.match(url.removeprefix(self.base_url)) if url.startswith(f"{self.base_url}/") else []

    @cached_property
    def _posts(self) -> PathIndex[Endpoint]:
        served = (each for each in self.inventory.endpoints if each.kind == "server")
        return PathIndex((each.path, each) for each in served if each.method in ("POST", "ANY"))


@dataclass
class Form:
    action: str = ""
    is_posted: bool = False
    """If not, a script sends it, perhaps elsewhere."""
    defaults: dict[str, str] = field(default_factory=dict)
    """What a browser would send without anything being typed."""
    has_button: bool = False
    text_fields: list[str] = field(default_factory=list)
    password_fields: list[str] = field(default_factory=list)


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.forms: list[Form] = []
        self.csrf = ""
        self._select = ""
        self.links: list[str] = []
        self.texts: list[str] = []
        """What it shows, the values of its inputs too."""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        name = attributes.get("name", "")
        if tag == "input" and attributes.get("type") != "hidden":
            self.texts.append(attributes.get("value", ""))
        if tag == "a":
            self.links.append(attributes.get("href", ""))
        elif tag == "form":
            self.forms.append(Form(attributes.get("action", ""), attributes.get("method", "").lower() == "post"))
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and self.forms:
            if "selected" in attributes or not self.forms[-1].defaults.get(self._select):
                self.forms[-1].defaults[self._select] = attributes.get("value", "")
        elif tag == "meta" and name.lower() in ("csrf-token", "_csrf", "csrf_token"):
            self.csrf = attributes.get("content", "")
        elif tag in _DEFAULT_KINDS and name:
            kind = attributes.get("type", _DEFAULT_KINDS[tag]).lower()
            self._add_input(name, "hidden" if "checked" in attributes else kind, attributes.get("value", ""))

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:
            self.texts.append(data.strip())

    def _add_input(self, name: str, kind: str, value: str) -> None:
        if not self.forms:
            self.forms.append(Form())
        form = self.forms[-1]
        if kind == "password":
            form.password_fields.append(name)
        elif kind in ("text", "email", "tel", "number"):
            form.text_fields.append(name)
            form.defaults |= {name: value} if value else {}
        elif kind == "submit" and not form.has_button:  # the Enter key presses the first
            form.defaults[name], form.has_button = value, True
        elif kind == "hidden":
            form.defaults[name] = value
            if CSRF_NAME.search(name):
                self.csrf = self.csrf or value


def login_form(page: Answer) -> Form | None:
    """With the whole URL as its action. A sign-up form on the same page asks for more."""
    is_page = page.status in (200, 401, 403) and "html" in page.media_type
    forms = [form for form in Page(page.text).forms if len(form.password_fields) == 1] if is_page else []
    form = min(forms, key=lambda form: len(form.text_fields), default=None)
    action = form and resolve_link(page.url, form.action)
    return replace(form, action=action) if form and action else None


class Browser:
    def __init__(self, site: Site, role: Role, name: str) -> None:
        self.site = site
        self.role = role
        self.redactor = site.sender.redactor
        self.sent_code = False
        """Whether the latest attempt sent a one-time code."""
        self._name = name
        self._controls: dict[str, Fingerprint] = {}
        self._visitors: dict[str, Identity] = {}

    def visitor(self, url: str) -> Identity:
        """Holds the cookies and the CSRF header of one host. As in a browser, its ports share them."""
        host = urlsplit(url).hostname or ""
        return self._visitors.setdefault(host, Identity(self._name, self.role.role, certificate=self.role.client_cert))

    async def submit(
        self, place: LoginTarget, body: Any, media_type: str = JSON, headers: dict[str, str] | None = None
    ) -> Answer:
        # A role's own headers, such as its tenant, are meant for the API alone.
        headers = (self.role.headers if self.site.serves(place.url) else {}) | (headers or {})
        request = Request(place.endpoint, {}, dict(parse_qsl(place.query)), headers, body, media_type, place.method)
        answer = await self.site.sender.send_login(place.base_url, request, self.visitor(place.url))
        wants_slash = next_url(answer) == f"{place.url}/" and not place.url.endswith("/")
        if wants_slash and answer.status in (301, 307, 308):
            return await self.submit(place.with_slash(), body, media_type, headers)
        self._note_csrf(answer)
        return answer

    async def open(self, url: str) -> Answer:
        return await self.follow(await self._get(url))

    async def follow(self, answer: Answer) -> Answer:
        """The page to which its redirects lead. They may pass through a trusted provider of single sign-on."""
        for _ in range(MAX_REDIRECTS):
            url = _redirect_target(answer)
            if not url or not self.site.admits(url):
                break
            answer = await self._get(url)
        return answer

    async def _get(self, url: str) -> Answer:
        return await self.submit(self.site.place(url, "GET"), None, headers={"Accept": "text/html, */*"})

    async def fetch_csrf(self, urls: list[str]) -> None:
        """Open pages until one gives a CSRF value."""
        for url in dict.fromkeys(urls):
            await self.open(url)
            visitor = self.visitor(url)
            if visitor.headers or any(map(CSRF_NAME.search, visitor.cookies)):
                return

    async def shows_a_login(self, answer: Answer) -> bool:
        """For the answer to a POST with no fields: it complains, and is from a route."""
        complains = answer.meaning in ("invalid", "crashed") or answer.status in (200, 401, 419)
        return complains and not await self.found_no_route(answer)

    async def found_no_route(self, answer: Answer) -> bool:
        """Whether a made-up name in the same place is answered alike."""
        if answer.status in (405, 501) or answer.unknown_route:
            return True
        made_up = answer.url.rstrip("/").rpartition("/")[0] + _NO_SUCH_LOGIN
        if made_up not in self._controls:
            self._controls[made_up] = fingerprint(await self.submit(self.site.place(made_up), {}))
        return is_among(answer, {self._controls[made_up]})

    def _note_csrf(self, answer: Answer) -> None:
        offered = [(name, value) for name, value in answer.headers.items() if CSRF_NAME.search(name)]
        if "html" in answer.media_type:
            offered.append(("X-CSRF-Token", Page(answer.text).csrf))
        elif isinstance(answer.json, dict):
            is_csrf_endpoint = CSRF_NAME.search(answer.request.endpoint.path)
            offered += [
                (str(answer.json.get("headerName", "X-CSRF-Token")), value)
                for key, value in answer.json.items()
                if isinstance(value, str) and (CSRF_NAME.search(key) or (is_csrf_endpoint and key == "token"))
            ]
        for name, value in offered:
            if value:
                self.redactor.add_headers({name: value})
                self.visitor(answer.url).headers = {name: value}


def next_url(answer: Answer) -> str:
    """Where it redirects to, if that is on its own origin."""
    url = _redirect_target(answer)
    return url and resolve_link(answer.url, url)


def _redirect_target(answer: Answer) -> str:
    location = answer.headers.get("location", "") if 300 <= (answer.status or 0) < 400 else ""
    return location and (resolve_link(answer.url, location) or location)


def resolve_link(page_url: str, link: str) -> str:
    """The link's full URL, or nothing if it leaves the page's origin."""
    try:
        url = urljoin(page_url, link)
        return url if urlsplit(url)[:2] == urlsplit(page_url)[:2] else ""
    except ValueError:
        return ""
