"""Prints what Perfetto's trace processor answers: perfetto.py CHROMIUM VIEWER_FOLDER TRACE QUERY."""

import sys
from pathlib import Path
from urllib.parse import urlparse

from playwright.sync_api import sync_playwright

chromium, viewer, trace, query = sys.argv[1:]


def serve(route):
    address = urlparse(route.request.url)
    file = Path(trace) if address.path == "/trace.json" else Path(viewer + address.path)
    if address.netloc == "localhost" and file.is_file():
        route.fulfill(path=file)
    else:
        route.abort()


with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True, service_workers="block")
    page.route("**/*", serve)
    page.goto("http://localhost/index.html#!/?url=http://localhost/trace.json")
    page.wait_for_function("() => window.app?.trace", timeout=240_000)
    print(page.evaluate("async sql => (await app.trace.engine.query(sql)).firstRow({answer: 'str'}).answer", query))
