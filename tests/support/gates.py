"""A gate that is shown answers, as the sender would show them."""

import json
from itertools import count

import httpx

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.documents import Entity
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.owned import OwnObject
from tests.support.sessions import route

USER = Identity("admin", "admin")


class Shown:
    def __init__(self, gate):
        self.gate, self.owned, self.marker = gate, gate.owned, gate.owned.marker
        self._clock = count(1)

    def answer(self, key, body, status=200, headers=None, **values):
        answer = Answer(Request(route(key), values), USER, "served", status=status, content=json.dumps(body).encode())
        answer.headers, answer.started, answer.duration_ms = httpx.Headers(headers), next(self._clock), 1
        self.gate.objects.observe(answer)
        self.gate.observe(answer)
        return answer

    def claim(self, creation, value, showing=None):
        """The object, if the creation's answer or else `showing` proves that it is the run's."""
        own = OwnObject(Attempt(creation, valid=True), Entity(frozenset(), {}))
        is_own = self.owned.claim_shown(own, showing, value) if showing else self.owned.claim(own, creation, value)
        return own if is_own else None

    def create(self, key, value, **values):
        own = self.claim(self.answer(key, {"id": value}, 201, **values), value)
        assert own
        return own

    def delete(self, own):
        own.deleted = True
        self.owned.release(own)

    def allows(self, key, body=None, query=None, **values):
        return self.gate.refusal(Request(route(key), values, query or {}, body=body), USER) is None
