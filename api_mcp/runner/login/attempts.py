"""Counts the attempts with one account's password, so that it is never locked, and says why they failed."""

import json
import re
from typing import NamedTuple

from api_mcp.errors import LoginError
from api_mcp.runner.login.second_factor import ASKS_FOR_CODE
from api_mcp.runner.login.visit import Visit
from api_mcp.runner.login.ways import Way
from api_mcp.runner.meaning import is_login_page
from api_mcp.runner.messages import Answer

MAX_ATTEMPTS = 3
"""Requests with one account's password that reach a login. Lock-outs seldom start below five."""

_HALTS = (None, 423, 429)
"""After no answer, a lock or a limit, another attempt can only do harm."""
_ABOUT_USER = re.compile(r"(?<!/)\b(user|account|e-?mail|credential)", re.IGNORECASE)
_QUOTED = 200


class Attempt(NamedTuple):
    way: Way
    answer: Answer


class Attempts:
    def __init__(self) -> None:
        self.urls: set[str] = set()
        """Every address that was tried, whether or not a login was there."""
        self._made: list[Attempt] = []
        self._misses: list[Answer] = []

    def note(self, way: Way, answer: Answer) -> bool:
        """Whether the request reached a login. One that did not costs the account nothing."""
        self.urls.add(way.place.url)
        if _is_no_login(answer):
            self._misses.append(answer)
            return False
        self._made.append(Attempt(way, answer))
        return True

    @property
    def were_halted(self) -> bool:
        return any(answer.status in _HALTS for _, answer in self._made)

    @property
    def are_spent(self) -> bool:
        return self.were_halted or len(self._made) >= MAX_ATTEMPTS

    @property
    def are_conclusive(self) -> bool:
        """A login whose fields were known said no, so there is no point in looking for another."""
        return self.were_halted or any(way.is_certain and not may_be_accepted(answer) for way, answer in self._made)

    def failure(self, visit: Visit, *, has_recipe_url: bool, demands_basic: bool) -> LoginError:
        if self._made:
            return _rejection(*max(self._made, key=lambda attempt: attempt.way.is_certain), visit)
        if demands_basic:
            return LoginError("HTTP Basic authentication was refused.", "Check the user name and password.")
        cause = "No login was found that takes this password."
        if has_recipe_url and self._misses:
            miss = self._misses[0]
            cause += " " + (miss.reason or f"Its URL answered {miss.status}.")
        return LoginError(cause, "Give a `login` recipe with its URL and fields, or a ready token for the role.")


def may_be_accepted(answer: Answer) -> bool:
    """A form's redirect says little either way; the proof decides."""
    return (answer.served and not is_login_page(answer)) or answer.status in (301, 302, 303)


def _is_no_login(answer: Answer) -> bool:
    if answer.meaning in ("withheld", "not-the-api") or answer.status in (405, 501):
        return True
    return answer.meaning == "missing" and (answer.unknown_route or not _ABOUT_USER.search(answer.text))


def _rejection(way: Way, answer: Answer, visit: Visit) -> LoginError:
    if answer.status is None:
        return LoginError(f"{way} gave no answer. {answer.reason}", "Check that the server is running.")
    quoted = "" if "html" in answer.media_type or answer.served else " ".join(answer.text[:2000].split())
    cause = f"{way} answered {answer.status}" + (f": {visit.redactor.scrub_data(quoted)[:_QUOTED]}" if quoted else "")
    if answer.meaning == "throttled":
        return LoginError(f"{cause}.", "Wait for the server's limit on logins to pass, or give a ready token.")
    if ASKS_FOR_CODE.search(quoted) and not visit.role.totp_secret:
        return LoginError(f"{cause}.", "It asks for a one-time code, so give the role's totpSecret.")
    if answer.served and not is_login_page(answer):
        return LoginError(
            f"{cause}, but no guarded request was accepted afterwards.",
            "Check the user name and password. If they are right, give a `login` recipe with tokenFrom and sendAs.",
        )
    remedy = "Check the user name and password. If they are right, correct this `login` recipe, which was tried: "
    return LoginError(f"{cause}.", remedy + json.dumps(way.recipe))
