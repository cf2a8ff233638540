"""Reaches the endpoints that act beyond the run's own objects, in the way that changes least."""

from typing import Any

from api_mcp.cases.schemas import writable_fields
from api_mcp.model.settings import Role
from api_mcp.paths import shape
from api_mcp.redaction import is_secret_name
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.fields import fields_in, name_of
from api_mcp.runner.gate.vocabulary import CALLER, CREDENTIAL_FIELDS
from api_mcp.runner.ids.sightings import Sighting
from api_mcp.runner.messages import Identity, Request
from api_mcp.runner.survey import Survey
from api_mcp.words import squashed, words
from detectors.model import Endpoint

_PASSWORD_FIELDS = ("password", "currentpassword", "oldpassword", "passwd", "pass")
_USER_FIELDS = ("username", "email", "login", "user", "identifier", "identity")


class Destructive:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._throwaway: Identity | None = None
        self._tokens: dict[Identity, dict[str, Any]] = {}

    async def reach(self, endpoint: Endpoint, identity: Identity) -> None:
        survey = self._survey
        kind = survey.session.gate.kind(endpoint)
        if kind == "create":
            await survey.maker.object_from(endpoint, identity, "kept")
            return
        if kind == "change":
            aims = await survey.maker.changing_aims(endpoint, identity, "spare")
        elif kind == "setting":
            aims = await self._unchanging_aims(endpoint, identity)
        elif kind == "action":
            aims = [Aim()]
        else:
            identity = await self._throwaway_user() or identity if kind == "account" else identity
            aims = [Aim(known=self._credentials(identity))]
        attempt = await survey.maker.pursue(endpoint, identity, aims)
        if attempt and attempt.answer.served and kind in ("sign-in", "sign-out"):
            self._tokens[identity] = self._tokens.get(identity, {}) | _tokens_in(attempt.answer.json)

    async def _unchanging_aims(self, endpoint: Endpoint, identity: Identity) -> list[Aim]:
        """A setting is sent the value that it has. One that cannot be read is left alone, unless it is the caller's."""
        survey = self._survey
        reader = survey.routes.at("GET", shape(endpoint.path))
        if reader is None:
            return [] if CALLER.isdisjoint(words(endpoint.path)) else [Aim()]
        read = await survey.send(Request(reader), identity, "read a setting, to write it back as it is")
        current = next((each for each in survey.pool.read(read.answer) if each.listed), None)
        if not read.answer.served or current is None:
            return []
        if endpoint.method == "PATCH":
            return [Aim(known=_restatable(current), only_known=True)]
        # A PUT empties whatever it leaves out.
        declared = writable_fields(endpoint.body.schema if endpoint.body else {}, survey.inventory.definitions)
        body = {name: value for name, value in current.content.items() if name in declared or not declared}
        return [Aim(body=body, known=current.fields, only_known=True)]

    def _credentials(self, identity: Identity) -> dict[str, Any]:
        known = dict.fromkeys(_USER_FIELDS, identity.username) | dict.fromkeys(_PASSWORD_FIELDS, identity.password)
        return known | _tokens_in(identity.profile) | self._tokens.get(identity, {})

    async def _throwaway_user(self) -> Identity | None:
        """Only a user that the run created may change their password or close their account."""
        if self._throwaway is None:
            for own in self._survey.created:
                sent = {squashed(name_of(path)): value for path, value in fields_in(own.creation.request.body)}
                if not own.deleted and (role := _login_of(sent)):
                    self._throwaway = await self._survey.session.log_in_as(role)
                    break
        return self._throwaway


def _login_of(sent: dict[str, Any]) -> Role | None:
    email, username, password = (sent.get(name, "") for name in ("email", "username", "password"))
    if not (password and (email or username)) or not all(isinstance(each, str) for each in (email, username, password)):
        return None
    return Role(role="throwaway user", email=email, username=username, password=password)


def _restatable(current: Sighting) -> dict[str, Any]:
    """Secrets are read back masked, so writing one back would change it."""
    return {
        squashed(name): value
        for name, value in current.content.items()
        if value is not None and not is_secret_name(name) and CREDENTIAL_FIELDS.isdisjoint(words(name))
    }


def _tokens_in(document: Any) -> dict[str, Any]:
    fields = {squashed(name_of(path)): value for path, value in fields_in(document)}
    return {name: value for name, value in fields.items() if "token" in name or name in ("refresh", "access")}
