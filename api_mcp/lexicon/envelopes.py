"""What APIs call the parts of an envelope and of a page. All are in `squashed` form."""

import re

PAYLOADS = ("data", "result", "results", "item", "items", "payload", "rows", "records", "content")
BARE_VALUES = PAYLOADS[:2]
"""An envelope may hold one plain value under these."""
LINKS = ("links", "self", "href", "url")
TOTALS = frozenset({"total", "count", "totalcount", "totalitems", "totalentries", "totalelements"})
PAGE_COUNTS = frozenset({"pages", "totalpages", "pagecount", "lastpage"})
PAGE_NUMBERS = ("page", "currentpage", "number", "index")
MORE_FLAGS = frozenset({"hasmore", "hasnext", "hasnextpage", "more"})
CURSORS = frozenset({"next", "nextcursor", "cursor", "nextpagetoken", "nexttoken", "endcursor", "nextpageurl"})
CURSOR_PARAMETERS = ("cursor", "after", "pagetoken", "nexttoken")
OFFSETS = ("offset", "skip")
ENVELOPE_FIELD = re.compile(
    r"total|count|page|paging|pagination|limit|offset|skip|size|cursor|next|prev|more|first|last|empty|sort|number"
    r"|meta|links|status|success|message|msg|error|timestamp|^(ok|code|object|url|path|from|to|self)$",
    re.IGNORECASE,
)
