"""The words by which a name hints at what a request does. All are in `squashed` form.

They withhold a request or give it its turn. Only `QUERYING` and `HARMLESS` ever speak for one, and code overrules them.
"""

import re

from api_mcp.lexicon.logins import SECOND_FACTOR, SESSIONS


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


CREATING = _set("create add new upload insert")
UPDATING = _set("update edit modify change patch rename move merge replace")
DELETING = _set("delete del remove destroy erase")
WIPING = _set(
    "drop purge wipe truncate clear flush reset prune cleanup clean seed reseed populate restore migrate rollback "
    "shutdown restart reboot kill createdb initdb resetdb dropdb seeddb reinstall uninstall empty "
    "housekeeping defaults"
)
LOCKING_OUT = _set("deactivate disable suspend ban revoke rotate regenerate impersonate")
ACTING = _set(
    "send resend cancel approve reject activate enable unban unblock unlock subscribe unsubscribe unfollow toggle "
    "publish unpublish terminate increment decrement confirm accept promote demote execute refresh renew "
    "discard invalidate disconnect expire nudge remind notify"
)
CHANGING = DELETING | WIPING | LOCKING_OUT | ACTING | (UPDATING - {"edit", "change", "patch", "merge"})
"""Verbs that mark a side effect even in a GET."""
VERBS = CHANGING | UPDATING | CREATING
NOUN_OR_VERB = _set(
    "block lock run start stop trigger sync pay refund transfer invite like unlike vote upvote downvote follow join "
    "leave close complete archive unarchive retry pause resume mark set checkout trash duplicate clone make"
)
"""These name an action only where an order stands, as in `/users/{id}/block`."""
CLOSING = _set("cancel close archive trash leave reject complete rename")
REVIVING = _set("restore reopen")

ASKING = _set("get is has can check")
READING = ASKING | _set("list show find fetch read view index retrieve return")
REPORTING = _set(
    "history status state log logs requests reasons policy policies stats statistics count preview queue jobs "
    "options settings form rate rates date dates report reports types check validate"
)
"""`/reset-history` is about resets and performs none."""
RESPONSE_PARTS = _set(
    "html file files page index static asset assets json xml csv pdf text image stream blob buffer download view "
    "template response result status error redirect not found ok success from directory css js favicon spa"
)
"""A handler that is named for sending only these, such as `sendIndexHtml`, sends its own response."""
QUERYING = _set("search query list filter lookup preview dryrun diff calculate estimate graphql")
ASKING_FOR_HELP = _set("forgot forget forgotten request recover lost")
HARMLESS = _set("mail email sms resend invite contact feedback remind notify forgot recover cache hash export")
"""Actions that leave the stored data as it is."""

SIGNING_OUT = _set("logout logoff signout signoff logoutall endsession")
SESSION = SESSIONS | _set("oauth login")
REGISTERING = _set("register signup registration")
CREDENTIALS = SECOND_FACTOR | _set("password passwd")
ACCOUNT = _set("me self my current currentuser account profile")
SETTINGS = _set("settings setting config configuration preferences prefs options")
WHOLESALE = _set("all everything database db schema snapshot maintenance setup install")

PRIVILEGES = _set("role permission privilege grant ban suspension password credential owner")
DEALINGS = _set("transfer payment refund deposit withdrawal charge payout purchase trade checkout")
"""To create one of these is to move money or stock."""
CARTS = _set("cart basket shoppingcart cartitem cartline")
ONE_OF_MANY = _set("default primary preferred")
"""To make an object this is to take it from another."""

SELECTORS = _set("id pk uuid guid uid oid ids keys pks uuids key")
MEMBER_LISTS = _set("ids keys pks uuids")
WIDENING = _set("query filter filters where search q all criteria condition conditions pattern")
"""Fields by which a bulk write could take in more than the IDs that it names."""
COMMAND_FIELDS = _set("action op operation cmd command do method")
COMMANDS = COMMAND_FIELDS | CHANGING | SIGNING_OUT | _set("force mark run ack consume create")
"""A read's parameter or value with one of these may make it act, so no case tries it."""
NOT_A_NAMESPACE = _set("api rest admin internal public me my id by")
GLUED_VERB = re.compile(
    r"(delete|remove|destroy|reset|update|send|clear|cancel|create|add|edit|change|forgot)"
    r"(?!(?:[eo]?rs?|l?ed|t?l?ing|ances?|l?ations?|ress(?:es)?|it?ions?|orials?|logs?|sets?|ons)$)([a-z]{3,})"
)
