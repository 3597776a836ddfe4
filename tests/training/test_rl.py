from itertools import groupby
from types import SimpleNamespace

import pytest
import torch
from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.llm.chat import chat_template, to_chat
from shopcorpus.llm.request import Request
from shopcorpus.schemas.conversation import Message
from shopcorpus.synthetic import curriculum
from shopcorpus.training.learner import Learner
from shopcorpus.training.rl import Rl
from shopcorpus.training.samplers import Sample, sampler
from shopcorpus.training.stage import train
from shopcorpus.training.tapes import Recorder

SMALL = {"steps": 1, "problems": 2, "rollouts": 4, "learning_rate": 0.001}


@pytest.fixture
def steps(monkeypatch):
    """What each step hands to TRL."""
    found, rollouts = [], Rl.rollouts

    def watched(*arguments):
        found.append(rollouts(*arguments))
        return dict(found[-1])

    monkeypatch.setattr(Rl, "rollouts", watched)
    return found


def own_logprobs(model, prompt, completion, mask):
    with torch.no_grad():
        ids = torch.tensor([prompt + completion])
        logits = model(ids, logits_to_keep=len(completion) + 1).logits[0, :-1]
    own = torch.tensor(mask).bool()
    return logits[own].log_softmax(-1).gather(1, torch.tensor(completion)[own, None])[:, 0]


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_a_step_favours_the_better_episodes_on_their_sampled_tokens(
    copy, config, load, steps, lora_rank
):
    train(copy, "latest", config, max_tokens=1000, learning_rate=1e-6)
    record = train(
        copy, "latest", config, method="rl", model="sft-1", lora_rank=lora_rank, rl=SMALL
    )
    (step,) = steps
    before, after = load("sft-1"), load("rl-1")
    learner = Learner(copy.models.locate("rl-1"), config, None)
    rewards = torch.tensor(step["reward"]).view(2, 4)
    advantages = (rewards - rewards.mean(1, True)) / (rewards.std(1, keepdim=True) + 1e-4)
    gain, heard = 0.0, []
    for number, advantage in enumerate(advantages.flatten()):
        row = [step[column][number] for column in ("prompt_ids", "completion_ids", "env_mask")]
        prompt, completion, mask = row
        if not any(mask):
            continue
        sampled = torch.tensor(step["logprobs"][number])[torch.tensor(mask).bool()]
        assert own_logprobs(before, *row) == pytest.approx(sampled, abs=1e-3)
        gain += advantage * (own_logprobs(after, *row) - sampled).sum()
        assert learner.tokenizer.decode(prompt).endswith("assistant\n<|good|>\n")
        for own, run in groupby(zip(completion, mask, strict=True), lambda pair: pair[1]):
            text = learner.tokenizer.decode([token for token, _ in run])
            assert text.endswith("<|im_end|>" if own else "assistant\n<|good|>\n")
            heard += [] if own else [text]
    assert gain > 0.01
    assert heard
    assert all(text.startswith("\n<|im_start|>user\n") for text in heard)
    assert "default_marker = 'good'" in learner.template
    assert {len(curve) for curve in record.training.curves.values()} == {1}


def test_groups_that_score_alike_are_redrawn_a_few_times_and_take_no_loss(
    copy, config, steps, same_weights
):
    # So cold that it always ends its message at once, which is invalid.
    settings = SMALL | {"temperature": 0.01, "redraws": 2}
    run = train(copy, "latest", config, method="rl", rl=settings).training
    assert run.examples == 3 * 2 * 4
    assert (run.curves["reward"], run.curves["useful"]) == ((-1,), (0,))
    assert not any(map(any, steps[0]["env_mask"]))
    assert same_weights(config.model, "rl-1")


def test_an_episode_that_is_cut_off_takes_no_loss(copy, config, steps):
    terse = copy.overridden("agent", max_tokens=4)
    train(terse, "latest", config, method="rl", rl=SMALL | {"rollouts": 16})
    columns = (steps[0][name] for name in ("completion_ids", "env_mask", "reward"))
    rows = list(zip(*columns, strict=True))
    assert {reward for _, mask, reward in rows if not any(mask)} == {-1}
    assert {ids[-1] for ids, mask, _ in rows if any(mask)} == {2}


def test_the_curriculum_rises_and_a_further_run_starts_where_it_stood(copy, config, monkeypatch):
    monkeypatch.setattr(curriculum, "EPISODES", 2)
    monkeypatch.setattr(curriculum, "PASS_RATE", 0)
    settings = {"steps": 3, "problems": 1, "rollouts": 2, "redraws": 0}
    levels = train(copy, "latest", config, method="rl", rl=settings).training.levels
    assert levels["order_tracking"][0] == 1
    monkeypatch.setattr(curriculum, "PASS_RATE", 1)
    further = train(copy, "latest", config, method="rl", model="rl-1", rl=settings)
    assert further.training.levels == {"order_tracking": (levels["order_tracking"][-1],) * 3}


def test_too_little_room_for_any_episode_is_refused(copy, config):
    with pytest.raises(InputError, match="max_length"):
        train(copy, "latest", config, method="rl", max_length=50, rl=SMALL)


@pytest.mark.parametrize("before_state", [False, True])
def test_a_tape_reads_as_the_template_and_keeps_the_sampled_tokens(config, before_state):
    learner = Learner(config.model, config, chat_template(markers=True, before_state=before_state))
    call = '<tool_call>{"name": "find", "arguments": {}}</tool_call>'
    # Letter by letter, which no tokenizer would do.
    turns = [[*(t for c in text for t in learner.encode(c)), 2] for text in (call, "Found")]
    script = iter(turns)
    recorder = Recorder(learner, lambda *_: [Sample(t := next(script), [-1.0] * len(t), True)])
    messages = [Message("system", "Help."), Message("user", "Where?")]
    for after in ([Message("tool", "Here."), Message("system", "A rule.")], []):
        (reply,) = recorder.complete([Request(tuple(messages))])
        messages += [reply.message, *after]
    tape = recorder.tapes[0]
    assert messages[2].calls[0].name == "find"
    assert learner.tokenizer.decode(tape.tokens) + "\n" == learner.render(to_chat(messages))
    assert [t for t, own in zip(tape.tokens, tape.own, strict=True) if own] == turns[0] + turns[1]


def test_a_tape_that_would_outgrow_the_limit_is_cut_off(config):
    learner = Learner(config.model, replace(config, max_length=260), None)
    (reply,) = Recorder(learner, None).complete([Request((Message("user", "Where is it?"),))])
    assert reply.choices[0].fault == "cut off"


def test_the_sampler_forgets_what_it_read_with_earlier_weights(config):
    model = Learner(config.model, config, None).load(frozen=False)
    trainer = SimpleNamespace(
        model=model, use_vllm=False, max_completion_length=1, eos_token_ids=[2], temperature=1.0
    )
    prompt = list(range(100, 164))
    for _ in range(2):
        with sampler(trainer) as sample:
            (drawn,) = sample([prompt], [0])
        assert own_logprobs(model, prompt, drawn.tokens, [1]) == pytest.approx(drawn.logprobs, 1e-4)
        model.model.layers[0].self_attn.v_proj.weight.data *= 50
