import json

import pytest
from click.testing import CliRunner

from shopcorpus.cli import cli
from shopcorpus.cli.ablate import describe_ablation
from shopcorpus.errors import InputError
from shopcorpus.evaluation.ablating import Ablation
from shopcorpus.training import stage as training
from tests.training import conftest

CATEGORY = "Sleeping Gear"
babbler = conftest.babbler


def test_trained_arms_get_one_budget_and_an_interrupted_ablation_resumes(
    copy, babbler, monkeypatch
):
    mix = {"environments": ("order_tracking",), "levels": (0,)}
    shop = copy.overridden("train", model=babbler, max_tokens=10**6, epochs=1, **mix)
    shop = shop.overridden("eval", problems=2, **mix).overridden("agent", max_tokens=4)
    train, available = training.train, training.available_tokens

    def scarce(workspace, version, config):
        return min(available(workspace, version, config), 9000 if config.tools else 1500)

    monkeypatch.setattr(training, "available_tokens", scarce)

    def ablation():
        return Ablation(shop, ["mindflow", "marker", "transfer"], category=CATEGORY)

    def interrupted(workspace, version, config, name, **flags):
        if name.startswith("plus-tools"):
            raise KeyboardInterrupt
        return train(workspace, version, config, name, **flags)

    before = (first := ablation()).forecast()
    assert (before.models, before.episodes, before.is_measured) == (6, 16, False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(training, "train", interrupted)
        first.run()
    left = (second := ablation()).forecast()
    assert (left.models, left.episodes, left.is_measured) == (4, 10, True)
    result, store = second.run(), shop.evaluations
    assert len(store.records()) == 8

    records = {record.name: record for record in shop.models.records()}
    settings = {arm.arm: records[arm.model].settings for arm in result.arms}
    assert {arm: (s.tools, s.marker, s.without_category) for arm, s in settings.items()} == {
        "all": (True, "after-state", ""),
        "knowledge-only": (False, "none", ""),
        "plus-tools": (True, "none", ""),
        "plus-reward": (False, "after-state", ""),
        "marker-before-state": (True, "before-state", ""),
        "bad-marker": (True, "after-state", ""),
        "transfer": (True, "after-state", CATEGORY),
    }
    assert all(each.knowledge for each in settings.values())
    assert all(800 < arm.tokens <= before.budget == 1500 for arm in result.arms)
    assert "has no more" in describe_ablation(result)
    found = {arm.arm: store.find(arm.evaluation) for arm in result.arms}
    assert found["bad-marker"].subject.marker == "bad"
    assert found.pop("transfer").problem_set.id != found["all"].problem_set.id
    assert len({each.problem_set.id for each in found.values()}) == 1
    assert all(
        CATEGORY in e.messages[0].content for e in store.episodes(result.arms[-1].evaluation)
    )


def test_each_agent_switch_is_compared_on_the_same_problems(copy, agents):
    agents["m"] = {"lost_in": "react"}
    command = ["-C", str(copy.root), "ablate", "--model", "m", "--problems", "10", "--json"]
    assert json.loads(CliRunner().invoke(cli, [*command, "--estimate"]).stdout)["episodes"] == 90
    assert not copy.evaluations.records()
    run = CliRunner().invoke(cli, command)
    result = json.loads(run.stdout)
    assert "90 episodes" in run.stderr
    arms = {arm["arm"]: arm for arm in result["arms"][1:]}
    assert list(arms) == [
        *("react", "plan-solve", "e-react", "e-plan-solve", "without-working_memory"),
        *("with-decision", "without-placeholders", "without-vision"),
    ]
    react = arms.pop("react")
    assert react["comparison"]["difference"]["high"] < 0
    assert react["p_value"] == pytest.approx(8 * 2 * 0.5**10)
    assert {arm["p_value"] for arm in arms.values()} == {1}
    assert sum("changed no episode" in note for note in result["notes"]) == 7
    assert "long_term_memory has no arm" in result["notes"][0]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["plus-tool"], {}, "Did you mean `plus-tools`"),
        (["transfer"], {}, "--category"),
        (["transfer"], {"category": "Sleping Gear"}, CATEGORY),
        (["mindflow"], {"model": "m"}, "Leave out --model"),
        ([], {"model": "solver"}, "built in"),
        (["all"], {}, "compared with"),
    ],
)
def test_a_mistake_is_told_before_anything_is_trained(published, names, options, message):
    with pytest.raises(InputError, match=message):
        Ablation(published, names, **options)
