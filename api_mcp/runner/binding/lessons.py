"""What the server's refusals have taught about one endpoint's requests."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from api_mcp.runner.binding.fields import ABSENT, as_spelled_in, fields_in, value_at
from api_mcp.runner.messages import FORM, JSON, MULTIPART, READS, Answer, Request
from api_mcp.runner.repair import Complaint, FieldPath, read_complaints
from detectors.model import JsonSchema

Style = Literal["lean", "seen", "full"]
"""Which fields to send: the required ones, also those of an object already read, or all that are declared."""

Place = tuple[str, FieldPath]
"""`body`, `query` or `header`, and the field in it."""

MAX_TURNS = 6
_MEDIA_TYPES = (JSON, FORM, MULTIPART)


@dataclass(frozen=True)
class Note:
    wanted: JsonSchema = field(default_factory=dict)
    turn: int = 0
    """How many values for the field were refused with no word on what would do."""
    required: bool = False
    dropped: bool = False


@dataclass
class Lessons:
    notes: dict[Place, Note] = field(default_factory=dict)
    style: Style = "lean"
    reference_turn: int = 0
    """Which of the sets of IDs that fit the foreign keys to use."""
    media_type: str = ""
    varied: bool = False
    """Something besides the names must be unique, so dates and numbers differ in each request."""
    proven: bool = False
    """A request made this way was served."""

    def afresh(self) -> "Lessons":
        """A copy for another search. One that failed leaves what it learnt, but not its guesses."""
        if self.proven:
            return replace(self, notes=dict(self.notes))
        notes = {place: replace(note, turn=0) for place, note in self.notes.items()}
        return Lessons(notes, varied=self.varied, media_type=self.media_type if self._wants_a_file() else "")

    def _wants_a_file(self) -> bool:
        return any(note.wanted.get("format") == "binary" for note in self.notes.values())

    def learn(self, answer: Answer) -> bool:
        """Take in what the answer says is wrong. False if that leads to no other request."""
        request = answer.request
        if answer.status == 415:
            return self._next_media_type(request)
        complaints = read_complaints(answer.text if answer.json is None else answer.json)
        if answer.meaning == "crashed":
            # Most of a crash's text is about the code. A database's word on a column is the exception.
            complaints = [complaint for complaint in complaints if complaint.fault in ("missing", "taken")]
        if any(complaint.location == "path" for complaint in complaints):
            return False
        if self._body_went_unread(request, complaints) and self._next_media_type(request):
            return True
        before = dict(self.notes)
        by_place: dict[Place, list[Complaint]] = {}
        for complaint in complaints:
            by_place.setdefault(self._place_of(complaint, request), []).append(complaint)
        for place, about_it in by_place.items():
            if place[1] or any(complaint.wanted.get("type") == "array" for complaint in about_it):
                self._amend(place, about_it, value_at(_part(request, place[0]), place[1]))
        is_conflict = answer.status == 409 or any(complaint.fault == "taken" for complaint in complaints)
        if is_conflict and not self.varied:
            self.varied = True
            return True
        return self.notes != before

    def _amend(self, place: Place, complaints: list[Complaint], sent: Any) -> None:
        note = self.notes.get(place, Note())
        faults = {complaint.fault for complaint in complaints}
        wanted = note.wanted
        for complaint in complaints:
            wanted = wanted | complaint.wanted
        if wanted.get("format") == "binary":
            self.media_type = MULTIPART
        if "unwanted" in faults and sent is not ABSENT and not note.required:
            self.notes[place] = replace(note, dropped=True)
        elif sent is ABSENT:
            if faults & {"missing", "wrong"}:
                self.notes[place] = replace(note, wanted=wanted, required=True, dropped=False)
        elif wanted != note.wanted:
            self.notes[place] = replace(note, wanted=wanted)
        elif note.turn < MAX_TURNS:
            self.notes[place] = replace(note, turn=note.turn + 1, required=note.required or "missing" in faults)

    def _place_of(self, complaint: Complaint, request: Request) -> Place:
        location, path = complaint.location, complaint.path
        if not location:
            declared = {parameter.name: parameter.location for parameter in request.endpoint.parameters}
            is_in_query = bool(path) and declared.get(str(path[0])) == "query"
            location = "query" if is_in_query or request.method in READS else "body"
        if location != "body":
            return location, as_spelled_in(_part(request, location), path[:1])
        return location, as_spelled_in(request.body, path)

    def _body_went_unread(self, request: Request, complaints: list[Complaint]) -> bool:
        """Fields that were sent are said to be missing, as when a server that reads forms is sent JSON."""
        sent = {path for path, value in fields_in(request.body) if value not in (None, "", [])}
        missing = {self._place_of(complaint, request)[1] for complaint in complaints if complaint.fault == "missing"}
        is_declared = request.endpoint.body is not None and request.endpoint.body.declared
        is_repeated = all(self.notes.get(("body", path), Note()).turn for path in missing)
        return bool(missing) and missing <= sent and not is_declared and is_repeated

    def _next_media_type(self, request: Request) -> bool:
        tried = _MEDIA_TYPES.index(request.media_type) if self.media_type in _MEDIA_TYPES else -1
        untried = [media_type for media_type in _MEDIA_TYPES[tried + 1 :] if media_type != request.media_type]
        if untried:
            self.media_type = untried[0]
            self.notes = {place: replace(note, turn=0) for place, note in self.notes.items()}
        return bool(untried)


def _part(request: Request, location: str) -> Any:
    return {"query": request.query, "header": request.headers}.get(location, request.body)
