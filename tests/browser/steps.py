"""What several scenarios do."""

from itertools import combinations
from urllib.parse import parse_qsl, urlencode


def settle(page):
    """Waits until the page shows what its address names."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    page.wait_for_selector("main:not([aria-busy])")


def visit(page, **fields):
    page.evaluate("hash => { location.hash = hash }", urlencode(fields))
    settle(page)


def tab(page, title):
    page.click(f".tabs a:text-is('{title}')")
    settle(page)


def sort(page, table, title):
    page.click(f"{table} th button:text-is('{title}')")


def address(page):
    return dict(parse_qsl(page.evaluate("location.hash.slice(1)")))


def column(page, table, title):
    at = page.locator(f"{table} th").all_text_contents().index(title) + 1
    return page.locator(f"{table} tbody td:nth-child({at})")


def chosen_source(page):
    return page.locator("#source .row.chosen .text")


def assert_apart(locator):
    boxes = [one.bounding_box() for one in locator.all()]
    assert len(boxes) > 1
    for a, b in combinations(boxes, 2):
        sides = [("x", "width"), ("y", "height")]
        assert any(a[at] + a[size] <= b[at] + 1 or b[at] + b[size] <= a[at] + 1 for at, size in sides), (a, b)


def assert_explained(page):
    """Every column, total and fact in the page has its words."""
    titled = page.locator("th button, .titles small, #totals > *, #facts .content dt:not(:empty)")
    silent = titled.evaluate_all("all => all.filter(one => !one.title).map(one => one.textContent)")
    assert not silent, silent


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address(page)
