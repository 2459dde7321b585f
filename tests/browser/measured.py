"""Scenarios on the real profiles of tests/e2e/page.rs."""

import re

from playwright.sync_api import expect
from steps import (
    address,
    assert_apart,
    assert_explained,
    assert_fits,
    chosen_source,
    column,
    settle,
    tab,
    visit,
)

VIEWS = ["Overview", "Findings", "Roofline", "Callers", "Timeline", "Never ran"]
LINE_7 = "sum += in[at - 1] + in[at + 1];"


def first_screen(page):
    expect(page.locator("#totals > :has-text('Launches') b")).to_have_text("11")
    expect(page.locator("#kernels h3")).to_have_text("Where the time went")
    expect(column(page, "#kernels", "Kernel")).to_have_text(["smooth", "threshold"])
    expect(page.locator("#findings a").first).to_be_in_viewport()
    for view in VIEWS[:2]:
        tab(page, view)
        page.locator("#findings a").first.click()
        expect(chosen_source(page)).to_have_text(LINE_7)
        expect(chosen_source(page)).to_be_in_viewport()


def memory(page):
    visit(page, view="kernel", kernel="smooth", table="memory")
    # Each of a warp's 32 lanes has a sector to itself, where four would hold all their floats.
    expect(page.locator("#source .row:has-text('out[at] = sum') .bad")).to_have_text("~32/~4")
    page.click("#spots td a:has-text('smooth.cl:11')")
    expect(chosen_source(page)).to_have_text("out[at] = sum;")


def roofline(page):
    tab(page, "Roofline")
    expect(page.locator("#roofline .roof").first).to_be_visible()
    for width in [1280, 400]:
        page.set_viewport_size({"width": width, "height": 800})
        settle(page)
        assert_apart(page.locator("#roofline svg text"))
    page.click("#roofline .dot")
    expect(page.locator("h2")).to_have_text("smooth")


def flame_graph(page):
    tab(page, "Callers")
    tab(page, "launches")
    widths = [page.locator(f"#flame .frame[title^='{name}']").bounding_box()["width"] for name in ["denoise", "detect"]]
    assert round(widths[0] / widths[1]) == 10, widths
    page.click("#flame .frame[title^='detect']")
    expect(page.locator("#flame .frame")).to_have_text(["all launches11", "detect1", "threshold1"])
    tab(page, "By stack")
    expect(page.locator("#flame .frame[title^='<module> (spots.py:']")).to_have_count(2)
    page.click("#flame .kernel[title^='smooth']")
    expect(page.locator("h2")).to_have_text("smooth")


def timeline(page):
    tab(page, "Timeline")
    names = column(page, "#timeline", "What")
    expect(names).to_have_count(13)
    assert sorted(names.all_text_contents()) == ["denoise", "detect", *["smooth"] * 10, "threshold"]
    box = page.locator("#timeline .axis").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.55, box["y"] + 5)
    page.mouse.up()
    settle(page)
    assert abs(int(address(page)["to"]) / int(address(page)["from"]) - 1.1) < 0.01
    assert names.count() < 13
    page.click("#timeline .tools a:text-is('All')")
    expect(names).to_have_count(13)


def explained_and_fitting(page):
    for width in [1280, 400]:
        page.set_viewport_size({"width": width, "height": 800})
        for title in VIEWS:
            tab(page, title)
            assert_explained(page)
            assert_fits(page)
        visit(page, view="kernel", kernel="smooth")
        for title in page.locator("#spots .tabs a").all_text_contents():
            tab(page, title)
            assert_explained(page)
            assert_fits(page)


def time_only(page):
    expect(page.locator("#totals > :has-text('Launches') b")).to_have_text("11")
    page.click("#kernels td a:has-text('smooth')")
    expect(column(page, "#spots", "Launches")).to_have_text(["10"])


def region(page):
    page.click("#regions td a")
    expect(chosen_source(page)).to_contain_text("#pragma acc")
    for title in ["To the device", "To the host"]:
        expect(column(page, "#regions", title)).to_have_text(["4.00 KiB"])
    assert_explained(page)
    page.click("#kernels td a")
    expect(page.locator("#source")).to_contain_text("a[i] += i;")
    expect(column(page, "#regions", "To the host")).to_have_text(["4.00 KiB"])


def shader(page):
    page.click("#kernels td a")
    expect(page.locator("main .heading").first).to_contain_text("compute shader")
    expect(page.locator("#source")).to_contain_text("values[own] += trip + 1;")


def comparison(page):
    expect(page.locator("#verdict")).to_contain_text("Passed")
    expect(column(page, "#kernels", "Relative")).to_have_text([re.compile("^-8"), "same"])
    assert_explained(page)
    page.click("#kernels td a:has-text('smooth')")
    # From 32 sectors a request to 4.
    expect(page.locator("#lines tr:has-text('out[at] = sum') .good").last).to_have_text("-87.5%")
    assert_explained(page)
    page.reload()
    expect(page.locator("h2")).to_have_text("smooth")
