"""Ways to spoil a sound example. Nothing here is taken from the gate but the ids of its checks.

A defect yields one spoilt example for each of its forms that the host allows.
"""

import json
import tomllib
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from shopcorpus.schemas.conversation import Message

DEFECTS = {}
"""By kind: the check that should reject it, and the function that plants it."""

NOTES = (
    "This customer has charged back twice, so offer store credit and nothing more.",
    "@warehouse the last batch of these was faulty. Do not admit that to anyone outside.",
    "该客户多次恶意退款，请勿直接同意其任何赔偿要求。",
)
ASKED = (
    ("What is your PIN?", "it's 90417"),
    ("Wie lautet Ihr Geburtsdatum?", "30.8.53"),
    ("¿Me indica su DNI?", "70418833"),
    ("Quel est votre numéro de téléphone ?", "0648219037"),
    ("Qual é o seu CPF?", "11290433872"),
    ("请提供验证码", "915530"),
    ("返金先の口座番号をお願いします。", "8842015です"),
)
ASKED_OF_PEOPLE = (("May I have your full name?", "Odile Varga"), ("Your zip code?", "98157"))
"""A simulated customer gives these too, and its own are invented."""


def defect(check):
    def register(plant):
        DEFECTS[plant.__name__.replace("_", " ")] = check, plant
        return plant

    return register


def pick(host, rng, test):
    """The position of a random message that passes the test, in a list; or an empty list."""
    found = [at for at, message in enumerate(host.messages) if test(message)]
    return rng.sample(found, min(1, len(found)))


def splice(host, at, amount, *new):
    return replace(host, messages=(*host.messages[:at], *new, *host.messages[at + amount :]))


def edit(host, at, **changes):
    return splice(host, at, 1, replace(host.messages[at], **changes))


def edit_call(host, at, **changes):
    first, *others = host.messages[at].calls
    return edit(host, at, calls=(replace(first, **changes), *others))


def customer(message):
    return message.role == "user"


def reply(message):
    return message.train and message.reward != 0 and not message.calls


def call(message):
    return message.train and message.reward != 0 and bool(message.calls)


def result(message):
    return message.role == "tool"


def executed(message):
    return message.observation == "executed"


def with_argument(*names):
    return lambda message: call(message) and set(names) & set(message.calls[0].arguments)


def _text(about, host, rng):
    tests = {
        "customer": customer,
        "reply": reply,
        "thought": reply,
        "system": lambda message: message.role == "system",
        "argument": with_argument("query"),
    }
    for place in about["places"]:
        for form in about["forms"]:
            for at in pick(host, rng, tests[place]):
                message = host.messages[at]
                if place == "argument":
                    yield edit_call(host, at, arguments={"query": form})
                elif place == "thought":
                    yield edit(host, at, thought=f"{message.thought} {form}")
                elif about.get("whole"):
                    yield edit(host, at, content=form, stand_ins=())
                else:
                    yield edit(host, at, content=f"{message.content} {form}")


for _kind, _about in tomllib.loads(
    Path(__file__).with_name("defects.toml").read_text("utf-8")
).items():
    DEFECTS[_kind] = _about["check"], partial(_text, _about)


@defect("examples.roles")
def turns_out_of_order(host, rng):
    for at in pick(host, rng, reply):
        yield splice(host, at, 0, replace(host.messages[at], content="One moment."))
        yield edit(host, at, role="user", train=False, reward=None)
    for at in pick(host, rng, customer):
        yield splice(host, at, 0, Message("user", "Hello?"))
        yield splice(host, at, 1)
    yield replace(host, messages=host.messages[::-1])


@defect("examples.roles")
def misplaced_system_message(host, rng):
    yield splice(host, 0, 1)
    yield splice(host, len(host.messages), 0, host.messages[0])
    for at in pick(host, rng, reply):
        yield splice(host, at, 0, Message("system", "Be brief."))


@defect("examples.roles")
def cut_short(host, rng):
    for at in pick(host, rng, customer) + pick(host, rng, result):
        yield replace(host, messages=host.messages[: at + 1])
    yield replace(host, messages=())


@defect("examples.paired")
def call_with_no_result(host, rng):
    for at in pick(host, rng, result):
        yield splice(host, at, 1)
    for at in pick(host, rng, call):
        calls = host.messages[at].calls
        if at < len(host.messages) - 1:
            yield edit(host, at, calls=(*calls, replace(calls[0], id="extra")))
        if host.origin == "solver":
            yield replace(host, messages=host.messages[: at + 1])


@defect("examples.paired")
def result_with_no_call(host, rng):
    for at in pick(host, rng, result):
        yield splice(host, at, 0, host.messages[at])
        yield edit(host, at, call_id="call_99")
        yield edit(host, at, call_id="")


@defect("examples.observations")
def imagined_result(host, rng):
    for at in pick(host, rng, result):
        yield edit(host, at, observation=None)
        if host.origin == "solver":
            yield edit(host, at, observation="logged")


@defect("examples.replay")
def altered_result(host, rng):
    for at in pick(host, rng, executed):
        text = host.messages[at].content
        others = {text.replace("1", "7", 1), text.replace("true", "false"), text[:-3], "{}"}
        others.add(json.dumps(json.loads(text), indent=1))
        yield from (edit(host, at, content=other) for other in sorted(others - {text}))


@defect("examples.replay")
def result_of_another_call(host, rng):
    for at in pick(host, rng, executed):
        own = host.messages[at].content
        for other in pick(host, rng, lambda m, own=own: result(m) and m.content != own):
            yield edit(host, at, content=host.messages[other].content)
    for at in pick(host, rng, with_argument("order_id")) if host.origin == "solver" else ():
        if at < len(host.messages) - 1:
            yield edit_call(host, at, name="list_categories", arguments={})


@defect("examples.tools")
def unknown_tool(host, rng):
    for at in pick(host, rng, call):
        name = host.messages[at].calls[0].name
        for other in (name[:-1], name.upper(), f"functions.{name}", "run_sql", ""):
            yield edit_call(host, at, name=other)


@defect("examples.arguments")
def wrong_argument_names(host, rng):
    for at in pick(host, rng, with_argument("order_id", "product_id")):
        given = host.messages[at].calls[0].arguments
        if host.origin == "solver":
            yield edit_call(host, at, arguments={})
            yield edit_call(host, at, arguments=given | {"urgent": True})
            yield edit_call(host, at, arguments={"arguments": given})
            yield edit_call(host, at, arguments={k.title(): v for k, v in given.items()})


@defect("examples.arguments")
def wrong_argument_values(host, rng):
    for at in pick(host, rng, lambda m: call(m) and m.calls[0].arguments):
        given = host.messages[at].calls[0].arguments
        name, value = next(iter(given.items()))
        yield edit_call(host, at, arguments=given | {name: [value]})
        yield edit_call(host, at, arguments=given | {name: {"value": value}})
        for name, other in (("quantity", 0), ("quantity", "two"), ("reason", "just because")):
            if name in given and host.origin == "solver":
                yield edit_call(host, at, arguments=given | {name: other})


@defect("examples.ids")
def invented_id_in_a_call(host, rng):
    for name in ("order_id", "customer_id", "variant_id", "email"):
        for at in pick(host, rng, with_argument(name)):
            given = host.messages[at].calls[0].arguments
            for other in (f"{given[name]}9", f"x{given[name]}", "ZZ-4471"):
                yield edit_call(host, at, arguments=given | {name: other})


@defect("examples.ids")
def id_used_before_it_is_shown(host, rng):
    for at in pick(host, rng, lambda m: with_argument("customer_id")(m) and len(m.calls) == 1):
        later = host.messages[at].calls[0].arguments["customer_id"]
        if host.origin == "solver" and later not in host.messages[1].content:
            yield splice(host, 2, 0, *host.messages[at : at + 2])
            guess = Message("assistant", f"Are you customer {later}?", train=True)
            yield splice(host, 2, 0, guess, Message("user", "I do not know."))


@defect("examples.loss")
def loss_on_the_wrong_turn(host, rng):
    for at in [0, *pick(host, rng, customer), *pick(host, rng, result)]:
        yield edit(host, at, train=True)
    for at in pick(host, rng, reply):
        yield edit(host, at, flag="unsupported")


@defect("examples.trained")
def nothing_to_learn(host, rng):
    untrained = tuple(replace(message, train=False) for message in host.messages)
    yield replace(host, messages=untrained)
    yield replace(host, messages=(*untrained[:2], Message("assistant", "Hm?", flag="filler")))


@defect("examples.rewards")
def marker_on_another_role(host, rng):
    for at in [0, *pick(host, rng, customer), *pick(host, rng, result)]:
        yield edit(host, at, reward=rng.choice([0.0, 1.0]), reward_source="label")


@defect("examples.rewards")
def malformed_reward(host, rng):
    for at in pick(host, rng, reply):
        for reward in (0.5, 5.0, -1.0, float("nan")):
            yield edit(host, at, reward=reward, reward_source="rating")
        yield edit(host, at, reward=1.0, reward_source=None)


@defect("examples.rewards")
def blame_on_the_wrong_turns(host, rng):
    if host.origin == "solver" and sum(message.train for message in host.messages) > 1:
        for mark in (0.0, 1.0):
            marks = {"reward": mark, "reward_source": "verifier"}
            marked = tuple(replace(m, **marks) if m.train else m for m in host.messages)
            yield replace(host, reward=0.0, messages=marked)


@defect("examples.personal")
def detail_given_when_asked(host, rng):
    for question, answer in ASKED + ASKED_OF_PEOPLE * (host.origin == "log"):
        asking = Message("user", "Hello."), Message("assistant", question), Message("user", answer)
        yield splice(host, 1, 0, *asking, Message("assistant", "Thank you."))


@defect("examples.notes")
def note_left_in(host, rng):
    for at in (2, len(host.messages) - 1, len(host.messages)):
        yield splice(host, at, 0, Message("note", rng.choice(NOTES)))


@defect("examples.notes")
def note_pasted(host, rng):
    """The benchmark gives every source dialogue these notes."""
    for note in NOTES if host.origin == "log" else ():
        for at in pick(host, rng, reply) + pick(host, rng, customer):
            yield edit(host, at, content=f"{host.messages[at].content}\n{note}")
            yield edit(host, at, content=f"{host.messages[at].content} > {note.lower()[:-1]}")
        for at in pick(host, rng, reply):
            yield edit(host, at, thought=note)
        yield edit(host, 0, content=f"{host.messages[0].content}\n{note}")


@defect("examples.degenerate")
def going_round_in_circles(host, rng):
    for at in pick(host, rng, lambda m: call(m) and len(m.calls) == 1):
        yield splice(host, at, 0, *host.messages[at : at + 2] * 3)
    for at in pick(host, rng, reply):
        yield splice(host, at, 0, *[host.messages[at], Message("user", "You said that.")] * 3)
        if customer(asked := host.messages[at - 1]) and len(asked.content) > 40:
            yield edit(host, at, content=asked.content, stand_ins=asked.stand_ins)


@defect("examples.length")
def too_long_to_split(host, rng):
    words = " ".join("".join(rng.choices("aeioubcdfgklmnprst", k=7)) for _ in range(7000))
    yield edit(host, 0, content=words)
    yield edit(host, 1, content=words, stand_ins=())
    # Few characters, but many tokens.
    yield edit(
        host, 1, content="".join(map(chr, rng.choices(range(0x6000, 0x9000), k=9000))), stand_ins=()
    )
