"""Each peer has a virtual environment of its own, which is kept in `.peers/` for the next run."""

import subprocess
import sys
from pathlib import Path
from shutil import which

ROOT = Path(__file__).parents[1]
PEERS = {
    "datatrove": ["datatrove==0.10.1", "orjson", "regex", "tokenizers", "xxhash<4"],
    "presidio": ["presidio-analyzer", "presidio-anonymizer", "pip"],  # It fetches its model by pip.
    "curator": ["bespokelabs-curator==0.1.31"],
}


def python_of(peer: str) -> Path:
    """Needs the uv that `make install` uses."""
    uv, folder = which("uv") or ROOT / ".tools" / "bin" / "uv", ROOT / ".peers" / peer
    make = [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder]
    subprocess.run(make, check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, *PEERS[peer]], check=True)
    return folder / "bin" / "python"
