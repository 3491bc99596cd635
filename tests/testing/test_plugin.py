"""The pytest plug-in, in a pytest of its own. A test in `SUITE` says by its name whether it is to fail."""

import re
import shlex
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from nondet import UsageError, choose, exhaustive
from nondet.testing import directories

SUITE = """
import asyncio, logging, os, random, select, sys, time, warnings, unittest
from unittest import mock
from types import SimpleNamespace
import pytest
from nondet import aio, choose, exhaustive, require

@exhaustive
def test_fails_tmp_path(tmp_path):
    if choose([True, False]):
        (tmp_path / "file").write_text("")
    assert (tmp_path / "file").exists()

@exhaustive
def test_fails_monkeypatch(monkeypatch):
    if choose([True, False]):
        monkeypatch.setenv("NONDET_TEST", "1")
    assert "NONDET_TEST" in os.environ

@exhaustive
def test_fails_late_fixture(request):
    path = request.getfixturevalue("tmp_path") / "file"
    if choose([True, False]):
        path.touch()
    assert path.exists()

@exhaustive
def test_fails_captures(capsys, caplog):
    if choose([True, False]):
        print("said")
        logging.error("logged")
    else:
        assert capsys.readouterr().out or caplog.text

@exhaustive
def test_fails_log_level(caplog):
    if choose([True, False]):
        caplog.set_level(logging.INFO)
    logging.info("note")
    assert caplog.text

@mock.patch("os.getlogin")
@exhaustive
def test_fails_patch_above(getlogin):
    if choose([True, False]):
        os.getlogin()
    getlogin.assert_called()

@pytest.fixture
def checked():
    yield (rows := [])
    assert "b" not in rows

class TestInstance:
    @exhaustive
    def test_fails_attribute(self):
        if choose([True, False]):
            self.mark = 1
        assert hasattr(self, "mark")

    @exhaustive
    def test_fails_last_teardown(self, checked):
        checked.append(choose("ab"))

    @exhaustive
    def test_attribute(self):
        self.mark = choose("ab")

class Case(unittest.TestCase):
    def setUp(self):
        LIVE.append(self)

    def tearDown(self):
        LIVE.remove(self)

    @exhaustive
    def test_set_up_again(self):
        self.assertEqual(LIVE, [choose([self, self])])

    @exhaustive
    def test_fails_clean_up(self):
        self.addCleanup(self.assertEqual, choose("ab"), "a")

@pytest.fixture
async def served():
    yield 1

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.mark.anyio
@exhaustive
async def test_async_fixture(served):
    assert served == 1

@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("NONDET_TEST", "fixture")
    (tmp_path / "settings").write_text("fixture")
    return tmp_path / "settings"

@exhaustive(fresh=False)
def test_what_fixtures_did_stays(settings, monkeypatch):
    assert (settings.read_text(), os.environ["NONDET_TEST"]) == ("fixture", "fixture")
    assert os.getcwd() != str(settings.parent) and str(settings.parent) not in sys.path
    settings.write_text(word := choose("abc"))
    monkeypatch.setenv("NONDET_TEST", word)
    monkeypatch.chdir(settings.parent)
    monkeypatch.syspath_prepend(settings.parent)

LIVE = []

@pytest.fixture
def store():
    LIVE.append(store := SimpleNamespace(rows=[]))
    yield store
    LIVE.remove(store)

@pytest.fixture(scope="module")
def wide():
    return {"uses": 0}

class TestFresh:
    @pytest.fixture
    def store(self, store):
        store.rows.append("overridden")
        return store

    @pytest.mark.parametrize("size", [2])
    @exhaustive
    def test_fresh(self, store, settings, wide, size, tmp_path, capsys):
        assert LIVE == [store] and store.rows == ["overridden"] and os.listdir(tmp_path) == ["settings"]
        store.rows.append(choose(range(size + 1)))
        (tmp_path / "more").mkdir()
        wide["uses"] += 1

@exhaustive(fresh=False)
def test_shared(store):
    store.rows.append(letter := choose("ab"))
    assert LIVE == [store] and store.rows == ["a", "b"][: "ab".index(letter) + 1]

@exhaustive
def test_fails_fixture_that_the_first_branch_fills(store):
    if choose([True, False]):
        store.rows.append(1)
    assert store.rows

@pytest.mark.parametrize("rows", [{"table": []}])
@exhaustive
def test_fails_parameter_that_the_first_branch_fills(rows):
    if choose([True, False]):
        rows["table"].append(1)
    assert rows["table"]

@pytest.fixture
def drawn():
    return random.random()

DRAWN = set()

@exhaustive
def test_random_starts_alike(drawn):
    choose("abc")
    DRAWN.add((drawn, random.random()))
    assert len(DRAWN) == 1

@pytest.fixture
def seeded():
    random.seed(42)

@exhaustive
def test_a_fixtures_seed_holds(seeded):
    choose("ab")
    assert random.random() == random.Random(42).random()

@exhaustive(fresh=False)
def test_shared_recwarn(recwarn):
    choose("ab")
    warnings.warn("old")
    assert len(recwarn) == 1

@exhaustive
def test_fails_beside_a_branchs_xfail(request):
    if choose([True, False]):
        request.applymarker(pytest.mark.xfail(reason="known"))
    raise ValueError

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
@exhaustive
async def test_skips_trio(anyio_backend):
    pass

@exhaustive
async def test_two_timeouts():
    for _ in range(2):
        await asyncio.wait([asyncio.create_task(aio.io())], timeout=1)

@pytest.mark.parametrize("word", ["it's a test"])
@exhaustive
def test_fails_output(word):
    pair = choose("abc"), choose("xy")
    print("printed", *pair)
    logging.error("logged %s %s", *pair)
    assert pair != ("c", "x")

@exhaustive(faults=1)
def test_bounded():
    assert choose([0, 1]) + choose([0, 1]) < 2

@exhaustive(samples=7)
def test_sampled():
    choose(range(100))

@pytest.mark.asyncio
@exhaustive
async def test_beside_pytest_asyncio():
    await asyncio.gather(aio.io(), asyncio.sleep(3600))

@pytest.mark.asyncio
async def test_of_pytest_asyncio():
    await asyncio.sleep(0)

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@exhaustive
async def test_fails_beside_anyio(anyio_backend):
    await asyncio.wait_for(aio.io("reply", longest=2), 1)

@pytest.mark.timeout(0.3)
@exhaustive
def test_fails_timeout():
    while choose([0, 1]):
        time.sleep(1000)

@pytest.mark.timeout(0.3)
@exhaustive
async def test_fails_timeout_in_a_task():
    async def loops():
        choose("ab")
        select.select([], [], [], 1000)
    await asyncio.gather(loops(), return_exceptions=True)

if hasattr(pytest, "Subtests"):
    @exhaustive
    def test_subtests_require(subtests):
        with subtests.test():
            require(choose([0, 1]))

    @exhaustive
    def test_fails_subtests(subtests):
        with subtests.test("skipped"):
            pytest.skip("not here")
        with subtests.test("inner"):
            assert choose([1, 0])
"""


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--junitxml=report.xml", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    problems = {case.get("name"): "".join(part.text or "" for part in case) for case in cases}
    return SimpleNamespace(out=done.stdout + done.stderr, problems=problems, status=done.returncode)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\nfilterwarnings = error\nasyncio_default_fixture_loop_scope = function"
    )
    return tmp_path


@pytest.mark.parametrize("arguments", [["-v"], ["-n2", "--asyncio-mode=auto"]], ids=["alone", "xdist"])
def test_the_suite(folder, arguments):
    run = run_pytest(folder, *arguments)
    assert len(run.problems) >= 15, run.out
    for name, problem in run.problems.items():
        assert bool(problem) == ("fails" in name or "skips" in name), (name, problem)
        assert ("--nondet-path" in problem) == ("fails" in name and "timeout" not in name), problem
        assert ("Timeout (" in problem or "Timeout >" in problem) == ("fails_timeout" in name), problem
    assert set(re.findall(r"(?:printed|logged) [abc] [xy]", run.out)) == {"printed c x", "logged c x"}

    summary = (
        re.search(r"= nondet =+\n(.*?)\n=", run.out, re.S)[1].replace("test_suite.py::", "").splitlines()
    )
    assert re.fullmatch(r"\d+ branches in \d+ tests", summary[0])
    assert [line for line in summary if ";" in line and "delays" not in line] == [
        "test_bounded: 3 branches; bounded, with faults=1",
        "test_sampled: 7 branches; sampled, with samples=7 and seed=0",
    ]
    assert any(
        re.fullmatch(r"test_two_timeouts: \d+ branches; bounded, with delays=1", line) for line in summary
    )
    assert ("test_fails_tmp_path: 2 branches" in summary) == ("-v" in arguments)


def test_the_printed_command_runs_that_branch_alone(folder):
    command = re.search(r"or with: pytest (.*)", run_pytest(folder, "-k", "output").out)[1]
    path = re.search(r" --nondet-path (2,0-\w{4})$", command)[1]
    again = run_pytest(folder, *shlex.split(command))
    assert again.status == 1 and f"1 branch; only below the path '{path}'" in again.out
    assert run_pytest(folder, *shlex.split(command.replace(path, "2,1"))).status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--nondet-path=2,x"], "a path is what a failure has printed"),
        (["--nondet-path=1", "-k", "test_of"], "none is selected"),
    ],
)
def test_a_bad_command_line(folder, arguments, message):
    (folder / "report.xml").write_text("<none/>")
    run = run_pytest(folder, *arguments)
    assert run.status == pytest.ExitCode.USAGE_ERROR and message in run.out


def test_fresh_is_refused_where_it_cannot_be_had():
    with pytest.raises(UsageError, match="plug-in"):
        exhaustive(lambda store: choose("ab"))(store=[])


def test_a_directory_is_put_back_and_nothing_outside_it_is_touched(tmp_path):
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    for folder in (inside / "deep", outside):
        folder.mkdir(parents=True)
    for file in (inside / "deep" / "a", inside / "b", inside / "c", inside / "d", outside / "e"):
        file.write_text(file.name)
    (inside / "link").symlink_to(outside)
    before = directories.read(tmp_path)
    listing = directories.read(inside)

    (inside / "deep" / "a").write_text("x")
    (inside / "deep").chmod(0o500)
    (inside / "b").unlink()
    (inside / "b").mkdir()
    (inside / "c").unlink()
    (inside / "c").hardlink_to(outside / "e")
    (inside / "d").chmod(0o400)
    (inside / "link").unlink()
    (inside / "link").symlink_to("c")
    (inside / "new").symlink_to(outside)
    directories.restore(inside, listing)
    assert directories.read(tmp_path) == before
