import json

import pytest

from shopcorpus.domain.bot import Bot, load_bot
from shopcorpus.errors import InputError

SCHEMA = {"type": "object", "properties": {"box": {"type": "string"}}, "required": ["box"]}
TOOL = {
    "type": "function",
    "function": {"name": "skip", "description": "Skip.", "parameters": SCHEMA},
}
MCP = {"name": "skip", "title": "Skip", "description": "Skip.", "inputSchema": SCHEMA}


def written(workspace, tools, prompt=b"You are Bea.\n"):
    (folder := workspace.root / "bot").mkdir()
    if prompt is not None:
        (folder / "prompt.md").write_bytes(prompt)
    if tools is not None:
        (folder / "tools.json").write_text(tools)
    return workspace


def test_a_workspace_with_neither_file_has_no_bot(workspace):
    assert load_bot(workspace) is None


@pytest.mark.parametrize(
    "listing", [[TOOL], {"tools": [MCP]}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}}]
)
def test_openai_and_mcp_listings_give_the_same_bot(workspace, listing):
    assert load_bot(written(workspace, json.dumps(listing))) == Bot("You are Bea.\n", (TOOL,))


def third_line(entry):
    return f"[\n{json.dumps(TOOL)},\n{json.dumps(entry)}\n]"


def function(**parameters):
    return {"type": "function", "function": {"name": "pause", "parameters": parameters}}


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (None, "tools.json is missing"),
        ('[\n{"a": 1}\n{"b": 2}]', "line 3: not JSON"),
        ('{"skip": {}}', "line 1: not a list"),
        ('{"tools": [],\n"nextCursor": "2"}', "line 2: only one page"),
        (third_line(TOOL), "line 3: tool 2 is a second `skip`"),
        (third_line("skip"), "line 3: tool 2 is no OpenAI or MCP tool"),
        (third_line(MCP | {"name": "skip box"}), "line 3: tool 2 has no valid `name`"),
        (third_line(function(type="array")), "line 3: .*bad `parameters`"),
        (third_line(function(properties={"a": "string"})), "line 3: .*bad `properties`"),
        (third_line(function(properties={"a": {}}, required=["b"])), "line 3: .*requires `b`"),
        (third_line(function(properties={"a": {"type": "str"}})), "line 3: .*properties.a.type"),
        (f'{{"tools":\n[{json.dumps(MCP)},\n\n{json.dumps(MCP)}]}}', "line 4: tool 2"),
    ],
)
def test_faulty_tools_are_refused_with_their_line(workspace, tools, message):
    with pytest.raises(InputError, match=message):
        load_bot(written(workspace, tools))


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (None, "missing or empty"),
        (b" \n", "missing or empty"),
        (b"Hi.\nCaf\xe9", "line 2: not UTF-8"),
    ],
)
def test_a_faulty_prompt_is_refused(workspace, prompt, message):
    with pytest.raises(InputError, match=f"prompt.md.*{message}"):
        load_bot(written(workspace, "[]", prompt))
