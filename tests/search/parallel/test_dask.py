"""A Dask cluster on this machine."""

import threading
import warnings
from contextlib import contextmanager
from itertools import count

import pytest
from distributed import Client, LocalCluster

from nondet import NondetError, UsageError, choice, choose, nondet, record
from nondet.search.parallel import dask
from puzzles.queens import queens
from tests.search.parallel.test_coordinator import dying

pytestmark = pytest.mark.filterwarnings("ignore")


@contextmanager
def connected(workers, processes=False):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=processes,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster, timeout=10) as client,
    ):
        yield client


def test_a_cluster_of_processes(tmp_path, command):
    with connected(2, processes=True) as client:
        assert nondet(queens, compiled=True)(7).parallel(executor=client).all() == queens(7).all()
        result = command("queens", "--count", "--json", "--scheduler", client.cluster.scheduler_address)
        assert (result.status, result.lines[0]["count"]) == (0, 92)

        # The worker that replaces a dead one has to get the large argument too.
        @nondet
        def dying_with(ballast):
            return (yield dying(str(tmp_path / "died")))

        run = dying_with(bytes(200_000)).parallel(executor=client).run()
        assert (run.count(), run.stats.nodes, (tmp_path / "died").exists()) == (92, 15720, True)


def test_large_arguments_are_sent_once(monkeypatch):
    @nondet
    def program(data):
        size = yield record(len, data)
        return size + (yield choice(range(40)))

    sent, submit = [], dask.DaskPool.submit

    def measure(pool, task):
        sent.append(len(dask.import_module("cloudpickle").dumps(task)))
        return submit(pool, task)

    monkeypatch.setattr(dask.DaskPool, "submit", measure)
    with connected(2) as client:
        search = program(bytes(12_000_000))
        assert search.parallel(executor=client).all() == search.all()
        assert client.cluster.scheduler.worker_plugins.keys() <= {"shuffle"}
    assert len(sent) > 3
    assert max(sent) < 100_000


def test_workers_on_another_python(monkeypatch):
    with connected(1) as client:
        versions = client.get_versions()
        for worker in versions["workers"].values():
            assert worker["host"]["python"].startswith(dask.PYTHON)
            worker["host"]["python"] = "3.2.1.final.0"
        monkeypatch.setattr(client, "get_versions", lambda: versions)
        with pytest.raises(UsageError, match=r"test_dask.py:\d+: a worker runs Python 3\.2,"):
            queens(4).parallel(executor=client).all()
        assert client.cluster.scheduler.n_tasks == 0


def test_a_cluster_with_no_workers_says_so_and_waits(monkeypatch):
    monkeypatch.setattr(dask, "PATIENCE", 0)
    monkeypatch.setattr(dask, "_RECOUNT", 0.1)
    with connected(0) as client:
        said = []

        def add_a_worker(message, *details):
            said.append(str(message))
            client.cluster.scale(1)

        with warnings.catch_warnings(action="always"):
            warnings.showwarning = add_a_worker
            assert queens(5).parallel(executor=client).count() == 10
        assert "no workers" in said[0]


@pytest.mark.parametrize("what", ["client", "scheduler"])
@pytest.mark.parametrize("when", ["before", "between solutions", "while waiting"])
def test_a_connection_that_closes(what, when):
    with connected(1) as client:
        close = client.close if what == "client" else client.cluster.close
        run = nondet(lambda: choose(count()))().parallel(executor=client).run()
        if when != "before":
            assert next(run) == 0
        (closing := threading.Timer(0.3 if when == "while waiting" else 0, close)).start()
        if when != "while waiting":
            closing.join()
        with pytest.raises(NondetError, match=r"Dask|executor"):
            run.count()
        closing.join()
