"""Path values that belong together: a comment's ID goes with the ID of the ticket that it is on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.slots import Slot

_CANDIDATES = 40
_MAX_CHAINS = 200
_PARENTS_FOR_AN_ORPHAN = 2

Chain = dict[str, Any]
ChainKey = frozenset[tuple[str, str]]


class Chains:
    """`given` values stay as they are. A slot for which nothing was seen is left out of the chain."""

    def __init__(
        self,
        pool: Pool,
        viewer: Identity,
        given: Mapping[str, Any],
        *,
        own_first: bool = False,
        only_seen: bool = False,
    ) -> None:
        self._only_seen = only_seen
        self._pool = pool
        self._viewer = viewer
        self._given = given
        self._own_first = own_first

    def of(self, slots: Sequence[Slot]) -> Iterator[Chain]:
        """Likeliest first, and never none. The same chain may come twice."""
        if not slots:
            yield {}
            return
        *outer, last = slots
        anchored = [] if last.name in self._given else self._anchored(outer, last)
        for chain in anchored:
            unknown = [slot for slot in outer if slot.name not in chain]
            for parents in islice(self.of(unknown), _PARENTS_FOR_AN_ORPHAN):
                yield parents | chain
        if not anchored:
            given = {last.name: self._given[last.name]} if last.name in self._given else {}
            yield from (parents | given for parents in self.of(outer))

    def _anchored(self, outer: list[Slot], last: Slot) -> list[Chain]:
        """The innermost object knows its parents, so a chain starts from it."""
        ranked = []
        for entity, value in islice(self._pool.find(last, self._viewer, only_seen=self._only_seen), _CANDIDATES):
            parents = entity.values_for(outer)
            clashes = sum(str(parents[name]) != str(self._given[name]) for name in parents.keys() & self._given.keys())
            given = {slot.name: self._given[slot.name] for slot in outer if slot.name in self._given}
            rank = (clashes, entity.own != self._own_first, len(outer) - len(parents))
            ranked.append((rank, parents | given | {last.name: value}))
        return [chain for _, chain in sorted(ranked, key=lambda entry: entry[0])]


def distinct(chains: Iterable[Chain]) -> Iterator[Chain]:
    met = set()
    for chain in islice(chains, _MAX_CHAINS):
        if (key := chain_key(chain)) not in met:
            met.add(key)
            yield chain


def chain_key(chain: Chain) -> ChainKey:
    return frozenset((name, str(value)) for name, value in chain.items())
