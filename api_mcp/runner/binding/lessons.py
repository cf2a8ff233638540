"""What the server's refusals have taught about one endpoint's requests."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from api_mcp.knowledge.messages import READS, Answer, Request
from api_mcp.lexicon.errors import ABOUT_TIME
from api_mcp.runner.binding.blueprint import Blueprint, FieldLocation
from api_mcp.runner.binding.fields import ABSENT, as_spelled, fields_in, is_date, value_at
from api_mcp.runner.meaning import message_of
from api_mcp.runner.repair import Complaint, FieldPath, read_complaints
from api_mcp.runner.repair.complaint import complaint_from, without_name
from detectors.model import FORM, JSON, MULTIPART, Example, JsonSchema

Style = Literal["lean", "seen", "full"]
"""Which fields to send: the required ones, also what other answers have shown, or all that are declared."""

_MAX_TURNS = 5
_READ_LENGTH = 2000
_ASKS_FOR_ONE = re.compile(r"(?:one of|either)[^.]{1,200}", re.IGNORECASE)
_NAME = re.compile(r"\w+(?:[.-]\w+|\[\w*\])*")
_SET_APART = re.compile(r"""["'`][a-z]\w*["'`]|\b[a-z]+(?:_[a-z]|[A-Z])\w*|: [a-z]\w*(?:, [a-z]\w*){0,5}\.?$""")
"""In quotes, in snake or camel case, or in a closing list."""
_NOT_ACCEPTABLE = 406
_MEDIA_TYPES = (JSON, FORM, MULTIPART)


@dataclass(frozen=True)
class Note:
    wanted: JsonSchema = field(default_factory=dict)
    turn: int = 0
    """How many values for the field were refused with no word on what would do."""
    required: bool = False
    dropped: bool = False
    is_tentative: bool = False
    """It was added after a 404, which may only have been about a made-up value in another field."""


@dataclass
class Lessons:
    notes: dict[FieldLocation, Note] = field(default_factory=dict)
    style: Style = "lean"
    reference_turn: int = 0
    """Which of the sets of IDs that fit the foreign keys to use."""
    media_type: str = ""
    varied: bool = False
    """Something besides the names must be unique, so dates and numbers differ in each request."""
    in_future: bool = False
    example: Example | None = None
    is_verbatim: bool = False
    """The example is sent with its own texts and IDs."""
    proven: bool = False
    """A request made this way was served."""

    @property
    def files(self) -> list[FieldPath]:
        return [path for (_, path), note in self.notes.items() if note.wanted.get("format") == "binary"]

    def note_on(self, name: str) -> Note:
        """For a field at the top of the body."""
        return self.notes.get(("body", (name,)), Note())

    def afresh(self) -> "Lessons":
        """A copy for another search. One that failed leaves what it learnt, but not its guesses."""
        if self.proven:
            return replace(self, notes=dict(self.notes))
        notes = {place: replace(note, turn=0) for place, note in self.notes.items() if not note.is_tentative}
        return Lessons(notes, media_type=MULTIPART if self.files else "", varied=self.varied, in_future=self.in_future)

    def learn(self, answer: Answer, blueprint: Blueprint) -> bool:
        """Take in what the answer says is wrong. False if that leads to no other request."""
        request, before = answer.request, replace(self, notes=dict(self.notes))
        complaints = read_complaints(answer.text if answer.json is None else answer.json)
        if answer.status == _NOT_ACCEPTABLE:
            complaints = [Complaint(("Accept",), "missing", "header", {"enum": [JSON, "text/html", "*/*"]})]
        elif request.method in READS and answer.meaning != "crashed":
            complaints = _about_parameters(answer, blueprint, complaints) or complaints
        if answer.meaning in ("crashed", "missing"):
            # Most of such a text is not about the request. A database's word on a column is an exception.
            complaints = [complaint for complaint in complaints if complaint.fault in ("missing", "taken")]
        if any(complaint.location == "path" for complaint in complaints):
            return False
        by_place: dict[FieldLocation, list[Complaint]] = defaultdict(list)
        for complaint in complaints:
            by_place[_place_of(complaint, request, blueprint)].append(complaint)

        if answer.status == 415 or (not blueprint.is_declared and self._body_went_unread(request, by_place)):
            self._next_media_type(request)
        elif not self.in_future and _may_want_the_future(answer, by_place):
            self.in_future = True
        else:
            for place, about_it in by_place.items():
                self._amend(place, about_it, value_at(_part(request, place[0]), place[1]), blueprint)
            if self == before and answer.meaning != "crashed" and request.method not in READS:
                self._add_mentioned(answer, blueprint)
        for place in self.notes.keys() - before.notes.keys() if answer.meaning == "missing" and request.query else ():
            self.notes[place] = replace(self.notes[place], is_tentative=True)
        self.varied |= answer.status == 409 or any(complaint.fault == "taken" for complaint in complaints)
        return self != before

    def _amend(self, place: FieldLocation, complaints: list[Complaint], sent: Any, blueprint: Blueprint) -> None:
        note = self.notes.get(place, Note())
        faults = {complaint.fault for complaint in complaints}
        wanted = note.wanted | {key: value for complaint in complaints for key, value in complaint.wanted.items()}
        if not place[1] and wanted.get("type") != "array":
            return
        if wanted.get("format") == "binary":
            self.media_type = MULTIPART
        if sent is ABSENT:
            # Prose can look like a complaint about a field, so a new one is added only on good evidence.
            if "missing" in faults or ("wrong" in faults and (wanted or blueprint.declared(place))):
                self.notes[place] = replace(note, wanted=wanted, required=True, dropped=False)
        elif "unwanted" in faults:
            self.notes[place] = replace(note, dropped=True)
        elif wanted != note.wanted:
            self.notes[place] = replace(note, wanted=wanted)
        elif note.turn < _MAX_TURNS and "taken" not in faults:
            self.notes[place] = replace(note, turn=note.turn + 1, required=note.required or "missing" in faults)

    def _add_mentioned(self, answer: Answer, blueprint: Blueprint) -> None:
        """For a rule about several fields, such as "give one of a and b": the first plain one that is not there yet."""
        rule = _ASKS_FOR_ONE.search(answer.text[:_READ_LENGTH])
        named = [name for name in re.findall(r"\w+", rule[0]) if name in blueprint.fields] if rule else []
        if named and all(value_at(answer.request.body, (name,)) is ABSENT for name in named):
            plainest = min(named, key=lambda name: "array" in str(blueprint.fields[name]))
            self.notes["body", (plainest,)] = Note(required=True)

    def _body_went_unread(self, request: Request, by_place: dict[FieldLocation, list[Complaint]]) -> bool:
        """Fields that were sent are said to be missing, as when a server that reads forms is sent JSON."""
        sent = {("body", path) for path, value in fields_in(request.body) if value not in (None, "", [])}
        missing = {place for place, about_it in by_place.items() if about_it[0].fault == "missing"}
        is_repeated = all(self.notes.get(place, Note()).turn for place in missing)
        return bool(missing) and missing <= sent and is_repeated and request.media_type != MULTIPART

    def _next_media_type(self, request: Request) -> None:
        tried = _MEDIA_TYPES.index(self.media_type) if self.media_type else -1
        refused = "" if request.body is None else request.media_type
        untried = [media_type for media_type in _MEDIA_TYPES[tried + 1 :] if media_type != refused]
        if untried:
            self.media_type = untried[0]
            self.notes = {place: replace(note, turn=0) for place, note in self.notes.items()}


def _about_parameters(answer: Answer, blueprint: Blueprint, understood: list[Complaint]) -> list[Complaint]:
    """In any language, a message may name a parameter that the handler reads, or write a word as code is written."""
    sent, declared, message = answer.request.query, blueprint.query_parameters, message_of(answer)
    set_apart = [name for found in _SET_APART.finditer(message) for name in _NAME.findall(found[0])]
    spelled = [name for name in set_apart if name not in answer.url] if answer.meaning == "invalid" else []
    places = (_place_of(complaint, answer.request, blueprint) for complaint in understood)
    if any(location != "query" or (path and path[0] in [*declared, *sent, *spelled]) for location, path in places):
        return []
    named = [name for name in dict.fromkeys(_NAME.findall(message)) if name in declared | sent]
    # Of "give a or b", one will do. If both are needed, the next answer says so.
    lacking = sorted((name for name in named if name not in sent), key=lambda name: "array" in str(declared[name]))
    if lacking or not named:
        return [Complaint((name,), "missing", "query") for name in (lacking or spelled)[:1]]
    return [complaint_from((name,), without_name(message, name), "query") for name in named]


def _may_want_the_future(answer: Answer, by_place: dict[FieldLocation, list[Complaint]]) -> bool:
    """The dates that are sent at first lie in the past."""
    dates = [("body", path) for path, value in fields_in(answer.request.body) if is_date(value)]
    complaints = [complaint for place in dates for complaint in by_place.get(place, [])]
    is_refused = any(complaint.fault == "wrong" and not complaint.wanted for complaint in complaints)
    return is_refused or bool(dates and ABOUT_TIME.search(answer.text[:_READ_LENGTH]))


def _place_of(complaint: Complaint, request: Request, blueprint: Blueprint) -> FieldLocation:
    location, path = complaint.location, complaint.path
    parameters = blueprint.query_parameters
    if not location:
        location = "query" if request.method in READS or (path and path[0] in parameters) else "body"
    if location == "body":
        return location, as_spelled(path, request.body, blueprint.fields)
    return location, as_spelled(path[:1], _part(request, location), parameters)


def _part(request: Request, location: str) -> Any:
    return {"query": request.query, "header": request.headers}.get(location, request.body)
