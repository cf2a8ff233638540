"""What a colour means. A coloured thing always carries a word too."""

from typing import Literal, NamedTuple

Tone = Literal["good", "bad", "warn", "info", "plain"]


class Label(NamedTuple):
    text: str
    tone: Tone = "plain"


class Figure(NamedTuple):
    label: str
    value: str
    tone: Tone = "plain"


class Colours(NamedTuple):
    ink: str
    wash: str
    bar: str


INK = "17212E"
MUTED = "596575"
RULE = "DCE1E7"
NAVY = "1C3553"
WHITE = "FFFFFF"

COLOURS: dict[Tone, Colours] = {
    "good": Colours(ink="17663F", wash="E4F3EA", bar="3E9B6E"),
    "bad": Colours(ink="A81F16", wash="FCE9E7", bar="C9372C"),
    "warn": Colours(ink="845000", wash="FDF1D8", bar="EDB64F"),
    "info": Colours(ink="1D5899", wash="E6EFFA", bar="4C86C6"),
    "plain": Colours(ink=MUTED, wash="F2F4F7", bar="9AA5B3"),
}

SEVERITY_TONES: dict[str, Tone] = {"critical": "bad", "high": "bad", "medium": "warn", "low": "info"}
METHOD_TONES: dict[str, Tone] = {"GET": "info", "POST": "good", "PUT": "warn", "PATCH": "warn", "DELETE": "bad"}
OUTCOMES = {
    "passed": Label("Passed", "good"),
    "failed": Label("Failed", "bad"),
    "not-tested": Label("Not tested", "warn"),
}


def severity_label(severity: str) -> Label:
    return Label(severity.capitalize(), SEVERITY_TONES[severity])


def method_label(method: str) -> Label:
    return Label(method, METHOD_TONES.get(method, "plain"))
