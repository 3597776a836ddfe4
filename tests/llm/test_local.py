import base64
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from msgspec.structs import replace
from PIL import Image

from shopcorpus.agent.engines import open_engine
from shopcorpus.llm.budget import Budget, BudgetSpentError
from shopcorpus.llm.chat import chat_template, to_chat
from shopcorpus.llm.loading import load_tokenizer
from shopcorpus.llm.local import LocalEngine, runners
from shopcorpus.llm.local.runners import BATCHED
from shopcorpus.llm.local.together import Together
from shopcorpus.llm.request import Request
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.conversation import Media, Message

RULES = Message("system", " ".join(f"Rule {number} holds." for number in range(60)))


@pytest.fixture(scope="module")
def tokenizer():
    """A token for each byte, which loads at once."""
    from tokenizers.pre_tokenizers import ByteLevel

    vocabulary = {letter: index for index, letter in enumerate(sorted(ByteLevel.alphabet()))}
    made = transformers.GPT2Tokenizer(vocabulary, [], eos_token="<|im_end|>")
    made.chat_template = chat_template(markers=False)
    return made


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, tokenizer):
    """Random weights, large enough for every token of a prompt to sway the reply."""

    def save(kind="llama", seed=0, folder=None, **options):
        torch.manual_seed(seed)
        sizes = {"hidden_size": 32, "intermediate_size": 32, "head_dim": 8, "num_hidden_layers": 2}
        config = transformers.AutoConfig.for_model(
            kind,
            vocab_size=len(tokenizer),
            num_attention_heads=4,
            num_key_value_heads=2,
            max_position_embeddings=2048,
            initializer_range=0.3,
            bos_token_id=None,
            pad_token_id=None,
            eos_token_id=tokenizer.eos_token_id,
            **sizes | options,
        )
        folder = folder or tmp_path_factory.mktemp(kind)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="module")
def folder(tiny):
    return tiny()


@pytest.fixture
def engine(folder):
    return LocalEngine(folder)


def chats(count, **options):
    options = {"logprobs": True} | options
    return [
        Request((*[RULES][: row % 3], Message("user", f"{row}? " * row)), None, 3 + row, **options)
        for row in range(count)
    ]


def assert_as_generate_would(folder, requests, replies):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = load_tokenizer(folder)
    for request, reply in zip(requests, replies, strict=True):
        prompt = tokenizer.apply_chat_template(
            to_chat(request.messages), add_generation_prompt=True, return_tensors="pt"
        )["input_ids"]
        plain = model.generate(
            prompt,
            max_new_tokens=request.max_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
        expected = [float(logits.log_softmax(-1).max()) for logits in plain.logits]
        assert reply.choices[0].logprobs == pytest.approx(expected, abs=2e-3)
        assert (reply.prompt_tokens, reply.completion_tokens) == (prompt.shape[1], len(expected))


@pytest.mark.parametrize("kind", [*BATCHED, "mistral"])
def test_greedy_replies_are_those_of_plain_generate(tiny, kind):
    options = {
        "mistral": {"sliding_window": 20},
        "qwen3_moe": {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8},
    }
    folder, requests = tiny(kind, **options.get(kind, {})), chats(5)
    assert_as_generate_would(folder, requests, LocalEngine(folder).complete(requests))


@pytest.mark.parametrize("tokens", [2500, 100_000])
def test_rows_that_go_together_as_on_a_gpu_reply_as_they_would_alone(folder, tokens, monkeypatch):
    monkeypatch.setattr(runners, "runner_for", lambda model, memory: Together(model, tokens))
    requests = chats(7)
    assert_as_generate_would(folder, requests, LocalEngine(folder).complete(requests))


@pytest.mark.parametrize("memory", [1, 700_000, None])
def test_later_turns_are_right_however_little_is_remembered(folder, memory):
    engine, requests = LocalEngine(folder, memory=memory), chats(6)
    for _ in range(2):
        said = [Message("assistant", reply.message.thought) for reply in engine.complete(requests)]
        requests = [
            replace(request, messages=(*request.messages, message, Message("user", "And?")))
            for request, message in zip(requests, said, strict=True)
        ]
    assert_as_generate_would(folder, requests, engine.complete(requests))
    kept = engine._runner._prefixes._blocks.values()
    assert sum(block.nbytes for block in kept) <= (memory or 4 << 30) / 2


def test_a_shared_start_and_earlier_turns_are_read_once(engine):
    requests = [Request((RULES, Message("user", f"{row}" * 50)), max_tokens=2) for row in range(8)]
    (length,) = {reply.prompt_tokens for reply in engine.complete(requests)}
    assert (read := engine._runner.read) < length + 8 * 100
    engine.complete([replace(r, messages=(*r.messages, Message("user", "So?"))) for r in requests])
    assert engine._runner.read - read < 8 * 50


def test_a_seed_gives_the_same_samples_in_any_batch(engine):
    def texts(reply):
        return [choice.message.thought for choice in reply.choices]

    *others, request = chats(8, temperature=1.0, n=3, seed=5)
    (alone,) = engine.complete([request])
    *_, batched, reseeded = engine.complete([*others, request, replace(request, seed=6)])
    assert texts(alone) == texts(batched)
    assert len({*texts(alone), *texts(reseeded)}) == 6


def test_samples_follow_the_models_distribution(engine, ask):
    (greedy,) = engine.complete(ask("Hi", max_tokens=1, logprobs=True))[0].choices
    (reply,) = engine.complete(ask("Hi", max_tokens=1, logprobs=True, temperature=1.0, n=400))
    likeliest = [c.logprobs == pytest.approx(greedy.logprobs, abs=1e-4) for c in reply.choices]
    expected = float(torch.tensor(greedy.logprobs).exp())
    assert sum(likeliest) / 400 == pytest.approx(expected, abs=4 * (expected / 400) ** 0.5)


def test_even_random_weights_keep_to_a_schema(engine, ask):
    fields = {"good": {"type": "boolean"}, "why": {"enum": ["polite", "wrong"]}}
    schema = {"properties": fields, "required": [*fields], "additionalProperties": False}
    (reply,) = engine.complete(ask("Judge", schema=schema | {"type": "object"}, temperature=1, n=4))
    assert [json.loads(c.message.content).keys() for c in reply.choices] == [fields.keys()] * 4


def test_a_prompt_past_the_window_fails_alone_and_a_reply_stops_at_it(engine, ask):
    over, near = engine.complete(ask("x" * 3000, "x" * 2000))
    assert "window is 2,048" in over.error
    assert (near.choices[0].fault, near.prompt_tokens + near.completion_tokens) == ("cut off", 2048)


def test_callers_in_threads_share_steps(engine, folder, monkeypatch):
    requests, sizes, together = chats(6, temperature=0.0), [], threading.Barrier(6)
    step, prepare = engine._runner.step, engine._task

    def counted(tick):
        sizes.append(len(engine._runner._rows))
        step(tick)

    monkeypatch.setattr(engine._runner, "step", counted)
    monkeypatch.setattr(engine, "_task", lambda job: (prepare(job), together.wait())[0])
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda request: engine.complete([request])[0], requests))
    assert max(sizes) > 1
    assert_as_generate_would(folder, requests, replies)


def test_an_interrupted_call_leaves_the_engine_and_its_budget_sound(folder, monkeypatch):
    def interrupt(tick):
        raise KeyboardInterrupt

    requests = chats(3)
    needed = sum(
        r.prompt_tokens + r.completion_tokens for r in LocalEngine(folder).complete(requests)
    )
    engine = LocalEngine(folder, budget=Budget(tokens=2 * needed))
    with monkeypatch.context() as patch:
        patch.setattr(engine._runner, "step", interrupt)
        with pytest.raises(KeyboardInterrupt):
            engine.complete(requests)
    assert_as_generate_would(folder, requests, engine.complete(requests))


def test_a_spent_budget_keeps_what_had_finished(workspace, folder, ask):
    requests, budget = ask(*"abcdef", max_tokens=4), Budget(tokens=150)
    opened = open_engine(workspace, folder, budget=budget)
    with opened as engine, pytest.raises(BudgetSpentError) as spent:
        engine.complete(requests)
    done = [bool(reply.choices) for reply in spent.value.replies]
    assert 100 < budget.spent.tokens <= 150
    with open_engine(workspace, folder) as engine:
        assert [reply.cached for reply in engine.complete(requests)] == done


def test_a_model_retrained_in_place_gets_no_stale_reply(configure, tiny, ask):
    workspace, cached = configure('model = "tuned"'), []
    for seed in (1, 1, 2):
        tiny(seed=seed, folder=workspace.root / "tuned")
        with open_engine(workspace, "m") as engine:
            cached.append(engine.complete(ask("Hi", max_tokens=2))[0].cached)
    assert cached == [False, True, False]


def test_a_model_that_we_trained_keeps_its_template(tiny, tmp_path, ask):
    def length(template, marker=None):
        (tmp_path / "chat_template.jinja").write_text(template)
        (reply,) = LocalEngine(str(tmp_path)).complete(ask("Hi", max_tokens=1, marker=marker))
        return reply.prompt_tokens

    tiny(folder=tmp_path)
    plain = length("{{ 'a stock template' }}")
    assert length(chat_template(markers=False)) == plain
    assert length(chat_template(markers=True)) == plain + len("<|good|>\n")
    assert length(chat_template(markers=True), "bad") == plain + len("<|bad|>\n")


def test_a_real_model_answers_each_conversation_of_a_batch(ask):
    question = "What is the capital of {}? Answer in one short sentence."
    requests = ask(*map(question.format, ["France", "the country of Japan"]))
    paris, tokyo = LocalEngine(TrainConfig().model).complete(requests)
    assert "Paris" in paris.message.content
    assert "Tokyo" in tokyo.message.content


def test_only_a_vision_model_is_shown_an_image(engine):
    Image.new("RGB", (200, 100), "red").save(png := io.BytesIO(), "PNG")
    requests = [
        Request((Message("user", "What colour is this? One word.", media=(Media(url),)),))
        for data in (png.getvalue(), png.getvalue()[:60])
        for url in [f"data:image/png;base64,{base64.b64encode(data).decode()}"]
    ]
    red, damaged = LocalEngine("HuggingFaceTB/SmolVLM-256M-Instruct").complete(requests)
    assert "red" in red.message.content.lower()
    assert red.prompt_tokens < 100
    assert "damaged" in damaged.error
    assert engine.complete(requests)[0].error == "this model cannot see images"
