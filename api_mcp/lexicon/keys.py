"""What APIs call the fields that identify an object. All are in `squashed` form."""

ID_WORDS = ("id", "uuid", "pk", "guid", "uid", "oid")
NAME_WORDS = ("slug", "username", "login", "handle", "key", "code", "name")
"""The fields by which a path may name an object in place of its ID, likeliest first."""
NATURAL_KEYS = (*NAME_WORDS, "email", "number", "ref", "reference", "identifier", "sku", "isbn")
KEY_WORDS = (*ID_WORDS, "key", "slug", "name", "code", "username", "handle", "number", "email", "identifier", "ref")
"""The endings by which a parameter says which field it takes, as in `{orderNumber}`."""
OBJECT_KEYS = (*ID_WORDS, "slug", "name", "key", "username", "ref", "reference", "sku", "isbn")
"""An envelope has none of these, though it may have a `code` or a `number`."""
INSERTED_IDS = ("insertid", "insertedid", "lastid")
"""Database drivers report a new row's ID so, and some handlers pass that on."""
