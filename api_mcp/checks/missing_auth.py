"""A caller with no credential gets what the code guards, or what the rest of the API shows to be private."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import chain

from api_mcp.checks.denied import DeniedTrial, try_as
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.stored import subject_of
from api_mcp.checks.trial import Trial
from api_mcp.checks.visibility import copy_in, is_whole
from api_mcp.json_values import fields
from api_mcp.knowledge.access import is_read
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data, is_unique, same_form, unknown_like
from api_mcp.knowledge.hints import (
    fields_like,
    is_catalogue,
    is_marked_shared,
    is_private_thing,
    is_public_by_custom,
    personal_fields,
    unclear_visibility,
    unknown_flags,
)
from api_mcp.knowledge.messages import Request
from api_mcp.knowledge.objects import record_of, values_in_path
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.lexicon.guards import INSISTENT, OPTIONAL
from api_mcp.lexicon.privacy import PRIVATE_FIELD, SITE_PAGE
from api_mcp.model.run import ANONYMOUS
from api_mcp.model.settings import Severity
from api_mcp.paths import parameter_names, shape
from api_mcp.policy.expectations import Expectation, guard_key, may_be_optional
from api_mcp.runner.meaning import fingerprint
from api_mcp.words import snake
from detectors.model import Endpoint

_ADD_A_GUARD = "Put a guard in front of this route, or list it for `anonymous` under `access`."
_MANY_OPEN_READS = 5
_ALTERING = ("change", "wipe", "setting")
_FROM_THE_HANDLER = ("served", "missing", "invalid", "crashed")


class _LoginCoverage(IntEnum):
    """How much of the API asks for a login."""

    PARTLY = auto()
    MOSTLY = auto()
    """Any open route is worth a look."""
    NEARLY_ALL = auto()
    """It has no public part, so no open write is likely to be meant."""


class MissingAuth(DeniedTrial):
    check = "missing-auth"

    def judge(self, facts: Facts) -> Fault | None:
        expectation = self._expectation(facts) if self.got_through and not self._is_a_generic_answer(facts) else None
        if expectation is None:
            return None
        contradiction = self._contradiction(facts)
        confirmed = self.is_proven and (contradiction is not None or self._guard_is_binding(facts, expectation))
        is_plain = not (confirmed or self._sign_of_privacy(facts))
        is_weak = is_plain and expectation.source == "none"
        severity: Severity | None = "low" if is_weak else "medium" if is_plain else None
        if confirmed and (self.write or self.endpoint.guard.roles):
            severity = "critical"
        unguarded = self.endpoint.guard.access == "unknown"
        is_router_wide = is_weak or (not confirmed and _open_router(self.endpoint) in facts.once(_open_changes))
        return self.fault(
            self.evidence | {"control: another route to the same data is refused": contradiction},
            confirmed=confirmed,
            severity=severity,
            cause=_open_router(self.endpoint) if is_router_wide else self._cause(facts, expectation),
            title="Served without a login",
            expected=f"A caller with no credential is turned away, because {expectation.basis}.",
            observed=self.observed,
            guard=expectation.guard,
            fix=_ADD_A_GUARD if unguarded else "",
        )

    def _is_a_generic_answer(self, facts: Facts) -> bool:
        """A body that anonymous callers get at several routes, while users get another, is a refusal."""
        answer = self.attempt.answer
        is_as_a_users = self.control is not None and self.control.answer.content == answer.content
        return not (self.write or is_as_a_users) and facts.once(_anonymous_answers)[answer.content] > 2

    def _cause(self, facts: Facts, expectation: Expectation) -> str:
        guard = self.endpoint.guard
        if expectation.source != "guard":
            return ""
        if guard.origin == "spec":
            is_harmless = not (self._shows_private_data or self._changed_data)
            return "the spec's blanket security" if facts.once(_has_a_blanket_spec) and is_harmless else ""
        return "" if facts.expectations.refuses(guard, ANONYMOUS) else guard_key(guard)

    def _expectation(self, facts: Facts) -> Expectation | None:
        """Why the endpoint should be private, if it should."""
        endpoint = self.endpoint
        expectation = facts.expects(endpoint, self.attempt.identity)
        if expectation.source == "config":
            return expectation if expectation.access == "denied" else None
        if OPTIONAL.search(snake(endpoint.guard.evidence)) and not self._changed_data:
            return None
        if is_public_by_custom(endpoint.path) and not endpoint.guard.roles and not self._shows_private_data:
            return None
        if self._guard_is_binding(facts, expectation):
            return expectation
        is_a_catalogue = not (self.write or self._personal_fields) and is_catalogue(endpoint.path)
        is_a_page = self.attempt.answer.media_type == "text/html" and has_data(self.attempt.answer)
        if is_a_catalogue or self._is_signing_up(facts) or (is_a_page and not self._changed_data):
            return None
        return expectation if expectation.access == "denied" else self._inferred(facts, expectation)

    def _inferred(self, facts: Facts, expectation: Expectation) -> Expectation | None:
        """From the rest of the API. A route that the code explicitly makes public needs stronger signs."""
        sign, is_opted_out = self._sign_of_privacy(facts), expectation.access == "allowed"
        if is_opted_out and not (self._personal_fields or self._contradiction(facts)):
            return None
        though = ", though the code makes it public" if is_opted_out else ""
        if is_opted_out and (neighbour := facts.expectations.closed_neighbour(self.endpoint, ANONYMOUS)):
            return Expectation("denied", f"{neighbour.key} asks for a login, and this route {sign}{though}")
        if facts.expectations.is_mostly_private and sign:
            return Expectation("denied", f"most of this API asks for a login, and this route {sign}{though}")
        is_a_site_page = SITE_PAGE.search(snake(shape(self.endpoint.path).rpartition("/")[2]))
        if facts.once(_login_coverage) >= _LoginCoverage.MOSTLY and not is_a_site_page:
            return Expectation("denied", "most of this API asks for a login")
        if change := facts.once(_open_changes).get(_open_router(self.endpoint)):
            return Expectation("denied", f"the API has logins, and its router asks for none even at {change.key}")
        if self.changed_existing_data and _is_an_open_change(facts, self.attempt):
            return Expectation("denied", "the API has logins, and this route changes stored data")
        if not self.write and facts.identities and is_private_thing(self.endpoint.path) and not is_opted_out:
            return Expectation("denied", "the API has logins, and such data is hardly ever public")
        return None

    def _is_signing_up(self, facts: Facts) -> bool:
        request = self.attempt.request
        is_about_users = self.endpoint.behavior.adds_user or resource_of(self.endpoint.path) in facts.callers.resources
        return request.method == "POST" and not request.path_values and is_about_users and self.write is not None

    def _contradiction(self, facts: Facts) -> Attempt | None:
        """The caller's refusal at another route to the very data that it was shown or has changed here."""
        if not self.write:
            return self.refusal_at(facts, self._routes_to_what_it_shows(facts))
        return self.refusal_at(facts, chain(self._routes_to_what_it_changed(facts), self._routes_to_its_store(facts)))

    def _routes_to_what_it_shows(self, facts: Facts) -> Iterator[Endpoint]:
        """An object's own route, in the same collection. An editor's route elsewhere may show what a page publishes."""
        endpoint, answer = self.endpoint, self.attempt.answer
        if endpoint.guard.access == "public" or not facts.expectations.closed_neighbour(endpoint, ANONYMOUS):
            return
        path, by_collection = shape(endpoint.path), facts.once(_object_reads)
        nearby = (each for end in range(len(path) + 1) for each in by_collection.get(path[:end], ()))
        for _, read in sorted(nearby):
            listing = facts.reader_at(collection_above(read.endpoint.path))
            is_published = listing is not None and facts.attempts.working(listing, facts.anonymous) is not None
            for item in () if is_published else facts.owners.items_in(read.answer):
                may_be_open = is_marked_shared(item.row) or unknown_flags(item.row) or unclear_visibility(item.row)
                # A listing may publish some of them, and another key may be a link that was given out.
                is_named_alike = values_in_path(answer.request) == values_in_path(read.request)
                if is_named_alike and not may_be_open and is_whole(copy_in(facts, answer, item) or {}, item.row):
                    yield read.endpoint

    def _routes_to_what_it_changed(self, facts: Facts) -> list[Endpoint | None]:
        request = self.attempt.request
        is_a_post = request.method == "POST"
        # To accept an invitation or to cancel a booking, a key that cannot be guessed may be the credential.
        may_be_meant = is_a_post and (facts.kind(self.endpoint) == "create" or _has_a_secret_key(facts, request))
        if may_be_meant or not self.changed_existing_data:
            return []
        # Whoever may read an object may be meant to vote on it, though not to edit it.
        methods = ("GET",) if is_a_post else ("GET", "PUT", "PATCH", "DELETE")
        others = facts.endpoints_about(item.resource, *methods) if (item := subject_of(facts, request)) else []
        endpoints = (each for each in others if each.method != "GET" or is_item_route(each.path))
        return [facts.reader_at(self.endpoint.path), *endpoints]

    def _routes_to_its_store(self, facts: Facts) -> Iterator[Endpoint]:
        """A contact form is meant to add to a guarded store. A router that lets anyone delete from it has no guard."""
        endpoint, answer = self.endpoint, self.attempt.answer
        is_as_a_users = self.control is not None and (answer.empty or same_form(answer, self.control.answer))
        is_destructive = not facts.once(_destructive).isdisjoint([endpoint.key, endpoint.router])
        if endpoint.guard.access == "unknown" and is_as_a_users and is_destructive:
            stores = {each.target for each in endpoint.behavior.writes if each.target}
            yield from (each for each in facts.endpoints if any(w.target in stores for w in each.behavior.writes))

    @property
    def _changed_data(self) -> bool:
        return self.write is not None and bool(self.write.took_effect)

    @property
    def _personal_fields(self) -> set[str]:
        return set() if self.write else personal_fields(self.endpoint.path, self.attempt.answer.json)

    @property
    def _shows_private_data(self) -> bool:
        return bool(self._personal_fields & fields_like(PRIVATE_FIELD, self.attempt.answer.json))

    def _sign_of_privacy(self, facts: Facts) -> str:
        if self.write:
            may_store = self.endpoint.method != "POST" or self.endpoint.behavior.writes or not self.endpoint.code
            return "changes stored data" if self._changed_data else "takes a write" if may_store else ""
        if self._personal_fields:
            return f"shows {', '.join(sorted(self._personal_fields)[:3])}"
        logins = {identity.username for identity in facts.identities if "@" in identity.username}
        if any(value in logins for _, value in fields(self.attempt.answer.json)):
            return "shows the users' logins"
        return "is about something that is usually private" if is_private_thing(self.endpoint.path) else ""

    def _guard_is_binding(self, facts: Facts, expectation: Expectation) -> bool:
        """Middleware such as `authenticate` may only note who is calling, or keep its own list of open paths."""
        guard = self.endpoint.guard
        refuses_elsewhere = facts.expectations.refuses(guard, ANONYMOUS)
        if expectation.access != "denied" or expectation.source not in ("config", "guard"):
            return False
        if expectation.source == "config":
            return True
        if (guard.indirect or guard.switch) and refuses_elsewhere:
            # It works, so the server has left this route out of it, by a rule that the scan may have misread.
            return self._shows_private_data or (self._changed_data and self.attempt.request.method != "POST")
        if not expectation.stated:
            return False
        if guard.roles:
            return True
        if is_public_by_custom(self.endpoint.path) or guard_key(guard) in facts.once(_guards_with_exceptions):
            return False
        if guard.origin == "spec":
            # A default for the whole spec says less than a handler that was read and has no guard.
            is_a_default = facts.once(_has_a_blanket_spec) or (self.endpoint.code and facts.once(_has_no_exception))
            return not may_be_optional(self.endpoint) and (self._changed_data or not is_a_default)
        return refuses_elsewhere or bool(INSISTENT.search(snake(guard.evidence)))


def _open_router(endpoint: Endpoint) -> str:
    """The cause of the weak suspicions. One missing guard opens all the routes that are declared together."""
    return f"no guard on {endpoint.router or endpoint.file}"


def _object_reads(facts: Facts) -> dict[str, list[tuple[int, Attempt]]]:
    """By collection, the reads of one object of it, each with its position among all reads."""
    found = defaultdict(list)
    for position, read in enumerate(facts.reads):
        if is_item_route(read.endpoint.path) and record_of(read.answer):
            found[collection_above(read.endpoint.path)].append((position, read))
    return found


def _anonymous_answers(facts: Facts) -> Counter[bytes]:
    """At how many endpoints each body was given."""
    given = {(each.endpoint.key, each.answer.content) for each in facts.attempts if each.identity.is_anonymous}
    return Counter(content for _, content in given)


def _guards_with_exceptions(facts: Facts) -> set[str]:
    """A guard that covers the login route must let some anonymous requests through by design."""
    endpoints = (each for each in facts.inventory.endpoints if each.method == "POST")
    return {guard_key(each.guard) for each in endpoints if facts.survey.login_at(each) or facts.kind(each) == "sign-in"}


def _has_no_exception(facts: Facts) -> bool:
    return all(each.guard.access == "signed-in" for each in facts.inventory.endpoints if each.guard.origin == "spec")


def _has_a_blanket_spec(facts: Facts) -> bool:
    """Whether the spec asks for a login without exception, of a server that plainly has a public part."""
    guarded = [endpoint for endpoint in facts.inventory.endpoints if endpoint.guard.origin == "spec"]
    if not _has_no_exception(facts):
        return False
    served = [each for each in guarded if is_read(each) and facts.attempts.working(each, facts.anonymous)]
    return len(served) >= _MANY_OPEN_READS and any(facts.is_refused(each, facts.anonymous) for each in guarded)


def _has_a_secret_key(facts: Facts, request: Request) -> bool:
    values = (value for _, value in fields([request.path_values, request.query, request.body]))
    return any(is_unique(value) and facts.marker not in value for value in values)


def _is_an_open_change(facts: Facts, served: Attempt) -> bool:
    """Whether it changes existing data unguarded, in an API with logins. A secret key may stand in for a login."""
    is_a_change = served.request.method in ("PUT", "PATCH", "DELETE") and facts.kind(served.endpoint) in _ALTERING
    is_unmeant = served.endpoint.guard.access == "unknown" and not _has_a_secret_key(facts, served.request)
    return is_a_change and is_unmeant and bool(facts.once(_refusing_routers))


def _refusing(facts: Facts) -> list[Endpoint]:
    return [each for each in facts.endpoints if facts.is_refused(each, facts.anonymous)]


def _refusing_routers(facts: Facts) -> set[str]:
    return set(map(_open_router, _refusing(facts)))


def _changed_by_anyone(facts: Facts) -> list[Endpoint]:
    served = filter(None, (facts.attempts.working(each, facts.anonymous) for each in facts.endpoints))
    return [each.endpoint for each in served if _is_an_open_change(facts, each)]


def _open_changes(facts: Facts) -> dict[str, Endpoint]:
    """For each router that refuses nobody, a route of it at which anyone changes or deletes."""
    changes = {_open_router(each): each for each in _changed_by_anyone(facts)}
    return {router: each for router, each in changes.items() if router not in facts.once(_refusing_routers)}


def _destructive(facts: Facts) -> set[str]:
    """In a closed API, the routes at which anyone alters a guarded store, and their routers if those refuse nobody."""
    if facts.once(_login_coverage) < _LoginCoverage.NEARLY_ALL:
        return set()
    refusing, changes = _refusing(facts), _changed_by_anyone(facts)
    guarded = {store for each in refusing for store in facts.alterations(each) if store}
    found = [each for each in changes if facts.kind(each) != "setting" and facts.alterations(each) & guarded]
    routers = {each.router for each in found if each.router} - {each.router for each in refusing}
    return routers | {each.key for each in found}


def _login_coverage(facts: Facts) -> _LoginCoverage:
    """A router that lacks its guard is one oversight, however many routes it has."""
    endpoints = [each for each in facts.endpoints if not is_public_by_custom(each.path)]
    levels = [facts.access.cell(each, ANONYMOUS).level for each in endpoints]
    open_ = [each for each, level in zip(endpoints, levels, strict=True) if level in ("all", "own")]
    routers = {each.router or each.key for each in open_}
    closed = levels.count("none")
    if closed >= max(10, 10 * len(routers), 4 * len(open_)):
        return _LoginCoverage.NEARLY_ALL
    return _LoginCoverage.MOSTLY if closed >= max(10, 3 * len(routers), len(open_)) else _LoginCoverage.PARTLY


@dataclass
class Unguarded(Trial):
    """Nobody gets data, but a caller with no login gets what a user does: an empty list, or the handler's own error."""

    check = "missing-auth"
    control: Attempt

    @property
    def shows_a_fix(self) -> bool:
        return False

    def judge(self, facts: Facts) -> Fault | None:
        endpoint = self.endpoint
        neighbour = facts.expectations.closed_neighbour(endpoint, ANONYMOUS)
        is_settled_since = any(
            each.answer.meaning == "refused" or has_data(each.answer)
            for each in facts.attempts.of(endpoint)
            if each.valid
        )
        parent = facts.reader_at(f"{collection_above(endpoint.path)}/{{}}")
        is_part_of_open = parent and parent is not endpoint and facts.attempts.working(parent, facts.anonymous)
        # A crash may have come before a guard, and a read with no body at all has nothing to keep from anyone.
        tells_little = self.attempt.answer.meaning == "crashed" or (
            is_read(endpoint) and (is_part_of_open or not self.attempt.answer.content)
        )
        is_usual = neighbour is None and (tells_little or facts.once(_login_coverage) < _LoginCoverage.MOSTLY)
        if is_settled_since or is_usual or is_catalogue(endpoint.path):
            return None
        others = f"{neighbour.key} asks" if neighbour else "most of this API asks"
        return self.fault(
            {"anonymous is not turned away": self.attempt, "control: a user gets the same answer": self.control},
            confirmed=False,
            severity="low",
            cause=_open_router(endpoint),
            title="Not turned away without a login",
            expected=f"A caller with no credential is turned away, because {others} for a login.",
            observed=f"anonymous was answered {self.attempt.answer.status}, like a user. There was no data to show.",
            fix=_ADD_A_GUARD,
        )


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    gathered = await try_as(facts, endpoint, facts.anonymous)
    trial = MissingAuth(*gathered) if gathered else None
    is_inconclusive = trial is None or not (trial.got_through or trial.attempt.answer.meaning == "refused")
    return [*filter(None, [(await _unguarded(facts, endpoint) if is_inconclusive else None) or trial])]


async def probe_last(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """For a write to which no key is known. A guard turns an anonymous caller away before any key is looked up."""
    is_unsent = "{" in endpoint.path and all(each.answer.id is None for each in facts.attempts.of(endpoint))
    if not (facts.identities and is_unsent and _shows_no_guard(facts, endpoint)):
        return []
    user = facts.identities[0]
    request = facts.bind(endpoint, user, dict.fromkeys(parameter_names(endpoint.path), unknown_like(0)))
    trial = await _same_without_login(facts, await facts.send(request, user, "control: a made-up key", valid=False))
    return [trial] if trial else []


def _shows_no_guard(facts: Facts, endpoint: Endpoint) -> bool:
    behavior = endpoint.behavior
    is_open_by_design = is_public_by_custom(endpoint.path) or behavior.checks_password or behavior.issues_credential
    is_stated = endpoint.guard.access != "unknown" or facts.expects(endpoint, facts.anonymous).source == "config"
    return not (is_open_by_design or is_stated)


async def _unguarded(facts: Facts, endpoint: Endpoint) -> Unguarded | None:
    attempts = [each for each in facts.attempts.of(endpoint) if each.valid and each.identity in facts.identities]
    if not _shows_no_guard(facts, endpoint) or any(has_data(each.answer) for each in attempts):
        return None
    reached = [each for each in attempts if each.answer.meaning in _FROM_THE_HANDLER]
    best = min(reached, key=lambda each: _FROM_THE_HANDLER.index(each.answer.meaning), default=None)
    return await _same_without_login(facts, best) if best else None


async def _same_without_login(facts: Facts, control: Attempt) -> Unguarded | None:
    answer, request = control.answer, control.request
    has_no_route = (
        answer.unknown_route
        or answer.status == 405
        or (answer.status == 404 and not (request.path_values or request.query or request.body))
    )
    if has_no_route or answer.meaning not in _FROM_THE_HANDLER:
        return None
    earlier = (each for each in facts.attempts.of(control.endpoint, facts.anonymous) if each.request == request)
    attempt = next(earlier, None) or await facts.send(
        request, facts.anonymous, "is this caller turned away?", valid=False
    )
    return Unguarded(attempt, control) if fingerprint(attempt.answer) == fingerprint(answer) else None
