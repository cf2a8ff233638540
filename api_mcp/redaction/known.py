"""Finds known secrets in text, in any common encoding and also when cut short."""

import base64
import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from urllib.parse import quote, quote_plus, unquote

from api_mcp.lexicon.secrets import COMMON_WORDS
from api_mcp.words import words

# The text is sampled: one piece of GRAM characters at every STRIDE. Any run of SHORTEST_PART characters holds a
# whole sample, so a search costs the same for ten secrets as for ten thousand.
GRAM = 4
STRIDE = 3
SHORTEST_PART = GRAM + STRIDE - 1
SHORTEST_TAIL = 8

_ORIGIN = re.compile(r"^https?(:|%3A)(/|%2F){2}([\w.:-]|%3A)+(?=/|%2F|$)", re.IGNORECASE)


class KnownSecrets:
    """A secret that is an ordinary word of this API, such as `admin`, is not searched for.

    Masking it would garble paths and role names, and the gaps would give it away.
    """

    def __init__(self) -> None:
        self._ordinary = set(COMMON_WORDS)
        self._secrets: set[str] = set()
        self._short: set[str] = set()
        self._by_gram: dict[str, list[tuple[str, int]]] = defaultdict(list)

    def keep_readable(self, names: Iterable[str]) -> None:
        for name in names:
            parts = name.lower().strip("/").split("/")
            self._ordinary.update([*words(name), *parts, *accumulate(parts, "{}/{}".format)])

    def add(self, secret: str) -> None:
        # A cookie may hold the API's own address, which must stay readable. Only the rest of a URL can be secret.
        secret = _ORIGIN.sub("", secret)
        if len(secret) < GRAM or secret in self._secrets:
            return
        self._secrets.add(secret)
        for form in _forms(secret):
            if len(form) < SHORTEST_PART:
                self._short.add(form)
                continue
            last = len(form) - GRAM
            for offset in {*range(STRIDE), *range(last - STRIDE + 1, last + 1)}:
                self._by_gram[form[offset : offset + GRAM]].append((form, offset))

    def split(self, text: str) -> list[str]:
        """The pieces of the text that lie around its secrets."""
        pieces: list[str] = []
        position = 0
        for start, end in sorted([*self._long_spans(text), *self._short_spans(text)]):
            if start > position or not pieces:
                pieces.append(text[position:start])
            position = max(position, end)
        return [*pieces, text[position:]]

    def _short_spans(self, text: str) -> Iterator[tuple[int, int]]:
        for form in self._short:
            if form in text and not self._is_ordinary(form):
                whole_word = rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}})){re.escape(form)}(?![^\W_])"
                yield from (match.span() for match in re.finditer(whole_word, text))

    def _long_spans(self, text: str) -> Iterator[tuple[int, int]]:
        by_gram = self._by_gram
        for at in [at for at in range(0, len(text), STRIDE) if text[at : at + GRAM] in by_gram]:
            for form, offset in by_gram[text[at : at + GRAM]]:
                before = _shared_length(form[:offset][::-1], text[max(at - offset, 0) : at][::-1])
                after = _shared_length(form[offset:], text[at : at + len(form) - offset])
                start, end = at - before, at + after
                if self._gives_away(text[start:end], form, following=text[end : end + 1]):
                    yield start, end

    def _gives_away(self, part: str, form: str, following: str) -> bool:
        if self._is_ordinary(part):
            return False
        if part == form:
            return True
        if form.startswith(part) and len(part) >= SHORTEST_PART:
            # A short opening that runs on into other letters is another word, not a secret that was cut.
            return len(part) >= 2 * SHORTEST_PART or not following.isalnum()
        return form.endswith(part) and len(part) >= SHORTEST_TAIL

    def _is_ordinary(self, part: str) -> bool:
        return part.lower().strip("-_./@ ") in self._ordinary


def _shared_length(first: str, second: str) -> int:
    differences = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return len(first) if first == second else next(differences, min(len(first), len(second)))


def _forms(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1]
    in_urls = {quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw), quote(quote(raw, safe=""))}
    return {
        secret,
        unquote(secret),
        raw.decode("latin-1"),
        repr(secret)[1:-1],
        *in_urls,
        *(re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls),
        escaped,
        escaped.replace("/", "\\/"),
        re.sub("[&<>]", lambda sign: f"\\u{ord(sign[0]):04x}", json.dumps(secret, ensure_ascii=False)[1:-1]),
        re.sub(r"(?<=\\u)[0-9a-f]{4}", lambda code: code[0].upper(), escaped),
        json.dumps(escaped)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        html.escape(secret),
        html.escape(secret).replace("&#x27;", "&#39;"),
        *_base64_forms(raw),
    }


def _base64_forms(raw: bytes) -> Iterator[str]:
    """Inside longer data a secret has one of three alignments; the characters at its edges depend on its neighbours."""
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + raw).decode()
        core = encoded[(shift * 4 + 2) // 3 : (shift + len(raw)) * 4 // 3]
        for form in (core, encoded) if shift == 0 else (core,):
            yield from (form, form.replace("+", "-").replace("/", "_"), quote(form, safe=""))
