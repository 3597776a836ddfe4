"""Telling one set of weights from another that has the same name."""

import hashlib
import os
from pathlib import Path

from shopcorpus.progress import progress

_SUFFIXES = {".safetensors", ".bin", ".gguf", ".json", ".jinja", ".model", ".txt"}


def files_of(location: Path) -> list[Path]:
    if location.is_file():
        return [location]
    return sorted(p for p in location.iterdir() if p.suffix in _SUFFIXES and p.is_file())


def identify(name: str) -> str | None:
    """`name@hash` for a folder, a file or a downloaded Hub model. A copy has the same hash."""
    if os.path.exists(name):  # noqa: PTH110 (a server's name for its model may be no valid path)
        path = Path(name)
        if path.suffix != ".gguf" and not any(path.glob("*config.json")):
            return None
        digest = hashlib.sha256()
        for file in progress("Identifying the model", files_of(path), unit="files"):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return f"{path.resolve().name}@{digest.hexdigest()[:16]}"
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:  # No Hub model could have such a name.
        return None
    # The Hub's cache names a snapshot's folder after its commit.
    return f"{name}@{Path(config).parent.name[:16]}" if isinstance(config, str) else None
