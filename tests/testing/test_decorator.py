"""`@exhaustive`, under pytest and unittest."""

import os
import re
import subprocess
import sys
import unittest

import pytest

from nondet import ReplayError, UsageError, choice, choose, exhaustive, fail, interleave, nondet, require


@pytest.mark.parametrize("size", [1, 2])
@exhaustive(depth=2)
def test_with_fixtures_and_parameters(size, tmp_path):
    name = (yield choice("ab")) * size + choose("cd")
    (tmp_path / name).write_text(name)
    assert (tmp_path / name).read_text() == name


def test_under_unittest():
    class Case(unittest.TestCase):
        @exhaustive
        def test_passes(self):
            self.assertLess(choose(range(3)), 3)

        @exhaustive
        def test_fails(self):
            self.assertLess((yield choice(range(3))), 2)

        @exhaustive
        def test_skips(self):
            self.skipTest("not today")

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(result)
    assert (result.testsRun, len(result.failures), len(result.skipped), result.errors) == (3, 1, 1, [])
    assert '@exhaustive(path="2-' in result.failures[0][1]


def test_what_does_not_pass():
    with pytest.raises(AssertionError, match="no branch ran to its end"):
        exhaustive(lambda: fail())()
    with pytest.raises(AssertionError, match=r"limit\(nodes=2\)"):
        exhaustive(nodes=2)(lambda: choose("abc"))()
    with pytest.raises(pytest.fail.Exception, match='path="1-'):
        exhaustive(lambda: choose("ab") == "a" or pytest.fail("b"))()
    with pytest.raises(AssertionError, match="no branch"):
        exhaustive(path=(0,))(lambda: require(choose((0, 1))))()
    with pytest.raises(ReplayError):
        exhaustive(path=(0, 0))(lambda: choose((0, 1)))()


@pytest.mark.parametrize("skipped", [0, 1])
def test_a_skip_hides_no_failure(skipped):
    def body():
        if choose((0, 1)) == skipped:
            pytest.skip("not here")
        raise KeyError(choose([0]))

    with pytest.raises((KeyError, pytest.skip.Exception)) as error:
        exhaustive(body)()
    assert error.type is KeyError


def test_work_that_never_ran_is_noticed():
    with pytest.raises(UsageError, match="without running it"):
        exhaustive(lambda: nondet(print)())()

    def forgetful():
        interleave()

    with pytest.raises(UsageError, match=r"interleave\(...\) is never yielded"):
        exhaustive(forgetful)()


def test_a_path_goes_on_past_a_bug_that_is_fixed():
    seen = []
    exhaustive(path=(1,))(lambda: seen.append(choose("ab") + choose("cd")))()
    assert seen == ["bc", "bd"]


def test_shared_state_is_blamed():
    def pollutes(log):
        log.append(choose("ab"))
        assert len(log) == 1

    def differs(log):
        log.append(choose(range(len(log) + 2)))

    for test, error in [(pollutes, AssertionError), (differs, ReplayError)]:
        with pytest.raises(error, match="Branches share globals"):
            exhaustive(test)([])


FAILING = """
from nondet import choose, exhaustive

@exhaustive
def test_words():
    words = [choose({"pear", "fig", "apple"})]
    while len(words) < 3 and words[-1] != "pear":
        words.append(choose({"pear", "fig", "apple"}))
    assert "pear" not in words
"""


def test_the_printed_path_fails_in_a_fresh_process(tmp_path):
    def run(source, seed):
        (tmp_path / "test_words.py").write_text(source)
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        environment = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 1
        assert "assert 'pear' not in ['pear']" in done.stdout
        return done.stdout

    printed = re.search(r"@exhaustive\(path=.*\)", run(FAILING, "1"))[0]
    assert printed.startswith('@exhaustive(path="2-')
    assert "test_words.py:6: chose 'pear'" in run(FAILING.replace("@exhaustive", printed), "2")
