import io
from itertools import product
from random import Random

import pytest
from PIL import Image

from shopcorpus.agent.media import MediaError, pngs
from shopcorpus.agent.media.drawing import COLOURS, Contents, measure, reference_to
from shopcorpus.schemas.config import MediaConfig


@pytest.mark.parametrize("shape", ["shirt", "mug", "box"])
def test_the_pixels_hold_what_was_asked_for(shape, tmp_path):
    rng = Random(0)
    for items, colour in product(range(1, 5), COLOURS):
        contents = Contents(items, colour, rng.randint(0, items))
        [png] = pngs(reference_to(contents, shape, rng), tmp_path, MediaConfig())
        assert measure(Image.open(io.BytesIO(png))) == contents


def test_a_stored_reference_keeps_its_meaning(tmp_path):
    [png] = pngs("drawn:1/shirt/f18dd77c96c0", tmp_path, MediaConfig())
    assert measure(Image.open(io.BytesIO(png))) == (3, "blue", 1)
    with pytest.raises(MediaError):
        pngs("drawn:2/shirt/f18dd77c96c0", tmp_path, MediaConfig())
