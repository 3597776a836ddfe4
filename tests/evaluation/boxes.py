"""A subscription bot's logs, with no catalog: every chat is a reply, a call and a reply."""

import json
import random

from shopcorpus.build.stage import build
from shopcorpus.ingest.stage import ingest
from shopcorpus.warehouse.workspace import Workspace

PROMPT = "You help the members of Teabox."
_BOX = {"type": "object", "properties": {"box": {"type": "integer"}}, "required": ["box"]}
TOOLS = [{"type": "function", "function": {"name": "pause_box", "parameters": _BOX}}]
_WORDS = "green", "black", "mint", "lemon", "peach", "berry", "smoky", "spiced", "iced", "loose"


def call(box):
    function = {"name": "pause_box", "arguments": json.dumps({"box": box})}
    return {"id": "c1", "type": "function", "function": function}


def chat(number):
    first, second = (" ".join(random.Random(number + n).sample(_WORDS, 6)) for n in (0, 10_000))
    box = 1 + number % 8
    messages = [
        {"role": "system", "content": PROMPT},
        {"role": "user", "content": f"I have too much {first} tea. Can I pause?"},
        {"role": "assistant", "content": f"Which box has the {first} tea?"},
        {"role": "user", "content": f"The one with {second} too, my plan is {box}"},
        {"role": "assistant", "content": None, "tool_calls": [call(box)]},
        {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"paused": box})},
        {"role": "assistant", "content": f"Plan {box} with the {second} tea is paused."},
    ]
    return {"id": f"t{number}", "customer_id": f"m{number}", "messages": messages, "tools": TOOLS}


def built(folder):
    workspace = Workspace.create(folder / "workspace")
    lines = (json.dumps(chat(number)) for number in range(100, 400))
    (logs := folder / "logs.jsonl").write_text("\n".join(lines))
    ingest(workspace, "logs", [logs])
    (workspace.root / "bot").mkdir()
    (workspace.root / "bot/prompt.md").write_text(PROMPT)
    (workspace.root / "bot/tools.json").write_text(json.dumps(TOOLS))
    build(workspace)
    return workspace
