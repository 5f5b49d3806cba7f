"""The report in the system's Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import holdback
from tests.report.page.runs import copy_example, orders

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the report's browser tests need `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def visit(browser, folder):
    """Opens a page. The test fails if the page asks for anything but itself, or logs anything."""
    page, requests, messages = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    address = (folder / "report.html").as_uri()

    def open_report(pipeline=None):
        if pipeline:
            holdback.run(pipeline, report="report.html")
        page.goto(address)
        return page

    yield open_report
    page.close()
    assert (requests, messages) == ([address], [])


def test_buttons_and_arrow_keys_step_through_the_loop(visit):
    copy_example("loop", ".")
    page = visit("cascade.yaml")
    step, running = page.locator(".moment:visible"), page.locator("#loop .running .name")
    expect(step).to_contain_text("Forward")
    expect(page.get_by_role("button", name="Back")).to_be_disabled()
    expect(running).to_have_text(["claims", "by_dept"])

    page.get_by_role("button", name="Next").click()
    expect(step).to_contain_text("Detect")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    expect(step).to_contain_text("Pass 2: recompute")
    expect(step.locator(".changed")).to_contain_text("2230.00 → 730.00")
    expect(running).to_have_text(["by_dept"])
    expect(page.locator("#loop .edge.parked")).to_have_count(4)

    page.keyboard.press("ArrowLeft")
    expect(step).to_contain_text("Pass 1: expand")
    page.get_by_role("button", name="End: flush").click()
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_search_finds_groups_beyond_those_first_shown(visit):
    Path("orders.csv").write_text("id,qty\n" + "".join(f"K{n},bad{n}\n" for n in range(25)))
    page = visit(orders())
    groups, search = page.locator(".group:visible"), page.get_by_role("searchbox")
    expect(groups).to_have_count(10)
    search.fill("BAD24")
    expect(groups.locator("h3")).to_contain_text(["K24"])
    expect(page.locator("#found")).to_have_text("1 of 25 groups")
    search.fill("nowhere")
    expect(groups).to_have_count(0)
    search.fill("")
    page.get_by_role("button", name="Show more").click()
    expect(groups).to_have_count(25)


def test_markup_in_a_cell_or_a_column_name_is_shown_as_text(visit):
    markup = "</td></script><img src=x.png onerror=console.log(1)><script>console.log(2)</script>"
    column = "'><b id=made>"
    Path("orders.csv").write_text(f"id,qty,{column}\n{markup[:70]},{markup},`{markup}`\n")
    page = visit(orders(columns=("id", "qty", column)))
    expect(page.locator(".group td mark")).to_have_text(markup)
    expect(page.locator(".group h3")).to_contain_text(markup[:70])
    expect(page.locator("main img, main script, #made")).to_have_count(0)


def test_on_a_phone_nothing_lies_beyond_the_edge_and_in_print_every_step_shows(visit):
    copy_example("tour", ".")
    page = visit("pipeline.yaml")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all((box := mark.bounding_box())["x"] + box["width"] < 360 for mark in page.locator("td mark").all())
    page.emulate_media(media="print")
    expect(page.locator(".moment:visible")).to_have_count(11)


def test_the_replay_works_inside_a_notebook(visit):
    copy_example("tour", ".")
    Path("report.html").write_text("<meta charset=utf-8>" + holdback.run("pipeline.yaml")._repr_html_())
    frame = visit().frame_locator("iframe")
    frame.get_by_role("link", name="The loop").click()
    frame.get_by_role("button", name="Next").click()
    expect(frame.locator(".moment:visible")).to_contain_text("Detect")
