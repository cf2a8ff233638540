"""Sends a user name and a password to a login, in as few attempts as it can."""

import re
from collections.abc import AsyncIterator

from api_mcp.json_values import fields
from api_mcp.model.settings import LoginRecipe
from api_mcp.runner.cookies import CSRF_NAME
from api_mcp.runner.login import bodies, places
from api_mcp.runner.login.attempts import Attempt, Attempts, may_be_accepted
from api_mcp.runner.login.corrections import corrected
from api_mcp.runner.login.pages import hidden_fields
from api_mcp.runner.login.second_factor import pass_second_factor
from api_mcp.runner.login.tokens import basic_token
from api_mcp.runner.login.visit import Visit
from api_mcp.runner.login.ways import BASIC, Way
from api_mcp.runner.messages import Answer
from api_mcp.trust import origin_of
from detectors.model import FORM, Inventory

_LARAVEL_CSRF_STATUS = 419
_MISSES_ORIGIN = re.compile(r"\borigin\b|cross.site", re.IGNORECASE)
_MARKUP = re.compile(r"<script.*?(</script>|$)|<[^>]*>?", re.DOTALL)


class PasswordLogin:
    def __init__(self, base_url: str, inventory: Inventory, recipe: LoginRecipe) -> None:
        self._base_url = base_url
        self._inventory = inventory
        self._recipe = recipe

    async def acceptances(self, ways: AsyncIterator[Way], visit: Visit, attempts: Attempts) -> AsyncIterator[Attempt]:
        """Each attempt that may have succeeded, until the ways or the attempts run out."""
        while not attempts.are_spent and (way := await anext(ways, None)):
            if way.place.url in attempts.urls:
                continue
            while way and not attempts.are_spent:
                answer = await self.attempt(way, visit)
                if not attempts.note(way, answer):
                    break
                if may_be_accepted(answer):
                    yield Attempt(way, answer)
                way = corrected(way, answer, visit.role)

    async def attempt(self, way: Way, visit: Visit) -> Answer:
        role, origin = visit.role, origin_of(way.place.url)
        body = bodies.filled(way.template, role)
        # A role's own headers, such as its tenant, are meant for the API alone.
        headers = dict(role.headers) if origin == origin_of(self._base_url) else {}
        headers |= bodies.filled(self._recipe.headers, role)
        if way.page_url:
            body = hidden_fields(await visit.open(way.page_url)) | body
            headers = {"Referer": way.page_url, "Origin": origin, "Accept": "text/html, */*"} | headers
        elif source := places.csrf_endpoint(self._inventory):
            await visit.open(self._base_url + source.path)
        if way.encoding == BASIC:
            headers["Authorization"] = f"Basic {basic_token(role.username or role.email, role.password)}"
        media_type = FORM if way.encoding == BASIC else way.encoding
        answer = await visit.submit(way.place, body or None, media_type, headers)
        if not way.page_url and _was_taken_for_forged(answer):
            is_laravel = answer.status == _LARAVEL_CSRF_STATUS
            await visit.open(f"{origin}/sanctum/csrf-cookie" if is_laravel else way.place.url)
            answer = await visit.submit(way.place, body or None, media_type, {"Origin": origin} | headers)
        if role.totp_secret and bodies.TOTP not in str(way.template):
            return await pass_second_factor(answer, visit, self._base_url, self._inventory)
        return answer


def _was_taken_for_forged(answer: Answer) -> bool:
    """It was then turned away before the password was looked at."""
    if answer.status in (400, 403):
        # Any refusal may carry a `csrf_token` field or tag. Only its message counts.
        message = answer.text if answer.json is None else " ".join(str(value) for _, value in fields(answer.json))
        text = _MARKUP.sub(" ", message[:2000])
        return bool(CSRF_NAME.search(text) or _MISSES_ORIGIN.search(text))
    return answer.status == _LARAVEL_CSRF_STATUS
