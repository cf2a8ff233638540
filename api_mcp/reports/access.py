"""How a cell of the access matrix reads."""

from api_mcp.model.run import AccessCell
from api_mcp.reports.palette import Label

ALLOWED = Label("Allowed", "good")
DENIED = Label("Denied", "info")
EXPOSED = Label("Exposed", "bad")
LOCKED_OUT = Label("Locked out", "warn")
ERROR = Label("Error", "bad")
NOT_TESTED = Label("Not tested")

LEGEND = {
    ALLOWED: "The caller was served, and nothing says that it should not be.",
    DENIED: "The caller was refused, and nothing says that it should be served.",
    EXPOSED: "The caller was served, but was expected to be refused.",
    LOCKED_OUT: "The caller was refused, but was expected to be served.",
    ERROR: "The server failed, so access could not be judged.",
    NOT_TESTED: "No request settled the question.",
}


def access_label(cell: AccessCell | None) -> Label:
    if cell is None or cell.observed == "not-tested":
        return NOT_TESTED
    if cell.observed == "error":
        return ERROR
    if cell.observed == "allowed":
        return EXPOSED if cell.expected == "denied" else ALLOWED
    return LOCKED_OUT if cell.expected == "allowed" else DENIED


def access_with_status(cell: AccessCell | None) -> Label:
    label = access_label(cell)
    return Label(f"{label.text} {cell.status}", label.tone) if cell and cell.status else label


def expectation(cell: AccessCell) -> str:
    return f"Expected: {cell.expected} ({cell.basis})" if cell.basis else f"Expected: {cell.expected}"


def is_surprising(cell: AccessCell) -> bool:
    return access_label(cell) in (EXPOSED, LOCKED_OUT, ERROR)
