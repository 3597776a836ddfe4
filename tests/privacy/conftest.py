import pytest

from shopcorpus.privacy import Redactor
from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.warehouse.workspace import Workspace


@pytest.fixture(scope="module")
def redactor(tmp_path_factory):
    stored = Workspace.create(tmp_path_factory.mktemp("privacy")).warehouse.head()
    return Redactor(b"key", PrivacyConfig(keep=("help@shop.com",)), stored)


@pytest.fixture
def chat(redactor):
    """The stored messages of a chat in which the customer and the agent take turns."""

    def redact(*texts):
        messages = tuple(Message(("user", "assistant")[n % 2], t) for n, t in enumerate(texts) if t)
        return redactor.rows([Dialogue(id="1", source_id="1", messages=messages)])[0].messages

    return redact
