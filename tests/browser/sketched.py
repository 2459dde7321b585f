"""Scenarios on the hand-written profiles of host/report/tests/report/browser.rs."""

import html
import json
import re
import time
from pathlib import Path

from playwright.sync_api import expect
from steps import address, assert_fits, chosen_source, column, settle, sort, tab, visit

MARKUP = "=cmd(),\"'</script><b>"


def addresses(page):
    page.click("#kernels td a:has-text('alpha')")
    page.click("#source .row:has-text('text of line 8')")
    tab(page, "Flow graph")
    copied = page.url
    assert address(page) == {"view": "kernel", "kernel": "alpha", "file": "k.cl", "line": "8", "pane": "graph"}

    tab(page, "Overview")
    sort(page, "#kernels", "Kernel")
    page.reload()
    expect(column(page, "#kernels", "Kernel")).to_have_text(["alpha", "beta", "gamma"])

    page.goto(copied)
    page.reload()
    expect(page.locator("h2")).to_have_text("alpha")
    expect(chosen_source(page)).to_have_text("text of line 8")
    expect(chosen_source(page)).to_be_in_viewport()
    expect(page.locator("#ir .node.chosen")).to_contain_text("b5")

    visit(page, view="kernel", kernel="delta")
    expect(page.locator("#lost")).to_be_visible()
    page.go_back()
    expect(page.locator("h2")).to_have_text("alpha")


def panes(page):
    visit(page, view="kernel", kernel="alpha")
    page.click("#source .row:has-text('text of line 5')")
    expect(page.locator("#ir .row.chosen .text")).to_have_text(["b3:", "ld", "fma"])
    tab(page, "Flow graph")
    expect(page.locator("#ir .loop")).to_have_count(1)
    expect(page.locator("#ir")).to_contain_text("loop, mean trips 3")
    expect(page.locator("#ir .edge.back")).to_have_text("b3 → b2: 120")
    expect(page.locator("#ir .node.chosen title")).to_have_text("b3: 120 visits")
    page.click("#ir .node.idle")
    expect(chosen_source(page)).to_have_text("text of line 8")


def never_ran(page):
    tab(page, "Never ran")
    expect(column(page, "#never", "Line")).to_contain_text(["k.cl:8"])
    page.click("#never td a:has-text('k.cl:8')")
    expect(chosen_source(page)).to_have_text("text of line 8")
    expect(page.locator("#source .row.chosen .bad")).to_have_text("never")


def sorting(page):
    """The branch on line n sends n in 200 to its first target."""
    visit(page, view="kernel", kernel="forks", table="branches")
    lines, scroller = column(page, "#spots", "Line"), page.locator("#spots .scroll")
    expect(lines).to_have_count(100)
    expect(page.locator("#spots .status")).to_contain_text("The first 100 of 150 rows")
    page.click("#spots button:text-is('Show all')")
    rising = [f"k.cl:{line}" for line in range(1, 151)]
    for title, expected in [("Line", rising), ("Line", rising[::-1]), ("Split", rising[::-1]), ("Split", rising)]:
        scroller.evaluate("view => view.scrollTop = 900")
        sort(page, "#spots", title)
        expect(lines).to_have_text(expected)
        assert scroller.evaluate("view => view.scrollTop") == 0


def line_numbers(page):
    for width in [1280, 900, 400]:
        page.set_viewport_size({"width": width, "height": 800})
        visit(page, view="kernel", kernel="alpha")
        assert_fits(page)
        numbers = page.locator("#spots .place > :last-child, #source .gutter > :last-child .dim")
        assert numbers.count() > 20
        cut = numbers.evaluate_all("""all => all.filter(one => {
            const [own, cell] = [one, one.closest("td, .viewport")].map(node => node.getBoundingClientRect());
            return own.left < cell.left || own.right > cell.right || one.scrollWidth > Math.ceil(own.width);
        }).map(one => one.textContent)""")
        assert not cut, (width, cut)


def inlining(page):
    visit(page, view="kernel", kernel="k")
    row = page.locator("#spots tr:has-text('k.cl:10') td")
    expect(row).to_have_text(["k.cl:10", re.compile("10.*20%"), re.compile("40.*80%"), "10"])
    expect(page.locator("#source .titles small")).to_have_text(["Runs", "Own", "With inlined", "Line"])
    page.click("#spots summary")
    expect(page.locator("#spots dd:has-text('were inlined at the line')")).to_be_visible()
    expect(page.locator("#source")).to_contain_text("10 instructions (20%) have no line")
    expect(page.locator("#source")).to_contain_text("The text of k.cl was not found")


def rounding(page, script, cases):
    page.add_script_tag(path=script)
    calls = ", ".join(f"{function}({value})" for function, value, _ in json.loads(cases))
    wrong = [(case, text) for case, text in zip(json.loads(cases), page.evaluate(f"[{calls}]")) if text != case[2]]
    assert not wrong, wrong
    expect(page.locator("footer")).to_contain_text("sums over all work-items")


def skipped(page):
    names = column(page, "#kernels", "Kernel")
    sort(page, "#kernels", "Launches")
    expect(names.first).to_have_text("closed")
    told = names.all_text_contents()
    assert len(set(told)) == 3, told
    page.fill("#kernels input", "clos")
    names.click()
    expect(page.locator("#skipped")).to_contain_text("it has no PTX")
    seen = set()
    for name in set(told) - {"closed"}:
        visit(page, view="kernel", kernel=name)
        seen.add(page.locator("#facts dd").nth(1).text_content())
    assert len(seen) == 2, seen


def keyboard(page):
    def reach(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") == text:
                return
        raise AssertionError(f"Tab never comes to {text}")

    reach("alpha")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("alpha")
    reach("Source")
    expect(chosen_source(page)).to_have_text("text of line 4")
    page.keyboard.press("ArrowDown")
    expect(chosen_source(page)).to_have_text("text of line 5")
    reach("Branches")
    page.keyboard.press("Enter")
    reach("k.cl:3")
    page.keyboard.press("Enter")
    expect(chosen_source(page)).to_have_text("text of line 3")
    expect(chosen_source(page)).to_be_in_viewport()


def selecting(page):
    for fields, cell in [({}, "#kernels td .mono:text-is('alpha')"), ({"view": "kernel", "kernel": "alpha"}, "#source .text:text-is('text of line 7')")]:
        visit(page, **fields)
        box = page.locator(cell).bounding_box()
        page.mouse.move(box["x"] + 0.5, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] + min(box["width"] - 1, 200), box["y"] + box["height"] / 2, steps=4)
        page.mouse.up()
        settle(page)
        assert page.evaluate("getSelection().toString()").strip() == page.locator(cell).text_content()
        assert address(page) == fields


def filtering(page):
    page.fill("#kernels input", "zeta")
    expect(page.locator("#kernels .status")).to_have_text("None of the 3 rows matches.")
    page.fill("#kernels input", "a")
    page.keyboard.press("Enter")
    assert address(page) == {"filter": "a"}
    page.fill("#kernels input", "ALP")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("alpha")


def theme(page):
    def brightness():
        settle(page)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.click("#theme")
    assert brightness() > 200
    page.reload()
    assert brightness() > 200


def in_a_notebook(page):
    inner = html.escape(Path(page.url.removeprefix("file://")).read_text())
    page.set_content(f'<iframe sandbox="allow-scripts" width="1200" height="700" srcdoc="{inner}"></iframe>')
    frame = page.frame_locator("iframe")
    frame.locator("#theme").click()
    frame.locator("#kernels td a:has-text('alpha')").click()
    frame.locator("#source .row:has-text('text of line 8')").click()
    expect(chosen_source(frame)).to_have_text("text of line 8")


def awkward(page):
    def assert_text(*places):
        for place in places:
            expect(page.locator(place)).to_contain_text(MARKUP)
        expect(page.locator("b:has-text('end_of_record')")).to_have_count(0)

    assert_text("header", "#kernels", "#notes")
    page.click("#kernels td a")
    assert_text("h2", "#source .window", "#ir .listing .window", "#skipped")
    for title, place in [("Timeline", "#timeline"), ("Never ran", "#never")]:
        tab(page, title)
        assert_text(place)


def awkward_diff(page):
    expect(page.locator("header")).to_contain_text(MARKUP)
    page.click("#kernels td a")
    expect(page.locator("h2")).to_contain_text(MARKUP)
    expect(page.locator("b:has-text('end_of_record')")).to_have_count(0)


def large(page):
    start = time.perf_counter()
    page.reload()
    settle(page)
    size = Path(page.url.removeprefix("file://")).stat().st_size
    print(f"{size / 1e6:.1f} MB, drawn in {time.perf_counter() - start:.2f} s")
    expect(page.locator("#kernels .status")).to_contain_text("The first 100 of 2,000 rows")
    page.click("#kernels td a:has-text('giant')")
    for title in ["Flow graph", "PTX"]:
        tab(page, title)
        pane = page.locator("#ir .viewport:visible")
        pane.evaluate("view => view.scrollTop = view.scrollHeight")
        expect(pane).to_contain_text("b4999")
        assert pane.locator("*").count() < 1000
