"""Sends a password to a login in so few attempts that the account is never locked, and says why they failed."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import NamedTuple

from api_mcp.errors import LoginError
from api_mcp.json_values import fields
from api_mcp.knowledge.messages import Answer
from api_mcp.lexicon.errors import ASKS_FOR_CODE, LACKING
from api_mcp.lexicon.login_fields import CHALLENGE_FIELD, CSRF_NAME, CSRF_PATH
from api_mcp.model.settings import Role
from api_mcp.openapi.flatten import writable_fields
from api_mcp.runner.login import candidates, flows, oauth
from api_mcp.runner.login.browser import Browser, LoginTarget, Page, login_form, next_url, resolve_link
from api_mcp.runner.login.candidates import guesses
from api_mcp.runner.login.flows import BASIC, Flow, Template
from api_mcp.runner.login.oauth import CLIENT_ERRORS, PASSWORD, OAuth, error_of
from api_mcp.runner.login.proof import asks_for_basic
from api_mcp.runner.login.tokens import basic_token
from api_mcp.runner.meaning import is_login_page
from api_mcp.runner.repair import Complaint, read_complaints
from api_mcp.trust import origin_of
from detectors.model import FORM, JSON

MAX_ATTEMPTS = 3
"""Requests with one account's password that reach a login. Lock-outs seldom start below five."""

_HALTS = (None, 423, 429)
"""After no answer, a lock or a limit, another attempt can only do harm."""
_QUOTED = 200
_LISTED = 8

_LARAVEL_CSRF_STATUS = 419
_ABOUT_THE_SHAPE = (415, 422)
_MISSES_ORIGIN = re.compile(r"\borigin\b|cross.site", re.IGNORECASE)
_MARKUP = re.compile(r"<script.*?(</script>|$)|<[^>]*>?", re.DOTALL)

_READ = 2000
# For prose such as "Please provide login and password", which no validation library wrote.
_FIELD_IN_PROSE = re.compile(
    r"\b(username|user_name|userName|email|identifier|identity|login|grant_type)\b(?! (?:or|failed))"
)
_CODE_IN_PROSE = re.compile(r"\b\w*(otp|mfa_?code)\w*", re.IGNORECASE)
_RAILS_WRAPPER = re.compile(r"param is missing or the value is empty(?: or invalid)?: (\w+)")
_DEVISE_SAW_NO_USER = "You need to sign in or sign up"
_OTHER_USER_FIELDS = dict.fromkeys(("name", "user", "login", "identifier"), flows.USERNAME)
"""For a login that refuses the usual fields without saying which it wants."""


class Attempt(NamedTuple):
    flow: Flow
    answer: Answer


class NoLoginShown(LoginError):
    """Some routes may take a password, but none is shown to be a login."""


class Unproved(LoginError):
    """The login seemed to work, but the API treated the user as a stranger afterwards."""


class Attempts:
    def __init__(self) -> None:
        self.found_token = False
        """A login has issued a token for the API, so it is the right one, whether or not that could be proved."""
        self._made: list[Attempt] = []
        self._misses: list[Attempt] = []
        self._successes: list[Attempt] = []

    async def note(self, flow: Flow, answer: Answer, browser: Browser) -> bool:
        """Whether the request reached a login. One that did not costs the account nothing."""
        # A login may answer an unknown user with 404.
        is_doubtful = answer.meaning in ("missing", "not-the-api") or answer.status in (405, 501)
        is_miss = answer.meaning == "withheld" or (is_doubtful and await browser.found_no_route(answer))
        (self._misses if is_miss else self._made).append(Attempt(flow, answer))
        return not is_miss

    def note_success(self) -> None:
        """The latest attempt signed the user in, so it counts towards no lock-out."""
        self._successes.append(self._made.pop())

    def is_success(self, answer: Answer) -> bool:
        return any(each.answer is answer for each in self._successes)

    def has_tried(self, flow: Flow) -> bool:
        """A token URL may take more than one grant."""
        tried = (each.flow for each in (*self._made, *self._misses, *self._successes))
        return any(each.place.url == flow.place.url and flow.grant in ("", each.grant) for each in tried)

    @property
    def were_halted(self) -> bool:
        return any(answer.status in _HALTS for _, answer in self._made)

    @property
    def are_spent(self) -> bool:
        return self.were_halted or len(self._made) >= MAX_ATTEMPTS

    @property
    def are_conclusive(self) -> bool:
        """A login whose fields were known said no, so there is no point in looking for another."""
        refused = any(flow.is_certain and not may_be_accepted(answer) for flow, answer in self._made)
        return refused or self.were_halted or self.found_token

    def failure(self, browser: Browser, oauth: OAuth, *, demands_basic: bool) -> LoginError:
        """What was tried, and the least that the config would have to say."""
        if self._made:
            return _rejection(*max(self._made, key=lambda attempt: attempt.flow.is_certain), browser)
        if demands_basic:
            return LoginError("HTTP Basic authentication was refused.", "Check the user name and password.")
        site = browser.site
        tried = [f"{flow.place.url} ({answer.reason or answer.status})" for flow, answer in self._misses]
        tried += oauth.unanswered + ([] if site.recipe.url else ["the usual pages and paths of common frameworks"])
        searched = f"Tried: {', '.join([*tried[-_LISTED:], 'HTTP Basic'])}."
        for origin in site.untrusted[:1]:
            searched += (
                f" The project names a provider at {origin}, which may be production or another company's, so it was "
                f"not contacted. If the API's own users sign in there, have the user run `api-mcp trust {origin}`."
            )
        paths = [] if site.recipe.url else list(dict.fromkeys(each.path for each in guesses(site.inventory)))
        if paths:
            return NoLoginShown(
                "No route is shown to be a login. These may take a password and do something else with it, so it was "
                f"not sent there: {', '.join(f'POST {path}' for path in paths[:_LISTED])}. {searched}",
                f"Read their handlers, and name the login in the config, as in {_config(url=paths[0])}.",
            )
        return LoginError(
            f"No login was found that takes this password. {searched}",
            f"Name its URL in the config, as in {_config(url='/path/of/the/login')}. "
            "For single sign-on, give the role a token, or use --token-command.",
        )


def _config(**recipe: object) -> str:
    return json.dumps({"login": recipe})


def may_be_accepted(answer: Answer) -> bool:
    """A form's redirect says little either flow; the proof decides."""
    return (answer.served and not is_login_page(answer)) or answer.status in (301, 302, 303)


def _rejection(flow: Flow, answer: Answer, browser: Browser) -> LoginError:
    if answer.status is None:
        return LoginError(f"{flow} gave no answer. {answer.reason}", "Check that the server is running.")
    quoted = "" if "html" in answer.media_type or answer.served else " ".join(answer.text[:2000].split())
    cause = f"{flow} answered {answer.status}" + (
        f": {browser.redactor.scrub_data(quoted)[:_QUOTED]}" if quoted else ""
    )
    if answer.meaning == "throttled":
        return LoginError(f"{cause}.", "Wait for the server's limit on logins to pass, or give a ready token.")
    if flow.grant == PASSWORD and error_of(answer) in CLIENT_ERRORS:
        client = {"client_id": "ID", "client_secret": "${CLIENT_SECRET}"}
        return LoginError(
            f"{cause}.",
            f"Name a client that may use the password grant, as in {_config(body=client)}; a public one has no secret. "
            "If none may, use --token-command.",
        )
    if ASKS_FOR_CODE.search(quoted) and not browser.role.totp_secret:
        return LoginError(f"{cause}.", "It asks for a one-time code, so give the role's totpSecret.")
    if answer.served and not is_login_page(answer):
        return Unproved(
            f"{cause}, but no guarded request was accepted afterwards.",
            "Check the user name and password. If they are right, give a `login` recipe with tokenFrom and sendAs.",
        )
    remedy = "Check the user name and password. If they are right, correct this `login` recipe, which was tried: "
    return LoginError(f"{cause}.", remedy + json.dumps(flow.recipe()))


async def acceptances(
    found: AsyncIterator[Flow], browser: Browser, attempts: Attempts, oauth: OAuth
) -> AsyncIterator[Attempt]:
    """Each attempt that may have succeeded, until the flows or the attempts run out."""
    has_waited = False
    while not attempts.are_spent and (flow := await anext(found, None)):
        if attempts.has_tried(flow):
            continue
        while flow and not attempts.are_spent:
            if not attempts.has_tried(flow) and not flow.has_worked:
                flow = await oauth.with_client(flow, browser)
            answer = await _attempt(flow, browser)
            if not await attempts.note(flow, answer, browser):
                break
            if may_be_accepted(answer):
                yield Attempt(flow, answer)
            if attempts.is_success(answer):
                break
            if browser.sent_code and not (has_waited or attempts.are_spent or answer.status in _ABOUT_THE_SHAPE):
                # A code may work only once, and an earlier login, even of another process, may have used this one.
                has_waited = True
                await asyncio.sleep(flows.seconds_to_next_code(browser.role))
            else:
                flow = corrected(flow, answer, browser.role)


async def _attempt(flow: Flow, browser: Browser) -> Answer:
    site, role, origin = browser.site, browser.role, origin_of(flow.place.url)
    body = flows.filled(flow.template, role)
    headers = flow.headers | flows.filled(site.recipe.headers, role)
    browser.redactor.add_headers(flow.headers)
    if flow.page_url:
        page = await browser.open(flow.page_url)
        if isinstance(page.json, dict):  # a script draws the form
            body = {name: value for name, value in page.json.items() if CSRF_NAME.search(name)} | body
        elif form := login_form(page):
            body = form.defaults | body
            if not site.serves(form.action) and origin_of(form.action) == origin:
                flow = replace(flow, place=site.place(form.action))  # a provider's form has a new address each time
        headers = {"Referer": page.url, "Origin": origin, "Accept": "text/html, */*"} | headers
    elif sources := [each for each in candidates.plain_reads(site.inventory) if CSRF_PATH.search(each.path)]:
        await browser.open(site.base_url + sources[0].path)
    if flow.encoding == BASIC:
        headers["Authorization"] = f"Basic {basic_token(role.username or role.email, role.password)}"
    browser.sent_code = bool(role.totp_secret) and flows.TOTP in str(flow.template)
    answer = await browser.submit(flow.place, body or None, flow.media_type, headers)
    if not flow.page_url and _was_taken_for_forged(answer):
        is_laravel = answer.status == _LARAVEL_CSRF_STATUS
        pages = [flow.place.url, f"{origin}/login", f"{origin}/"]
        await browser.fetch_csrf([f"{origin}/sanctum/csrf-cookie"] if is_laravel else pages)
        answer = await browser.submit(flow.place, body or None, flow.media_type, {"Origin": origin} | headers)
    return await pass_second_factor(answer, browser) if role.totp_secret and not browser.sent_code else answer


def _was_taken_for_forged(answer: Answer) -> bool:
    """It was then turned away before the password was looked at."""
    if answer.status in (400, 403, 422):
        # Any refusal may carry a `csrf_token` field or tag. Only its message counts.
        message = answer.text if answer.json is None else " ".join(str(value) for _, value in fields(answer.json))
        text = _MARKUP.sub(" ", message[:2000])
        return bool(CSRF_NAME.search(text) or _MISSES_ORIGIN.search(text))
    return answer.status == _LARAVEL_CSRF_STATUS


def corrected(flow: Flow, answer: Answer, role: Role) -> Flow | None:
    """The next shape to try at the same place, if the answer suggests that the shape was at fault."""
    if flow.grant and (other := oauth.other_form_of_grant(flow, answer)):
        return other
    if flow.encoding == BASIC and not (flow.is_certain or flow.template or asks_for_basic(answer)):
        return replace(flow, encoding=JSON, template=_OTHER_USER_FIELDS | flows.guess(role))
    if flow.page_url or flow.encoding == BASIC or flow.has_worked:
        return None
    # Some servers leave Basic out of the challenge, so that browsers show no dialog. A guard on a login gives it away.
    is_guarded = answer.status == 401 and flow.place.endpoint.guard.access == "signed-in"
    if asks_for_basic(answer) or (is_guarded and not flow.is_certain):
        return replace(flow, encoding=BASIC, template={})
    is_flat = not any(isinstance(value, dict) for value in flow.template.values())
    if not is_flat:
        return None
    template = flow.template if may_be_accepted(answer) else _amended(flow.template, answer, role)
    if template != flow.template:
        return replace(flow, template=template, encoding=FORM if "grant_type" in template else flow.encoding)
    was_not_read = answer.status == 415 or LACKING.search(answer.text[:_READ])
    body = flow.place.endpoint.body
    # Seeing a handler read its fields does not always show how they are encoded.
    is_doubtful = not flow.is_certain or (body is not None and not body.declared)
    if flow.encoding == JSON and (was_not_read or (is_doubtful and not answer.served)):
        if not flow.is_certain and flow.place.url.rstrip("/").endswith("token"):
            return replace(flow, encoding=FORM, template=template | {"grant_type": "password"})
        if not (flow.is_certain or was_not_read or answer.json is None or _OTHER_USER_FIELDS.keys() <= template.keys()):
            return replace(flow, template=_OTHER_USER_FIELDS | template)
        # The attempts are few, so one covers both a form and HTTP Basic.
        return replace(flow, encoding=BASIC if answer.status == 401 and body is None else FORM)
    if answer.status == 401 and not flow.is_certain and body is None:
        return replace(flow, encoding=BASIC, template={})
    return None


def _amended(template: Template, answer: Answer, role: Role) -> Template:
    """With the fields that the answer misses, and without those that it does not want."""
    text = answer.text[:_READ]
    complaints = [
        complaint
        for complaint in read_complaints(text if answer.json is None else answer.json)
        if complaint.path and complaint.location in ("", "body")
    ]
    missing = [complaint for complaint in complaints if complaint.fault == "missing"]
    if wrapper := _wrapper(missing, text):
        return {wrapper: template}
    unwanted = {complaint.path[0] for complaint in complaints if complaint.fault == "unwanted"}
    wanted = {str(complaint.path[0]): complaint.wanted for complaint in missing}
    if LACKING.search(text):
        wanted = {name: {} for name in _FIELD_IN_PROSE.findall(text)} | wanted
    added = {name: flows.value_for(name, schema, role) for name, schema in wanted.items()}
    if role.totp_secret and (code := _CODE_IN_PROSE.search(text)):
        added[code[0].lower().removeprefix("invalid_").removesuffix("_required")] = flows.TOTP
    return {name: value for name, value in (added | template).items() if name not in unwanted}


def _wrapper(missing: list[Complaint], text: str) -> str:
    """The `user` of `{"user": {"email": ...}}`, if the server looked for the fields in one."""
    if named := _RAILS_WRAPPER.search(text):
        return named[1]
    if _DEVISE_SAW_NO_USER in text:
        return "user"
    outer = (each.path[0] for each in missing if len(each.path) > 1 or each.wanted.get("type") == "object")
    return str(next(outer, ""))


async def pass_second_factor(answer: Answer, browser: Browser) -> Answer:
    """The answer that completes the login: the given one, unless it leads to a step that can be passed."""
    site, inventory = browser.site, browser.site.inventory
    page = await browser.open(url) if (url := next_url(answer)) else answer
    if not ASKS_FOR_CODE.search(page.url + page.text):
        return answer
    code = flows.filled(flows.TOTP, browser.role)
    if "html" in page.media_type:
        for form in Page(page.text).forms:
            field = next(filter(flows.is_totp_field, form.text_fields), None)
            if field and (action := resolve_link(page.url, form.action)):
                browser.sent_code = True
                return await browser.submit(site.place(action), form.defaults | {field: code}, FORM)
        return answer
    endpoint = candidates.second_factor(inventory)
    if endpoint is None or not isinstance(answer.json, dict):
        return answer
    inner = answer.json.get("data")
    given = answer.json | (inner if isinstance(inner, dict) else {})
    tickets = {name: value for name, value in given.items() if isinstance(value, str) and _is_ticket(name)}
    browser.redactor.add(*tickets.values())
    names = list(writable_fields(endpoint.body.schema, inventory.definitions)) if endpoint.body else [*tickets, "code"]
    code_field = next((name for name in names if name not in given and flows.is_totp_field(name)), "token")
    known = flows.filled(flows.guess(browser.role), browser.role) | given
    body = {name: known[name] for name in names if name in known and name != "password"} | {code_field: code}
    unsent = [ticket for name, ticket in tickets.items() if name not in body]
    headers = {"Authorization": f"Bearer {unsent[0]}"} if unsent else {}
    media_type = endpoint.body.media_type if endpoint.body else JSON
    browser.sent_code = True
    second = await browser.submit(LoginTarget(site.base_url, endpoint), body, media_type, headers)
    return second if second.served else answer


def _is_ticket(name: str) -> bool:
    return bool(CHALLENGE_FIELD.search(name)) or name.lower().endswith("token")
