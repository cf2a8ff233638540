"""Sets one value in a JSON file that may hold comments, and leaves every other byte as it is."""

import json
from collections.abc import Sequence
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

INDENT = "  "


def set_value(text: str, keys: Sequence[str], value: Any) -> str:
    """Raises ValueError unless the text is one object."""
    # In brackets, JSON with comments and trailing commas is a JavaScript expression.
    source = f"({text if text.strip() else '{}'}\n)".encode()
    root = Parser(Language(tree_sitter_javascript.language())).parse(source).root_node
    documents = [] if root.has_error else _content(_content(_content(root)[0])[0])
    if [document.type for document in documents] != ["object"]:
        raise ValueError("not a JSON object")
    start, end, replacement = _edit(documents[0], keys, value, depth=1)
    if "\r\n" in text:
        replacement = replacement.replace("\n", "\r\n")
    return (source[1:start] + replacement.encode() + source[end:-2]).decode()


def _content(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _edit(parent: Node, keys: Sequence[str], value: Any, depth: int) -> tuple[int, int, str]:
    key, *deeper = keys
    pairs = [_content(pair) for pair in parent.named_children if pair.type == "pair"]
    present = next((held for name, held in reversed(pairs) if name.text == json.dumps(key).encode()), None)
    if present and deeper and present.type == "object":
        return _edit(present, deeper, value, depth + 1)
    for inner_key in reversed(deeper):
        value = {inner_key: value}
    written = json.dumps(value, indent=INDENT).replace("\n", "\n" + INDENT * depth)
    if present:
        return present.start_byte, present.end_byte, written
    ending = "," if pairs else "\n" + INDENT * (depth - 1)
    after_brace = parent.start_byte + 1
    return after_brace, after_brace, f"\n{INDENT * depth}{json.dumps(key)}: {written}{ending}"
