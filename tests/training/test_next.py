from datetime import UTC, datetime

from msgspec.structs import replace

from shopcorpus.build.stage import build
from shopcorpus.cycle.aiming import aim, train_next
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.evaluation import Decision
from shopcorpus.warehouse.workspace import Workspace


def test_a_second_cycle_goes_on_from_the_promoted_model_on_unseen_examples(copy, config):
    shop = Workspace(copy.root, replace(copy.config, train=config))
    shop = shop.overridden("build", problems=20, dialogues=0.0, environments=config.environments)
    shop = shop.overridden("aim", problems=3, replay=0.0)
    first = train_next(shop, build(shop).id)
    made = {"created_at": datetime.now(UTC), "incumbent": None, "reasons": ()}
    shop.promotions.add(Decision(number=1, outcome="promoted", model=first.name, **made))
    aim(shop, "refuser")
    second = train_next(shop, build(shop).id)
    assert (first.parent, second.parent) == (None, first.name)
    examples = {example.id for example in shop.warehouse.head().rows(Example)}
    old, new = (examples & shop.models.seen(record.name) for record in (first, second))
    assert old
    assert len(new) == second.training.examples
    assert old.isdisjoint(new)
