"""Turns JSON that a person or a model wrote into a record, or says exactly what is wrong with it."""

import difflib
import json
import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from api_mcp.errors import InputError

T = TypeVar("T")

type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def parse_json(content: bytes | str, source: str) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}.",
            "Correct it there. JSON takes straight double quotes, and no comments or trailing commas.",
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} cannot be read as JSON: {error}.", "Save it as plain JSON in UTF-8.") from error


def read_record(raw: Any, record: type[T], source: str) -> T:
    try:
        return msgspec.convert(_tidy(raw, type_info(record), source), record, strict=False)
    except msgspec.ValidationError as error:
        cause = re.sub(r" - at `\$\.?(.*)`", r" at \1", str(error)).replace("`", "")
        raise InputError(f"{source}: {cause}.", "Correct that value.") from error


def refuse_unknown_keys(keys: Collection[str], known: Collection[str], source: str) -> None:
    for key in keys:
        if key not in known:
            by_spelling = {_spelling(name): name for name in known}
            nearest = difflib.get_close_matches(_spelling(key), by_spelling, n=1)
            remedy = f'Did you mean "{by_spelling[nearest[0]]}"?' if nearest else f"Use one of: {', '.join(known)}."
            raise InputError(f'{source} has an unknown key "{key[:80]}".', remedy)


def bare(kind: inspect.Type) -> inspect.Type:
    """A type without its description and without `| None`."""
    if isinstance(kind, inspect.Metadata):
        return bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        return bare(kind.types[0])
    return kind


def _spelling(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def _tidy(value: Any, kind: inspect.Type, source: str) -> Any:
    """Hosts send lists and objects as JSON text, `null` for what is unset, and digits as numbers."""
    kind = bare(kind)
    if isinstance(value, str) and isinstance(kind, inspect.StructType | inspect.ListType | inspect.DictType):
        value = _from_text(value, kind, source)
    match kind, value:
        case inspect.StructType(), dict():
            fields = {field.encode_name: field.type for field in kind.fields}
            refuse_unknown_keys(value, fields, source)
            given = {key: item for key, item in value.items() if item is not None}
            return {key: _tidy(item, fields[key], f"{source}, {key}") for key, item in given.items()}
        case inspect.ListType(), list():
            return [_tidy(item, kind.item_type, f"{source}[{index}]") for index, item in enumerate(value)]
        case inspect.DictType(), dict():
            return {key: _tidy(item, kind.value_type, f"{source}, {key}") for key, item in value.items()}
        case inspect.StrType(), int() if not isinstance(value, bool):
            return str(value)
        case inspect.LiteralType(), _ if value not in kind.values:
            raise InputError(f"{source} cannot be {value!r:.80}.", f"Use one of: {', '.join(map(str, kind.values))}.")
    return value


def _from_text(text: str, kind: inspect.Type, source: str) -> Any:
    if text.lstrip().startswith(("[", "{")):
        return parse_json(text, source)
    if isinstance(kind, inspect.ListType):
        return [item.strip() for item in text.split(",") if item.strip()]
    return text or {}
