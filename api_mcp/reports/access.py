"""How a cell of the access matrix reads."""

from collections.abc import Iterable

from api_mcp.model.run import AccessCell, AccessRow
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


def row_labels(row: AccessRow, identities: Iterable[str]) -> list[Label]:
    return [access_with_status(row.cells.get(identity)) for identity in identities]


def expectation(cell: AccessCell) -> str:
    return f"Expected: {cell.expected} ({cell.basis})" if cell.basis else f"Expected: {cell.expected}"


def is_surprising(cell: AccessCell) -> bool:
    return access_label(cell) in (EXPOSED, LOCKED_OUT, ERROR)


def row_rank(row: AccessRow) -> int:
    """0 for a row with a surprise, 1 for one that went as expected, 2 for one where nothing was tested."""
    cells = row.cells.values()
    if any(map(is_surprising, cells)):
        return 0
    return 2 if all(access_label(cell) == NOT_TESTED for cell in cells) else 1
