"""Words in a field's name that say which value to make up for it, or to leave it out."""

RIGHTS = frozenset({"role", "admin", "superuser", "staff", "permission", "owner", "privilege", "scope"})
BOOKKEEPING = frozenset({"created", "updated", "modified", "deleted", "inserted", "uploaded", "count", "total"})
STORAGE = frozenset({"file", "filename", "path", "disk", "dir", "directory", "location"})
UNIQUE_NAMES = ("username", "login", "slug", "nickname")
END_WORDS = frozenset({"end", "ends", "to", "until", "out", "return", "departure"})
BIRTH_WORDS = frozenset({"birth", "birthday", "dob", "born"})
LATER_WORDS = {"end", "ends", "until", "before", "to", "lte", "lt", "max", "due", "expires", "expiry", "expiration"}
FILE_NOUNS = frozenset({"file", "upload", "attachment"})
PICTURE_WORDS = frozenset({"image", "avatar", "photo", "picture", "logo", "icon", "thumbnail", "cover", "banner"})
TRUE_WORDS = {"active", "enabled", "accept", "accepted", "agree", "terms", "consent"}
FLAG_WORDS = {"active", "enabled", "disabled", "published", "archived", "completed", "done", "public", "private"}
OBJECT_WORDS = {"meta", "metadata", "config", "settings", "attributes", "properties", "preferences"}
