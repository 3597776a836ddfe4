"""Settings for links, pictures and video."""

from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.schemas.config.section import Section

Host = Annotated[str, Meta(pattern=r"^(?:(?:\*\.)?[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?$")]


class MediaConfig(Section, frozen=True):
    payload_characters: Annotated[int, Meta(ge=200)] = 8000
    vision: Literal["tool", "planner"] = "tool"
    vision_model: str = ""
    hosts: tuple[Host, ...] = ()
    max_megabytes: Annotated[float, Meta(gt=0, le=1000)] = 20
    max_seconds: Annotated[float, Meta(gt=0, le=600)] = 10
    picture_side: Annotated[int, Meta(ge=32, le=4096)] = 512
    video_frames: Annotated[int, Meta(ge=1, le=16)] = 4
    photo_claims: bool = False
