import gc
import sys
import threading
import time

import pytest

from nondet import nondet
from nondet.threads.primitives import REAL


def outcomes(function, *args):
    return set(nondet(function)(*args))


@pytest.fixture(autouse=True)
def nothing_is_left(caplog):
    before, tracer, condition = set(threading.enumerate()), sys.gettrace(), dict(vars(threading.Condition))
    yield
    assert set(threading.enumerate()) <= before
    assert (sys.gettrace(), gc.isenabled(), dict(vars(threading.Condition))) == (tracer, True, condition)
    assert all(dict(vars(owner)) == real for owner, real in REAL.items())
    assert time.sleep.__self__ is time
    assert not hasattr(sys, "monitoring") or "nondet" not in map(sys.monitoring.get_tool, range(6))
    assert [record for record in caplog.get_records("call") if record.name != "test"] == []
