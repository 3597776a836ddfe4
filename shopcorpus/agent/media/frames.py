"""Untrusted bytes as a few small pictures that hold nothing but their pixels."""

import io
import struct
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from PIL import Image, ImageOps, ImageSequence

from shopcorpus.agent.media.sources import MediaError
from shopcorpus.schemas.config import MediaConfig

MAX_PIXELS = 64_000_000
MAX_FRAMES = 20_000
"""In a whole video or animation: eleven minutes, at 30 a second."""

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_UNREADABLE = "It is damaged, or not a PNG, JPEG, GIF, WebP, MP4, MOV or WebM file."
_TOO_LARGE = f"It has more than {MAX_PIXELS:,} pixels."


def frames(data: bytes, config: MediaConfig) -> list[bytes]:
    """A picture as one PNG, or a video as a few, evenly spaced."""
    budget, container = _Budget(config), _container(data)
    found = _video(data, container, budget) if container else _picture(data, budget)
    try:
        pngs = [png(_fitted(frame, config.picture_side)) for frame in found]
    except Image.DecompressionBombError as error:
        raise MediaError(_TOO_LARGE) from error
    except (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error) as error:
        raise MediaError(_UNREADABLE) from error
    if not pngs:
        raise MediaError(_UNREADABLE)
    return pngs


def png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


class _Budget:
    def __init__(self, config: MediaConfig) -> None:
        self._wanted = config.video_frames
        self._deadline = time.monotonic() + config.max_seconds

    def check(self, frame: Any) -> None:
        if frame.width * frame.height > MAX_PIXELS:
            raise MediaError(_TOO_LARGE)
        if time.monotonic() > self._deadline:
            raise MediaError("Decoding it took too long (media.max_seconds).")

    def positions(self, count: int) -> list[int]:
        """The middle of each equal part, since the first and last frames are often blank."""
        if count > MAX_FRAMES:
            raise MediaError(f"It has more than {MAX_FRAMES:,} frames.")
        parts = min(count, self._wanted)
        return [(2 * part + 1) * count // (2 * parts) for part in range(parts)]


def _fitted(image: Image.Image, side: int) -> Image.Image:
    """On a new white canvas, which leaves behind the place, the camera and every comment."""
    if image.mode.startswith("I"):  # Sixteen bits of grey would be clipped to white.
        image = image.point(lambda value: value / 256)
    small = image.convert("RGBA")
    small.thumbnail((side, side))
    canvas = Image.new("RGB", small.size, "white")
    canvas.paste(small, mask=small)
    return canvas


def _picture(data: bytes, budget: _Budget) -> Iterator[Image.Image]:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        budget.check(image)
        # A phone's JPEG may hold a depth map as a second frame.
        if image.format == "MPO" or not getattr(image, "is_animated", False):
            yield ImageOps.exif_transpose(image)
            return
        count = 0
        for frame in islice(ImageSequence.Iterator(image), MAX_FRAMES + 1):
            budget.check(frame)
            count += 1
        wanted = budget.positions(count)
        for position, frame in enumerate(islice(ImageSequence.Iterator(image), wanted[-1] + 1)):
            budget.check(frame)
            if position in wanted:
                yield frame


def _container(data: bytes) -> str:
    """FFmpeg is never left to guess: its playlist formats open other files and links."""
    if data[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
        return "mov"
    return "matroska" if data.startswith(b"\x1a\x45\xdf\xa3") else ""


def _video(data: bytes, container: str, budget: _Budget) -> Iterator[Image.Image]:
    try:
        import av
    except ImportError as error:
        advice = "Reading video needs PyAV: install the extra `shopcorpus[video]`."
        raise MediaError(advice) from error
    limit = {"max_pixels": str(MAX_PIXELS)}
    frame: Any  # PyAV leaves part of it untyped.
    try:
        with av.open(io.BytesIO(data), "r", container, limit, metadata_errors="ignore") as file:
            stream = file.streams.video[0]
            if stream.codec_context is None:
                raise MediaError(_UNREADABLE)
            budget.check(stream.codec_context)
            stream.codec_context.options = limit
            # A browser's recording states no length, so the packets are counted.
            packets = islice(file.demux(stream), MAX_FRAMES + 1)
            times = sorted(packet.pts for packet in packets if packet.pts is not None)
            for position in budget.positions(len(times)):
                file.seek(times[position], stream=stream)
                for frame in file.decode(stream):
                    budget.check(frame)
                    if (frame.pts or 0) >= times[position]:
                        yield frame.to_image().rotate(frame.rotation, expand=True)
                        break
    except av.FFmpegError as error:
        raise MediaError(f"The video is damaged, or has over {MAX_PIXELS:,} pixels.") from error
