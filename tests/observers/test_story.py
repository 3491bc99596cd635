"""The story of a branch is the same in a failing test's report, on its page, and in a tree."""

import json
import os
import re
import subprocess
import sys

import pytest

from nondet import choice, choose, exhaustive, interleave, nondet, record, threads
from nondet.observers.nodes import top_down


class Counter:
    value = 0

    def add(self):
        self.value += 1


@nondet
def lost_update():
    counter = Counter()
    threads.run(counter.add, counter.add)
    return counter.value


FAILING = """
import asyncio, contextlib, pytest
from nondet import choose, exhaustive, net

async def serve():
    async def handle(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while line := await reader.readline():
                writer.write(line)
    await asyncio.start_server(handle, "0.0.0.0", 80)

@exhaustive
async def test_reply():
    async def ask(line):
        writer.write(line)
        return await reader.readline()

    net.simulate().host("bank").start(serve)
    reader, writer = await asyncio.open_connection("bank", 80)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(ask(b"</script><img src=x>\\n"), 0.5)
    assert await ask(b"two\\n") == b"two\\n"

@pytest.mark.parametrize("word", ["a/b", "a:b"])
@exhaustive
def test_word(word):
    assert choose([1, 2]) == 1

@exhaustive
def test_passes():
    choose([1, 2])
"""


def pages_of_failures(folder):
    """Return pytest's output, and the pages by the names of their tests."""
    (folder / "test_failing.py").write_text(FAILING)
    command = [sys.executable, "-m", "pytest", "-p", "nondet", "--nondet-pages", "pages/new", "--tb=short"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done.stdout, {
        page.name.rpartition("-")[0] if "reply" in page.name else page.name: page
        for page in folder.glob("pages/new/*")
    }


def stories_in(page):
    """Return each story of a page as a test prints it."""
    data = json.loads(re.search(r'application/json">(.*?)</script>', page, re.DOTALL)[1])
    lines = [f"{place}: {text}" for text, place, _, _ in data["lines"]]
    return [[lines[number] for number in numbers] for numbers, _ in data["stories"]]


def test_the_flag_writes_a_page_for_each_failure(tmp_path):
    output, pages = pages_of_failures(tmp_path)
    assert len(pages) == 3 and all(f"Its page is {page.as_uri()}" in output for page in pages.values())
    [story] = stories_in(text := pages["test_reply"].read_text("utf-8"))
    printed = [line.removeprefix("E").strip() for line in output.splitlines()]
    assert "\n".join(story) in "\n".join(printed) and len(story) > 10 and "<img" not in text


def test_a_tree_has_the_story_that_a_test_prints(tmp_path):
    def scenario():
        counter = Counter()
        threads.run(counter.add, counter.add)
        assert counter.value == 2

    with pytest.raises(AssertionError) as failure:
        exhaustive(scenario)()
    nondet(scenario)().tree().save(page := tmp_path / "tree.html")
    printed = [line.strip() for line in failure.value.__notes__[-1].splitlines()[1:-1]]
    assert stories_in(page.read_text("utf-8"))[-1] == printed and len(printed) == 3


def leaves(tree):
    return [row.node for row in top_down(tree._root) if not row.node.children]


def test_only_a_concurrent_program_is_run_again_and_records_are_not():
    def process():
        yield

    def sketch():
        yield interleave(process(), process())
        yield record(calls.append, None)

    calls = []
    ends = leaves(nondet(sketch)().tree())
    assert len(calls) == len(ends) and all(
        len({line.actor for line in end.story} - {""}) == 2 for end in ends
    )
    assert [end.story for end in leaves(nondet(lambda: choose("ab"))().tree())] == [[], []]


def test_a_row_is_named_only_after_what_gets_the_chosen_value():
    @nondet
    def order():
        price = choose([1]) * 100
        size = yield choice(
            [2],
        )
        both = choose([choose([3])])
        return price, size, both

    page = order().tree()._page()
    assert re.findall(r'class="name">(.*?)<', page) == ["size:"]
    assert str(nondet(lambda: choose("a"))().tree()).endswith("1 node, 1 solved, 0 failed")
