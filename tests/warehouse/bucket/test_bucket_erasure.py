import shutil
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from shopcorpus.agent.engines import CACHE_FILE, reply_customers
from shopcorpus.agent.memory.facts import Fact
from shopcorpus.agent.memory.store import Memories
from shopcorpus.erasure import erase
from shopcorpus.errors import InputError
from shopcorpus.llm.cache import ReplyCache
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.versions.verify import verify
from tests.warehouse.bucket.hosts import WORDS, add_chats, contents, saying, stored


def test_an_erasure_clears_the_bucket_and_other_hosts_at_their_next_command(site, first):
    add_chats(first)
    other = site.host()
    owners = {d.messages[0].content: d.customer_id for d in other.warehouse.head().rows(Dialogue)}
    with closing(ReplyCache(other.root / CACHE_FILE)) as cache:
        for text, owner in owners.items():
            cache.put(owner.encode(), [owner], text.encode())
    (killed := other.root / "cache/bucket/.drafts/left").mkdir()
    (killed / "half.draft").write_text(WORDS)
    assert saying(stored(site), WORDS)
    assert len(saying(contents(other.root, "."), WORDS)) == 3

    assert erase(first, "c-1").status == "erased"
    assert not saying(stored(site) | contents(first.root, "."), WORDS)
    assert not saying(contents(site.host().root, "."), WORDS)
    assert reply_customers(other) == {owners["Where is my tent?"]}
    assert other.warehouse.head().count(Dialogue) == 1
    assert verify(other).ok


@pytest.fixture
def behind(site, first):
    """A host with a reply to a customer who has been erased since its last command."""
    add_chats(first)
    other = site.host()
    (theirs,) = (d for d in other.warehouse.head().rows(Dialogue) if d.messages[0].content == WORDS)
    with closing(ReplyCache(other.root / CACHE_FILE)) as cache:
        cache.put(b"request", [theirs.customer_id], WORDS.encode())
    erase(first, "c-1")
    return other


def test_a_host_with_a_wrong_key_does_not_take_an_erasure_for_done(site, behind, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SHOPCORPUS_KEY", "another")
        with pytest.raises(InputError, match="another key"):
            site.host()
    assert not reply_customers(site.host())


def test_a_host_that_leaves_the_bucket_follows_its_erasures_first(behind, shopcorpus):
    shopcorpus(behind.root, "storage", "pull")
    assert not saying(contents(behind.root, "."), WORDS)


def test_erasing_again_on_another_host_clears_what_only_that_host_has(site, first):
    add_chats(first)
    other, now = site.host(), datetime.now(UTC)
    Memories(other.root / "memory", other.key).update("c-1", [Fact("taste", "x", WORDS, now)], now)
    shutil.copytree(first.root / "inbox", other.root / "inbox")
    erase(first, "c-1")
    assert len(saying(contents(site.host().root, "."), WORDS)) == 2
    assert erase(other, "c-1").status == "erased"
    assert not saying(contents(other.root, "."), WORDS)


def test_an_interrupted_erasure_is_finished_only_where_it_was_begun(site, first, monkeypatch):
    add_chats(first)
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules[erase.__module__], "sweep", lambda *_, **__: sys.exit())
        with pytest.raises(SystemExit):
            erase(first, "c-1")
    with pytest.raises(InputError, match="begun on another host"):
        erase(site.host(), "c-1")
    assert erase(first, "c-1").status == "erased"
    assert not saying(stored(site), WORDS)
