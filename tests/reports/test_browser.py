"""The HTML reports, used in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from api_mcp.reports.write import write_discovery, write_test_report
from detectors.model import Inventory
from tests.support.runs import large_run, make_exchange, make_run, varied_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that must log no error and load nothing but the report."""
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    errors, loaded = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: loaded.append(request.url))
    yield page
    assert (errors, loaded) == ([], [page.url])
    page.close()


@pytest.fixture
def show(page, tmp_path):
    return lambda run: page.goto(write_test_report(run, tmp_path, ["html"])[0].as_uri())


def test_findings_can_be_filtered_opened_and_copied(page, show):
    show(varied_run())
    findings = page.locator(".finding:visible")
    page.get_by_label("Severity").select_option("High")
    expect(findings).to_have_count(2)
    page.get_by_label("Search findings").fill("REVENUE customer")
    expect(findings).to_have_count(1)
    findings.locator("summary").click()
    findings.get_by_role("button", name="Copy").click()
    expect(findings.get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "curl -i 'http://127.0.0.1:8000/reports/revenue'"


def test_a_matrix_cell_opens_its_exchange_by_keyboard_alone(page, show):
    show(varied_run())
    for key in ["Tab", "Tab", "ArrowRight", "/"]:
        page.keyboard.press(key)
    page.keyboard.type("/admin/users")
    expect(page.locator("#matrix tbody tr")).to_have_count(1)
    for _ in range(6 + 5):  # the drop-downs, then the cells
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("As anonymous, in 12 ms. Expected: denied (the guard)")
    expect(dialog).to_contain_text("GET http://127.0.0.1:8000/admin/users")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Exposed 200")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_switched(page, show):
    page.emulate_media(color_scheme="dark")
    show(make_run())
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 21, 28)")
    page.get_by_role("button", name="Light / dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_markup_in_a_response_shows_as_text(page, show):
    body = "<!--<script></script><img src=x onerror=alert(1)>"
    show(make_run(exchanges=[make_exchange(response_body=body)]))
    page.get_by_role("tab", name="Tests").click()
    page.get_by_role("button", name="200").click()
    expect(page.get_by_role("dialog")).to_contain_text(body)
    expect(page.locator("img")).to_have_count(0)


def test_twenty_thousand_results_are_drawn_a_page_at_a_time(page, show):
    show(large_run(1000))
    page.get_by_role("tab", name="Tests").click()
    results = page.locator("#results")
    results.get_by_role("button", name="Next").click()
    expect(results.get_by_role("status")).to_have_text("101 to 200 of 20,000")
    expect(results.locator("tbody tr")).to_have_count(100)
    results.get_by_label("Role").select_option("clerk")
    results.get_by_role("searchbox").fill("resources-999/")
    expect(results.get_by_role("status")).to_have_text("1 to 5 of 5")


def test_the_report_fits_a_phone(page, show):
    page.set_viewport_size({"width": 380, "height": 700})
    show(varied_run())
    page.locator("summary").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_discovery_report_can_be_searched(page, tmp_path):
    _, report = write_discovery(Inventory(endpoints=varied_run().endpoints), "shop", tmp_path)
    page.goto(report.as_uri())
    page.get_by_role("searchbox").fill("delete orders")
    expect(page.locator("tbody tr:visible")).to_have_count(1)
