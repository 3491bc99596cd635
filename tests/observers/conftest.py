import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=program, args=QUIET))
        started.close()
