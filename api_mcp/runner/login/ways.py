"""Works out what shapes of login request are worth an attempt, without spending one."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from urllib.parse import quote

from api_mcp.model.settings import LoginRecipe
from api_mcp.runner.login import bodies, places
from api_mcp.runner.login.pages import Page
from api_mcp.runner.login.places import Place
from api_mcp.runner.login.visit import Visit, resolve_link
from api_mcp.runner.meaning import Fingerprint, fingerprint, is_among, is_login_place
from api_mcp.runner.messages import Answer
from detectors.model import FORM, JSON, Inventory

BASIC = "basic"

_ENCODINGS = {"json": JSON, "form": FORM, "basic": BASIC}
_NO_SUCH_LOGIN = "/api-mcp-no-such-route/login"


@dataclass(frozen=True)
class Way:
    place: Place
    encoding: str
    """A media type, or `basic`."""
    template: bodies.Template = field(default_factory=dict)
    page_url: str = ""
    """The page with the form, which is fetched anew for every login."""
    is_certain: bool = False
    """The source, a form or a recipe gave the fields, so a rejection is about the password."""

    @property
    def recipe(self) -> dict[str, object]:
        encoding = next((name for name, known in _ENCODINGS.items() if known == self.encoding), "auto")
        return {"url": self.place.url, "encoding": encoding, "body": self.template}

    def __str__(self) -> str:
        encoding = {JSON: "JSON", BASIC: "Basic"}.get(self.encoding, "form")
        return f"{self.place.method} {self.place.url} ({encoding})"


class WayFinder:
    def __init__(self, origin: str, base_url: str, inventory: Inventory, recipe: LoginRecipe) -> None:
        self._origin = origin
        self._base_url = base_url
        self._inventory = inventory
        self._recipe = recipe

    async def known(self, visit: Visit, working: Way | None) -> AsyncIterator[Way]:
        """The way that served another user, and then the recipe's or those that the project declares."""
        if working:
            yield working
        url = self._recipe.url
        if not url:
            found = places.declared_places(self._inventory, self._base_url, self._origin, visit.role.role)
        else:
            urls = [url] if "://" in url else [f"{base}/{url.lstrip('/')}" for base in (self._base_url, self._origin)]
            found = [Place.at(url, self._recipe.method.upper()) for url in urls]
        for place in found:
            yield await self._way_at(place, visit)

    async def conventional(self, visit: Visit, locks: list[Answer]) -> AsyncIterator[Way]:
        """For a login that a framework or a library declares, out of the scanner's sight."""
        if self._recipe.url:
            return
        redirects = [url for lock in locks if is_login_place(url := visit.next_url(lock))]
        for url in dict.fromkeys([*redirects, *places.page_urls(self._inventory, self._base_url, self._origin)]):
            if way := await self._form_at(url, visit):
                yield way
        if way := await self._auth_js(visit):
            yield way
        async for way in self._at_usual_paths(visit, {fingerprint(lock) for lock in locks}):
            yield way

    async def _auth_js(self, visit: Visit) -> Way | None:
        """Auth.js (NextAuth) serves all its routes from one catch-all handler, and lists its logins."""
        base = f"{self._origin}/api/auth"
        providers = (await visit.open(f"{base}/providers")).json
        for name, provider in providers.items() if isinstance(providers, dict) else ():
            if isinstance(provider, dict) and provider.get("type") == "credentials":
                place = Place.at(f"{base}/callback/{quote(name, safe='')}")
                return Way(place, FORM, bodies.guess(visit.role), page_url=f"{base}/csrf")
        return None

    async def _at_usual_paths(self, visit: Visit, walls: set[Fingerprint]) -> AsyncIterator[Way]:
        """A request without a password shows whether a login is there. `walls` are answers that any path gets."""
        bases = places.api_bases(self._inventory, self._base_url, self._origin)
        for base in bases:
            walls.add(fingerprint(await visit.submit(Place.at(base + _NO_SUCH_LOGIN), {})))
        # A route that the inventory knows has been judged by what it is, not by its path.
        known = {self._base_url + each.path for each in self._inventory.endpoints if each.method == "POST"}
        walled = set()
        for url in dict.fromkeys(base + path for path in places.API_PATHS for base in bases):
            if url in known:
                continue
            answer = await visit.submit(Place.at(url), {})
            if answer.meaning == "crashed" and "APPEND_SLASH" in answer.text:
                # Django in debug mode raises an error where it would otherwise redirect.
                yield await self._way_at(Place.at(f"{url}/"), visit)
            elif not is_among(answer, walls) and _may_be_a_login(answer):
                yield await self._way_at(Place.at(url), visit)
            elif answer.meaning == "refused":
                walled.add(url)
        # Spring Security's login is a filter, which turns an empty request away as it does any stranger.
        if (url := f"{self._base_url}/login") in walled:
            yield await self._way_at(Place.at(url), visit)

    async def _way_at(self, place: Place, visit: Visit) -> Way:
        recipe, body = self._recipe, place.endpoint.body
        encoding = _ENCODINGS.get(recipe.encoding, body.media_type if body else JSON)
        if encoding == BASIC:
            return Way(place, BASIC, recipe.body, is_certain=True)
        is_json = encoding == JSON and (recipe.encoding == "json" or (body is not None and body.declared))
        if not is_json and place.method == "POST" and (way := await self._form_at(place.url, visit)):
            return way
        schema = body.schema if body else {}
        template = recipe.body or bodies.from_schema(schema, self._inventory.definitions, visit.role)
        return Way(place, encoding, template or bodies.guess(visit.role), is_certain=bool(template))

    async def _form_at(self, url: str, visit: Visit) -> Way | None:
        page = await visit.open(url)
        form = Page(page.text).login_form if page.served and "html" in page.media_type else None
        action = form and resolve_link(page.url, form.action)
        if not form or not action:
            return None
        template = self._recipe.body or bodies.from_form(form, visit.role)
        return Way(Place.at(action), FORM, template, page_url=page.url, is_certain=True)


def _may_be_a_login(answer: Answer) -> bool:
    """For the answer to a POST with no fields."""
    if answer.status == 405 or answer.unknown_route:
        return False
    return answer.meaning in ("invalid", "crashed") or answer.status in (200, 401, 419)
