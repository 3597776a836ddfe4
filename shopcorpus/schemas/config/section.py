"""What the sections of the settings are made of."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Auto = Literal["auto"]
Profile = Literal["full", "compact"]

MAX_LEVEL = 12
Level = Annotated[int, Meta(ge=0, le=MAX_LEVEL)]


class Section(msgspec.Struct, frozen=True, kw_only=True):
    pass
