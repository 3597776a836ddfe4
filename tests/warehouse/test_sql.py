import pytest

from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.warehouse.files import Files
from shopcorpus.warehouse.sql import as_objects, query
from shopcorpus.warehouse.store import Warehouse

VIEWS = {
    "dialogues": "id, source_id, customer_id",
    "turns": "dialogue_id, position, role, text",
    "products": "id, title",
    "variants": "id, product_id, price_minor, currency",
    "orders": "id",
    "order_lines": "order_id",
    "documents": "id, source",
    "problems": "id, environment, level, split",
    "examples": "id, origin, dialogue_id, problem_id, split, reward, messages",
    "rejects": "stage, reason, source, line",
}


@pytest.mark.parametrize(("view", "columns"), VIEWS.items())
def test_every_view_exists_in_an_empty_warehouse(tmp_path, view, columns):
    assert query(Warehouse(Files(tmp_path)).head(), f"SELECT {columns} FROM {view}").num_rows == 0


@pytest.mark.parametrize("folder", ["plain", "it's [1] *", "role=user"])
def test_turns_are_a_dialogues_messages_in_any_folder(tmp_path, folder):
    warehouse = Warehouse(Files(tmp_path / folder))
    messages = (Message("user", "'); DROP TABLE turns; --"), Message("assistant", "好"))
    with warehouse.transaction() as transaction:
        transaction.put(Dialogue(id="d", source_id="1", messages=messages))
    result = query(warehouse.head(), "SELECT position, role, text FROM turns")
    assert [tuple(row.values()) for row in as_objects(result)] == [
        (0, "user", "'); DROP TABLE turns; --"),
        (1, "assistant", "好"),
    ]


@pytest.mark.parametrize(
    "sql", ["COPY (SELECT 1) TO '{}'", "SELECT 1; COPY (SELECT 1) TO '{}'", ""]
)
def test_only_one_reading_query_runs(tmp_path, sql):
    with pytest.raises(InputError, match="read-only"):
        query(Warehouse(Files(tmp_path)).head(), sql.format(tmp_path / "out.csv"))
    assert not (tmp_path / "out.csv").exists()


def test_a_wrong_name_gets_advice(tmp_path):
    with pytest.raises(InputError, match="SHOW TABLES"):
        query(Warehouse(Files(tmp_path)).head(), "FROM dialogs")


def test_sums_are_numbers_and_repeated_column_names_are_kept(tmp_path):
    result = query(Warehouse(Files(tmp_path)).head(), "SELECT sum(2) AS a, 1.5 AS a")
    assert list(as_objects(result)[0].values()) == [2, 1.5]
