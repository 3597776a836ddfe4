import io
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shopcorpus.agent.media import frames as module
from shopcorpus.agent.media.sources import MediaError
from shopcorpus.schemas.config import MediaConfig

RAMP = [Image.new("RGB", (64, 48), (10 * n,) * 3) for n in range(24)]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def clip(format):
    if format in ("GIF", "WEBP"):
        return saved(RAMP[0], format, save_all=True, append_images=RAMP[1:], lossless=True)
    av, file = pytest.importorskip("av"), io.BytesIO()
    with av.open(file, "w", format) as video:
        stream = video.add_stream({"mp4": "mpeg4", "webm": "libvpx"}[format], rate=12)
        stream.width, stream.height = RAMP[0].size
        for image in RAMP:
            video.mux(stream.encode(av.VideoFrame.from_image(image)))
        video.mux(stream.encode())
    return file.getvalue()


def opened(data, **settings):
    return [Image.open(io.BytesIO(png)) for png in module.frames(data, MediaConfig(**settings))]


def test_a_photo_is_turned_upright_and_shrunk_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "Ann Lee"  # Orientation and artist.
    data = saved(Image.new("RGB", (800, 400)), "JPEG", exif=exif, comment="home", icc_profile=b"x")
    [image] = opened(data, picture_side=100)
    assert (image.size, image.info, dict(image.getexif())) == ((50, 100), {}, {})


@pytest.mark.parametrize(
    ("mode", "value", "expected"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 32768, 128)]
)
def test_transparency_and_deep_grey_look_as_they_should(mode, value, expected):
    [image] = opened(saved(Image.new(mode, (8, 8), value), "PNG"))
    assert image.getpixel((0, 0)) == (expected,) * 3


@pytest.mark.parametrize("format", ["GIF", "WEBP", "mp4", "webm"])
def test_a_video_gives_evenly_spaced_frames(format):
    greys = [image.getpixel((9, 9))[1] for image in opened(clip(format))]
    assert greys == pytest.approx([30, 90, 150, 210], abs=4)


@pytest.mark.parametrize("format", ["GIF", "mp4"])
@pytest.mark.parametrize(("limit", "cause"), [("MAX_PIXELS", "pixels"), ("MAX_FRAMES", "frames")])
def test_too_many_pixels_or_frames_are_refused(monkeypatch, format, limit, cause):
    data = clip(format)
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(MediaError, match=cause):
        opened(data)


def test_decoding_stops_when_time_is_up():
    with pytest.raises(MediaError, match="too long"):
        opened(clip("GIF"), max_seconds=1e-9)


def test_video_without_pyav_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MediaError, match=r"shopcorpus\[video\]"):
        opened(b"\0\0\0\x18ftypmp42")


@pytest.mark.parametrize("data", [b"", b"#EXTM3U\n#EXTINF:1,\na.mp4\n", saved(RAMP[0], "TIFF")])
def test_other_formats_are_not_tried(data):
    with pytest.raises(MediaError, match="not a PNG"):
        opened(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["GIF", "WEBP", "mp4", "webm"])
def test_a_damaged_file_gives_frames_or_a_clear_error(format):
    data = clip(format)

    @given(st.integers(0, len(data)), st.binary(max_size=4), st.booleans())
    def damage(at, noise, cut):
        try:
            images = opened(data[:at] + noise + (b"" if cut else data[at + len(noise) :]))
        except MediaError:
            return
        assert 1 <= len(images) <= 4

    damage()
