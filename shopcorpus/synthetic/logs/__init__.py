"""Real dialogues as examples: knowledge, tool steps, loss where it is earned, and rewards."""

from collections.abc import Iterator, Sequence

from shopcorpus.knowledge_base.index import KnowledgeBase
from shopcorpus.schemas.config import LogsConfig
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.row import BuildReject
from shopcorpus.shop.state import Shop
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.synthetic.logs.events import SHIPPED, EventTable
from shopcorpus.synthetic.logs.examples import Converter, Survey
from shopcorpus.synthetic.logs.records import Records


def log_examples(
    dialogues: Sequence[Dialogue], shop: str, knowledge: KnowledgeBase
) -> Iterator[Example | BuildReject]:
    """With the default settings, and no labels or orders."""
    events = EventTable(SHIPPED.read_text(encoding="utf-8"), SHIPPED.name)
    state_of = Records(Shop(()), (), (), (), ()).state_of
    shard = Converter(
        shop, LogsConfig(), Survey(), events, {}, knowledge, Toolbox.standard(), state_of
    ).convert(dialogues)
    yield from (*shard.examples, *shard.rejects)
