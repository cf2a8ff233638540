"""A request is seen in its function's speculative run, and again from each caller. This keeps the best readings."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, product

from detectors.clients.addresses import PARAMETER, PREFIX_SEGMENT, Address, without_prefix
from detectors.clients.openness import is_argument, open_parts
from detectors.clients.sent import Route, Sent, inner_routes
from detectors.engine.reading import class_of
from detectors.engine.values import Value

Readings = dict[Route, dict[str, Address]]
"""By path, since a wrapper with many callers sees the same few paths again and again."""


def most_telling(all_sent: list[Sent]) -> dict[Sent, list[Address]]:
    """A wrapper's speculative run gives way to its callers. For a complete function it is the other way round.

    So `get(path)` is listed once for each path that it is given, and `user(7)` as `/users/{id}`.
    """
    choice = _Choice(all_sent)
    return {sent: _distinct(choice.addresses[sent]) for sent in all_sent if not choice.is_needless(sent)}


class _Choice:
    def __init__(self, all_sent: list[Sent]) -> None:
        self.addresses = {sent: sent.addresses for sent in all_sent}
        self._open = {sent: open_parts(sent) for sent in all_sent}
        self._complete: Readings = defaultdict(dict)
        self._from_callers: Readings = defaultdict(dict)
        for sent, found in self.addresses.items():
            by_path = {address.path: address for address in found}
            if not self._open[sent]:
                self._complete[sent.route] |= by_path
            for route in inner_routes(sent.route):
                self._from_callers[route] |= by_path
        tried = {sent.route for sent in all_sent if not self._open[sent] and sent.root and not sent.root.is_closure}
        wrappers = {sent.route for sent, parts in self._open.items() if any(is_argument(one, sent) for one in parts)}
        self._self_contained = tried - wrappers

    def is_needless(self, sent: Sent) -> bool:
        if self._repeats_callee(sent):
            return True
        own, from_callers = self.addresses[sent], self._from_callers[sent.route].values()
        if from_callers and _is_inherited_wrapper(sent, self._open[sent]):
            return True
        if self._open[sent]:
            better = chain(from_callers, self._complete[sent.route].values())
            return any(one.may_become(other) for other in better for one in own)
        if sent.endings or sent.route not in self._self_contained or not own:
            return False
        # A caller that adds segments shows that the function was a wrapper after all, unless another adds none.
        template = _longest(own)
        lengths = {len(other.segments) for other in from_callers if template.may_become(other)}
        return bool(lengths) and min(lengths) > len(template.segments)

    def _repeats_callee(self, sent: Sent) -> bool:
        """Whether it only fills in the holes of a function that names its endpoint itself."""
        if not self.addresses[sent]:
            return False
        address = _longest(self.addresses[sent])
        routes = self._self_contained.intersection(inner_routes(sent.route))
        templates = (template for route in routes for template in self._complete[route].values())
        return any(len(address.segments) <= len(one.segments) and one.may_become(address) for one in templates)


def _is_inherited_wrapper(sent: Sent, parts: list[Value]) -> bool:
    """Each subclass inherits a wrapper for every verb. Only their callers say which are used."""
    root = sent.root
    is_inherited = root is not None and root.owner is not None and class_of(root.this) is not root.owner
    return is_inherited and any(is_argument(part, sent) for part in parts)


def _longest(addresses: list[Address]) -> Address:
    return max(addresses, key=lambda address: len(address.segments))


def _distinct(addresses: list[Address]) -> list[Address]:
    """Drops the readings of a URL that another reading of it covers."""
    return [address for address in addresses if not any(_is_lesser(address, other) for other in addresses)]


def _is_lesser(address: Address, other: Address) -> bool:
    if address.shape == other.shape:
        return False
    # With `env.API_URL || "/api"` for a base, the reading that knows the prefix stands for both.
    prefix = other.shape.removesuffix(address.shape).split("/")[1:]
    if other.shape.endswith(address.shape) and (address.base or all(map(PREFIX_SEGMENT.fullmatch, prefix))):
        return True
    # The same API on two hosts, such as a development proxy and the real one.
    if address.origin != other.origin and without_prefix(address.path) == without_prefix(other.path):
        return (len(address.shape), address.shape) < (len(other.shape), other.shape)
    # `/files${path}` may or may not be given its slash.
    if any(hole in other.holes.values() for hole in address.ending):
        return True
    return any(_is_emptied(address, other, name) for name in other.holes)


def _is_emptied(address: Address, other: Address, name: str) -> bool:
    """`/lists/` and `/lists/items` beside `/lists/{id}/items` only arise if that parameter is missing."""
    emptied = other.path.replace(f"{{{name}}}", "").replace("//", "/")
    remaining = [hole.name for key, hole in other.holes.items() if key != name]
    has_same_holes = remaining == [hole.name for hole in address.holes.values()]
    return has_same_holes and PARAMETER.sub("{}", emptied) == PARAMETER.sub("{}", address.path)


def with_verbs(addresses: list[Address], verbs: list[str]) -> Iterable[tuple[Address, str]]:
    """Two URLs and two methods hang on one condition, as in `id ? PUT /notes/{id} : POST /notes`."""
    if len(addresses) != 2 or len(verbs) != 2:
        return product(addresses, verbs)
    collection, item = sorted(addresses, key=lambda address: len(address.shape))
    if "POST" in verbs and item.shape == collection.shape + "/{}":
        return zip([collection, item], sorted(verbs, key=lambda verb: verb != "POST"), strict=True)
    return zip(addresses, verbs, strict=True)
