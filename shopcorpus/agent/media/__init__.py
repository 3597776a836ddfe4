"""Links, pictures and video: the agent's steps for them, and the same view of them for training."""

from collections.abc import Collection, Sequence
from pathlib import Path

from shopcorpus.agent.conversation import has_own_prompt
from shopcorpus.agent.media.aci import Aci, Verbatim
from shopcorpus.agent.media.links import Products
from shopcorpus.agent.media.sources import MediaError
from shopcorpus.agent.media.vision import Blind, Schemas, VisionPlanner, VisionTool, pngs
from shopcorpus.llm.request import Engine
from shopcorpus.schemas.config import Config, MediaConfig
from shopcorpus.schemas.conversation import Message

__all__ = ["MediaError", "as_shown", "media_steps", "plain_media_steps", "pngs"]


def media_steps(
    names: Collection[str],
    config: MediaConfig,
    root: Path,
    products: Products | None = None,
    vision_model: Engine | None = None,
) -> tuple[Aci | Verbatim, Blind]:
    """The step for links, then the one for pictures. One that is not named has a stand-in."""
    links = Aci(config, products) if "placeholders" in names else Verbatim()
    if "vision" not in names:
        return links, Blind(config, root)
    if config.vision == "planner":
        return links, VisionPlanner(config, root)
    return links, VisionTool(config, root, vision_model)


def plain_media_steps(
    names: Collection[str], config: MediaConfig, root: Path
) -> tuple[Verbatim, Blind]:
    """Those for a user's own prompt: no placeholder, note or tool of ours."""
    looks = "vision" in names and config.vision == "planner"
    pictures = (VisionPlanner if looks else Blind)(config, root)
    pictures.notes = ()
    return Verbatim(), pictures


def as_shown(
    messages: Sequence[Message],
    tools: Schemas | None,
    config: Config,
    products: Products | None = None,
) -> tuple[list[Message], Schemas | None]:
    """An example's messages and tools as the agent would show them to a model. Nothing is read.

    For a planner, pictures stay in `Message.media` as references, which `pngs` opens.
    """
    links, vision = media_steps(config.agent.steps, config.media, Path(), products)
    if has_own_prompt(messages):
        links, vision = plain_media_steps(config.agent.steps, config.media, Path())
    if tools is not None:
        tools = vision.schemas([*tools, *links.schemas(messages)], messages)
    return vision.for_training(links.for_training(messages)), tools
