"""The run as JUnit XML, for a CI server: a suite for the run itself, one for findings, and one per caller."""

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from api_mcp.model.run import Finding, Result
from api_mcp.reports import details
from api_mcp.reports.exchanges import exchange_text
from api_mcp.reports.text import one_line, printable
from api_mcp.reports.view import RunView

BODY_LIMIT = 1000


def render(view: RunView) -> bytes:
    root = Element("testsuites", name="api-mcp", time=f"{view.run.seconds:.3f}")
    root.append(_suite("run", [_completion(view)]))
    root.append(_suite("findings", _finding_cases(view)))
    root.extend(_result_suites(view))
    for total in ("tests", "failures", "errors", "skipped"):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    indent(root)
    content: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return content


def _completion(view: RunView) -> Element:
    case = _case("run", "The run did the whole job")
    if problems := view.verdict.problems:
        _mark(case, "error", problems[0], "\n".join(problems))
    return case


def _finding_cases(view: RunView) -> Iterator[Element]:
    failing = {finding.id for finding in view.run.failing_findings}
    for finding in view.findings:
        case = _case(f"findings.{finding.check}", f"{finding.method} {finding.path} [{finding.id}]")
        message = f"{details.standing(finding)}, {finding.severity}: {finding.title}"
        _mark(case, "failure" if finding.id in failing else "skipped", message, _describe(view, finding))
        yield case


def _describe(view: RunView, finding: Finding) -> str:
    facts = [f"{name}: {value}" for name, value in details.finding_facts(finding)]
    others = [f"Also affects: {affected}" for affected in view.also_affected(finding)]
    return "\n".join([*facts, *others, finding.repro])


def _result_suites(view: RunView) -> Iterator[Element]:
    # A finding that does not fail the run must not fail the build through the tests that show it.
    tolerated = _endpoints_of(view.findings) - _endpoints_of(view.run.failing_findings)
    cases: dict[str, list[Element]] = {identity: [] for identity in view.identities}
    for result in view.results:
        cases[result.identity].append(_result_case(view, result, f"{result.method} {result.path}" in tolerated))
    for identity, own_cases in cases.items():
        yield _suite(f"as {identity}", own_cases)


def _endpoints_of(findings: list[Finding]) -> set[str]:
    return {key for finding in findings for key in [f"{finding.method} {finding.path}", *finding.also]}


def _result_case(view: RunView, result: Result, tolerated: bool) -> Element:
    name = f"{result.method} {result.path}: {result.reason} [{result.case_id}]"
    case = _case(f"{result.identity}.{result.category}", name)
    exchange = view.exchange(result.exchange)
    if exchange:
        case.set("time", f"{exchange.duration_ms / 1000:.3f}")
    if result.outcome == "not-tested":
        _mark(case, "skipped", result.detail)
    elif result.outcome == "failed" and tolerated:
        _mark(case, "skipped", f"Failed, but its finding does not fail the run. {result.detail}")
    elif result.outcome == "failed":
        _mark(case, "failure", result.detail, exchange_text(exchange, BODY_LIMIT) if exchange else "")
    return case


def _suite(name: str, cases: Iterable[Element]) -> Element:
    suite = Element("testsuite", name=one_line(name))
    suite.extend(list(cases))
    marks = Counter(mark.tag for case in suite for mark in case)
    totals = {"tests": len(suite), "failures": marks["failure"], "errors": marks["error"], "skipped": marks["skipped"]}
    suite.attrib.update({total: str(count) for total, count in totals.items()})
    return suite


def _case(group: str, name: str) -> Element:
    return Element("testcase", classname=one_line(group), name=one_line(name))


def _mark(case: Element, kind: str, message: str, text: str = "") -> None:
    SubElement(case, kind, message=one_line(message)).text = printable(text)
