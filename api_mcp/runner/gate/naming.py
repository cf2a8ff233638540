"""What the words in an endpoint's path, handler, operation ID and summary hint at."""

import re
from itertools import pairwise

from api_mcp.knowledge.messages import READS
from api_mcp.knowledge.resources import own_segments
from api_mcp.lexicon import actions
from api_mcp.lexicon.actions import GLUED_VERB
from api_mcp.lexicon.logins import SIGNING_IN
from api_mcp.lexicon.paths import EXTENSION
from api_mcp.paths import segments
from api_mcp.words import noun, singular, squashed, words
from detectors.model import Endpoint

_ARTICLES = ("a", "an", "the", "all", "every", "this")


class Name:
    def __init__(self, endpoint: Endpoint) -> None:
        parts = segments(endpoint.path)
        fixed = [EXTENSION.sub("", part) for part in parts if "{" not in part]
        self.has_id = len(fixed) < len(parts)
        self.ends_in_id = bool(parts) and "{" in parts[-1]
        self.follows_id = len(parts) > 1 and "{" in parts[-2] and not self.ends_in_id
        self.last = fixed[-1] if fixed else ""
        self.stands_alone = len(own_segments(endpoint.path)) == 1
        self.is_plural = noun(self.last) != squashed(self.last)
        self.terms = {term for part in fixed[-3:] for term in terms_of(part)}
        labels = (endpoint.handler, endpoint.operation_id)
        self._functions = [_words(re.split(r"[.#@:/]|(?<=Controller)_", label)[-1]) for label in labels if label]
        self._summary = words(endpoint.summary.partition(". ")[0])
        self.signs_out = any(
            actions.SIGNING_OUT & terms_of(each) for each in (self.last, *map("-".join, self._functions))
        )
        self.verbs = {each[0] for each in self._functions if each and not _sends_response(endpoint, each)}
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
        return not vocabulary.isdisjoint(terms_of(self.last))

    def action_verb(self) -> str:
        """A word that says that a GET changes something; empty if there is none."""
        verbs = self.verbs & actions.CHANGING | terms_of(self.last) & actions.SIGNING_OUT
        if not any(each[:1] and each[0] in actions.READING for each in self._functions):
            verbs |= self._orders()
        return min(verbs, default="logout" if self.signs_out else self._verb_of_summary())

    def _orders(self) -> set[str]:
        """Words that are verbs only where they stand: `/jobs/run`, `/cart/add/{id}`, `/users/{id}/make-admin`."""
        whole, parts = {squashed(self.last)}, words(self.last)
        opening = set(parts[:1] if len(parts) > 1 else ())
        if self.ends_in_id:
            return whole & {"add", "trash"}
        if self.follows_id:
            return whole & actions.NOUN_OR_VERB | opening & {"mark", "make", "set", "add"}
        ending = {"end", "close"} if self.mentions(actions.SESSION) else set()
        return whole & {"run", "trigger", "stop", *ending} | opening & {"mark"}

    def _verb_of_summary(self) -> str:
        """The first verb of each clause counts: "Get the next job and delete it", but not "List what to delete"."""
        is_settled = False
        for word, following in pairwise([*self._summary, ""]):
            verb = word if word in actions.VERBS else singular(word)
            takes_an_object = following in _ARTICLES and verb in actions.VERBS | actions.NOUN_OR_VERB
            if not is_settled and (verb in actions.CHANGING | {"mark"} or takes_an_object):
                return verb
            is_settled = (is_settled or verb in actions.READING) and word not in ("and", "then")
        return ""


def names_a_login(segment: str) -> bool:
    """True of `sign-in`, `login_check` and `token`; false of `push-token`."""
    return squashed(segment) in actions.SESSION or not SIGNING_IN.isdisjoint(terms_of(segment))


def terms_of(text: str) -> set[str]:
    """Its words, and each two neighbours joined: `sign-out` holds `signout`."""
    parts = _words(text)
    return {*parts, *map(singular, parts), *map("".join, pairwise(parts)), squashed(text)}


def _names_a_report(segment: str) -> bool:
    """`reset-history` and `check-update` do; `update-status` does not."""
    parts = _words(segment)
    is_report = not actions.REPORTING.isdisjoint(parts[-1:]) or not actions.ASKING.isdisjoint(parts[:1])
    return is_report and actions.UPDATING.isdisjoint(parts[:1])


def _sends_response(endpoint: Endpoint, function: tuple[str, ...]) -> bool:
    is_sender = endpoint.method in (*READS, "ANY") and len(function) > 1 and function[0] == "send"
    return is_sender and actions.RESPONSE_PARTS.issuperset(function[1:])


def _words(name: str) -> tuple[str, ...]:
    """`deleteuser` is two words, and `address` is one."""
    glued = ((word, GLUED_VERB.fullmatch(word)) for word in words(name))
    return tuple(part for word, match in glued for part in (match.groups() if match else [word]))
