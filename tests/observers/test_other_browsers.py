"""The page in Firefox and WebKit, and in a real Jupyter. These need the extra `browsers`."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from puzzles.queens import queens
from tests.observers.test_story import lost_update

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"there is no {names[0]}")


def firefox(webdriver, undo):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox", "firefox-esr")
    options.add_argument("-headless")
    options.set_preference("network.manage-offline-status", False)
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def webkit(webdriver, undo):
    from selenium.webdriver.webkitgtk.service import Service

    driver = program("WebKitWebDriver")
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x900x24"]
    screen = undo.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    undo.callback(screen.terminate)
    service = Service(driver, env={**os.environ, "DISPLAY": f":{screen.stdout.readline().strip()}"})
    return webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)


@pytest.fixture(scope="module", params=[firefox, webkit])
def driver(request):
    webdriver = pytest.importorskip("selenium.webdriver")
    with ExitStack() as undo:
        yield undo.enter_context(request.param(webdriver, undo))


@pytest.mark.parametrize("width", [390, 1280])
def test_in_another_browser(driver, width, tmp_path):
    from selenium.webdriver import ActionChains

    def show(tree):
        """No window of theirs gets as narrow as a phone, so the page goes into a frame."""
        tree.save(tmp_path / "page.html")
        (tmp_path / "frame.html").write_text(
            f'<iframe src="page.html" width="{width}" height="600"></iframe>'
        )
        driver.set_window_size(1380, 850)
        driver.get((tmp_path / "frame.html").as_uri())
        driver.switch_to.frame(0)

    def find(selector):
        return driver.find_element("css selector", selector)

    def is_in_sight():
        return driver.execute_async_script(
            """const done = arguments[0];
            setTimeout(() => {
                const { top, bottom } = document.querySelector("[aria-selected]").getBoundingClientRect();
                done(top >= 0 && bottom <= innerHeight && document.documentElement.scrollWidth <= innerWidth);
            }, 500)"""
        )

    show(lost_update().tree())
    find("[data-kind=solution]").click()
    ActionChains(driver).send_keys("s").perform()
    assert (find("#count").text, find("#ending").get_property("textContent")) == (
        "2 of 4",
        "The end: returned 1",
    )
    assert len(driver.find_elements("css selector", ".race")) == 3 and is_in_sight()

    show(queens(9).tree(10_000))
    find("[data-kind=solution]").click()
    ActionChains(driver).send_keys("ssss").perform()
    find("#unfold").click()
    assert is_in_sight()
    find("[aria-selected] .path").click()
    assert find("#copied").text.endswith(str(queens(9).detailed().take(5)[-1].path))


def notebook_with(*trees):
    cells = [
        {
            "cell_type": "code",
            "id": f"c{n}",
            "source": source,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for n, source in enumerate(trees)
    ]
    kernel = {"name": "python3", "display_name": "Python"}
    return json.dumps(
        {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    )


@pytest.fixture
def jupyter(tmp_path):
    """Start a server in the folder, and return the address of a notebook there."""
    pytest.importorskip("notebook")
    token, folders = secrets.token_hex(), ("RUNTIME", "CONFIG", "DATA")
    options = ["--ip=127.0.0.1", "--no-browser", "--allow-root", f"--IdentityProvider.token={token}"]
    options += [
        "--ServerApp.shutdown_no_activity_timeout=120",
        "--JupyterNotebookApp.expose_app_in_browser=True",
    ]
    environment = {**os.environ, **{f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in folders}}
    environment["PYTHONPATH"] = os.getcwd()
    with subprocess.Popen(
        [sys.executable, "-m", "notebook", *options], cwd=tmp_path, env=environment
    ) as server:
        try:
            while not (
                found := [each for each in tmp_path.glob("RUNTIME/jpserver-*.json") if each.stat().st_size]
            ):
                assert server.poll() is None
                time.sleep(0.2)
            yield f"{json.loads(found[0].read_text())['url']}notebooks/two.ipynb?token={token}"
        finally:
            server.terminate()


def test_two_pages_in_one_notebook(browser, jupyter, tmp_path):
    sources = (
        "from puzzles.queens import queens; queens(4).tree()",
        "from tests.observers.test_story import *; lost_update().tree()",
    )
    (tmp_path / "two.ipynb").write_text(notebook_with(*sources))
    with browser.new_page(viewport={"width": 1280, "height": 1500}) as page:
        page.set_default_timeout(90_000)
        page.goto(jupyter)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        one, other = (page.locator('iframe[title="A search tree"]').nth(n).content_frame for n in (0, 1))
        for frame in (one, other):
            frame.locator("[data-kind=solution]").click()
        page.keyboard.press("s")
        assert [frame.locator("#count").inner_text() for frame in (one, other)] == [
            "1 of 2",
            "2 of 4",
        ]
        assert (one.locator(".race").count(), other.locator(".race").count()) == (0, 3)
