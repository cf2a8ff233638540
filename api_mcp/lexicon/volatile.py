"""The fields whose value differs from one answer to the next. The pattern matches a name as it is written."""

import re

VOLATILE_FIELD = re.compile(r"time|(request|trace|correlation)_?id|nonce|elapsed|duration|took|^now$", re.I)
