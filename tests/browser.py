"""Opens a page in headless Chromium, at a desktop's width and at a phone's."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

CHECKS = """() => ({
    "scrolls sideways": document.documentElement.scrollWidth > innerWidth,
    "has a broken image": [...document.images].some(image => !image.naturalWidth),
    "has a script": document.scripts.length > 0,
    "has no heading": !document.querySelector("h1")?.innerText,
    "has another look": !getComputedStyle(document.body).fontFamily.startsWith("system-ui"),
})"""


def faults(*paths):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    found, own = [], {path.as_uri() for path in paths}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("console", lambda message: found.append(message.text))
        page.on("pageerror", lambda error: found.append(error.message))
        page.on("request", lambda request: request.url in own or found.append(request.url))
        for path in paths:
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
            for width in (1280, 360):
                page.set_viewport_size({"width": width, "height": 800})
                found += [
                    f"{path.name} {name} at {width}" for name, bad in page.evaluate(CHECKS).items() if bad
                ]
    return found
