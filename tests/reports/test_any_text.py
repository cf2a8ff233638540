"""Text from source and responses stays text, and no text keeps a report from opening."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from api_mcp.model.run import AccessCell, AccessRow, Coverage, Evidence, Leftover, Unreached
from api_mcp.reports import markup
from api_mcp.reports.text import CUT_MARK, Code, excerpt
from api_mcp.reports.write import write_discovery, write_qa_report, write_test_report
from detectors.model import Guard, Inventory, ThirdPartyCall, Unread
from tests.reports.readers import Page, cells, html_page, markdown_page, text_of
from tests.support.runs import make_endpoint, make_exchange, make_finding, make_login, make_result, make_run

FORMATS = ["pdf", "xlsx", "html", "md", "junit", "sarif"]
MARKUP = "</script><b><img src=x onerror=alert(1)> [link](https://example.test) ![i](x) **bold** `a` | <!-- ```"
SNIPPETS = [
    MARKUP,
    "=1+1",
    "#N/A",
    "\x00",
    "\x1b",
    "\ud83d",
    "\uffff",
    "\r",
    "\n",
    "\u202e",
    "مرحبا",
    "日本",
    "😀",
    " ",
]
ANY_TEXT = st.lists(st.sampled_from(SNIPPETS) | st.text(st.characters(), max_size=8), max_size=8).map("".join)


def run_full_of(text):
    """A run with the text in every field that a project or a server can fill."""

    def filled(*fields):
        return dict.fromkeys(fields, text)

    where = filled("method", "path")
    finding = make_finding(
        **where,
        **filled("id", "file", "guard_file", "title", "classification", "expected", "observed", "fix", "repro"),
        roles=[text],
        also=[text],
        particulars={text: text},
        evidence=[Evidence(label=text, exchange=1)],
    )
    exchange = make_exchange(
        **filled("identity", "method", "url", "request_body", "response_body", "error"),
        request_headers={text: text},
        response_headers={text: text},
    )
    return make_run(
        **filled("id", "project", "base_url"),
        endpoints=[make_endpoint(**where, **filled("file", "app", "summary"), guard=Guard(roles=[text]))],
        logins=[make_login(text, detail=text)],
        findings=[finding],
        fixed=[finding],
        matrix=[AccessRow(**where, cells={text: AccessCell(basis=text, exchange=1)})],
        results=[
            make_result(**where, **filled("case_id", "identity", "reason", "detail"), outcome=outcome)
            for outcome in ("failed", "not-tested")
        ],
        exchanges=[exchange],
        coverage=Coverage(endpoints=1, unreached=[Unreached(**where, **filled("reason", "remedy", "file"))]),
        unread=[Unread(**filled("file", "reason"))],
        leftovers=[Leftover(**filled("url", "reason"))],
        problems=[text] * 4,
        notes=[text],
    )


def write_everything(text, folder):
    run = run_full_of(text)
    call = ThirdPartyCall(method=text, url=text, file=text, line=1)
    inventory = Inventory(endpoints=run.endpoints, unread=run.unread, third_party=[call])
    return [*write_qa_report(run, folder, FORMATS), *write_discovery(inventory, text, folder)]


@pytest.fixture(scope="module")
def new_folder(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("reports")


@settings(derandomize=True, deadline=None, max_examples=8)
@given(ANY_TEXT)
@example("😀" * 17_000)
@example("a\n" * 3000)
def test_every_report_opens_for_any_text(new_folder, text):
    for path in write_everything(text, new_folder()):
        assert text_of(path)
        if path.suffix == ".xlsx":
            assert {cell.data_type for cell in cells(path)} <= {"s", "n"}
            assert all(len(str(cell.value).encode("utf-16-le")) <= 2 * 32_767 for cell in cells(path))


def test_markup_adds_no_element(new_folder):
    harmless = {path.name: path for path in write_everything("word", new_folder())}
    readers = {".html": html_page, ".md": markdown_page}
    for path in write_everything(MARKUP, new_folder()):
        if read := readers.get(path.suffix):
            tags, usual = ([tag for tag in read(file).tags if tag != "code"] for file in (path, harmless[path.name]))
            assert tags == usual, path.name
            assert MARKUP in text_of(path)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("\\`*_[]()<>!|~&#;:=+-.1a \n", min_size=1).filter(str.strip))
def test_markdown_shows_text_as_it_is(text):
    table = markup.table(["h"], [[text], [Code(text)]])
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(f"{markup.bullets([text])}\n\n{table}"))
    shown = " ".join(text.split())
    assert [piece for piece in page.texts if piece.strip()] == [shown, "h", shown, shown]


def test_awkward_characters_in_a_response(tmp_path):
    body = "\x00\x1b\ud83d</script><b>Привет こんにちは " + "x" * 40_000
    evidence = [Evidence(label="the crash", exchange=1), Evidence(label="control", exchange=2)]
    run = make_run(
        findings=[make_finding(evidence=evidence)],
        results=[make_result(outcome="failed"), make_result(exchange=2)],
        exchanges=[make_exchange(status=500, response_body=body), make_exchange(id=2, response_body="=1+1")],
    )
    for path in write_test_report(run, tmp_path, ["pdf", "xlsx", "html", "md", "junit"]):
        for phrase in ["\\x00\\x1b\\ud83d", "<b>Привет", "こんにちは", "[cut]"]:
            assert phrase in text_of(path), path.name
    [formula] = [cell for cell in cells(tmp_path / "test-report.xlsx") if cell.value == "=1+1"]
    assert (formula.data_type, formula.quotePrefix) == ("s", True)


@pytest.mark.parametrize(
    ("text", "shown"),
    [("abcd", "abcd"), ("abcde", "abcd" + CUT_MARK), ("a\r\nb", "a\nb"), ("a\x1b", "a\\x1" + CUT_MARK)],
)
def test_an_excerpt_is_marked_only_when_cut(text, shown):
    assert excerpt(text, 4) == shown


def test_a_body_that_the_runner_cut_is_marked(tmp_path):
    run = make_run(findings=[make_finding()], exchanges=[make_exchange(response_body="start", response_cut=True)])
    for path in write_test_report(run, tmp_path, []):
        assert f"start{CUT_MARK}" in text_of(path), path.name
