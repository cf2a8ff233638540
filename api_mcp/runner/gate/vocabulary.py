"""The words by which a path, a handler or a field tells what a request does. All are in `squashed` form."""


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DELETING = _set("delete del remove destroy erase")
WIPING = _set(
    "drop purge wipe truncate clear flush reset prune cleanup clean seed reseed populate restore migrate rollback "
    "shutdown restart reboot kill createdb initdb resetdb dropdb seeddb reinstall uninstall empty "
    "housekeeping defaults"
)
UPDATING = _set("update edit modify change patch rename move merge replace")
CREATING = _set("create add new upload insert")
LOCKING_OUT = _set("deactivate disable suspend ban revoke rotate regenerate impersonate")
ACTING = _set(
    "send resend cancel approve reject activate enable unban unblock unlock subscribe unsubscribe unfollow toggle "
    "publish unpublish terminate increment decrement confirm accept promote demote execute refresh renew "
    "discard invalidate disconnect expire nudge remind notify"
)
CHANGING = DELETING | WIPING | LOCKING_OUT | ACTING | (UPDATING - {"edit", "change", "patch", "merge"})
"""Verbs that mark a side effect even in a GET."""
VERBS = CHANGING | UPDATING | CREATING
RESPONSE_PARTS = _set(
    "html file files page index static asset assets json xml csv pdf text image stream blob buffer download view "
    "template response result status error redirect not found ok success from directory css js favicon spa"
)
"""A handler that is named for sending only these, such as `sendIndexHtml`, sends its own response."""
NOUN_OR_VERB = _set(
    "block lock run start stop trigger sync pay refund transfer invite like unlike vote upvote downvote follow join "
    "leave close complete archive unarchive retry pause resume mark set checkout"
)
"""These name an action only right after an ID, as in `/users/{id}/block`."""
PROCESSING = _set("generate save import analyze process apply assign scan")
ASKING = _set("get is has can check")
READING = ASKING | _set("list show find fetch read view index retrieve")
QUERYING = _set("search query list count filter lookup preview dryrun diff calculate estimate graphql")
CHECKING = _set("check validate")
REPORTING = _set(
    "history status state log logs requests reasons policy policies stats statistics count preview queue jobs "
    "options settings form rate rates date dates report reports types check validate"
)
"""`/reset-history` is about resets and performs none."""
TALLIES = _set("count total stats statistics summary history")
"""A POST that is named for one of these may only be asking for it."""

SIGNING_IN = _set("login logon signin authenticate")
SIGNING_OUT = _set("logout logoff signout signoff logoutall endsession deconnexion abmelden sair salir cerrarsesion")
SESSION = _set("session auth token jwt oauth login authentication")
TOKEN_ISSUING = _set("accesstoken authtoken gettoken obtaintoken tokenauth apitokenauth")
REGISTERING = _set("register signup registration")
SECOND_FACTOR = _set("2fa mfa tfa otp totp twofactor")
ASKING_FOR_HELP = _set("forgot forget forgotten request recover lost")
CALLER = _set("me self my current currentuser account profile")
SETTINGS = _set("settings setting config configuration preferences prefs options")
PORTRAITS = _set("avatar photo picture image banner")
PRIVILEGES = _set("role permission privilege grant ban suspension password credential owner")
DEALINGS = _set(
    "transfer payment pay refund deposit withdrawal withdraw charge payout transaction purchase topup remittance "
    "redemption redeem trade donation disbursement settlement repayment chargeback adjustment checkout "
    "creditnote creditmemo reversal cancellation"
)
"""To create one of these is to move money or stock."""
TAKING_STOCK = _set("order booking reservation loan rental borrowing enrollment enrolment")
"""To create one of these often takes an item or a seat from the object that it refers to."""
CLAIMS = DEALINGS | _set("leave vacation holiday absence timeoff pto expense order invoice bill loan")
SETTLING = _set("approve approval decide decision settle pay refund charge capture")
"""To do this to one of `CLAIMS` draws on a balance, if the API keeps any."""
CARTS = _set("cart basket shoppingcart cartitem cartline")
GOODS = _set("item line product sku variant")
ONE_OF_MANY = _set("default primary preferred")
"""To make an object this is to take it from another."""
PARTIES = _set("from to source destination sender recipient receiver payer payee beneficiary account iban sku")
WHOLESALE = _set("all everything database db schema snapshot maintenance setup install")
NOT_A_NAMESPACE = _set("api rest admin internal public me my id by")

CREDENTIAL_FIELDS = _set(
    "email username login role roles active enabled disabled status locked banned admin provider mfa tfa otp deleted"
)
PRIMARY_KEYS = _set("id pk uuid guid uid oid")
NATURAL_KEYS = _set("key slug code name username email handle number ref reference")
SELECTORS = PRIMARY_KEYS | _set("ids keys pks uuids key")
COMMAND_FIELDS = _set("action op operation cmd command do method")
WIDENING = _set("query filter filters where search q all criteria condition conditions pattern")
"""Fields by which a bulk write could take in more than the IDs that it names."""
MEMBER_LISTS = _set("ids keys pks uuids")
