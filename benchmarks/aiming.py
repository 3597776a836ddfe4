"""Two cycles: does aimed data beat a uniform mix at the same budget? Run it again to resume.

    python benchmarks/aiming.py WORKSPACE [--start MODEL] [--no-knowledge]

The first cycle trains a model, or takes `--start`. That model plays validation problems. The
second cycle goes on from it twice: on aimed problems, and on uniform ones. Both arms have the same
tokens, replay and seed, and both draw on unseen examples, so they differ in the weights alone. All
three models play the same test problems. It adds versions and models to WORKSPACE, and leaves it
aimed, so give it a copy.
"""

import argparse
import logging
from pathlib import Path

from msgspec.structs import replace
from proofs import EASY, TAUGHT

from shopcorpus.build.stage import build
from shopcorpus.cli.aim import describe_aim
from shopcorpus.cli.common import table
from shopcorpus.cli.figures import describe_comparisons
from shopcorpus.cycle.aiming import aim, clear, forecast
from shopcorpus.evaluation.comparison import compare, passes, two_sided
from shopcorpus.evaluation.evaluating import evaluate, pinned_exam
from shopcorpus.evaluation.report import grouped
from shopcorpus.evaluation.weakness import weaknesses
from shopcorpus.schemas.aim import PIN
from shopcorpus.schemas.config import EvalConfig, TrainConfig
from shopcorpus.schemas.corpus import Example, Problem
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.stage import train
from shopcorpus.warehouse.pins import store
from shopcorpus.warehouse.workspace import Workspace


def configured(given):
    """Neither the logs nor the workspace's weights may tilt the uniform arm."""
    workspace = Workspace.open(given.workspace)
    mix = {"environments": tuple(given.environments), "levels": tuple(given.levels)}
    plain = {"examples": 0, "weights": {}, "steering": 0.0, "dialogues": 0.0, "mistakes": 0.0}
    budget = {"max_tokens": given.tokens, "learning_rate": given.learning_rate}
    config = replace(
        workspace.config,
        build=replace(workspace.config.build, problems=given.build, **mix, **plain),
        train=TrainConfig(model=given.model, knowledge=given.knowledge, **mix, **budget),
        eval=EvalConfig(problems=given.problems * len(given.environments), dialogues=0, **mix),
    )
    aiming = {"problems": given.validation * len(given.environments), "replay": given.replay}
    return Workspace(workspace.root, config).overridden("aim", share=0.5, **aiming)


def trained(workspace, arm, config):
    """On a version that is built now. The same inputs give the same one, and so the same name."""
    version = build(workspace).id
    name = f"aiming-{arm}-{stable_id(version, config, workspace.config.aim.replay)[:8]}"
    (record, *_) = workspace.models.lineage(name) or [train(workspace, version, config, name)]
    print(f"{name}: {record.training.tokens:,} tokens of version {version}", flush=True)
    return record


def first_cycle(workspace, start):
    if not start:
        clear(workspace)
        return trained(workspace, "first", workspace.config.train)
    if not (lineage := workspace.models.lineage(start)):
        raise SystemExit(f"{start} was not trained in {workspace.root}. See `shopcorpus models`.")
    return lineage[0]


def aimed_at(workspace, model):
    """An earlier run's episodes are used again, if they are of the same cells and as many."""
    evaluations, config = workspace.evaluations, workspace.config
    wanted = config.aim.problems, set(config.train.environments), set(config.train.levels)
    for done in reversed(evaluations.records(model)):
        had = done.problems, set(done.figures.environments), set(done.figures.levels)
        if done.purpose == "aim" and done.reliable and had == wanted:
            return weaknesses(done, list(evaluations.episodes(done.id)))
    return aim(workspace, model)


def tested(workspace, model, exam):
    """From any plain evaluation of this model that had the exam's problems, or else a new one."""
    evaluations = workspace.evaluations
    wanted = {solved.scenario.problem.id for solved in exam.solved}
    for done in reversed(evaluations.records(model)):
        alike = done.version == exam.version and done.problem_set.rules == "version"
        plain = done.subject.agent == workspace.config.agent and not done.subject.marker
        if alike and plain and done.reliable and not done.problem_set.workspace:
            episodes = [e for e in evaluations.episodes(done.id) if e.problem.id in wanted]
            if {episode.problem.id for episode in episodes} == wanted:
                print(f"{model}: using evaluation {done.id}.", flush=True)
                return episodes
    done = evaluate(workspace, model, exam.version, workspace.config.eval)
    if not done.reliable:
        raise SystemExit(" ".join(done.warnings))
    return list(evaluations.episodes(done.id))


def diet(workspace, record):
    """The examples that a model trained on, by environment: new ones, and replayed ones."""
    snapshot = workspace.warehouse.at(version := workspace.warehouse.version(record.version))
    problems, seen = {p.id: p for p in snapshot.rows(Problem)}, workspace.models.seen(record.name)
    used = (problems[e.problem_id] for e in snapshot.rows(Example) if e.id in seen)
    groups = grouped((problem.environment, problem.seed != version.seed) for problem in used)
    return {name: f"{sum(new)} + {new.count(False)}" for name, new in groups.items()}


def report(episodes, ours, theirs):
    groups = grouped((episode.problem.environment, episode) for episode in episodes[ours])
    groups = {"all": episodes[ours]} | groups
    rows = {name: compare(passes(own), passes(episodes[theirs])) for name, own in groups.items()}
    print(f"\n{describe_comparisons({k: v for k, v in rows.items() if v}, ours, theirs)}")
    print(f"Two-sided p = {two_sided(rows['all']):.2g}")


def main(given):
    workspace = configured(given)
    first = first_cycle(workspace, given.start)
    found = aimed_at(workspace, first.name)
    store(workspace.warehouse, PIN, found)
    print(describe_aim(found, forecast(workspace), workspace.config.aim.share), flush=True)
    arms = {"uniform": replace(found, environments={}, levels={}, rules={}), "aimed": found}
    models, second = {"first": first}, replace(workspace.config.train, model=first.name)
    for arm, pin in arms.items():
        store(workspace.warehouse, PIN, pin)
        models[arm] = trained(workspace, arm, second)
    diets = [diet(workspace, models[arm]) for arm in arms]
    rows = ([name, *(each.get(name) for each in diets)] for name in given.environments)
    print(table(["new + replayed examples", *arms], rows), flush=True)
    exam = pinned_exam(workspace, first.version, workspace.config.eval)
    episodes = {arm: tested(workspace, record.name, exam) for arm, record in models.items()}
    for pair in (("uniform", "first"), ("aimed", "first"), ("aimed", "uniform")):
        report(episodes, *pair)


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("workspace", type=Path)
    add("--start", metavar="MODEL", help="a model of the workspace, in place of the first cycle")
    add("--model", default=TrainConfig().model, help="the first cycle's base")
    add("--environments", nargs="+", default=TAUGHT, help="to build, train and play")
    add("--levels", nargs="+", type=int, default=EASY, help="the same")
    add("--knowledge", action=argparse.BooleanOptionalAction, default=True, help="in the prompt")
    add("--tokens", type=int, default=40_000, help="of each training run")
    add("--learning-rate", type=float, default=2e-4, help="of each training run")
    add("--replay", type=float, default=0.25, help="the second cycle's share of old examples")
    add("--build", type=int, default=800, help="problems in each version")
    add("--validation", type=int, default=16, help="problems of each environment to aim by")
    add("--problems", type=int, default=24, help="test problems of each environment")
    return parser.parse_args()


if __name__ == "__main__":
    logging.getLogger("shopcorpus").addHandler(logging.StreamHandler())
    logging.getLogger("shopcorpus").setLevel(logging.INFO)
    main(arguments())
