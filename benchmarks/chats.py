"""Seeded support chats with about 1 KB of text each, for the benchmarks.

Each mixes exchanges from the demo shop's chats with ones that give invented personal details.
"""

import json
import tomllib
from itertools import pairwise, product
from pathlib import Path
from random import Random

HERE = Path(__file__).parent
WORDS = tomllib.loads((HERE / "chats.toml").read_text(encoding="utf-8"))
DEMO = HERE.parent / "shopcorpus" / "cycle" / "demo_shop" / "logs" / "chats.jsonl"


def demo_exchanges():
    for line in DEMO.read_text(encoding="utf-8").splitlines():
        messages = json.loads(line)["messages"]
        for asked, answered in pairwise(messages):
            if (asked["role"], answered["role"]) == ("user", "assistant"):
                yield asked["content"], answered["content"]


def details(rng, words, surnames):
    first, last = rng.choice(words["first"].split()), rng.choice(surnames)
    return {
        "first": first,
        "last": last,
        "email": f"{first}.{last}{rng.randrange(100)}@{rng.choice(WORDS['hosts'])}".lower(),
        "phone": f"({rng.randint(201, 989)}) {rng.randint(200, 999)}-{rng.randint(1000, 9999)}",
        "mobile": f"13{rng.randrange(10**9):09}",
        "house": rng.randint(1, 9999),
        "street": rng.choice(words["streets"]),
        "zip": rng.randint(10000, 99999),
        "order": rng.randint(10**6, 10**7),
        "amount": f"{rng.randint(5, 300)}.{rng.randrange(100):02}",
    }


def generate(count, language="english"):
    """One chat in fifty is the one before it again, under another id."""
    rng, words = Random(0), WORDS[language]
    surnames = ["".join(parts) for parts in product(*(part.split() for part in words["last"]))]
    topics = words.get("topics") or list(demo_exchanges())
    exchanges = []
    for number in range(count):
        if number % 50 != 49:
            facts = details(rng, words, surnames)
            personal = rng.sample(words["personal"], 3)
            exchanges = [[text.format(**facts) for text in pair] for pair in personal]
            for pair in rng.sample(topics, 10):
                if sum(len(text.encode()) for said in exchanges for text in said) < 920:
                    exchanges.insert(rng.randint(0, len(exchanges)), pair)
        messages = [
            {"role": role, "content": text}
            for pair in exchanges
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]
        yield {"id": f"chat-{number}", "customer_id": f"c-{number}", "messages": messages}
