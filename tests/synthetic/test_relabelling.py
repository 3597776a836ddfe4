from msgspec.structs import replace

from shopcorpus.dialogues.labels import indexed, label_of
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example, Pair
from shopcorpus.synthetic.relabelling import is_contradicted, relabelled

RIGHT = Message("assistant", "It ships today.", train=True, reward=1.0, reward_source="verifier")
WRONG = replace(RIGHT, content="It shipped.", reward=0.0)
ASKS = replace(RIGHT, content="Which order?", train=False)
CONTEXT = (Message("user", "Where is it?"), ASKS, Message("user", "The tent."))
GOOD = Example(id="a", origin="solver", split="train", reward=1.0, messages=(*CONTEXT, RIGHT))
BAD = replace(GOOD, id="b", reward=0.0, messages=(*CONTEXT, WRONG))
PAIR = Pair(
    id="c", split="train", problem_id="p", cause="", messages=CONTEXT, chosen=RIGHT, rejected=WRONG
)


def marked(example, position, good):
    return relabelled(example, indexed([label_of(example, position, good)]))


def test_a_bad_label_fails_the_example_and_a_good_one_does_not_make_a_solution():
    assert marked(GOOD, 3, False).reward == 0
    assert marked(GOOD, 3, True).reward == 1
    assert marked(BAD, 3, True).reward is None
    assert marked(BAD, 1, True).reward == 0


def test_a_labelled_turn_of_the_context_is_trained_on():
    turn = marked(BAD, 1, False).messages[1]
    assert (turn.train, turn.reward, turn.reward_source) == (True, 0, "label")


def test_segments_give_way_only_to_a_label_that_finds_its_turn():
    rewritten = replace(GOOD, segments=(GOOD.messages,))
    assert not marked(rewritten, 3, False).segments
    assert relabelled(rewritten, {"a": {"another turn": False}}) == rewritten


def test_a_pair_goes_only_if_a_label_says_the_opposite():
    cases = [(GOOD, 3, False), (BAD, 3, True), (GOOD, 3, True), (BAD, 3, False), (GOOD, 1, False)]
    found = [is_contradicted(PAIR, [marked(*case)]) for case in cases]
    assert found == [True, True, False, False, False]
