"""The shell command that shows a finding again. It creates the objects that the request needs, and removes them."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import msgspec

from api_mcp.checks.facts import Facts
from api_mcp.json_values import fields, records
from api_mcp.knowledge.messages import READS, Answer, Request
from api_mcp.knowledge.owned import OwnObject
from api_mcp.model.run import Finding, Link, Reproduction, Step
from api_mcp.paths import as_text
from api_mcp.runner.binding.fields import value_at, with_value
from api_mcp.runner.curl import curl_command, header_words, variable, variables_of
from api_mcp.runner.encoding import body_of
from api_mcp.runner.reproduction import Position, key_position, values_from_text
from detectors.model import Endpoint

# `~` is left alone in a URL and makes the shell word quoted, so the quotes can be closed around a variable.
_HOLE = re.compile(r'"~(?P<number>\w+)~N~"|~(?P<text>ID\d+|RUN)~(?:N~)?')
_OF_ONE_REQUEST = ("content-type", "if-match")
_ANSWERS_SEARCHED = 20
_NEW_MARKER = "RUN=amcp$(od -An -N3 -tx1 /dev/urandom | tr -d ' ')"
_FROM_LOCATION = "-D - -o /dev/null | tr -d '\\r' | grep -i '^location:' | sed 's|/$||; s|.*/||' | grep ."


def with_command(facts: Facts, finding: Finding) -> Finding:
    script = _Script(facts, finding.reproductions[0] if finding.reproductions else _traced(facts, finding))
    command = script.text()
    used = set(re.findall(r"\$\{?(API_MCP_\w+)", command))
    variables = {name: meaning for name, meaning in script.variables.items() if name in used}
    return msgspec.structs.replace(finding, repro=command, variables=variables)


def _traced(facts: Facts, finding: Finding) -> Reproduction:
    """A listing or a search leaks an object that its request does not name, so that one is created too."""
    tracer = facts.tracer
    shown = tracer.answer(finding.evidence[0].exchange)
    needs_an_object = finding.check == "object-access" or facts.marker in shown.url
    objects = islice(tracer.others_objects_in(shown), 1) if needs_an_object else ()
    return tracer.reproduction(shown, [*objects, *islice(_memberships(facts, shown), 1)])


def _memberships(facts: Facts, shown: Answer) -> Iterator[Answer]:
    """The run's writes that named the caller below the object in the path. Such a one may be why they are let in."""
    values, caller = shown.request.path_values.items(), shown.identity
    if caller not in facts.callers or not any(link.at[0] == "path_values" for link in facts.tracer.step(shown).links):
        return
    for write in facts.tracer.earlier_writes(shown):
        if write.identity is not caller and write.request.path_values and write.request.path_values.items() <= values:
            named = (name for name, value in fields(write.request.body) if facts.callers[caller].has_id(value))
            if any("user" in facts.survey.routes.field_slot(name, {}).nouns for name in named):
                yield write


class _Script:
    def __init__(self, facts: Facts, reproduction: Reproduction) -> None:
        self.variables: dict[str, str] = {}
        self._session, self._tracer = facts.survey.session, facts.tracer
        self._steps = reproduction.steps
        self._writes = any(step.method not in READS for step in self._steps)
        self._holes: dict[tuple[int, Position], str] = {}
        """What stands for each value that a step supplies."""
        self._callers: dict[str, dict[str, None]] = {}
        """By the shell function that sends them, the headers of each caller."""

    def text(self) -> str:
        """Each line runs only if the one before it worked, so nothing is sent with an ID missing."""
        *setup, last = self._steps
        lines = [line for step in setup for line in self._setting_up(step)]
        lines += [self._curl(last, "-i"), *(line for step in reversed(setup) for line in self._removing(step))]
        functions = (
            name + "() { " + " -H ".join(["curl", *words]) + ' "$@"; }' for name, words in self._callers.items()
        )
        lines = [*functions, *lines]
        text = " &&\n".join([_NEW_MARKER, *lines] if any("~RUN~" in line for line in lines) else lines)
        # The last replacement drops the empty quotes after a variable that ends a word.
        text = _HOLE.sub(lambda hole: f"'\"${hole['number'] or hole['text']}\"'", text)
        return re.sub(r"(\$(?:ID\d+|RUN)\")''(?=\s|$)", r"\1", text)

    def _setting_up(self, step: Step) -> list[str]:
        takes = {tuple(link.take): None for each in self._steps for link in each.links if link.step == step.id}
        own = self._tracer.created_by(step.id)
        if own and own.removal and not any(link.at[0] == "path_values" for link in step.links):
            takes[()] = None  # no parent of the command's takes it along, so its key is needed to remove it
        if not takes:
            return [self._curl(step, "-sS -o /dev/null")]
        request = self._curl(step, "-fsS")
        answer = self._tracer.answer(step.id)
        lines = [f"ANSWER=$({request})"] if len(takes) > 1 else []
        body = 'printf %s "$ANSWER"' if lines else request
        for take in takes:
            name = f"ID{len(self._holes) + 1}"
            self._holes[step.id, take] = f"~{name}~"
            if position := take or (own and key_position(own, answer.json)):
                lines.append(f"{name}=$({body} | {_jq(_jq_path(position))})")
            elif own and self._session.marker in as_text(own.key):  # the request chose it
                self._holes[step.id, take] = self._with_new_marker(as_text(own.key))
                lines.append(f"{body} >/dev/null")
            elif own and as_text(own.key) in answer.headers.get("location", "") and len(takes) == 1:
                lines.append(f"{name}=$({request} {_FROM_LOCATION})")
            else:
                lines += [f"{body} >/dev/null", self._looking_up(name, own, step)]
        return lines

    def _looking_up(self, name: str, own: OwnObject | None, step: Step) -> str:
        """For a creation that does not answer with its key. The run found that in a listing, by its marker."""
        sent = (text for _, text in fields(json.loads(step.values)) if self._session.marker in str(text))
        text = next(sent, None)
        later = self._session.answers[step.id : step.id + _ANSWERS_SEARCHED] if text else []
        for read in (each for each in later if each.request.method == "GET" and not each.request.body):
            listing = self._tracer.step(read)
            record = next((each for each in records(read.json) if text in each.values()), None)
            if (
                (position := own and key_position(own, record))
                and all(map(self._hole, listing.links))
                and not any(link.step == step.id for link in listing.links)
            ):
                wanted = json.dumps(self._with_new_marker(str(text)))
                program = f"first(.. | objects | select(any(.[]; . == {wanted}))) | {_jq_path(position)}"
                return f"{name}=$({self._curl(listing, '-fsS')} | {_jq(program)})"
        return f"printf 'The key of what was just created: ' >&2 && read -r {name} && test -n \"${name}\""

    def _removing(self, step: Step) -> list[str]:
        own = self._tracer.created_by(step.id)
        if own is None or own.removal is None or (step.id, ()) not in self._holes:
            return []
        removal = self._tracer.step(own.creation.answer, own.removal, before=step.id + 1)
        # It must name what this command created. An ID as it stands may be somebody else's by now.
        if not any(link.step == step.id for link in removal.links) or not all(map(self._hole, removal.links)):
            return []
        return [self._curl(removal, "-s -o /dev/null", own.removal.endpoint)]

    def _hole(self, link: Link) -> str:
        return self._holes.get((link.step, tuple(link.take)), "")

    def _with_new_marker(self, text: str) -> str:
        return text.replace(self._session.marker, "~RUN~") if self._writes else text

    def _curl(self, step: Step, options: str, endpoint: Endpoint | None = None) -> str:
        sent = self._tracer.answer(step.id)
        values = values_from_text(self._with_new_marker(step.values))
        for link in step.links:
            at, hole = tuple(link.at), self._hole(link)
            values = with_value(values, at, hole if isinstance(value_at(values, at), str) else f"{hole}N~")
        request = Request(endpoint or sent.request.endpoint, **values, media_type=step.media_type, method=step.method)
        dropped = {*sent.request.headers, *(() if request.body is not None else ["Content-Type"])}
        headers = {name: value for name, value in sent.sent_headers.items() if name not in dropped} | request.headers
        answer = replace(sent, request=request, sent_headers=headers, sent_body=body_of(request)[0])
        session, gateway = self._session, self._session.settings.gateway_headers
        self.variables |= variables_of(answer, gateway)
        program = "curl"
        if len(self._steps) > 1 and not sent.identity.forged_from:
            own = {
                name: value
                for name, value in headers.items()
                if name in request.headers or name.lower() in _OF_ONE_REQUEST
            }
            shared = replace(answer, sent_headers={name: value for name, value in headers.items() if name not in own})
            program = variable(sent.identity.name).lower().replace("api_mcp", "curl_as", 1)
            self._callers.setdefault(program, {}).update(dict.fromkeys(header_words(shared, gateway, session.redactor)))
            answer.sent_headers = own
        return curl_command(answer, session.base_url, gateway, session.redactor, f"{program} {options}")


def _jq(program: str) -> str:
    """`input` fails on an empty answer, which some versions of `jq -e` let pass."""
    return f"jq -enr {shlex.quote(f'input | {program}')}"


def _jq_path(position: Position) -> str:
    path = "."
    for step in position:
        if pin := re.fullmatch(r"(id|_id|uuid)=(.+)", str(step)):
            path += f" | map(select(.{pin[1]} == {pin[2]}))[0]"
        elif re.fullmatch(r"[A-Za-z_]\w*", str(step), re.ASCII):
            path = f"{path.removesuffix('.')}.{step}"
        else:
            path += f"[{json.dumps(step)}]"
    return path.removeprefix(". | ")
