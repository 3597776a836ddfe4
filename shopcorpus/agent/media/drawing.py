"""Pictures of goods on a table, drawn from a short reference, and read back with no model.

A reference is `drawn:1/SHAPE/TOKEN`. What the picture holds is hashed from the token, so the
reference gives nothing away and no picture has to be stored.
"""

import re
import tomllib
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

from shopcorpus.agent.media.sources import MediaError
from shopcorpus.schemas.ids import seeded, stable_id

SCHEME = "drawn:"
MOST_ITEMS = 4

_PARTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
COLOURS: dict[str, tuple[int, ...]] = {name: tuple(rgb) for name, rgb in _PARTS["colours"].items()}
_TABLE, _LINE, _BROKEN = (tuple(_PARTS[name]) for name in ("table", "line", "broken"))
_REFERENCE = re.compile(rf"{SCHEME}1/({'|'.join(_PARTS['shapes'])})/([0-9a-f]{{12}})")
_CELL = 192
_CORNERS = [(x, y) for y in (0, _CELL) for x in (0, _CELL)]


class Contents(NamedTuple):
    items: int
    colour: str
    damaged: int


def reference_to(contents: Contents, shape: str, rng: Random) -> str:
    """One of the many references whose picture holds this. It takes some hundred hashes."""
    items, colour, damaged = contents
    if not (colour in COLOURS and 0 <= damaged <= items <= MOST_ITEMS and items):
        raise ValueError(f"no picture holds {contents}")
    while _contents(token := f"{rng.getrandbits(48):012x}") != contents:
        pass
    return f"{SCHEME}1/{shape}/{token}"


def _contents(token: str) -> Contents:
    rest, items = divmod(int(stable_id("contents", token), 16), MOST_ITEMS)
    rest, colour = divmod(rest, len(COLOURS))
    return Contents(items + 1, list(COLOURS)[colour], rest % (items + 2))


def draw(reference: str) -> Image.Image:
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise MediaError("This version cannot draw such a picture.")
    contents, rng = _contents(parts[2]), seeded("drawing", parts[2])
    image = Image.new("RGB", (2 * _CELL, 2 * _CELL), _TABLE)
    for rank, corner in enumerate(rng.sample(_CORNERS, contents.items)):
        item = _item(parts[1], COLOURS[contents.colour], rank < contents.damaged, rng)
        image.paste(item, corner)
    return image


def _item(shape: str, colour: tuple[int, ...], damaged: bool, rng: Random) -> Image.Image:
    cell = Image.new("RGB", (_CELL, _CELL), _TABLE)
    pen, scale = ImageDraw.Draw(cell), rng.uniform(1.45, 1.65)

    def placed(points: list[float]) -> list[float]:
        return [_CELL / 2 + (value - 50) * scale for value in points]

    outline = placed(_PARTS["shapes"][shape]["outline"])
    pen.polygon(outline, fill=colour)
    for line in (outline + outline[:2], *map(placed, _PARTS["shapes"][shape]["marks"])):
        pen.line(line, fill=_LINE, width=3)
    if damaged:
        # A jagged split from the lower edge, which narrows as it goes up, and branches.
        path = [(46 + rng.uniform(3, 9) * (-1) ** step, 93 - 11 * step) for step in range(7)]
        left = [(x - 1.5 * (6 - step), y) for step, (x, y) in enumerate(path)]
        right = [(x + 1.5 * (6 - step), y) for step, (x, y) in enumerate(path)]
        edge = placed([value for point in (*left, *reversed(right)) for value in point])
        pen.polygon(edge, fill=_TABLE)
        pen.line(edge, fill=_BROKEN, width=3)
        for (x, y), side in ((left[3], -1), (right[4], 1)):
            branch = [x, y, x + 7 * side, y - 8, x + 11 * side, y - 4, x + 16 * side, y - 12]
            pen.line(placed(branch), fill=_BROKEN, width=3)
    return cell.rotate(rng.uniform(-14, 14), fillcolor=_TABLE)


def measure(image: Image.Image) -> Contents:
    """What a drawn picture holds, from its pixels alone."""
    items, damaged, colour = 0, 0, ""
    for x, y in _CORNERS:
        counts = image.crop((x, y, x + _CELL, y + _CELL)).getcolors(_CELL * _CELL) or ()
        present = {rgb for _, rgb in counts}
        if found := [name for name, rgb in COLOURS.items() if rgb in present]:
            items, damaged, colour = items + 1, damaged + (_BROKEN in present), found[0]
    return Contents(items, colour, damaged)


@lru_cache(maxsize=256)
def describe(reference: str) -> str:
    return "Items: {}. Colour: {}. Damaged: {}.".format(*measure(draw(reference)))


def described(text: str) -> Contents:
    """Undoes `describe`."""
    items, colour, damaged = re.findall(r": (\w+)\.", text)
    return Contents(int(items), colour, int(damaged))
