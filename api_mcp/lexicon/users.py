"""What APIs call their users, and the fields that point at one. Patterns match `snake` names."""

import re

USERS = frozenset({"user", "people", "person"})
COMPANIES = frozenset({"org", "organization", "organisation", "tenant", "company"})
OWN_PAGES = frozenset({"me", "whoami", "profile", "account", "self", "current", "userinfo"})
USER_KEY = re.compile(r"(user_)?(id|uuid|uid)|sub|nameid|identity|(preferred_)?user_?name|login|email|user")
"""The fields of a token or an account that name the user."""
OWNER_FIELD = re.compile(
    r"(owner|user|author|creator|customer|member|(owned|created?|uploaded|submitted)_(by|user|uid)|user_created)"
    r"(_user)?(_(id|uuid|name|username|email))?|username|uid"
)
ROLE_FIELD = re.compile(r"roles?|user_(role|type)|authorit(y|ies)|groups?|permissions")
ADMIN_FLAG = re.compile(
    r"((is|has)_)?((super|site|system|global)_?)?(?P<role>admin|superuser|super_user|staff)(_(access|rights|user))?"
)
PARTY_FIELD = re.compile(
    r"owner|user|author|_by|assign|member|shared|participant|collaborator|recipient|receiver|sender|watcher|viewer"
    r"|editor|reader|attendee|guest|(^|_)to(_|$)"
)
"""It names someone who has a part in an object."""
STANDING_FIELD = re.compile(r"(is_)?(moderator|(\w+_)?verified|approved|paid|premium|trusted|vip)")
WORTH_FIELD = re.compile(r"balance|credits?|points|discount|price|total|amount|plan|tier|grade|(payment_)?status")
"""The server usually sets these, though a request may be meant to."""
EDITS = frozenset({"update", "edit", "modify", "save", "profile"})
"""They end the path of a route that edits an account, unlike `deactivate`."""
USUAL_RIGHTS = {"role": "user", "is_admin": False, "isAdmin": False, "admin": False}
"""The fields that often hold an account's rights without being shown, each with its usual value."""
INVITATIONS = frozenset({"invite", "invitation"})
