"""Drives a page in Chromium: drive.py CHROMIUM PAGE MODULE.SCENARIO [ARGUMENT...].

A scenario fails if the page logs anything, throws, or asks for another file.
"""

import importlib
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from steps import settle

chromium, path, scenario, *arguments = sys.argv[1:]
module, function = scenario.split(".")
address = Path(path).as_uri()
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True).new_page()
    expect.set_options(timeout=30_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url))
    try:
        page.goto(address)
        settle(page)
        getattr(importlib.import_module(module), function)(page, *arguments)
    finally:
        assert not faults, faults
