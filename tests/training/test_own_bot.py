from msgspec.structs import replace

from shopcorpus.build.stage import build
from shopcorpus.cycle.demo_bot import create_bot_demo
from shopcorpus.domain.bot import load_bot
from shopcorpus.training.stage import sft_rows, train


def test_a_model_learns_from_the_bots_prompt_and_tools_and_records_them(tmp_path, config):
    workspace = create_bot_demo(tmp_path)
    config = replace(
        config, profile="compact", max_tokens=4000, environments=(), levels=(), origins=()
    )
    bot = load_bot(workspace)
    assert len(bot.tools) == 5
    build(workspace)
    for item in sft_rows(workspace, "latest", config):
        assert (item.row["messages"][0]["content"], item.row["tools"]) == (bot.prompt, [*bot.tools])
    train(workspace, "latest", config)
    [record] = workspace.models.records()
    assert (record.bot, record.settings.profile) == (bot, "full")
