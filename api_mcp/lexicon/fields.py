"""What the name of a field or parameter says about its value."""

from functools import lru_cache

from api_mcp.words import words

# A name's last word decides, so `emailTemplateId` is an identifier.
_MEANINGS = {
    "uuid": "uuid guid",
    "identifier": "id ids pk",
    "email": "email emails mail recipient recipients",
    "uri": "url urls uri link href website homepage webhook callback endpoint",
    "hostname": "host hosts hostname domain domains server fqdn",
    "ipv4": "ip ips",
    "date-time": "at datetime timestamp since until before after",
    "date": "date birthday dob day",
    "phone": "phone mobile telephone tel fax sms msisdn",
    "password": "password passwd pwd passphrase",
    "handle": "username login slug key code sku handle nickname alias",
    "text": "name title label subject description text content body comment message note notes summary bio reason",
    "sort": "sort order ordering orderby sortby",
    "page-size": "limit size take count top",
    "offset": "offset skip",
    "number": "page quantity qty amount price age year total",
    "currency": "currency",
    "country": "country",
    "language": "language lang locale",
    "timezone": "timezone tz",
    "color": "color colour",
    "postcode": "zip zipcode postcode postal",
    "version": "version",
}
_BY_WORD = {word: meaning for meaning, listed in _MEANINGS.items() for word in listed.split()}
_QUALIFIERS = {"by", "address", "number", "confirmation", "confirm", "gte", "lte", "gt", "lt", "from", "to"}
_PAIRS = {
    ("user", "name"): "handle",
    ("host", "name"): "hostname",
    ("domain", "name"): "hostname",
    ("per", "page"): "page-size",
    ("time", "zone"): "timezone",
    ("country", "code"): "country",
    ("currency", "code"): "currency",
    ("language", "code"): "language",
    ("postal", "code"): "postcode",
    ("zip", "code"): "postcode",
    ("sort", "key"): "sort",
    ("sort", "field"): "sort",
}


@lru_cache(maxsize=4096)
def meaning(name: str) -> str:
    """Such as `email` for `billingEmailAddress`; an empty string when the name says nothing."""
    parts = list(words(name))
    while len(parts) > 1 and (parts[-1] in _QUALIFIERS or parts[-1].isdigit()):
        parts.pop()
    if len(parts) > 1 and (pair := _PAIRS.get((parts[-2], parts[-1]))):
        return pair
    return _BY_WORD.get(parts[-1], "") if parts else ""
