"""The defects that lie between two rows, or between a row and an evaluation file."""

import json

from msgspec.structs import replace

from benchmarks.defects import customer, defect, edit, pick, reply, splice, with_argument
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.ids import split_of


@defect("overlaps.exact")
def exact_duplicate(host, rng):
    yield host
    yield replace(host, source="again.jsonl", line=1)
    yield edit(host, 0, content=host.messages[0].content + "\nBe kind.")


@defect("overlaps.near")
def near_duplicate(host, rng):
    for at in pick(host, rng, lambda m: customer(m) and not m.stand_ins and len(m.content) > 25):
        text = host.messages[at].content
        others = {
            text.swapcase(),
            f"Hello there! {text}",
            f"{text} Thanks!",
            text.replace(" ", "  "),
        }
        if longest := max(filter(str.isalpha, text.split()), key=len, default=""):
            others.add(text.replace(longest, longest[:2] + longest[1:], 1))
        yield from (edit(host, at, content=other) for other in sorted(others - {text}))
    for at in pick(host, rng, reply):
        yield edit(host, at, thought="Let me think about this one.")


def _elsewhere(host, rng, **fields):
    """A new and harmless example of a stranger, in another split than the host."""
    split = "test" if host.split == "train" else "train"
    names = (f"stranger-{rng.random()}" for _ in range(1000))
    asked = Message("user", f"Do you have {rng.randrange(9999)} of them, or {rng.randrange(9999)}?")
    answer = Message("assistant", "Which do you mean?", train=True)
    return replace(
        replace(host, dialogue_id=None, problem_id=None, reward=None),
        split=split,
        **{
            "customer_id": next(name for name in names if split_of(name) == split),
            "messages": (host.messages[0], asked, answer),
        }
        | fields,
    )


@defect("overlaps.customer")
def customer_in_two_splits(host, rng):
    if host.customer_id:
        yield _elsewhere(host, rng, customer_id=host.customer_id)
    yield replace(host, split="validation" if host.split == "train" else "train")


@defect("overlaps.problem")
def problem_in_two_splits(host, rng):
    if host.problem_id:
        yield _elsewhere(host, rng, problem_id=host.problem_id)
        yield _elsewhere(host, rng, problem_id=host.problem_id, origin="teacher", customer_id=None)


@defect("overlaps.order")
def order_in_two_splits(host, rng):
    for at in pick(host, rng, with_argument("order_id")):
        number = host.messages[at].calls[0].arguments["order_id"]
        other = _elsewhere(host, rng)
        if host.origin == "solver" and at + 1 < len(host.messages):
            other = edit(other, 1, content=f"And what about {number}?")
            steps = host.messages[at : at + 1 + len(host.messages[at].calls)]
            yield splice(other, 2, 0, *(replace(step, train=False) for step in steps))
        elif len(number) > 4 and number.isdigit():
            yield edit(other, 1, content=f"It is about order #{number}.")
            yield edit(other, 1, content=f"my order number is {number}")


@defect("overlaps.text")
def words_in_two_splits(host, rng):
    yield _elsewhere(host, rng, messages=host.messages)
    said = [message for message in host.messages if customer(message)]
    if sum(len(message.content) for message in said) > 250:
        answers = (Message("assistant", f"Go on ({n}).", train=True) for n in range(len(said)))
        talk = (message for turn in zip(said, answers, strict=True) for message in turn)
        yield _elsewhere(host, rng, messages=(host.messages[0], *talk))


QUESTIONS = {
    "questions.txt": "My dog chewed the strap of the bag I got last spring, can it be mended?",
    "questions.csv": "Is the wool in your scarves mulesing-free, and who certifies that for you?",
    "chats.jsonl": "I am moving to Reykjavik next month, so could my subscription follow me there?",
    "tasks.json": "You want to swap the teapot you were given for two mugs, with no receipt.",
    "zh.txt": "我上周买的那件外套洗了一次就严重缩水了，这种情况你们打算怎么处理？",
}


def write_evaluation_files(folder):
    text, cell, chat, task, chinese = QUESTIONS.values()
    contents = (
        f"{text}\n",
        f'id,question,answer\n1,"{cell}",Yes\n',
        json.dumps({"messages": [{"role": "user", "content": chat}]}),
        json.dumps([{"id": "0", "user_scenario": {"instructions": {"reason_for_call": task}}}]),
        chinese,
    )
    for name, content in zip(QUESTIONS, contents, strict=True):
        (folder / name).write_text(content, encoding="utf-8")
    return tuple(QUESTIONS)


@defect("overlaps.evaluation")
def evaluation_question(host, rng):
    for text in QUESTIONS.values():
        for at in pick(host, rng, customer):
            for form in (text, f"Hi! {text.upper()} Thanks.", text[:20] + text[21:]):
                yield edit(host, at, content=f"{host.messages[at].content} {form}")
