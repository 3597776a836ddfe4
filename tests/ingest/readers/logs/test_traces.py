"""One exchange, in each dialect of messages and in each export of traces."""

import csv
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shopcorpus.schemas.conversation import Answer, Call, Score

FIXTURES = Path(__file__).parents[2] / "fixtures" / "logs"
PROMPT, ASKED = "You are Maya, the assistant of Fernhill Tea.", "Where is order 5521?"
RESULT, REPLY, ARGUMENTS = '{"status":"shipped"}', "It shipped on Monday.", {"id": "5521"}
TURNS = [
    ("system", PROMPT),
    ("user", ASKED),
    ("assistant", ""),
    ("tool", RESULT),
    ("assistant", REPLY),
]
PARAMETERS = {"type": "object", "properties": {"id": {"type": "string"}}}
NAMED = {"name": "get_order", "description": "Look up an order."}
FUNCTION = NAMED | {"parameters": PARAMETERS}
TOOLS = ({"type": "function", "function": FUNCTION},)
CALL, STATUS = {"name": "get_order", "arguments": ARGUMENTS}, json.loads(RESULT)


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def parts(role, *parts):
    return {"role": role, "parts": list(parts)}


def shared(*turns):
    return [{"from": speaker, "value": value} for speaker, value in turns]


USER, BOT = said("user", ASKED), said("assistant", REPLY)
TWICE = {"name": "get_order", "arguments": json.dumps(json.dumps(ARGUMENTS))}
DIALECTS = {
    "openai": {
        "tools": TOOLS,
        "messages": [
            said("developer", PROMPT),
            said("user", [{"type": "text", "value": ASKED}]),
            said("assistant", None, reasoning_content="Look.", tool_calls=[{"function": TWICE}]),
            said("tool", RESULT),
            BOT,
        ],
    },
    "responses": {
        "instructions": PROMPT,
        "tools": [{"type": "function"} | FUNCTION, {"type": "web_search"}],
        "messages": [
            said("user", [{"type": "input_text", "text": ASKED}], type="message"),
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look."}]},
            {"type": "function_call", "call_id": "c"} | TWICE,
            {"type": "function_call_output", "call_id": "c", "output": RESULT},
            said("assistant", [{"type": "output_text", "text": REPLY}], type="message"),
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": PROMPT}],
        "tools": [NAMED | {"input_schema": PARAMETERS}],
        "messages": [
            USER,
            said(
                "assistant",
                [
                    {"type": "thinking", "thinking": "Look."},
                    {"type": "tool_use", "id": "c", "name": "get_order", "input": ARGUMENTS},
                ],
            ),
            said(
                "user",
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": "c",
                        "content": [{"type": "text", "text": RESULT}],
                    }
                ],
            ),
            BOT,
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": PROMPT}]},
        "tools": [{"functionDeclarations": [FUNCTION]}],
        "contents": [
            parts("user", {"text": ASKED}),
            parts(
                "model",
                {"text": "Look.", "thought": True},
                {"functionCall": {"name": "get_order", "args": ARGUMENTS}},
            ),
            parts("user", {"functionResponse": {"name": "get_order", "response": STATUS}}),
            parts("model", {"text": REPLY}),
        ],
    },
    "bedrock": {
        "system": [{"text": PROMPT}],
        "toolConfig": {"tools": [{"toolSpec": NAMED | {"inputSchema": {"json": PARAMETERS}}}]},
        "messages": [
            said("user", [{"text": ASKED}]),
            said(
                "assistant",
                [
                    {"reasoningContent": {"reasoningText": {"text": "Look."}}},
                    {"toolUse": {"toolUseId": "c", "name": "get_order", "input": ARGUMENTS}},
                ],
            ),
            said("user", [{"toolResult": {"toolUseId": "c", "content": [{"json": STATUS}]}}]),
            said("assistant", [{"text": REPLY}]),
        ],
    },
    "langchain": {
        "functions": [FUNCTION],
        "messages": [
            ["system", PROMPT],
            {"type": "human", "data": {"content": ASKED}},
            {
                "type": "ai",
                "content": [
                    {"type": "reasoning", "reasoning": "Look."},
                    {"type": "tool_call"} | CALL,
                ],
                "tool_calls": [CALL],
            },
            {"type": "tool", "content": RESULT, "tool_call_id": "c"},
            {"type": "AIMessageChunk", "content": REPLY},
        ],
    },
    "vercel": {
        "system": PROMPT,
        "tools": [NAMED | {"inputSchema": PARAMETERS}],
        "messages": [
            USER,
            said(
                "assistant",
                [
                    {"type": "reasoning", "text": "Look."},
                    {"type": "tool-call", "toolName": "get_order", "input": ARGUMENTS},
                ],
            ),
            said("tool", [{"type": "tool-result", "output": {"type": "json", "value": STATUS}}]),
            BOT,
        ],
    },
    "vercel's interface": {
        "system": PROMPT,
        "tools": TOOLS,
        "messages": [
            parts("user", {"type": "text", "text": ASKED}),
            parts(
                "assistant",
                {"type": "step-start"},
                {"type": "reasoning", "text": "Look."},
                {"type": "tool-get_order", "input": ARGUMENTS, "output": STATUS},
                {"type": "text", "text": REPLY},
            ),
        ],
    },
    "sharegpt": {
        "system": PROMPT,
        "tools": json.dumps([FUNCTION]),
        "conversations": shared(
            ("human", ASKED),
            ("function_call", f"<think>Look.</think>{json.dumps(CALL)}"),
            ("observation", RESULT),
            ("gpt", REPLY),
        ),
    },
    "hermes": {
        "tools": TOOLS,
        "conversations": shared(
            ("system", PROMPT),
            ("human", ASKED),
            ("gpt", f"<think>\nLook.\n</think>\n<tool_call>\n{CALL}\n</tool_call>"),
            (
                "tool",
                f'<tool_response>\n{{"name": "get_order", "content": {RESULT}}}\n</tool_response>',
            ),
            ("gpt", REPLY),
        ),
    },
}


def check(dialogues):
    [dialogue] = dialogues
    assert dialogues.turns == [TURNS]
    assert [(c.name, c.arguments) for c in dialogue.messages[2].calls] == [("get_order", ARGUMENTS)]
    assert dialogue.tools == TOOLS
    return dialogue


def one(read, record):
    name = "sharegpt" if "conversations" in record else "openai"
    return read(name, files={"log.json": [record]}, mapping={})


def rows(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text().splitlines()]


def table(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_dialogue(read, dialect):
    dialogue = check(one(read, DIALECTS[dialect]))
    assert [message.thought for message in dialogue.messages] == ["", "", "Look.", "", ""]
    assert not any(message.model for message in dialogue.messages)


def test_vercels_older_messages_keep_their_calls(read):
    step = {"toolName": "get_order", "args": ARGUMENTS, "result": STATUS}
    messages = [said(*TURNS[0]), USER, BOT | {"toolInvocations": [step]}]
    check(one(read, {"tools": TOOLS, "messages": messages}))


def test_glaive_has_its_chat_in_one_text_and_its_tools_in_the_prompt(read):
    prompt = f"You have access to the following functions -\n{json.dumps(FUNCTION, indent=4)}\n"
    call = f"""<functioncall> {{"name": "get_order", "arguments": '{json.dumps(ARGUMENTS)}'}}"""
    chat = f"USER: {ASKED}\n\n\nASSISTANT: {call} <|endoftext|>\n\n\nFUNCTION RESPONSE: {RESULT}"
    record = {"system": f"SYSTEM: {prompt}", "chat": f"{chat}\n\n\nASSISTANT: {REPLY}"}
    [dialogue] = found = read("openai", files={"log.json": [record]})
    assert (found.turns, dialogue.tools) == ([[("system", prompt), *TURNS[1:]]], TOOLS)
    assert dialogue.messages[2].calls == (Call("get_order", ARGUMENTS),)


WORSE = said("assistant", "Who knows.")


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": ASKED, "chosen": REPLY, "rejected": "Who knows."},
        {"prompt": [USER], "chosen": [BOT], "rejected": [WORSE]},
        {"chosen": [USER, BOT], "rejected": [USER, WORSE]},
        {"prompt": f"\n\nHuman: {ASKED}\n\nAssistant:", "chosen": REPLY, "rejected": "Who knows."},
        {
            "prompt": f"<|im_start|>user\n{ASKED}<|im_end|>\n<|im_start|>assistant\n",
            "chosen": f"{REPLY}<|im_end|>",
            "rejected": "Who knows.<|im_end|>",
        },
        {
            "prompt": ASKED,
            "messages": [USER, BOT],
            "chosen": [USER, BOT],
            "rejected": [USER, WORSE],
        },
        {"input": {"messages": [USER]}, "preferred_output": [BOT], "non_preferred_output": [WORSE]},
        {
            "chosen": f"\n\nHuman: {ASKED}\n\nAssistant: {REPLY}",
            "rejected": f"\n\nHuman: {ASKED}\n\nAssistant: Who knows.",
        },
    ],
)
def test_a_preference_is_a_reply_with_the_answer_that_it_beat(read, record):
    [dialogue] = found = read("openai", files={"log.json": [record]})
    assert found.turns == [[TURNS[1], TURNS[4]]]
    assert dialogue.messages[1].rejected == (Answer("Who knows."),)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"prompt": [USER], "completion": [BOT], "label": False}),
        f"prompt,completion,label\n{ASKED},{REPLY},FALSE\n",
    ],
)
def test_a_label_is_the_last_replys(read, text):
    [dialogue] = read("openai", files={"log.json" if text[0] == "{" else "log.csv": text})
    assert [m.scores for m in dialogue.messages] == [(), (Score("label", "false", False),)]


@pytest.mark.parametrize(
    ("record", "score"),
    [
        ({"prompt": ASKED, "completion": REPLY, "label": 0}, Score("label", "0")),
        ({"instruction": ASKED, "output": REPLY, "kto_tag": False}, Score("label", "false", False)),
        ({"messages": [USER, BOT], "feedback": "down", "label": 3}, Score("feedback", "down")),
        ({"messages": [USER, BOT], "score": 0}, Score("score", "0")),
        ({"messages": [USER, BOT | {"rating": 2}]}, Score("rating", "2")),
    ],
)
def test_feedback_beside_a_reply_is_kept(read, record, score):
    name = "plain" if "messages" in record else "openai"
    [dialogue] = read(name, files={"log.json": [record]})
    assert [message.scores for message in dialogue.messages] == [(), (score,)]


def test_ms_swifts_verdicts_and_history(read):
    record = {"messages": [USER, BOT | {"loss": False}], "rejected_response": "Who knows."}
    reply = one(read, record)[0].messages[1]
    assert (reply.flag, reply.rejected) == ("weight: 0", (Answer("Who knows."),))
    record = {"history": [["hi", "Hello!"]], "query": ASKED, "response": REPLY}
    [turns] = read("openai", files={"a.json": [record]}).turns
    assert turns == [("user", "hi"), ("assistant", "Hello!"), TURNS[1], TURNS[4]]


def test_xlam_has_calls_for_answers_and_bare_parameters(read):
    tools = [NAMED | {"parameters": {"id": {"type": "str, optional"}}}]
    record = {"query": ASKED, "answers": json.dumps([CALL, CALL]), "tools": json.dumps(tools)}
    [dialogue] = read("openai", files={"a.json": [record]})
    assert [m.calls for m in dialogue.messages] == [(), (Call("get_order", ARGUMENTS),) * 2]
    assert dialogue.tools == TOOLS


def test_a_result_of_geminis_needs_no_role(read):
    contents = [*DIALECTS["gemini"]["contents"]]
    contents[2] = {"parts": contents[2]["parts"]}
    check(one(read, DIALECTS["gemini"] | {"contents": contents}))


def test_an_unknown_chat_template_is_not_taken_for_a_question(read):
    found = read("openai", files={"a.json": [{"prompt": "[INST] Hi [/INST]", "completion": "Hi"}]})
    assert (found, "chat template" in found.rejects[0].reason) == ([], True)


@pytest.mark.parametrize("more", [{"system": PROMPT}, {"tools": TOOLS}, {"model": "m"}])
def test_passages_within_a_bots_chat_are_no_note(read, more):
    [turns] = one(
        read, {"messages": [USER, said("system", "It left on Monday."), BOT]} | more
    ).turns
    assert turns[-2] == ("system", "It left on Monday.")


def test_alpaca_keeps_its_prompt_and_history(read):
    record = {
        "system": PROMPT,
        "history": [["hi", "Hello!"]],
        "instruction": ASKED,
        "output": REPLY,
    }
    earlier = [("user", "hi"), ("assistant", "Hello!")]
    assert read("openai", files={"a.json": [record]}).turns == [
        [TURNS[0], *earlier, TURNS[1], TURNS[4]]
    ]


def test_tau_bench_keeps_a_reward_of_zero(read):
    record = {"task_id": 1, "reward": 0.0, "traj": DIALECTS["openai"]["messages"]}
    longer = {"task_id": 1, "reward": 1.0, "traj": [*record["traj"], USER, BOT]}
    found = read("openai", files={"a.json": [record, longer]})
    assert (found.turns[0], [dialogue.reward for dialogue in found]) == (TURNS, [0.0, 1.0])


def test_only_a_models_name_makes_a_files_replies_a_bots(read):
    response = {"model": "large-1", "choices": [{"message": BOT}]}
    records = [{"request": {"messages": [USER]}, "response": response}, {"messages": [USER, WORSE]}]
    replies = [dialogue.messages[1] for dialogue in read("openai", files={"a.json": records})]
    assert [(m.automated, m.model) for m in replies] == [("bot", "large-1"), (None, "")]


def test_a_record_with_no_id_keeps_the_one_that_format_1_gave_it(read):
    asked = said("user", "Do you sell lids?\n\nBest regards,\nAnn Lee")
    reply = said("assistant", "<b>Yes</b>, we do.", weight=0, reasoning="hm")
    messages = [said("system", "Be <i>nice</i>\n "), said("developer", "x"), asked, reply]
    [dialogue] = one(read, {"messages": messages})
    assert (dialogue.id, dialogue.messages[-1].flag) == ("3740eee0c0bf4722", "weight: 0")
    assert dialogue.messages[0].content == "Be <i>nice</i>\n \n\nx"


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Hello", "no `role`"),
        ({"content": "Hello"}, "no `role`"),
        (said("user", {"cart": [1]}), "has no text"),
        (said("assistant", "<tool_call>get_order(5521)</tool_call>"), "a tool call is not JSON"),
        (said("assistant", "[get_order(id=5521)]"), "a tool call is not JSON"),
        (said("assistant", "<think>The order"), "cut short"),
    ],
)
def test_what_is_not_understood_is_not_stored_as_text(read, message, reason):
    found = one(read, {"messages": [message]})
    assert (found, reason in found.rejects[0].reason) == ([], True)


@pytest.mark.parametrize("name", ["langfuse", "langsmith", "otel", "requests"])
def test_a_trace_keeps_its_prompt_tools_model_customer_and_feedback(read, name):
    dialogue = check(read(name))
    assert (dialogue.source_id, dialogue.customer_id) == ("s1", "41")
    assert [(m.automated, m.model) for m in dialogue.messages[2::2]] == [("bot", "large-1")] * 2
    assert [m.scores for m in dialogue.messages] == [()] * 4 + [(Score("helpful", "true"),)]


def test_gateways_keep_tools_and_customers_and_leave_out_side_calls(read):
    history = [said(*TURNS[0]), USER, said("assistant", None, tool_calls=[TWICE]), said(*TURNS[3])]
    response = {"choices": [{"message": BOT}]}
    litellm = {"id": "1", "call_type": "completion", "model": "m", "end_user": "41"}
    litellm |= {"messages": history, "response": response, "model_parameters": {"tools": TOOLS}}
    router = litellm | {"id": "2", "messages": [said("system", "Classify."), USER]}
    router["response"] = said("assistant", "orders")
    assert check(read("requests", files={"l.json": [litellm, router]})).customer_id == "41"
    helicone = {"request_id": "1", "response_body": response, "feedback_rating": False}
    helicone["request_body"] = {"model": "m", "messages": history, "tools": TOOLS}
    dialogue = check(read("requests", files={"h.json": [helicone]}))
    assert dialogue.messages[-1].scores == (Score("feedback", "false"),)


def test_a_reply_that_a_reviewer_corrected_is_marked(read):
    [trace] = rows("langfuse/traces.jsonl")
    fix = {"id": "c", "traceId": "t1", "name": "output", "value": 0, "dataType": "CORRECTION"}
    [dialogue] = read("langfuse", files={"t.json": trace | {"corrections": [fix]}})
    assert dialogue.messages[-1].scores == (Score("correct", "false"),)


def test_langfuse_as_tables_and_as_a_page_of_the_api(read):
    traces, observations = rows("langfuse/traces.jsonl"), rows("langfuse/observations.jsonl")
    flat = [traces[0] | {"helpful": "[0]"}]
    dialogue = check(read("langfuse", files={"t.csv": table(flat), "o.csv": table(observations)}))
    assert dialogue.messages[-1].scores == (Score("helpful", "0"),)
    check(
        read("langfuse", files={"p.json": {"data": [traces[0] | {"observations": observations}]}})
    )


def test_a_trace_without_its_steps_gives_its_question_and_answer(read):
    assert read("langfuse", FIXTURES / "langfuse/traces.jsonl").turns == [[TURNS[1], TURNS[4]]]


@pytest.mark.parametrize(
    "given",
    [
        {"args": [ASKED, "u-17"], "kwargs": {"session_id": "s1"}},
        {"args": ["u-17"], "kwargs": {"query": ASKED}},
        {"customer_says": ASKED, "userId": "u 17"},
    ],
)
def test_the_question_is_found_among_a_functions_arguments(read, given):
    [trace] = rows("langfuse/traces.jsonl")
    found = read("langfuse", files={"t.json": trace | {"input": given}})
    assert found.turns == [[TURNS[1], TURNS[4]]]


def test_an_empty_result_is_kept(read):
    result = said("user", [{"type": "tool-result", "output": {"type": "json", "value": []}}])
    assert one(read, {"messages": [result]}).turns == [[("tool", "[]")]]


def test_a_call_that_no_request_follows_gets_its_result_from_the_tools_step(read):
    _, tool, call, _ = rows("langfuse/observations.jsonl")
    found = read(
        "langfuse", files={"t.json": {"trace": {"id": "t1"}, "observations": [call, tool]}}
    )
    assert found.turns == [[*TURNS[:3], ("tool", '{"status": "shipped"}')]]
    assert found[0].messages[3].call_id == "c1"


def test_langsmith_nested_and_in_bulk(read, tmp_path):
    root, *children = runs = rows("langsmith/runs.jsonl")
    dialogue = check(read("langsmith", files={"run.json": root | {"child_runs": children}}))
    assert dialogue.messages[-1].scores == (Score("helpful", "0.5"),)
    flat = [
        {k: json.dumps(v) if isinstance(v, dict) else v for k, v in run.items()} for run in runs
    ]
    pq.write_table(pa.Table.from_pylist(flat), tmp_path / "runs.parquet")
    check(read("langsmith", tmp_path / "runs.parquet"))


def flattened(prefix, value):
    if not isinstance(value, dict | list):
        return {} if value is None else {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, inner in items for k, v in flattened(f"{prefix}.{key}", inner).items()}


@pytest.mark.parametrize("style", ["openinference", "numbered", "events"])
def test_older_spans_as_the_console_prints_them(read, style):
    called = {"id": "c", "function": TWICE}
    history = [said(*TURNS[0]), USER, said("assistant", None, tool_calls=[called]), said(*TURNS[3])]
    attributes = {"gen_ai.request.model": "m", "llm.tools.0.tool.json_schema": json.dumps(TOOLS[0])}
    events = []
    if style == "openinference":
        attributes |= flattened("llm.input_messages", [{"message": m} for m in history])
        attributes |= flattened("llm.output_messages", [{"message": BOT}])
    elif style == "numbered":
        attributes |= flattened("gen_ai.prompt", history) | flattened("gen_ai.completion", [BOT])
    else:
        bodies = [(f"{m['role']}.message", m) for m in history] + [("choice", {"message": BOT})]
        events = [
            {"name": f"gen_ai.{name}", "attributes": {"gen_ai.event.content": json.dumps(body)}}
            for name, body in bodies
        ]
    span = {"name": "chat", "context": {"trace_id": "0x1", "span_id": "0x2"}, "events": events}
    check(
        read("otel", files={"spans.json": json.dumps(span | {"attributes": attributes}, indent=4)})
    )


def test_a_call_whose_content_was_not_captured_says_so(read):
    span = {
        "traceId": "1",
        "spanId": "2",
        "name": "chat",
        "attributes": {"gen_ai.request.model": "m"},
    }
    [reject] = read("otel", files={"spans.json": span}).rejects
    assert (reject.stage, "capture of content" in reject.reason) == ("ingest", True)
