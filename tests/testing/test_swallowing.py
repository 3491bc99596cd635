"""A test cannot swallow the end of its branch, or an error of nondet's."""

import asyncio
import gc
import sys
import threading
import unittest
from contextlib import contextmanager, suppress
from unittest import mock

import pytest

from nondet import UsageError, choice, choose, exhaustive, fail, require


def once(action):
    with suppress(BaseException):
        return action()


def for_ever(action):
    while True:
        try:
            return action()
        except BaseException:
            continue


def for_ever_with_pass(action):
    while True:
        try:
            result = action()
            break
        except BaseException:
            pass
    return result


def for_ever_by_a_helper(action):
    while (result := once(action)) is None:
        pass
    return result


def for_ever_twice(action):
    return for_ever(lambda: for_ever(action))


def translated(action):
    try:
        return action()
    except BaseException as error:
        raise RuntimeError from error


def in_a_task(action):
    async def main():
        queue = asyncio.Queue()

        async def put():
            queue.put_nowait(action())

        task = asyncio.create_task(put())
        return (await queue.get(), task)[0]

    return asyncio.run(main())


def in_gather(action):
    async def act():
        return action()

    async def main():
        return (await asyncio.gather(act(), return_exceptions=True))[0]

    return asyncio.run(main())


SWALLOWERS = [
    once,
    for_ever,
    for_ever_with_pass,
    for_ever_by_a_helper,
    for_ever_twice,
    translated,
    in_a_task,
    in_gather,
]


@pytest.mark.parametrize("swallow", SWALLOWERS)
def test_the_branch_ends_quietly(swallow, caplog):
    def test(limit):
        number = choose(range(3))
        entered.append(number)
        try:
            assert 0 < swallow(lambda: require(number) and number * choose([1, 2])) < limit
        finally:
            entered.pop()

    entered, tracer = [], sys.gettrace()
    exhaustive(test)(5)
    with pytest.raises(AssertionError, match=r'shortest(.|\n)*path="2,(999,)?1-'):
        exhaustive(test)(4)
    with pytest.raises(AssertionError, match="nodes=2"):
        exhaustive(nodes=2)(test)(5)
    gc.collect(1)
    assert (entered, caplog.records, sys.gettrace()) == ([], [], tracer)


def test_breaking_a_loop_skips_no_clean_up():
    @contextmanager
    def held():
        try:
            yield
        finally:
            for word in "ab":
                log.append(word)

    def test():
        number = choose([0, 1])
        with held():
            while True:
                try:
                    require(number)
                    break
                except BaseException:
                    pass

    log = []
    exhaustive(test)()
    assert log == [*"abab"]


@pytest.mark.parametrize("yields_fail", [False, True])
def test_a_generator_that_swallows(yields_fail):
    def test():
        number = yield choice([0, 1])
        while True:
            with suppress(BaseException):
                yield choice("a")
                if not number:
                    yield fail if yields_fail else fail()
                break
        seen.append(number)

    seen = []
    exhaustive(test)()
    assert seen == [1]


def test_an_error_in_clean_up_is_not_hidden():
    def test():
        number = choose([0, 1])
        try:
            require(number)
        finally:
            1 // number

    with pytest.raises(ZeroDivisionError):
        exhaustive(test)()


def test_a_failure_among_options_ends_only_them():
    seen = []
    exhaustive(lambda: seen.append(choose(n for n in range(5) if require(n < 2))))()
    assert seen == [0, 1]


def test_choose_in_a_thread_from_outside_fails_the_test():
    go = threading.Event()
    thread = threading.Thread(target=once, args=[lambda: go.wait() and choose(["ok", "error"])])
    thread.start()

    with pytest.raises(UsageError, match="another thread"):
        exhaustive(lambda: go.set() or thread.join())()


def test_a_patch_holds_or_says_why_not():
    def body(*mocks):
        yield choice("ab")
        assert isinstance(sys.getswitchinterval, mock.Mock)

    patch = mock.patch("sys.getswitchinterval")
    patch(exhaustive(body))()
    for decorator in [patch, mock.patch.dict({}), suppressing()][: 2 if sys.version_info >= (3, 15) else 3]:
        with pytest.raises(UsageError, match="above @exhaustive"):
            exhaustive(decorator(body))()


@contextmanager
def suppressing():
    yield


def run_case(case):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result)
    assert result.errors == []
    return {test._testMethodName: text for test, text in result.failures}


def test_subtests_and_cleanups_under_unittest():
    class Case(unittest.TestCase):
        @exhaustive
        def test_require(self):
            with self.subTest():
                require(number := choose([0, 1]))
                self.assertEqual(number, 1)

        @exhaustive
        def test_failure(self):
            for size in (5, 1):
                with self.subTest(size=size):
                    self.assertLess(choose([0, 1]), size)

        @exhaustive
        def test_leak(self):
            if choose([True, False]):
                self.enterContext(mock.patch.object(self, "maxDiff", 1))
            self.assertEqual(self.maxDiff, 1)

    failures = run_case(Case)
    assert set(failures) == {"test_failure", "test_leak"}
    assert "In the subtest size=1" in failures["test_failure"]
    assert 'path="0,1-' in failures["test_failure"]


def test_isolated_asyncio_test_case():
    class Case(unittest.IsolatedAsyncioTestCase):
        async def asyncSetUp(self):
            self.log = []
            self.addAsyncCleanup(asyncio.sleep, 0)

        @exhaustive(fresh=True)
        async def test_passes(self):
            self.log.append(await asyncio.sleep(3600, choose("ab")))
            self.assertEqual(len(self.log), 1)

        @exhaustive
        async def test_fails(self):
            self.assertEqual(await asyncio.sleep(3600, choose("ab")), "a")

    failures = run_case(Case)
    assert list(failures) == ["test_fails"] and 'path="1-' in failures["test_fails"]
