"""Gets a server to accept a user name and a password, in as few attempts as it can."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace

from api_mcp.errors import LoginError
from api_mcp.model.settings import LoginRecipe
from api_mcp.runner.cookies import CSRF_NAME
from api_mcp.runner.login import bodies, places
from api_mcp.runner.login.pages import Form, Page
from api_mcp.runner.login.second_factor import ASKS_FOR_CODE, pass_second_factor
from api_mcp.runner.login.tokens import basic_token
from api_mcp.runner.login.visit import Visit
from api_mcp.runner.login.ways import BASIC, Way, WayFinder
from api_mcp.runner.meaning import is_login_page
from api_mcp.runner.messages import Answer
from api_mcp.runner.sender import Sender
from detectors.model import FORM, JSON, Inventory

MAX_ATTEMPTS = 3
"""Requests with one account's password that reach a login. Lock-outs seldom start below five."""

_HALTS = (None, 423, 429)
"""After no answer, a lock or a limit, another attempt can only do harm."""
_RECIPE_REMEDY = "Give a `login` recipe with its URL and fields, or a ready token for the role."


class NoLoginFound(LoginError):
    pass


class PasswordLogin:
    def __init__(self, sender: Sender, base_url: str, inventory: Inventory, recipe: LoginRecipe) -> None:
        self.working: Way | None = None
        """What served another user is tried first."""
        self._sender = sender
        self._base_url = base_url
        self._inventory = inventory
        self._recipe = recipe
        self._finder = WayFinder(sender.origin, base_url, inventory, recipe)

    async def acceptances(self, visit: Visit, locks: list[Answer], search: bool) -> AsyncIterator[tuple[Way, Answer]]:
        """Each answer that may be a successful login. When there are no more, `LoginError` says why."""
        attempts: list[tuple[Way, Answer]] = []
        misses: list[Answer] = []
        async for first in self._ways(visit, locks, attempts, search):
            way: Way | None = first
            while way and len(attempts) < MAX_ATTEMPTS:
                answer = await self.attempt(way, visit)
                if _is_no_login(answer):
                    misses.append(answer)
                    break
                attempts.append((way, answer))
                if may_be_accepted(answer):
                    yield way, answer
                way = _corrected(way, answer, visit)
            if len(attempts) == MAX_ATTEMPTS or any(answer.status in _HALTS for _, answer in attempts):
                break
        if attempts:
            raise _rejection(*attempts[0], visit)
        detail = f" {misses[0].reason or f'Its URL answered {misses[0].status}.'}" if self._recipe.url else ""
        raise NoLoginFound(f"No login was found that takes this password.{detail}", _RECIPE_REMEDY)

    async def attempt(self, way: Way, visit: Visit) -> Answer:
        role = visit.role
        body = bodies.filled(way.template, role)
        headers = bodies.filled(self._recipe.headers, role)
        if way.page_url:
            form = Page((await visit.open(way.page_url)).text).login_form or Form()
            body = form.hidden | body
            headers = {"Referer": way.page_url, "Accept": "text/html, */*"} | headers
        elif source := places.csrf_endpoint(self._inventory):
            await visit.open(self._base_url + source.path)
        if way.encoding == BASIC:
            headers["Authorization"] = f"Basic {basic_token(role.username or role.email, role.password)}"
        media_type = FORM if way.encoding == BASIC else way.encoding
        answer = await visit.submit(way.place, body or None, media_type, headers)
        if not way.page_url and (answer.status == 419 or (answer.status == 403 and CSRF_NAME.search(answer.text))):
            # It was turned away before the password was looked at.
            origin = self._sender.origin
            await visit.open(f"{origin}/sanctum/csrf-cookie" if answer.status == 419 else way.place.url)
            answer = await visit.submit(way.place, body or None, media_type, headers)
        if role.totp_secret and bodies.TOTP not in str(way.template):
            return await pass_second_factor(answer, visit, self._base_url, self._inventory)
        return answer

    async def _ways(
        self, visit: Visit, locks: list[Answer], attempts: list[tuple[Way, Answer]], search: bool
    ) -> AsyncIterator[Way]:
        tried = set()
        if self.working:
            tried.add(self.working.place.url)
            yield self.working
        async for way in self._finder.declared(visit):
            if way.place.url not in tried:
                tried.add(way.place.url)
                yield way
        if search and not attempts:
            async for way in self._finder.conventional(visit, locks):
                if way.place.url not in tried:
                    tried.add(way.place.url)
                    yield way
                if any(not attempted.page_url for attempted, _ in attempts):
                    break


def may_be_accepted(answer: Answer) -> bool:
    """A form's redirect says little either way; the proof decides."""
    return (answer.served and not is_login_page(answer)) or (answer.status or 0) in (301, 302, 303)


def _is_no_login(answer: Answer) -> bool:
    if answer.meaning in ("withheld", "not-the-api") or answer.status in (405, 501):
        return True
    about_user = re.search(r"(?<!/)\b(user|account|e-?mail|credential)", answer.text, re.IGNORECASE)
    return answer.meaning == "missing" and (answer.unknown_route or not about_user)


def _corrected(way: Way, answer: Answer, visit: Visit) -> Way | None:
    """The next shape to try at the same place, if the answer suggests that the shape was at fault."""
    if way.page_url or way.encoding == BASIC or answer.status in _HALTS:
        return None
    # Some servers leave Basic out of the challenge, so that browsers show no dialog. A guard on a login gives it away.
    is_guarded = answer.status == 401 and way.place.endpoint.guard.access == "signed-in"
    if (is_guarded or answer.headers.get("www-authenticate", "").lower().startswith("basic")) and not way.is_certain:
        return replace(way, encoding=BASIC, template={})
    complaint = answer.text[:2000]
    template = bodies.amended(way.template, complaint, visit.role)
    if template != way.template and not may_be_accepted(answer):
        return replace(way, template=template, encoding=FORM if "grant_type" in template else way.encoding)
    was_not_read = answer.status == 415 or re.search("required|missing|blank|grant_type", complaint, re.IGNORECASE)
    is_doubtful = not way.is_certain and answer.meaning != "served"
    is_flat = not any(isinstance(value, dict) for value in way.template.values())
    if way.encoding == JSON and is_flat and (was_not_read or is_doubtful):
        return replace(way, encoding=FORM)
    return None


def _rejection(way: Way, answer: Answer, visit: Visit) -> LoginError:
    if answer.status is None:
        return LoginError(f"{way} gave no answer. {answer.reason}", "Check that the server is running.")
    quoted = "" if "html" in answer.media_type or answer.served else " ".join(answer.text[:2000].split())
    cause = f"{way} answered {answer.status}" + (f": {visit.redactor.scrub_data(quoted)[:200]}" if quoted else "")
    if answer.meaning == "throttled":
        return LoginError(f"{cause}.", "Wait for the server's limit on logins to pass, or give a ready token.")
    if ASKS_FOR_CODE.search(quoted) and not visit.role.totp_secret:
        return LoginError(f"{cause}.", "It asks for a one-time code, so give the role's totpSecret.")
    if answer.served and not is_login_page(answer):
        return LoginError(
            f"{cause}, but no guarded request was accepted afterwards.",
            "Check the user name and password. If they are right, give a `login` recipe with tokenFrom and sendAs.",
        )
    return LoginError(f"{cause}.", "Check the user name and password. If they are right, give a `login` recipe.")
