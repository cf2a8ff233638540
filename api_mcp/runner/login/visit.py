"""One user's way through a login, as a browser or an app would take it."""

from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from api_mcp.model.settings import Role
from api_mcp.runner.cookies import CSRF_NAME
from api_mcp.runner.login.pages import Page
from api_mcp.runner.login.places import Place
from api_mcp.runner.messages import Answer, Identity, Request
from api_mcp.runner.sender import Sender
from detectors.model import JSON

MAX_REDIRECTS = 4


class Visit:
    def __init__(self, sender: Sender, role: Role, name: str) -> None:
        self.role = role
        self.redactor = sender.redactor
        self._sender = sender
        self._name = name
        self._visitors: dict[str, Identity] = {}

    def visitor(self, url: str) -> Identity:
        """Holds the cookies and the CSRF header of one host. As in a browser, its ports share them."""
        host = urlsplit(url).hostname or ""
        return self._visitors.setdefault(host, Identity(self._name, self.role.role))

    async def submit(
        self,
        place: Place,
        body: Any,
        media_type: str = JSON,
        headers: dict[str, str] | None = None,
    ) -> Answer:
        query = dict(parse_qsl(place.query))
        request = Request(place.endpoint, {}, query, headers or {}, body, media_type, place.method)
        answer = await self._sender.send_login(place.base_url, request, self.visitor(place.url))
        wants_slash = self.next_url(answer) == f"{place.url}/" and not place.url.endswith("/")
        if wants_slash and answer.status in (301, 307, 308):
            return await self.submit(Place.at(f"{place.url}/", place.method), body, media_type, headers)
        self._note_csrf(answer)
        return answer

    async def open(self, url: str) -> Answer:
        """Get a page, following redirects while they stay on its origin."""
        for _ in range(MAX_REDIRECTS):
            answer = await self.submit(Place.at(url, "GET"), None, headers={"Accept": "text/html, */*"})
            url = self.next_url(answer)
            if not url:
                break
        return answer

    def next_url(self, answer: Answer) -> str:
        is_redirect = answer.status is not None and 300 <= answer.status < 400
        return resolve_link(answer.url, answer.headers.get("location", "")) if is_redirect else ""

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


def resolve_link(page_url: str, link: str) -> str:
    """The link's full URL, or nothing if it leaves the page's origin."""
    try:
        url = urljoin(page_url, link)
        return url if urlsplit(url)[:2] == urlsplit(page_url)[:2] else ""
    except ValueError:
        return ""
