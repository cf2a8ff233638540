"""Works out what shapes of login request are worth an attempt, without spending one."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from api_mcp.model.settings import LoginRecipe
from api_mcp.runner.login import bodies, places
from api_mcp.runner.login.pages import Page
from api_mcp.runner.login.places import Place
from api_mcp.runner.login.visit import Visit, resolve_link
from api_mcp.runner.meaning import fingerprint, is_login_place
from api_mcp.runner.messages import Answer
from detectors.model import FORM, JSON, Inventory

BASIC = "basic"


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

    def __str__(self) -> str:
        encoding = {JSON: "JSON", BASIC: "Basic"}.get(self.encoding, "form")
        return f"{self.place.method} {self.place.url} ({encoding})"


class WayFinder:
    def __init__(self, origin: str, base_url: str, inventory: Inventory, recipe: LoginRecipe) -> None:
        self._origin = origin
        self._base_url = base_url
        self._inventory = inventory
        self._recipe = recipe

    async def declared(self, visit: Visit) -> AsyncIterator[Way]:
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
        walls = {fingerprint(lock) for lock in locks}
        for url in places.api_urls(self._inventory, self._base_url, self._origin):
            # A request without a password shows whether a login is there.
            answer = await visit.submit(Place.at(url), {})
            if answer.meaning == "crashed" and "APPEND_SLASH" in answer.text:
                url += "/"  # Django in debug mode raises an error where it would otherwise redirect
            is_there = answer.meaning in ("invalid", "crashed") or answer.status in (200, 401, 419)
            if is_there and answer.status != 405 and not answer.unknown_route and fingerprint(answer) not in walls:
                yield await self._way_at(Place.at(url), visit)

    async def _way_at(self, place: Place, visit: Visit) -> Way:
        recipe, body = self._recipe, place.endpoint.body
        encoding = {"json": JSON, "form": FORM, "basic": BASIC}.get(recipe.encoding, body.media_type if body else JSON)
        if encoding == BASIC:
            return Way(place, BASIC, recipe.body, is_certain=True)
        is_json = encoding == JSON and (recipe.encoding == "json" or (body is not None and body.declared))
        if not is_json and place.method == "POST" and (way := await self._form_at(place.url, visit)):
            return way
        template = recipe.body or bodies.from_schema(
            body.schema if body else {}, self._inventory.definitions, visit.role
        )
        return Way(place, encoding, template or bodies.guess(visit.role), is_certain=bool(template))

    async def _form_at(self, url: str, visit: Visit) -> Way | None:
        page = await visit.open(url)
        form = Page(page.text).login_form if page.served and "html" in page.media_type else None
        action = form and resolve_link(page.url, form.action)
        if not form or not action:
            return None
        template = self._recipe.body or bodies.from_form(form, visit.role)
        return Way(Place.at(action), FORM, template, page_url=page.url, is_certain=True)
