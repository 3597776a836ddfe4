import operator
import os
import signal
from functools import partial

import pytest

from shopcorpus.errors import InputError
from shopcorpus.warehouse.workspace import Workspace
from shopcorpus.workers.pool import Pool


def test_results_come_in_the_order_of_the_shards():
    with Pool(2, partial(int, "100")) as workers:
        assert list(workers.map(operator.add, range(50))) == list(range(100, 150))


def test_an_error_at_the_start_reaches_the_parent_with_its_message(tmp_path):
    with (
        Pool(1, partial(Workspace.open, tmp_path)) as workers,
        pytest.raises(InputError, match="is not a workspace"),
    ):
        list(workers.map(operator.add, [1]))


def test_workers_leave_ctrl_c_to_the_parent():
    with Pool(1, os.getpid) as workers:
        assert list(workers.map(os.kill, [signal.SIGINT] * 2)) == [None, None]
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_a_worker_that_dies_ends_the_work_with_advice():
    with pytest.raises(InputError, match=r"build\.workers"), Pool(1, os.getpid) as workers:
        list(workers.map(os.kill, [9]))


@pytest.mark.parametrize(("size", "most_ahead"), [(1, 5), (600, 2)])
def test_few_shards_are_ahead_and_fewer_if_they_are_large(monkeypatch, size, most_ahead):
    monkeypatch.setattr("shopcorpus.workers.shards._AHEAD_BYTES", 1000)
    drawn = []
    shards = (drawn.append(number) or bytes(size) for number in range(20))
    with Pool(1, bytes) as workers:
        ahead = [len(drawn) - done for done, _ in enumerate(workers.map(operator.add, shards))]
    assert max(ahead) == most_ahead
