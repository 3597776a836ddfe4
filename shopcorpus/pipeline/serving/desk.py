"""What all served conversations share, loaded once."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from shopcorpus.agent.agent import Agent
from shopcorpus.ingest.privacy import Redactor
from shopcorpus.knowledge_base.index import KnowledgeBase, open_knowledge_base
from shopcorpus.pipeline.agents import open_agent
from shopcorpus.pipeline.rules import load_rulebook, require_fresh
from shopcorpus.pipeline.serving.client_tools import Consent
from shopcorpus.pipeline.serving.guard import Guard
from shopcorpus.pipeline.shops import load_shop, load_toolbox
from shopcorpus.schemas.ids import seeded
from shopcorpus.schemas.orders import Customer
from shopcorpus.shop.population import add_customer, add_order
from shopcorpus.shop.state import State
from shopcorpus.warehouse.workspace import Workspace


class ServedAgent(NamedTuple):
    """Each turn is taken in its request's own thread. The engine batches those that overlap."""

    name: str
    agent: Agent


class Desk:
    def __init__(self, workspace: Workspace, *, knowledge: bool = True) -> None:
        snapshot, config = workspace.warehouse.head(), workspace.config
        book = load_rulebook(workspace)
        require_fresh(book, snapshot)
        self.workspace = workspace
        self.redactor = Redactor(workspace.key, config.privacy, snapshot)
        self.toolbox = load_toolbox(workspace)
        self.schemas = self.toolbox.schemas()
        self.start = State(load_shop(workspace, snapshot))
        """The shop as each conversation finds it. Only its forks are written to."""
        self._visitor = _visitor(self.start)
        self.guard = Guard(
            book.stated(self.start.merchant.currency),
            self.toolbox,
            enforce_unconfirmed=config.serve.enforce_unconfirmed,
        )
        self.consent = Consent(self.guard.terms, self.toolbox, config.serve, self.start)
        self.knowledge: KnowledgeBase | None = None
        if knowledge:
            self.knowledge = open_knowledge_base(workspace, snapshot)
            self.knowledge.prepare()

    def rules_notice(self) -> str:
        if not (count := len(self.guard.unconfirmed)):
            return "All rules are confirmed."
        enforced = self.workspace.config.serve.enforce_unconfirmed
        return (
            f"Unconfirmed rules: {count}. Customers are never quoted one, and a write that breaks "
            f"one is {'left to a person' if enforced else 'let through'}. To confirm them, run "
            "`shopcorpus rules draft`, read `rules check`, then `rules confirm ID...`."
        )

    def invitation(self) -> str:
        """Whom a newcomer can pretend to be."""
        if self._visitor is None:
            return "The simulated shop is empty. Ingest a catalog to try orders."
        orders = self.start.orders_of(self._visitor.source_id)[:3]
        listed = "".join(
            f"\n  {order.source_id}  {order.status:9}  {order.lines[0].title}"
            for order in orders
            if order.lines
        )
        return f"In the simulated shop you can be {self._visitor.email}, who ordered:{listed}"


def _visitor(state: State) -> Customer | None:
    """The ingested customer with the most kinds of order, or else a generated one."""
    if state.shop.order_ids:
        kinds = {
            id_: len({state.orders[order_id].status for order_id in order_ids})
            for id_, order_ids in state.shop.order_ids.items()
        }
        return state.customers[max(kinds, key=kinds.__getitem__)]
    if not state.catalog.sellable:
        return None
    rng = seeded("visitor")
    customer = add_customer(state, rng, "test")
    add_order(state, rng, customer, "delivered", delivered_days_ago=3)
    add_order(state, rng, customer, "shipped")
    add_order(state, rng, customer, "pending", age=timedelta(minutes=10))
    return customer


@contextmanager
def open_desk(workspace: Workspace, model: str) -> Iterator[tuple[Desk, ServedAgent]]:
    # This refuses another key, whose stand-ins would match no stored customer.
    with workspace.warehouse.transaction(workspace.key):
        pass
    with open_agent(workspace, model, remember=True, cache=False) as agent:
        name = agent.engine.identity if "://" in model else model
        yield Desk(workspace, knowledge=agent.prompt.knowledge), ServedAgent(name, agent)
