import pytest
import torch
from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.training.machine import Machine, advice_on_memory
from shopcorpus.training.stage import train


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_an_absent_gpu_gives_advice(copy, config):
    with pytest.raises(InputError, match="--device cpu"):
        train(copy, "latest", config, device="cuda")


def test_a_failed_allocation_gives_advice_and_no_other_error_does():
    with pytest.raises(InputError, match="--lora-rank"), advice_on_memory():
        torch.empty(1 << 60, dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="shape"), advice_on_memory():
        torch.zeros(2).view(3)


def test_what_cannot_fit_is_refused_and_the_advice_works(copy, config, monkeypatch):
    monkeypatch.setattr(Machine, "free_memory", lambda self: 1_000_000)
    with pytest.raises(InputError, match=r"GiB are free.*--lora-rank"):
        train(copy, "latest", config, max_tokens=1000)
    assert not copy.models.unfinished()
    assert train(copy, "latest", config, max_tokens=1000, lora_rank=4).name == "sft-1"


def test_less_memory_gives_smaller_passes_and_the_same_loss(copy, config, monkeypatch, caplog):
    caplog.set_level("INFO")
    config = replace(config, batch_size=4, device="cpu")
    roomy = train(copy, "latest", config).training.curves["loss"]
    assert "recomputing" not in caplog.text
    monkeypatch.setattr(Machine, "free_memory", lambda self: 1_400_000)
    tight = train(copy, "latest", config).training.curves["loss"]
    assert "recomputing" in caplog.text
    assert len(tight) > 1
    assert tight == pytest.approx(roomy, rel=2e-3)
