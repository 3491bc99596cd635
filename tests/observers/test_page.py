"""The tree page, driven in Chromium at two widths and in a notebook's frame."""

import ast
import re
from itertools import count

import pytest
from playwright.sync_api import expect

from nondet import choice, choose, nondet, note, require
from puzzles.queens import queens
from tests.observers.test_observers import sample
from tests.observers.test_story import lost_update, pages_of_failures

HARD = "4.....8.5.3..........7......2.....6.....8.4......1.......6.3.7.5..2.....1.4......"
SETTINGS = ["1280", "390 dark", "notebook"]


@pytest.fixture(params=SETTINGS)
def show(browser, request, tmp_path):
    """Open a tree or a saved page, and return its frame. It must raise no error, and ask for nothing."""
    width, scheme = (390, "dark") if request.param == "390 dark" else (1280, "light")
    page = browser.new_page(viewport={"width": width, "height": 700}, color_scheme=scheme)
    page.context.grant_permissions(["clipboard-write"])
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


# A test that is slow, or that no layout could affect, runs in one setting.
wide, narrow, in_notebook = (pytest.mark.parametrize("show", [each], indirect=True) for each in SETTINGS)


def shown(frame):
    return frame.locator(".row:not([hidden])")


def focused(frame):
    return frame.locator(".row:focus-within")


def fits(frame):
    return frame.evaluate("document.documentElement.scrollWidth <= innerWidth")


def is_in_sight(row):
    return row.evaluate(
        """async row => {
            for (let i = 0; i < 8; i++) await new Promise(requestAnimationFrame);
            const { top, bottom } = row.getBoundingClientRect();
            return top >= byId("bar").getBoundingClientRect().bottom - 1 && bottom <= innerHeight + 1;
        }"""
    )


def copied(frame, row):
    row.locator(".path").click()
    return ast.literal_eval("(" + frame.inner_text("#copied").partition("(")[2])


def test_markup_stays_text_and_rows_fold(show):
    frame = show(nondet(sample)().fair().tree(4))
    assert (frame.locator("b, i").count(), shown(frame).count()) == (0, 7)
    frame.click("#fold")
    assert shown(frame).count() == 4
    frame.click("#unfold")
    assert copied(frame, frame.locator(".solution").last) == (0, 1)
    frame.check("#only")
    assert shown(frame).count() == 4


@wide
def test_steps_are_named(show, command, tmp_path):
    command("sudoku", "-", "--tree", tmp_path / "hard.html", stdin=HARD)
    steps = show(tmp_path / "hard.html").locator(".row:not(.cut) .value").all_text_contents()[1:]
    assert steps and all(step.startswith("row ") and ", column " in step for step in steps)
    command("sudoku", "--tree", tmp_path / "easy.html")
    assert "propagation of its rules, solved it" in show(tmp_path / "easy.html").inner_text("#summary")
    assert shown(show(queens(4).tree())).nth(1).locator(".step").text_content() == "column: 0"


@narrow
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
    assert copied(frame, focused(frame)) == (nodes.index(max(nodes)),)
    frame.click("[data-kind=solution]")
    assert (
        is_in_sight(focused(frame)) and queens(9).replay(copied(frame, focused(frame))) == queens(9).first()
    )


@narrow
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
        "returned",
        str(list(range(20))),
    ]
    frame.click("#title summary")
    assert frame.inner_text("#title p").count("'title'") == 300 and fits(frame)


@wide
def test_the_blank_end_of_a_row_folds_it(show):
    frame = show(queens(4).tree())
    step, before = shown(frame).nth(1).locator(".step"), shown(frame).count()
    step.click(position={"x": step.bounding_box()["width"] - 2, "y": 8})
    assert shown(frame).count() < before and frame.inner_text("#copied") == ""


def test_the_keyboard(show):
    frame = show(queens(4).tree())
    press, first = frame.page.keyboard.press, shown(frame).nth(1)
    shown(frame).first.focus()
    for key in ("ArrowDown", "Tab", "Tab", "Enter"):
        press(key)
    expect(frame.locator("#copied")).to_have_text("Copied (0,)")
    assert first.locator(".path:focus").count() == 1
    press("ArrowDown")
    assert focused(frame).get_attribute("aria-level") == "3"
    seen = []
    for key in "Left Left Down Up Right Right Home".split():
        press(f"Arrow{key}" if key != "Home" else key)
        seen.append(tuple(map(focused(frame).get_attribute, ("aria-level", "data-index", "aria-expanded"))))
    opened, closed = ("2", "0", "true"), ("2", "0", "false")
    assert seen == [opened, closed, ("2", "1", "true"), closed, opened, ("3", "0", None), ("1", None, "true")]


@pytest.mark.parametrize(("kind", "nodes"), [("error", 5000), ("cut", 900)])
@narrow
def test_the_header_leads_to_what_is_folded_away(show, kind, nodes):
    @nondet
    def late():
        digits = []
        for _ in range(5):
            digits.append((yield choice(range(4))))
        return 1 / (digits != [3, 2, 1, 0, 1])

    frame = show(late().tree(nodes))
    frame.click("#fold")
    assert shown(frame).locator(f".has-{kind}:visible").count() == 1
    frame.check("#only")
    frame.click(f"[data-kind={kind}]")
    assert kind in focused(frame).get_attribute("class") and is_in_sight(focused(frame))
    assert not frame.is_checked("#only")


@wide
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


@in_notebook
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


@in_notebook
def test_one_key_leads_to_the_next_solution_from_the_current_row(show):
    frame = show(queens(6).tree())
    frame.click("#fold")
    shown(frame).nth(3).click()
    for key, count_shown, solution in (("s", 2, 1), ("s", 3, 2), ("Shift+S", 2, 1)):
        frame.page.keyboard.press(key)
        assert frame.inner_text("#count") == f"{count_shown} of 4"
        assert queens(6).replay(copied(frame, focused(frame))) == queens(6).all()[solution]
    focused(frame).focus()
    frame.page.keyboard.press("Shift+Tab")
    assert frame.locator("nav :focus").count() == 1


@wide
def test_unfolding_all_keeps_the_row_and_lays_out_few(show):
    frame = show(queens(9).tree(10_000))
    for _ in range(9):
        frame.click("[data-kind=solution]")
    frame.click("#unfold")
    assert is_in_sight(frame.locator("[aria-selected]")) and shown(frame).count() > 10_000
    assert (
        frame.evaluate("rows.filter(row => row.checkVisibility({contentVisibilityAuto: true})).length") < 1000
    )


@wide
def test_a_jump_after_the_filter_lands_on_its_row(show):
    frame = show(queens(9).tree(10_000))
    for button in ("#unfold", "[data-kind=solution]", "#only", "[data-kind=solution]", "[data-kind=cut]"):
        frame.click(button)
        assert is_in_sight(frame.locator("[aria-selected]"))


def test_texts_are_as_they_are_and_the_outcome_is_in_view(show):
    @nondet
    def spaced():
        for _ in range(12):
            choose(["a   b" + "c" * 200])
        yield note("n" * 300)
        return {"z": 1, "a": 2}

    frame = show(spaced().tree())
    row = frame.locator(".solution")
    assert row.locator(".value").inner_text().startswith("'a   b")
    assert row.locator(".outcome").text_content() == "{'z': 1, 'a': 2}"
    step = row.locator(".step").bounding_box()
    for part in (".value", ".mark", ".outcome"):
        box = row.locator(part).bounding_box()
        assert box["width"] > 30 and box["x"] + box["width"] <= step["x"] + step["width"] + 1


def luminance(colour):
    red, green, blue = (((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour)[:3])
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


def test_the_focus_ring_can_be_seen(show):
    """WCAG asks for a contrast of 3 to 1."""
    frame = show(queens(4).tree())
    frame.click("[data-kind=solution]")
    colours = frame.evaluate(
        "[getComputedStyle(current).outlineColor, getComputedStyle(byId('bar')).backgroundColor]"
    )
    assert max(map(luminance, colours)) > 3 * min(map(luminance, colours))


def steps_by_column(frame):
    """Return the head of the column that each step lies under, with the step's text."""
    return frame.evaluate(
        """[...document.querySelectorAll(".told")].map(cell => [
            cell.closest("table").rows[0].cells[cell.cellIndex].textContent, cell.textContent])"""
    )


def test_the_story_of_a_lost_update(show):
    frame = show(lost_update().tree())
    frame.locator(".solution", has_text="returned 1").first.click()
    steps = steps_by_column(frame)
    assert [actor for actor, _ in steps] == ["add#1", "add#2", "add#1"]
    for (_, text), verbs in zip(steps, ("reads", "reads and writes", "writes"), strict=True):
        assert text.startswith("race ") and f"` {verbs} value, which" in text
    assert frame.inner_text("#ending") == "The end: returned 1" and fits(frame)
    assert focused(frame).bounding_box()["y"] < frame.locator("#story").bounding_box()["y"]
    frame.page.keyboard.press("Home")
    assert "one of 4" in frame.inner_text("#about")
    frame.click("#close")
    assert frame.is_hidden("#story") and focused(frame).count() == 1
    frame.page.keyboard.press("s")
    assert frame.inner_text("#ending") == "The end: returned 2"


@narrow
def test_the_page_of_a_failing_test(show, tmp_path):
    _, pages = pages_of_failures(tmp_path)
    frame = show(pages["test_reply"])
    steps = steps_by_column(frame)
    assert {"test_reply", "bank", "the network"} <= {actor for actor, _ in steps} and fits(frame)
    assert any(actor == "the network" and "b'</script><img src=x>" in text for actor, text in steps)
    assert frame.locator("img").count() == 0 and "held up" in frame.inner_text(".fault")
    assert frame.inner_text("#ending").startswith("The end: AssertionError")


@wide
def test_roles_and_names_for_a_screen_reader(show):
    frame = show(lost_update().tree())
    tree = frame.get_by_role("tree", name="The search tree")
    assert (
        tree.get_by_role("treeitem", name="lost_update(), 10 nodes, 4 solved", level=1, expanded=True).count()
        == 1
    )
    frame.get_by_role("button", name="Next solution (4)", exact=True).click()
    assert tree.get_by_role("treeitem", selected=True).get_attribute("aria-label").endswith(", returned 2")
    assert frame.get_by_role("status").filter(has_text="1 of 4").count() == 1
    story = frame.get_by_role("region", name="What happened")
    assert story.get_by_role("columnheader").all_inner_texts() == ["#", "add#1", "add#2"]
    assert not re.search(r"- (button|checkbox|treeitem)(?! \")", frame.locator("body").aria_snapshot())
