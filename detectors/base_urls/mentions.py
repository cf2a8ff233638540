"""Finds the addresses that one file mentions."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dotenv.parser import parse_stream

from detectors.base_urls.addresses import relevance
from detectors.base_urls.clues import CLUES, CODE, URL

ENV_FILE = re.compile(r"^\.env(\.|$)|\.env$")
_SOURCE_OR_SETTINGS = re.compile(CODE + r"|^(app|config|settings|env|gradle|local).*\.(properties|json|ya?ml|toml)$")
_SAMPLE_FILE = re.compile(r"example|sample|template|dist|test|prod|staging")
_URL = re.compile(URL)
_ASSIGNED_NAME = re.compile(r"""(?<![\w.-])([\w.-]+)["'\]]{0,2}\s*(?::|=|\(|,|\|\||\?\?)""")
_STATEMENT_START = re.compile(r"[;{}]|[^=:(|?\s][ \t]*\n(?!\s*(?:defaultValue|\|\||\?|:))")
_COMMENT = re.compile(r"(?:^|\s)(?://|#|/?\*)")
_REFERENCE = re.compile(r"\$\{?([\w.]+)\}?")
_LOOK_BACK = 200
_MAX_VALUE_LENGTH = 200
# On the scale of the clues' scores.
_ENV_SCORE = 60
_SAMPLE_ENV_SCORE = 40
_NAMED_URL_SCORE = 40


@dataclass(frozen=True)
class Mention:
    label: str
    address: str
    """As written, so it may hold a credential."""
    line: int
    score: int


def may_mention(file_name: str) -> bool:
    patterns = (ENV_FILE, _SOURCE_OR_SETTINGS, *(clue.files for clue in CLUES))
    return any(pattern.search(file_name) for pattern in patterns)


def mentions(file_name: str, text: str) -> Iterator[Mention]:
    if ENV_FILE.search(file_name):
        yield from _env_settings(text, _SAMPLE_ENV_SCORE if _SAMPLE_FILE.search(file_name) else _ENV_SCORE)
        return
    if _SOURCE_OR_SETTINGS.search(file_name):
        yield from _named_urls(text)
    yield from _idioms(file_name, text)


def _env_settings(text: str, score: int) -> Iterator[Mention]:
    settings: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        if not binding.key or not binding.value or (bonus := relevance(binding.key)) is None:
            continue
        # Only settings that are themselves addresses are filled in, so no secret is.
        value = _REFERENCE.sub(lambda found: settings.get(found[1], found[0]), binding.value)[:_MAX_VALUE_LENGTH]
        settings[binding.key] = value
        is_port = value.isdigit() and binding.key.upper().endswith("PORT")
        blank_lines = binding.original.string.partition(binding.key)[0].count("\n")
        address = f"localhost:{value}" if is_port else value
        yield Mention(binding.key, address, binding.original.line + blank_lines, score + bonus)


def _named_urls(text: str) -> Iterator[Mention]:
    """URLs given to a name such as `baseURL`, also as the default of an environment variable."""
    for found, line in _unless_commented(_URL, text):
        before = _REFERENCE.sub("", text[max(found.start() - _LOOK_BACK, 0) : found.start()])
        statement = _STATEMENT_START.split(before)[-1]
        names = [name.rpartition(".")[2] for name in _ASSIGNED_NAME.findall(statement) if name != "URL"]
        for name in reversed(names):
            if bonus := relevance(name):
                yield Mention(name, found["url"], line, _NAMED_URL_SCORE + bonus)
                break


def _idioms(file_name: str, text: str) -> Iterator[Mention]:
    for clue in CLUES:
        if not clue.files.search(file_name):
            continue
        for found, line in _unless_commented(clue.pattern, text):
            captured = found.groupdict()
            address = captured.get("url") or f"localhost:{captured.get('port', clue.default_port)}"
            yield Mention(clue.label, address, line, clue.score)


def _unless_commented(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each match with the number of the line on which it ends."""
    line, counted = 1, 0
    for found in pattern.finditer(text):
        line += text.count("\n", counted, found.end())
        counted = found.end()
        before = text[max(found.start() - _LOOK_BACK, 0) : found.start()].rpartition("\n")[2]
        if not _COMMENT.search(before):
            yield found, line
