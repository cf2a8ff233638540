"""Reads the words in an endpoint's path, handler and effects."""

import re
from functools import lru_cache
from itertools import pairwise

from api_mcp.paths import segments
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.messages import READS
from api_mcp.words import noun, singular, squashed, words
from detectors.model import Endpoint

_EXTENSION = re.compile(r"\.(json|xml|php|html?|aspx?|do|action)$")
_GLUED_VERB = re.compile(
    r"(delete|remove|destroy|reset|update|send|clear|cancel|create|add|edit|change|forgot)"
    r"(?!(?:[eo]?rs?|l?ed|t?l?ing|ances?|l?ations?|ress(?:es)?|it?ions?|orials?|logs?|sets?|ons)$)([a-z]{3,})"
)
_OVERWRITING = ("=", ".splice", ".pop", ".shift")
"""How an effect ends when it changes what is kept in memory, rather than adding to it."""


class Name:
    def __init__(self, endpoint: Endpoint) -> None:
        parts = segments(endpoint.path)
        fixed = [_EXTENSION.sub("", part) for part in parts if "{" not in part]
        self.has_id = len(fixed) < len(parts)
        self.ends_in_id = bool(parts) and "{" in parts[-1]
        self.follows_id = len(parts) > 1 and "{" in parts[-2] and not self.ends_in_id
        self.last = fixed[-1] if fixed else ""
        self.is_plural = noun(self.last) != squashed(self.last)
        self.handler = _words(re.split(r"[.#@:]", endpoint.handler)[-1])
        self.handler_terms = _terms("-".join(self.handler))
        self.class_words = {word for part in re.split(r"[.#@:]", endpoint.handler)[-2:-1] for word in words(part)}
        self.terms = {term for part in fixed[-3:] for term in _terms(part)}
        self.last_terms = _terms(self.last)
        self.effects = {word for effect in endpoint.effects for word in words(effect)}
        self.signs_out = any(said.SIGNING_OUT & _terms(effect) for effect in endpoint.effects)
        self.deletes_a_user = any(map(_deletes_a_user, endpoint.effects))
        self.overwrites = any(effect.endswith(_OVERWRITING) for effect in endpoint.effects)
        self.verbs = set() if _sends_response(endpoint, self.handler) else set(self.handler[:1])
        if not (endpoint.method in READS and _names_a_report(self.last)):
            # A verb is in the last segment, is the one before it, or follows an ID as in `/{id}:cancel`.
            self.verbs.update([*_words(self.last), squashed(self.last), *map(squashed, fixed[-2:-1])])
            self.verbs.update(words(parts[-1].rpartition("}")[2]) if self.ends_in_id else ())

    def says(self, vocabulary: frozenset[str]) -> bool:
        """As a verb, in the path or at the start of the handler's name."""
        return not vocabulary.isdisjoint(self.verbs)

    def mentions(self, vocabulary: frozenset[str] | set[str]) -> bool:
        """Anywhere in the last three fixed segments."""
        return not vocabulary.isdisjoint(self.terms)

    def ends_with(self, vocabulary: frozenset[str]) -> bool:
        return not vocabulary.isdisjoint(self.last_terms)


def _deletes_a_user(effect: str) -> bool:
    """`db.users.remove` does; `user.auth_token.delete` and `session.removeUser` do not."""
    terms = {singular(word) for word in words(effect)}
    is_about_a_login = terms & (said.SESSION | {"cookie", "cache", "device", "online"})
    return bool(terms & said.DELETING and terms & {"user", "account"} and not is_about_a_login)


def _names_a_report(segment: str) -> bool:
    """`reset-history` and `check-update` do; `update-status` does not."""
    parts = _words(segment)
    is_report = not said.REPORTING.isdisjoint(parts[-1:]) or not said.ASKING.isdisjoint(parts[:1])
    return is_report and said.UPDATING.isdisjoint(parts[:1])


def _sends_response(endpoint: Endpoint, handler: tuple[str, ...]) -> bool:
    is_sender = endpoint.method in (*READS, "ANY") and len(handler) > 1 and handler[0] == "send"
    return is_sender and said.RESPONSE_PARTS.issuperset(handler[1:])


def _words(name: str) -> tuple[str, ...]:
    """`deleteuser` is two words, and `address` is one."""
    glued = ((word, _GLUED_VERB.fullmatch(word)) for word in words(name))
    return tuple(part for word, match in glued for part in (match.groups() if match else [word]))


def names_a_login(segment: str) -> bool:
    """True of `sign-in`, `login_check` and `token`; false of `push-token`."""
    return squashed(segment) in said.SESSION | said.TOKEN_ISSUING or not said.SIGNING_IN.isdisjoint(_terms(segment))


def _terms(segment: str) -> set[str]:
    """Its words, and each two neighbours joined: `sign-out` holds `signout`."""
    parts = _words(segment)
    return {*parts, *map(singular, parts), *map("".join, pairwise(parts)), squashed(segment)}


@lru_cache(maxsize=65536)
def resource_of(template: str) -> str:
    """The kind of object that a path is about: `note` for `/notes/{id}`, `/notes/create` and `/deleteNote`."""
    for part in reversed(segments(template)):
        nouns = [word for word in _words(part) if word not in said.VERBS and word not in said.REGISTERING]
        if nouns and "{" not in part and not re.fullmatch(r"v\d+", part):
            return singular("".join(nouns))
    return ""
