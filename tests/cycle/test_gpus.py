"""With a script in place of nvidia-smi."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from shopcorpus.cycle.gpus import one_gpu
from shopcorpus.llm.gpus import gpus


@pytest.fixture(autouse=True)
def driver(tmp_path, monkeypatch):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 0; echo 1")
    program.chmod(0o755)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return program


@pytest.mark.parametrize(("visible", "found"), [("1", ["1"]), ("", []), ("1,-1,0", ["1"])])
def test_only_visible_gpus_count(visible, found):
    os.environ["CUDA_VISIBLE_DEVICES"] = visible
    assert gpus() == found


def test_a_broken_driver_means_no_gpu(driver):
    driver.write_text("#!/bin/sh\nexit 9")
    with one_gpu() as gpu:
        assert gpu is None


def test_each_job_sees_one_gpu_and_a_third_waits_for_one():
    def take(stack):
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # As in a new process.
        return stack.enter_context(one_gpu()), os.environ["CUDA_VISIBLE_DEVICES"]

    def job():
        with ExitStack() as stack:
            return take(stack)

    with ThreadPoolExecutor() as pool, ExitStack() as first, ExitStack() as second:
        assert [take(first), take(second)] == [("0", "0"), ("1", "1")]
        third = pool.submit(job)
        with pytest.raises(TimeoutError):
            third.result(0.5)
        second.close()
        assert third.result(60) == ("1", "1")
