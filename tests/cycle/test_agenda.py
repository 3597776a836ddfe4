"""What is due when. Builds are real; stages that need a model only store what they would."""

import shutil
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest
from msgspec.structs import replace

from shopcorpus.cycle.agenda import Agenda, Job
from shopcorpus.cycle.demo import SHOP
from shopcorpus.cycle.initial import set_up
from shopcorpus.cycle.jobs import do_if_due, do_now, for_laptop
from shopcorpus.cycle.naming import name_of
from shopcorpus.cycle.stages import STAGES, Cycle, stages
from shopcorpus.errors import GateError, InputError
from shopcorpus.ingest.stage import ingest
from shopcorpus.tasks.artifacts import summaries
from shopcorpus.warehouse.pins import unpin
from shopcorpus.warehouse.workspace import Workspace

CHATS = (SHOP / "logs" / "chats.jsonl").read_text().splitlines(keepends=True)
LATER = ("train", "evaluate", "promote", "aim")


def add_logs(workspace, start, end):
    (path := workspace.root.parent / f"{start}.jsonl").write_text("".join(CHATS[start:end]))
    ingest(workspace, "logs", [path])


def due(workspace, **later):
    agenda = Agenda(workspace, datetime.now(UTC) + timedelta(**later)).all()
    return [stage for stage, job in agenda.items() if isinstance(job, Job)]


def wake(workspace, stage):
    return do_if_due(workspace, stage, "gpu" if stage in LATER else "cpu", train=True)


def raising(error):
    def stage(*_):
        raise error

    return stage


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    root = set_up(tmp_path_factory.mktemp("loop") / "shop").root
    (root / "shopcorpus.toml").write_text("[build]\nproblems = 0\nworkers = 1")
    workspace = Workspace.open(root)
    assert due(workspace) == []
    add_logs(workspace, 0, 15)
    assert due(workspace) == ["build"]
    wake(workspace, "build")
    return workspace


@pytest.fixture
def built(first, tmp_path):
    return Workspace.open(shutil.copytree(first.root, tmp_path / "shop"))


@pytest.fixture(autouse=True)
def done(monkeypatch, add_model):
    """The stages that have really run."""
    log = []

    def stand_in(name):
        def stage(workspace, cycle):
            log.append(name)
            if not cycle.model:
                model = f"sft-{len(workspace.models.records()) + 1}"
                add_model(workspace, model, [], cycle.version)
                return replace(cycle, model=model)
            return cycle

        return stage

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name in LATER:
        monkeypatch.setitem(STAGES, name, stand_in(name))
    return log


@pytest.mark.parametrize("order", list(permutations(LATER))[::5])
def test_each_stage_runs_once_and_in_turn_however_events_come(built, done, order):
    for stage in ("build", *order) * 5:
        wake(built, stage)
    assert done == list(LATER)
    assert due(built, days=100) == []


def test_the_loop_does_not_repeat_what_run_did(built):
    cycle = Cycle()
    for stage in stages(built.config, train=True):
        cycle = do_now(built, stage, cycle)
    assert due(built, days=100) == []


def test_any_input_makes_a_build_due_but_pins_do_not(built):
    assert "build" in due(built.overridden("build", seed=1))
    assert "build" not in due(built.overridden("eval", problems=1))
    rules = (path := built.root / "rules.toml").read_text()
    path.write_text(rules + "\n# edited")
    assert "build" in due(built)
    path.write_text(rules)
    unpin(built.warehouse)
    assert "build" not in due(built)
    ingest(built, "policies", [SHOP / "policies" / "returns.md"])
    assert "build" in due(built)
    patient = built.overridden("loop", build_cooldown_hours=1)
    assert ["build" in due(patient, hours=hours) for hours in (0, 1)] == [False, True]


@pytest.mark.parametrize("setting", [("teacher", "model"), ("logs", "judge")])
def test_a_build_that_calls_a_model_is_for_the_gpu_pool(built, setting):
    assert "gpu pool" in wake(built.overridden(setting[0], **{setting[1]: "big"}), "build")


def test_training_waits_for_enough_change_the_cool_down_and_the_last_model(built):
    wake(built, "train")
    add_logs(built, 15, 18)
    cycle = wake(built, "build")
    assert due(built, hours=25) == ["evaluate"]
    for stage in LATER[1:]:
        wake(built, stage)
    assert due(built, hours=23) == []
    assert due(built, hours=25) == ["train"]
    assert due(built.overridden("loop", train_threshold=0.5), hours=25) == []
    shown = dict(summaries(built, "build", cycle))
    before, after = (version.example_count for version in built.warehouse.versions())
    assert f"| examples | {after - before} | 0 | 0 |\n| dialogues | 3 | 0 | 0 |" in shown["diff"]
    assert "| examples\\.roles | passed |" in shown["quality"]


def test_the_loop_stops_where_it_is_told_to(built, done):
    assert due(built.overridden("loop", until="build")) == []
    assert do_if_due(built, "train", "gpu", train=False) == "switched off"
    for stage in LATER:
        wake(built.overridden("loop", until="evaluate"), stage)
    assert done == ["train", "evaluate"]


def test_a_failed_gate_leads_to_no_training_and_no_second_try(built, monkeypatch):
    strict = built.overridden("gate", max_tokens=9)
    with pytest.raises(GateError) as error:
        wake(strict, "build")
    assert error.value.checks
    assert due(strict, days=100) == []
    assert due(built) == ["build"]
    with monkeypatch.context() as patch:
        patch.setitem(STAGES, "build", raising(InputError("The disk is full.")))
        with pytest.raises(InputError):
            wake(built, "build")
    assert due(built, days=100) == ["build"]
    do_now(built, "build", Cycle())
    assert due(built) == ["train"]


def test_a_failure_is_tried_again_ever_later_or_at_once_with_other_settings(built, monkeypatch):
    monkeypatch.setitem(STAGES, "train", raising(InputError("Out of memory.")))
    for minutes in (5, 10, 20):
        with pytest.raises(InputError):
            do_now(built, "train", Cycle())
        assert [due(built, minutes=minutes * share) for share in (0.7, 1)] == [[], ["train"]]
    assert due(built.overridden("train", lora_rank=8)) == ["train"]


def test_killed_training_resumes_on_its_version_unless_it_keeps_being_killed(
    built, monkeypatch, webhook
):
    version = built.warehouse.version().id
    monkeypatch.setitem(STAGES, "train", raising(SystemExit()))
    for _ in range(4):
        with pytest.raises(SystemExit):
            wake(built, "train")
    assert [body["event"] for body in webhook.bodies] == ["interrupted"] * 3
    assert due(built) == []
    add_logs(built, 15, 18)
    assert wake(built, "build").version != version
    job = Agenda(built, datetime.now(UTC) + timedelta(minutes=5)).of("train")
    assert job.cycle.version == version


def test_a_model_that_was_saved_just_before_a_kill_is_not_trained_again(built, monkeypatch):
    train = STAGES["train"]
    with monkeypatch.context() as patch:
        patch.setitem(STAGES, "train", lambda *given: raising(SystemExit())(train(*given)))
        with pytest.raises(SystemExit):
            wake(built, "train")
    assert wake(built, "train").model == "sft-1"


def test_with_no_gpu_settings_for_one_give_way_to_the_laptop_recipe(workspace):
    large = workspace.overridden("train", model="big/model", max_tokens=0, batch_size=256)
    laptop = replace(workspace.config.train, max_tokens=60_000, device="cpu")
    assert for_laptop(large).config.train == laptop
    assert for_laptop(workspace.overridden("train", max_tokens=900)).config.train.max_tokens == 900
    assert for_laptop(large.overridden("train", device="cpu")).config.train.model == "big/model"


def test_workspaces_with_one_folder_name_have_different_names(tmp_path):
    one, other = (name_of(Workspace.create(tmp_path / n / "My Shop!")) for n in "ab")
    assert one != other
    assert one.startswith("my-shop-")
