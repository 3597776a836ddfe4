import operator
import os
from functools import partial

import pytest

from shopcorpus.errors import InputError
from shopcorpus.pipeline.workers import Workers
from shopcorpus.warehouse.workspace import Workspace


def test_results_come_in_the_order_of_the_shards():
    with Workers(2, partial(int, "100")) as workers:
        assert list(workers.map(operator.add, range(50))) == list(range(100, 150))


def test_an_error_at_the_start_reaches_the_parent_with_its_message(tmp_path):
    with (
        Workers(1, partial(Workspace.open, tmp_path)) as workers,
        pytest.raises(InputError, match="is not a workspace"),
    ):
        list(workers.map(operator.add, [1]))


def test_a_worker_that_dies_ends_the_work_with_advice():
    with Workers(1, os.getpid) as workers, pytest.raises(InputError, match=r"build\.workers"):
        list(workers.map(os.kill, [9]))
