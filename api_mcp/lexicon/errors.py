"""The words of error answers, and the fields that hold them. Field names are in `squashed` form."""

import re

SIGNED_OUT = re.compile(
    r"unauthenticated|not (authenticated|logged|signed)|(please|must|need to) (be )?(log|sign)"
    r"|(log ?in|sign ?in|authentication|auth)[ _](is )?(required|first)"
    r"|(invalid|incorrect|wrong) (user ?name|e-?mail)\W+((or|and) )?password"
    r"|(invalid|bad) (signature|jwt)|signature (verification|has)|jwt (expired|malformed|must)"
    r"|(invalid|missing|bad|no|expired|revoked|malformed)[ _](\w+[ _])?(token|session|credential|api.?key|authoriz)"
    r"|(token|session|credentials?)[ _](\w+ ){0,2}(invalid|missing|expired|revoked|required|not (valid|provided))",
    re.IGNORECASE,
)
DENIED = re.compile(
    r"unauthori[sz]ed|forbidden|denied|not (allowed|permitted|authori[sz]ed)|admins? only|only admin"
    r"|(no|insufficient|missing|have) (\w+ )?(permission|privilege|access|right)",
    re.IGNORECASE,
)
NOT_FOUND = re.compile(r"not[ _]?found|no such|does not exist|unknown (route|path|endpoint)", re.IGNORECASE)
THROTTLED = re.compile(r"rate.?limit|too many requests", re.IGNORECASE)
EXPLAINING_FIELDS = ("message", "detail", "error", "msg", "errmsg", "title", "errors", "result")
MESSAGE_FIELDS = frozenset({"message", "msg", "detail", "reason", "errormessage", "errmsg", "errordescription"})
CODE_FIELDS = frozenset({"code", "status", "statuscode", "errorcode", "errcode", "errno", "result"})
ERROR_FIELDS = MESSAGE_FIELDS | CODE_FIELDS | {
    "error", "errors", "err", "success", "ok", "auth", "authenticated", "type", "title", "details", "timestamp", "time",
    "path", "requestid", "traceid", "meta", "extensions", "jsonrpc",
}  # fmt: skip
ABOUT_TIME = re.compile(r"\b(past|future|passed|expired|today|backdat\w+|in advance|notice)\b", re.IGNORECASE)
LACKING = re.compile("required|missing|blank|empty|must|provide|grant_type", re.IGNORECASE)
ASKS_FOR_CODE = re.compile(r"otp|2fa|mfa|two.?factor|second.?factor|one.?time|challenge", re.IGNORECASE)
