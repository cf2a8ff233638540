"""What logins call the fields that they take and give. Patterns that are all lower case match `squashed` names."""

import re

CSRF_PATH = re.compile(r"csrf|xsrf|antiforgery", re.IGNORECASE)
CSRF_NAME = re.compile(CSRF_PATH.pattern + r"|requestverification|authenticity|^_token$", re.IGNORECASE)
PASSWORD_FIELD = re.compile(
    r"(user|login|account|admin|plain|raw|j)?(password|passwd|pass|pwd|pw|passphrase|passcode|pin|secret)"
    r"|passwort|motdepasse|senha|contrase[nñ]a|wachtwoord"
)
USER_FIELD = re.compile(r".*(user|login|mail|ident|account|principal).*|name|handle|phone|mobile|uid")
NOT_THE_USER = re.compile(
    r"(remember|redirect|return|next|callback).*|.*(type|kind|agent|method|mode|role|provider|token|captcha)"
)
TOTP_FIELD = re.compile(r".*(otp|2fa|mfa|tfa|twofactor|onetime|authenticator|verification).*|code")
CHALLENGE_FIELD = re.compile(r"(mfa|2fa|temp|challenge).?(token|id)|ticket|requestverification", re.IGNORECASE)
NOT_AN_ACCESS_TOKEN = re.compile(
    r"refresh|reset|verif|confirm|device|push|fcm|remember|password|type|expir|mfa|2fa|temp|challenge"
)
TOKEN_HEADERS = ("X-Auth-Token", "X-Access-Token", "X-API-Key", "Auth-Token", "Token")
USUAL_PASSWORD_FIELDS = ("password", "currentpassword", "oldpassword", "passwd", "pass")
USUAL_USER_FIELDS = ("username", "email", "login", "user", "identifier", "identity")
