import pytest

from shopcorpus.cycle import webhook as module
from shopcorpus.cycle.webhook import notify


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(module, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(module.log, "warning", lambda text, *values: said.append(text % values))
    return said


def test_a_busy_server_is_told_again_and_names_stay_text(workspace, webhook, warnings):
    webhook.statuses += [503]
    notify(workspace.overridden("loop", name="shop"), "build", "gate failed", ["corpus.<!here>"])
    assert webhook.bodies == 2 * [
        {
            "format": 1,
            "text": "shopcorpus shop, build: gate failed (corpus.&lt;!here&gt;)",
            "workspace": "shop",
            "stage": "build",
            "event": "gate failed",
            "checks": ["corpus.<!here>"],
            "flow_run": None,
        }
    ]
    assert warnings == []


def test_a_refusal_is_logged_without_the_address(workspace, webhook, warnings):
    webhook.statuses += [404]
    notify(workspace, "train", "failed")
    assert len(webhook.bodies) == 1
    assert warnings == ["The webhook in $SHOPCORPUS_WEBHOOK_URL was not told: it answered 404."]


def test_a_mistyped_address_stops_nothing(workspace, monkeypatch, warnings):
    monkeypatch.setenv("SHOPCORPUS_WEBHOOK_URL", "no address")
    notify(workspace, "train", "failed")
    assert "not an http" in warnings[0]
