"""The tree page, driven in Chromium at two widths and in a notebook's frame."""

import ast
import shutil
from itertools import count

import pytest
from playwright.sync_api import sync_playwright

from nondet import choice, nondet, note, require
from puzzles.queens import queens
from tests.observers.test_observers import sample

HARD = "4.....8.5.3..........7......2.....6.....8.4......1.......6.3.7.5..2.....1.4......"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=program, args=QUIET))
        started.close()


@pytest.fixture(params=["1280", "390", "notebook"])
def show(browser, request, tmp_path):
    """Open a tree or a saved page, and return its frame. It must raise no error, and ask for nothing."""
    page = browser.new_page(viewport={"width": 390 if request.param == "390" else 1280, "height": 700})
    page.set_default_timeout(20_000)
    mishaps = []
    page.on("pageerror", mishaps.append)
    page.on("request", lambda asked: asked.url.startswith(("file:", "data:")) or mishaps.append(asked.url))

    def opened(tree):
        file = tmp_path / "page.html"
        if not hasattr(tree, "save"):
            file = tree
        elif request.param == "notebook":
            file.write_text(f"<meta charset=utf-8><p id=host>A notebook</p>{tree._repr_html_()}", "utf-8")
        else:
            tree.save(file)
        page.goto(file.as_uri())
        return page.frames[-1]

    yield opened
    page.close()
    assert mishaps == []


def shown(frame):
    return frame.locator(".row:not([hidden])")


def focused(frame):
    return frame.locator(".row:focus-within")


def fits(frame):
    return frame.evaluate("document.documentElement.scrollWidth <= innerWidth")


def is_in_sight(row):
    return row.evaluate(
        """async row => {
            for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
            const { top, bottom } = row.getBoundingClientRect();
            return top >= byId("bar").getBoundingClientRect().bottom - 1 && bottom <= innerHeight + 1;
        }"""
    )


def copied(frame, row):
    row.locator(".path").click()
    return ast.literal_eval(frame.inner_text("#copied").removeprefix("Copied "))


def test_markup_stays_text_and_rows_fold(show):
    frame = show(nondet(sample)().fair().tree(4))
    assert (frame.locator("b, i").count(), shown(frame).count()) == (0, 7)
    frame.click("#fold")
    assert shown(frame).count() == 4
    frame.click("#unfold")
    assert copied(frame, frame.locator(".solution").last) == (0, 1)
    frame.check("#only")
    assert shown(frame).count() == 4


def test_steps_are_named(show, command, tmp_path):
    command("sudoku", "-", "--tree", tmp_path / "hard.html", stdin=HARD)
    steps = show(tmp_path / "hard.html").locator(".row:not(.cut) .value").all_text_contents()[1:]
    assert steps and all(step.startswith("row ") and ", column " in step for step in steps)
    command("sudoku", "--tree", tmp_path / "easy.html")
    assert "propagation of its rules, solved it" in show(tmp_path / "easy.html").inner_text("#summary")
    assert shown(show(queens(4).tree())).nth(1).locator(".step").text_content() == "column: 0"


def test_each_row_has_its_nodes_and_its_share(show):
    frame = show(queens(9).tree(10_000))
    assert shown(frame).count() <= 150
    frame.click("#fold")
    whole, *branches = shown(frame).filter(has=frame.locator(".path")).all()
    nodes = [int(row.locator(".nodes").text_content().replace(",", "")) for row in branches]
    assert (whole.locator(".nodes").text_content(), sum(nodes)) == ("10,000", 10_000)
    assert [row.locator(".work").text_content() for row in branches] == [f"{n / 10_000:.1%}" for n in nodes]
    assert fits(frame) and "Nodes" in frame.inner_text(".heads")
    frame.click("#busiest")
    assert copied(frame, focused(frame))[0] == nodes.index(max(nodes))
    frame.click("[data-kind=solution]")
    assert (
        is_in_sight(focused(frame)) and queens(9).replay(copied(frame, focused(frame))) == queens(9).first()
    )


def test_a_branch_with_solutions_stands_out(show):
    frame = show(queens(4).tree())
    frame.click("#fold")
    marks = "row => getComputedStyle(row.querySelector('.step'), '::before').content"
    stands_out = [
        "✓" in row.evaluate(marks)
        or (row.locator(".solved").inner_text() == "1" and row.locator(".solved").is_visible())
        for row in shown(frame).all()[1:]
    ]
    assert stands_out == [False, True, True, False]


def test_long_texts_fit_and_open_in_full(show):
    @nondet
    def wordy(words):
        yield choice(["v" * 900])
        yield note("n" * 900)
        return list(range(20))

    frame = show(wordy(["title"] * 300).tree())
    assert fits(frame) and is_in_sight(shown(frame).last)
    shown(frame).last.locator(".more").click()
    assert frame.inner_text(".whole").splitlines()[:4] == [
        repr("v" * 900),
        "n" * 900,
        "solution",
        str(list(range(20))),
    ]
    frame.click("#title summary")
    assert frame.inner_text("#title p").count("'title'") == 300 and fits(frame)


def test_the_blank_end_of_a_row_folds_it(show):
    frame = show(queens(4).tree())
    step, before = shown(frame).nth(1).locator(".step"), shown(frame).count()
    step.click(position={"x": step.bounding_box()["width"] - 2, "y": 8})
    assert shown(frame).count() < before and frame.inner_text("#copied") == ""


def test_the_keyboard(show):
    frame = show(queens(4).tree())
    press, first = frame.page.keyboard.press, shown(frame).nth(1)
    first.locator(".path").focus()
    press("Enter")
    assert frame.inner_text("#copied") == "Copied (0,)" and first.locator(".path:focus").count() == 1
    press("Tab")
    assert focused(frame).get_attribute("aria-level") == "3"
    seen = []
    for key in "Left Left Down Up Right Right Home".split():
        press(f"Arrow{key}" if key != "Home" else key)
        seen.append(tuple(map(focused(frame).get_attribute, ("aria-level", "data-index", "aria-expanded"))))
    opened, closed = ("2", "0", "true"), ("2", "0", "false")
    assert seen == [opened, closed, ("2", "1", "true"), closed, opened, ("3", "0", None), ("1", None, "true")]


@pytest.mark.parametrize(("kind", "nodes"), [("error", 5000), ("cut", 900)])
def test_the_header_leads_to_what_is_folded_away(show, kind, nodes):
    @nondet
    def late():
        digits = []
        for _ in range(5):
            digits.append((yield choice(range(4))))
        return 1 / (digits != [3, 2, 1, 0, 1])

    frame = show(late().tree(nodes))
    frame.click("#fold")
    assert shown(frame).locator(f".has-{kind}").count() == 2
    frame.check("#only")
    frame.click(f"[data-kind={kind}]")
    assert kind in focused(frame).get_attribute("class") and is_in_sight(focused(frame))
    assert not frame.is_checked("#only")


def test_the_filter_agrees_with_its_box(show):
    frame = show(queens(4).tree())
    frame.check("#only")
    page = frame.page
    page.goto("about:blank")
    page.go_back()
    assert shown(page.frames[-1]).count() == (9 if page.frames[-1].is_checked("#only") else 61)
    frame = show(queens(3).tree())
    frame.check("#only")
    assert frame.is_visible("#empty") and shown(frame).count() == 0


def test_a_deep_tree_is_whole(show):
    @nondet
    def deep():
        for level in count(1):
            require((yield choice((0, 1))))
            if level == 700:
                return

    frame = show(deep().tree(10_000))
    frame.click("[data-kind=solution]")
    assert is_in_sight(focused(frame)) and fits(frame)
    assert copied(frame, focused(frame)) == (1,) * 700 and frame.locator("#host").count() == 0
