"""What the words and endings in a path mean, where they are not a resource's own name. Words are `squashed`."""

import re

PREFIXES = frozenset({"api", "rest"})
CALLER = frozenset({"me", "my", "mine", "self", "own", "current", "whoami"})
COLLECTIVES = frozenset({"list", "search", "query", "batch"})
"""Qualifiers that are nouns too: a `/note-list` may be an object, with IDs that are not those of notes."""
QUALIFIERS = CALLER | COLLECTIVES | {"all", "recent", "by", "id", "get", "bulk", "many"}
"""They say which objects of a resource are meant, as in `/orders/mine`."""
WILDCARDS = ("~", "-", "*")
"""They stand for any parent, as `-` does in Google's API design guide."""
OPERATIONS = frozenset({"create", "add", "new", "update", "edit", "modify", "delete", "del", "remove", "destroy"})
"""They stand for a method, as in `/notes/create` and `/deleteNote`."""
ALSO_CALLED = {
    **dict.fromkeys(
        ("author", "owner", "recipient", "sender", "assignee", "creator", "member", "profile", "account", "customer"),
        "user",
    ),
    **dict.fromkeys(("asset", "attachment", "upload", "download"), "file"),
    "org": "organization",
    "repo": "repository",
    "app": "application",
}
EXTENSION = re.compile(r"\.(json|xml|csv|php|html?|aspx?|do|action)$")
BULK_SUFFIX = re.compile(r"/[\w-]*(bulk|batch|many|multiple)[\w/-]*$", re.IGNORECASE)
