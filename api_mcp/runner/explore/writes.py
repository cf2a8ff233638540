"""Reaches the endpoints that write: on the run's own objects, and elsewhere in the way that changes least."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any

from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.routes import closing_words
from api_mcp.lexicon.actions import ACCOUNT, CLOSING, DELETING, LOCKING_OUT, REVIVING, WIPING
from api_mcp.lexicon.fields import meaning
from api_mcp.lexicon.login_fields import USUAL_PASSWORD_FIELDS, USUAL_USER_FIELDS
from api_mcp.paths import shape
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.fields import fields_in, name_of
from api_mcp.runner.explore.reads import Visit
from api_mcp.runner.gate.gate import changes_a_credential
from api_mcp.runner.owned.maker import Use
from api_mcp.runner.survey import Survey
from api_mcp.words import squashed, words
from detectors.model import Endpoint

_ENDING = DELETING | WIPING | LOCKING_OUT | CLOSING
"""After these, an object is no longer fit to be the parent of others."""


class Writes:
    def __init__(self, survey: Survey, tick: Callable[[], None]) -> None:
        self._survey = survey
        self._tick = tick

    async def create(self, visits: list[Visit]) -> None:
        survey = self._survey

        async def create(visit: Visit) -> None:
            if not survey.attempts.working(*visit):
                await survey.maker.object_from(*visit, "kept")
                self._tick()

        creations = sorted(
            (visit for visit in visits if self._creates(visit[0])), key=lambda visit: visit[0].path.count("{")
        )
        # A second round finds the foreign keys that the first one created.
        for _ in range(2):
            survey.maker.forget_failures()
            await survey.scheduler.by_resource(creations, create, itemgetter(0))

    async def change(self, visits: list[Visit]) -> None:
        async def change(visit: Visit) -> None:
            if not self._survey.attempts.working(*visit):
                await self._change(*visit)
                self._tick()

        changes = [visit for visit in visits if self._survey.session.gate.kind(visit[0]) == "change"]
        changes.sort(key=lambda visit: _order(visit[0]))
        await self._survey.scheduler.by_resource(changes, change, itemgetter(0))

    async def _change(self, endpoint: Endpoint, identity: Identity) -> None:
        maker = self._survey.maker
        if changes_a_credential(endpoint):
            await self._change_own_credential(endpoint, identity)
            return
        use: Use = "spare" if ends_the_object(endpoint) else "kept"
        attempt = await maker.pursue(endpoint, identity, await maker.changing_aims(endpoint, identity, use))
        # An action may be refused only because of the state that earlier ones left the object in.
        if attempt and attempt.answer.meaning in ("invalid", "missing") and endpoint.method != "DELETE":
            target = self._survey.target_of(attempt.request)
            if target and target.removal and (attempt.answer.status == 409 or use == "spare"):
                await maker.pursue(endpoint, identity, await maker.changing_aims(endpoint, identity, "fresh"))

    async def _change_own_credential(self, endpoint: Endpoint, creator: Identity) -> None:
        """Only a user that the run created may, and only their own."""
        survey = self._survey
        aims = await survey.maker.changing_aims(endpoint, creator, "kept")
        if aims and not survey.attempts.working(endpoint):
            user = await survey.throwaway_user() or creator
            passwords = dict.fromkeys(USUAL_PASSWORD_FIELDS, user.password)
            await survey.maker.pursue(endpoint, user, [replace(aim, known=passwords) for aim in aims])

    def _creates(self, endpoint: Endpoint) -> bool:
        return self._survey.session.gate.kind(endpoint) == "create" or self._survey.maker.can_create_by_put(endpoint)


def ends_the_object(endpoint: Endpoint) -> bool:
    return endpoint.method == "DELETE" or not _ENDING.isdisjoint(closing_words(endpoint))


def keeps_it_in_use(endpoint: Endpoint) -> bool:
    """Whether it neither ends an object nor brings one back."""
    return endpoint.method != "DELETE" and _life_stage(endpoint) < 2


def _order(endpoint: Endpoint) -> tuple[bool, bool, int, int]:
    """An action finds the object as it was read, and a child is deleted before its parent."""
    return endpoint.method == "DELETE", endpoint.method == "PATCH", _life_stage(endpoint), -endpoint.path.count("/")


def _life_stage(endpoint: Endpoint) -> int:
    """Pause, unpause, cancel, restore."""
    verbs = set(closing_words(endpoint))
    undone = {verb.removeprefix("un") for verb in verbs if verb.startswith("un")}
    if verbs & REVIVING or undone & _ENDING:
        return 3
    return 2 if verbs & _ENDING else int(bool(undone) or "resume" in verbs)


class DestructiveWrites:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._tokens: dict[Identity, dict[str, Any]] = {}

    async def reach(self, endpoint: Endpoint, identity: Identity) -> None:
        survey = self._survey
        kind = survey.session.gate.kind(endpoint)
        is_lifted = survey.session.gate.is_lifted
        if kind == "create":
            await survey.maker.object_from(endpoint, identity, "kept")
            return
        if kind == "setting" and not is_lifted and not survey.routes.at("GET", shape(endpoint.path)):
            await self._change_unreadable_setting(endpoint)
            return
        if kind == "change" or survey.routes.slots(endpoint):
            aims = await survey.maker.changing_aims(endpoint, identity, "spare")
        elif kind == "setting":
            aims = await self._unchanging_aims(endpoint, identity)
            aims += [Aim(known=self._credentials(identity))] if is_lifted else []
        elif kind in ("action", "wipe"):
            aims = [Aim()]
        else:
            identity = (await survey.throwaway_user() or identity) if kind == "account" else identity
            aims = [Aim(known=self._credentials(identity), offers_known=kind == "sign-out")]
        attempt = await survey.maker.pursue(endpoint, identity, aims)
        if attempt and attempt.answer.served and kind == "sign-out":
            self._tokens[identity] = self._tokens.get(identity, {}) | _tokens_in(attempt.answer.json)

    async def _change_unreadable_setting(self, endpoint: Endpoint) -> None:
        """It could not be put back, so only a user that the run created may change it, and only their own."""
        survey = self._survey
        if ACCOUNT.isdisjoint(words(endpoint.path)) or survey.attempts.of(endpoint):
            return
        if user := await survey.throwaway_user():
            await survey.maker.pursue(endpoint, user, [Aim()])

    async def _unchanging_aims(self, endpoint: Endpoint, identity: Identity) -> list[Aim]:
        """A setting is sent the value that it has."""
        survey = self._survey
        reader = survey.routes.at("GET", shape(endpoint.path))
        if reader is None:
            return []
        await survey.send(Request(reader), identity, "read a setting, to write it back as it is")
        whole = survey.session.gate.singletons.unchanged_body(Request(endpoint), identity)
        if whole is None:
            return []
        texts = [{name: value} for name, value in whole.items() if isinstance(value, str) and meaning(name) == "text"]
        bodies = [*texts[:1], {}, whole] if endpoint.method == "PATCH" else [whole]
        return [Aim(body=body, is_whole=True) for body in bodies]

    def _credentials(self, identity: Identity) -> dict[str, Any]:
        known = dict.fromkeys(USUAL_USER_FIELDS, identity.username) | dict.fromkeys(
            USUAL_PASSWORD_FIELDS, identity.password
        )
        return known | _tokens_in(identity.profile) | self._tokens.get(identity, {})


def _tokens_in(document: Any) -> dict[str, Any]:
    fields = {squashed(name_of(path)): value for path, value in fields_in(document)}
    return {name: value for name, value in fields.items() if "token" in name or name in ("refresh", "access")}
