"""Drives a report in Chromium: browser.py SCENARIO CHROMIUM PAGE. browser.rs makes the pages."""

import sys
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright


def small(page):
    names = page.locator("#kernels tbody tr:visible td:first-child")
    expect(names).to_have_text(["beta", "alpha", "gamma"])
    page.click("#kernels th button:text-is('Kernel')")
    expect(names).to_have_text(["alpha", "beta", "gamma"])
    page.click("#kernels th button:text-is('Kernel')")
    expect(names).to_have_text(["gamma", "beta", "alpha"])
    expect(page.locator("#mix .track")).to_have_count(3)
    expect(page.locator("#intensity .dot")).to_have_count(2)

    page.fill("#kernels input", "ALP")
    names.click()
    expect(page.locator("h2")).to_have_text("alpha")
    expect(page.locator("#source .row.chosen .count")).to_have_text("160")
    expect(page.locator("#graph .loop")).to_have_count(1)
    expect(page.locator("#graph")).to_contain_text("loop, mean trips 3")
    expect(page.locator("#graph .edge.back")).to_have_text("b3 → b2: 120")

    page.click("#source .row:has-text('text of line 5')")
    expect(page.locator("#ir .row.chosen .text")).to_have_text(["b3:", "ld", "fma"])
    expect(page.locator("#graph .node.chosen title")).to_have_text("b3: 120 visits")
    page.click("#graph .node.idle")
    expect(page.locator("#source .row.chosen")).to_have_text("never8text of line 8")
    page.go_back()
    expect(page.locator("h2")).to_have_text("beta")

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.click("#theme")
    assert brightness() > 200


def awkward(page):
    for place in ["h2", "header", "#source .window", "#ir .window", "#skipped"]:
        expect(page.locator(place)).to_contain_text("=cmd(),\"'</script><b>")
    expect(page.locator("script")).to_have_count(2)
    expect(page.locator("#kernel b, #kernels b, #skipped b, header b")).to_have_count(0)


def large(page):
    expect(page.locator("#kernels tbody tr")).to_have_count(500)
    expect(page.locator("h2")).to_have_text("giant")
    for pane in ["#graph", "#ir"]:
        page.locator(f"{pane} .viewport").evaluate("view => view.scrollTop = view.scrollHeight")
        expect(page.locator(pane)).to_contain_text("b4999")
        assert page.locator(f"{pane} *").count() < 1000


scenario, chromium, path = sys.argv[1:]
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_page(viewport={"width": 1500, "height": 1000}, offline=True)
    expect.set_options(timeout=30_000)
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    start = time.perf_counter()
    page.goto(Path(path).as_uri())
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    seconds = time.perf_counter() - start
    print(f"{scenario}: {Path(path).stat().st_size / 1e6:.1f} MB, drawn in {seconds:.2f} s")
    assert not faults, faults
    {"small": small, "awkward": awkward, "large": large}[scenario](page)
    assert not faults, faults
    assert requests == [Path(path).as_uri()], requests
