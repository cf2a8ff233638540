"""Secrets in JSON that their own field does not name: a parent does, or a neighbour. The JSON may be cut short."""

import re

from api_mcp.lexicon.secrets import DESCRIBING, NUMERIC_SECRETS
from api_mcp.redaction.shapes import MASK, is_secret_name, may_name_a_secret
from api_mcp.words import words

_NAME = r"[\w .-]{1,64}"
_TEXT = r'(?:[^"\\]|\\.)*+'
_COLON = r"\s{0,8}:\s{0,8}"

_CONTAINER = re.compile(rf'"(?P<name>{_NAME})"{_COLON}(?=[\[{{])')
_PIECE = re.compile(rf'(?:"(?P<name>{_TEXT})"{_COLON})?(?:"(?P<value>{_TEXT})"?|(?P<opens>[\[{{]))|(?P<closes>[\]}}])')
_SETTING = re.compile(
    rf'"(?i:key|name|setting|variable)"{_COLON}"(?P<name>{_NAME})"[^{{}}]{{0,200}}?'
    rf'"(?i:value|val)"{_COLON}"(?P<value>{_TEXT})'
)
_NUMERIC_CODE = re.compile(rf'("{_NAME}"){_COLON}(?P<value>\d{{4,}})')


def mask_structures(text: str) -> str:
    if not may_name_a_secret(text):
        return text
    return _NUMERIC_CODE.sub(_mask_code, _SETTING.sub(_mask_setting, _mask_containers(text)))


def _mask_containers(text: str) -> str:
    """As in `{"credentials": {"live": "..."}}` and `{"backupCodes": ["...", "..."]}`."""
    kept = []
    copied = searched = 0
    while container := _CONTAINER.search(text, searched):
        searched = container.end()
        if is_secret_name(container["name"]):
            secrets, searched = _secrets_within(text, searched)
            for start, end in secrets:
                kept.append(text[copied:start])
                copied = end
    return MASK.join([*kept, text[copied:]])


def _secrets_within(text: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """The spans to mask in the list or object that opens at `start`, and where it ends."""
    spans: list[tuple[int, int]] = []
    depth = 0
    for piece in _PIECE.finditer(text, start):
        depth += bool(piece["opens"]) - bool(piece["closes"])
        if not depth:
            return spans, piece.end()
        is_prose = " " in (piece["value"] or " ")
        if not is_prose and DESCRIBING.isdisjoint(words(piece["name"] or "")[-1:]):
            spans.append(piece.span("value"))
    return spans, len(text)


def _mask_setting(setting: re.Match[str]) -> str:
    """As in `{"key": "smtp_password", "value": "..."}`."""
    is_secret = setting["value"] and is_secret_name(setting["name"])
    return setting[0].removesuffix(setting["value"]) + MASK if is_secret else setting[0]


def _mask_code(field: re.Match[str]) -> str:
    """As in `{"pin": 4711}`. Other numbers under a secret's name are counts and IDs."""
    is_code = not NUMERIC_SECRETS.isdisjoint(words(field[1])[-1:])
    return f'{field[0].removesuffix(field["value"])}"{MASK}"' if is_code else field[0]
