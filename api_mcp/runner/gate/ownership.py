"""The register of objects that this run created. Nothing else may be updated or deleted."""

import re
import secrets
from collections import defaultdict
from dataclasses import replace
from typing import Any

from api_mcp.paths import as_text, parameter_names
from api_mcp.runner.gate.naming import resource_of
from api_mcp.runner.gate.places import Claim, Layout, Place, refers_to, values_in_path
from api_mcp.runner.gate.records import Holder, holder_of, identifiers, is_primary, primary_keys, records
from api_mcp.runner.gate.seen import Seen
from api_mcp.runner.messages import READS, Answer, Request
from api_mcp.words import noun, words
from detectors.model import Endpoint

MARKER_FIELD = "api_mcp"
"""Where an object has no text of its own, the marker goes under this key in a free-form field."""

_MARKER = re.compile(r"amcp[0-9a-f]{6}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ANY_COLLECTION = ""
"""The label of a marked value, which is the run's own wherever it is."""


class OwnObjects:
    """An ID is the run's own if it came with a 201 or with the marker, and had not been seen before."""

    def __init__(self) -> None:
        self.marker = "amcp" + secrets.token_hex(3)
        self.seen = Seen()
        self._layout = Layout([])
        self._claims: dict[tuple[str, str], list[Claim]] = defaultdict(list)
        """By value and label, since a thousand tables may each have a row 4."""
        self._filed_by_proof: dict[Answer, list[tuple[str, str]]] = defaultdict(list)

    def learn_routes(self, endpoints: list[Endpoint]) -> None:
        self._layout = Layout(endpoints)

    def claim(self, creation: Answer, value: Any) -> bool:
        """Register one identifier of the object that `creation` made, if it is provably new."""
        request, text = creation.request, as_text(value)
        if request.method in READS or creation.meaning not in ("served", "redirected"):
            return False
        is_put_at_its_key = request.method == "PUT" and text in values_in_path(request)[-1:]
        place = Place.above(request) if is_put_at_its_key else Place.under(request)
        holder = self._holder(creation, text, place)
        if holder is None:
            return False
        shows_marker = self.marker.encode() in creation.content or self.is_marked(text)
        if creation.status != 201 and not (shows_marker and _bears(self.marker, holder.record, text)):
            return False
        return self._add_if_new(text, Claim(creation, place, holder))

    def claim_shown(self, cause: Answer, showing: Answer, value: Any) -> bool:
        """Register an object that a write did not return, and that a later read shows with the marker."""
        read, text = showing.request, as_text(value)
        is_in_path = text in values_in_path(read)[-1:]
        place = Place.above(read) if is_in_path else Place.under(read)
        holder = self._holder(showing, text, place) if showing.served else None
        if cause.request.method in READS or holder is None or not _bears(self.marker, holder.record, text):
            return False
        # `/issues/1` may ignore its ID and list them all.
        is_shown_alone = is_in_path and len(list(records(showing.outline, place.resource))) == 1
        read_at = read.endpoint.path if is_shown_alone and read.endpoint.path.endswith("}") else ""
        return self._add_if_new(text, Claim(cause, place, holder, read_at=read_at))

    def claim_part(self, listing: Answer, value: Any) -> bool:
        """Register an item that came into being with an own object: it is listed under it, and refers to it."""
        request, text, place = listing.request, as_text(value), Place.under(listing.request)
        owners = [name for name in parameter_names(place.collection) if self._owns_parameter(request, name)]
        for record in records(listing.outline, place.resource) if listing.served else ():
            key = next((key for key, item in record.items() if as_text(item) == text), None)
            if key and any(refers_to(record, request, name) for name in owners):
                was_elsewhere = any(each.parents != place.parents for each in self.seen.of(place.resource, text))
                if was_elsewhere and is_primary(key, place.resource):
                    return False
                self._add(text, Claim(listing, place, Holder(key, record), is_unique=False))
                return True
        return False

    def adopt(self, readback: Answer, marker: str) -> bool:
        """Register what an earlier run left behind, if the object itself still carries that run's marker."""
        values = values_in_path(readback.request)
        if not (readback.served and values and _MARKER.fullmatch(marker)):
            return False
        record = next(records(readback.outline, resource_of(readback.request.endpoint.path)), {})
        holder = self._holder(readback, values[-1], Place.under(readback.request)) or Holder("id", record)
        if not _bears(marker, holder.record, values[-1]):
            return False
        self._add(values[-1], Claim(readback, Place.above(readback.request), holder))
        return True

    def release(self, creation: Answer) -> None:
        """Forget a deleted object. Its ID may be given out again, to this run or to someone else."""
        for value, label in self._filed_by_proof.pop(creation, []):
            claims = self._claims[value, label]
            for claim in [claim for claim in claims if claim.proof is creation]:
                claims.remove(claim)
                if claim.is_unique:
                    self.seen.forget(claim.place.resource, value)

    def owns_target(self, request: Request) -> bool:
        """Whether the last value in the path names an object of the run's own."""
        *parents, last = parameter_names(request.endpoint.path)
        if self._owns_parameter(request, last):
            return True
        # `/teams/{team}/members/{userId}` links two objects, and both must be the run's.
        linked = noun("".join(words(last)[:-1]))
        is_own_link = bool(parents and linked) and self.owns(as_text(request.path_values[last]), linked)
        return is_own_link and all(self._owns_parameter(request, name) for name in parents)

    def owns(self, value: str, resource: str) -> bool:
        """For an ID in a body or a query, where no path says under which parent it lies."""
        if self.is_marked(value):
            return bool(self._claims.get((value, _ANY_COLLECTION)))
        claims = self._claims.get((value, resource), ())
        return any(claim.is_unique and claim.place.resource == resource for claim in claims)

    def is_marked(self, value: str) -> bool:
        """No older object can have this name, nor can a lenient server read it as a number."""
        return self.marker in value and bool(re.fullmatch(r"[A-Za-z][\w.@+ -]*", value))

    def is_fresh(self, value: str, resource: str) -> bool:
        return self.is_marked(value) or (bool(_UUID.fullmatch(value)) and not self.seen.of(resource, value))

    def may_exist(self, value: str, resource: str) -> bool:
        return bool(self.seen.of(resource, value)) or (value.isdigit() and resource in self._layout.resources)

    def shows_old_object(self, creation: Answer) -> bool:
        """Whether a POST answered with just one object, which had been seen before and shows nothing of the run's."""
        resource = resource_of(creation.request.endpoint.path)
        shown = [record for record in records(creation.outline, resource) if primary_keys(record, resource)]
        if len(shown) != 1 or not self.predates(shown[0], creation):
            return False
        # With the marker it may be a parent of the new object, or have the ID of something else of the same name.
        is_own = any(self.owns(key, resource) for key in primary_keys(shown[0], resource))
        return self.marker not in creation.text or (is_own and _bears(self.marker, shown[0]))

    def predates(self, record: dict[str, Any], creation: Answer) -> bool:
        """Whether an object in the answer to a POST had been seen before that was sent."""
        place = Place.under(creation.request)
        keys = primary_keys(record, place.resource) or [value for _, value in identifiers(record, place.resource)]
        earlier = (sighting for key in keys for sighting in self.seen.before(creation, place.resource, key))
        return any(sighting.may_be_under(place.parents) for sighting in earlier)

    def _add_if_new(self, value: str, claim: Claim) -> bool:
        earlier = self.seen.before(claim.proof, claim.place.resource, value)
        if any(sighting.may_be_under(claim.place.parents) for sighting in earlier):
            return False
        self._add(value, replace(claim, is_unique=not earlier))
        return True

    def _add(self, value: str, claim: Claim) -> None:
        for label in [_ANY_COLLECTION] if self.is_marked(value) else claim.place.labels:
            self._claims[value, label].append(claim)
            self._filed_by_proof[claim.proof].append((value, label))

    def _holder(self, answer: Answer, value: str, place: Place) -> Holder | None:
        """A marked value identifies the run's object even if the answer does not repeat it."""
        return holder_of(answer, value, place.resource) or (Holder("id", {}) if self.is_marked(value) else None)

    def _owns_parameter(self, request: Request, name: str) -> bool:
        value = as_text(request.path_values.get(name))
        if self.is_marked(value):
            return self.owns(value, _ANY_COLLECTION)
        labels = Place.above(request, name).labels
        claims = (claim for label in labels for claim in self._claims.get((value, label), ()))
        return any(self._layout.leads_to(request, name, claim) for claim in claims)


def _bears(marker: str, record: dict[str, Any], identifier: str = "") -> bool:
    """Only the object's own fields count: a parent that merely embeds the run's object is not the run's."""
    attributes = record.get("attributes")  # JSON:API keeps the fields one level down
    fields = [identifier, *record.values(), *(attributes.values() if isinstance(attributes, dict) else ())]
    fields += [item.get(MARKER_FIELD) for item in fields if isinstance(item, dict)]
    return any(isinstance(item, str) and marker in item for item in fields)
