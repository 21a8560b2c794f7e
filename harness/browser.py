"""A headless Chromium that makes no requests of its own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

CHROMIUM_PATH = shutil.which("chromium")
DRAWN_MAP_SELECTOR = "#map[aria-busy=false]"
_DISABLED_FEATURES = ("quic", "gpu", "background-networking", "component-update", "sync")


@contextmanager
def launch_browser() -> Iterator[Browser]:
    arguments = [f"--disable-{feature}" for feature in _DISABLED_FEATURES]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=arguments)
