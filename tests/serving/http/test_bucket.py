"""Serving a workspace whose warehouse is in a bucket."""

import pytest

from shopcorpus.erasure import erase
from tests.warehouse.bucket.conftest import gateway, server, site  # noqa: F401


@pytest.fixture
def shop(shop, site, gateway):  # noqa: F811
    site.move(shop)
    return site.host(shop.root.name, endpoint=gateway.endpoint)


def test_a_turn_does_not_wait_for_the_bucket_and_erasures_still_count(start, shop, gateway):  # noqa: F811
    serving, asked = start(), []
    gateway.fault = lambda request, _: asked.append(request.path) or (403, [], b"")
    serving.chat(metadata={"customer_id": "tomas_novak_7"}).say("Hello")
    assert asked == []
    gateway.fault = lambda *_: None
    erase(shop, "orla_finch_12")
    serving.service.follow()
    serving.chat(metadata={"customer_id": "orla_finch_12"}).say("I always wear size M.")
    assert not list(shop.root.glob("memory/*.json"))
    assert [log["messages"][0]["content"] for log in serving.logs()] == ["Hello"]
