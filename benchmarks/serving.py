"""Recorded tau2-bench runs, served: what the model is shown, and what the client gets back.

The recorded agent's messages, redacted, stand for the model's. The run's tools are the client's.

Usage: python benchmarks/serving.py DATA
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from time import process_time

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.prompt import Prompt
from shopcorpus.llm.request import Choice, Reply
from shopcorpus.pipeline.serving.client_tools import Offer
from shopcorpus.pipeline.serving.conversation import ServedConversation
from shopcorpus.pipeline.serving.desk import Desk, ServedAgent
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.warehouse.workspace import Workspace


class Recorded:
    identity = "recorded"
    message = Message("assistant", "")

    def complete(self, requests):
        return [Reply((Choice(self.message),)) for _ in requests]


def message_of(entry):
    calls = tuple(Call(c["name"], c["arguments"]) for c in entry.get("tool_calls") or ())
    return Message(entry["role"], "" if calls else entry.get("content") or "", calls=calls)


def details_of(user):
    address = user["address"]
    return [
        *user["name"].values(),
        user["email"],
        user["user_id"],
        address["address1"],
        address["zip"],
    ]


def replay(desk, policy, entries, counts):
    engine = Recorded()
    agent = ServedAgent("recorded", Agent(engine, Prompt("full", knowledge=True)))
    messages = list(map(message_of, entries))
    names = {call.name for message in messages for call in message.calls}
    offer = Offer(tuple({"function": {"name": name, "parameters": {}}} for name in names))
    conversation = ServedConversation(desk, agent)
    conversation.hear([Message("system", policy), *messages[:2]])
    for message in messages[2:]:
        if message.role != "assistant":
            conversation.hear([message])
            continue
        [engine.message] = conversation.veil.fork().hide([message])
        twin = conversation.fork()
        sent = twin.answer(offer)
        writes = any(desk.consent.action(call.name) for call in message.calls)
        kind = "writes" if writes else "reads" if message.calls else "replies"
        if twin.messages[-1].flag:
            counts[kind, "held back: " + twin.messages[-2].content[11:60]] += 1
            conversation.hear([message])
        else:
            calls = tuple(Call(call.name, call.arguments) for call in sent.calls)
            same = (sent.content, calls) == (message.content, message.calls)
            counts[kind, "the same" if same else "changed"] += 1
            conversation = twin
    return " ".join(f"{m.content} {m.calls}" for m in conversation.messages)


folder = Path(sys.argv[1], "tau2_retail")
runs = json.loads((folder / "runs.json").read_text())["simulations"]
users = json.loads((folder / "db.json").read_text())["users"]
counts = Counter()
with tempfile.TemporaryDirectory() as root:
    desk = Desk(Workspace.create(Path(root)), knowledge=False)
    began = process_time()
    for run in runs:
        real = json.dumps(run["messages"])
        shown = replay(desk, (folder / "policy.md").read_text(), run["messages"], counts)
        for user in (user for id_, user in users.items() if id_ in real):
            for detail in details_of(user):
                leaked = re.search(rf"\b{re.escape(detail)}\b", shown, re.IGNORECASE)
                counts["details", "shown to the model" if leaked else "hidden"] += 1
for (kind, outcome), count in sorted(counts.items()):
    print(f"{kind:8} {count:5}  {outcome}")
turns = sum(count for (kind, _), count in counts.items() if kind != "details")
print(f"{1000 * (process_time() - began) / turns:.0f} ms of CPU a turn")
