import threading

import pytest

from shopcorpus.erasure import erase
from shopcorpus.schemas.orders import Customer
from shopcorpus.versions.verify import verify
from shopcorpus.warehouse.confirming import confirmed
from shopcorpus.warehouse.erasing import ErasingError


def test_a_writer_that_began_earlier_goes_on_only_while_the_erasure_waits_for_it(workspace):
    warehouse = workspace.warehouse
    with warehouse.writing():
        with confirmed(workspace, "c-1", preview=False):
            assert warehouse.head().count(Customer) == 0
        with pytest.raises(ErasingError):
            warehouse.head()


def test_a_reader_waits_for_a_running_erasure(workspace):
    warehouse, found = workspace.warehouse, []
    with confirmed(workspace, "c-1", preview=False), warehouse.alone():
        (reader := threading.Thread(target=lambda: found.append(warehouse.head()))).start()
        reader.join(0.3)
        assert reader.is_alive()
        warehouse.erasing.end(*warehouse.erasing.pending())
    reader.join()
    assert found


def test_erasing_another_customer_does_not_finish_a_stopped_erasure(workspace):
    with workspace.warehouse.transaction(workspace.key) as transaction:
        for id_ in ("c-1", "c-2"):
            transaction.put(Customer(id=id_, source_id=id_))
    with confirmed(workspace, "c-1", preview=False):
        pass
    erase(workspace, "c-2")
    erase(workspace, "c-1", preview=True)
    assert verify(workspace).unfinished_erasures == 1
    erase(workspace, "c-1")
    assert verify(workspace).ok
